"""Ctrl-C ends the process promptly, whatever it is doing.

Python acts on a signal only between two of its own steps, and waits for its threads before it
exits. A compiler pass, a large matrix product or a plugin's slow fit would hold it up. Ending
abruptly loses nothing, since every file appears whole or not at all.
"""

import os
import signal
import socket
import threading
import time

GRACE_SECONDS = 1.0  # the time that the program gets to stop by itself


def end_soon_after_ctrl_c() -> None:
    """Start a thread that ends the process shortly after Ctrl-C.

    Call this from the main thread, and only if knnexp is the program that is running.
    """
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach())

    def wait_for_ctrl_c() -> None:
        while signal.SIGINT not in reader.recv(64):
            pass
        time.sleep(GRACE_SECONDS)
        os._exit(128 + signal.SIGINT)

    threading.Thread(target=wait_for_ctrl_c, daemon=True).start()
