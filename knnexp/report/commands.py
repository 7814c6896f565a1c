"""Commands that we print for the user to type."""

import os
import re
import shlex


def _quoted(word: str) -> str:
    """A word of a command that we print, in a form that sh, zsh, cmd and PowerShell all take."""
    if re.fullmatch(r"[\w./:=+-]+", word.replace(os.sep, "/")):
        return word
    return f'"{word}"' if os.name == "nt" or not re.search(r'[$`"\\!]', word) else shlex.quote(word)


def command(*words: object) -> str:
    return " ".join(["knnexp", *(_quoted(str(word)) for word in words)])
