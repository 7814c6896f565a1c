"""The command line, and the one place that turns an error into a message.

The commands import the rest of knnexp only when they run, so that `--help` is instant.
"""

import atexit
import gc
import io
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from knnexp.cli import export, init, plugins, predict, run, stored
from knnexp.cli.address_space import address_space_limit, check_address_space, too_low_message
from knnexp.cli.interrupt import end_soon_after_ctrl_c
from knnexp.messages import KnnexpError
from knnexp.utils.version import VERSION

USER_ERROR_STATUS = 2

app = typer.Typer(
    help="k-nearest-neighbour experiments: sweep k, metrics, scalers and votes on a table, and "
    "see where the model overfits and underfits. Start with `knnexp run foods`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(run.run)
app.command()(predict.predict)
app.command()(export.export)
app.command()(stored.compare)
app.command()(stored.report)
app.command("list")(stored.list_stored)
app.command()(init.init)
app.command()(init.schema)
app.add_typer(plugins.app, name="plugins")


def _print_version(wants_version: bool) -> None:
    if wants_version:
        typer.echo(f"knnexp {VERSION}")
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command, and exit with its status."""
    if arguments is None:  # started as a program, and not called from someone else's
        _set_up_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a narrow locale must not end a run
    try:
        check_address_space()
        # On Windows, Typer would expand `$$` and `%x%` inside a typed row.
        app(args=arguments, prog_name="knnexp", windows_expand_args=False)
    except KnnexpError as error:
        problem = str(error)
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}." if error.filename else str(error)
    except MemoryError:
        problem = "Out of memory. Use fewer rows, fewer settings or a smaller k, or lower --jobs."
    except (ImportError, RuntimeError):  # a library or a thread found no room
        limit = address_space_limit()
        if limit is None:
            raise
        problem = too_low_message(limit)
    else:
        return
    from knnexp.cli.terminal import say

    say(f"Error: {problem}", style="red")
    sys.exit(USER_ERROR_STATUS)


def _set_up_process() -> None:
    """Change how the whole process handles Ctrl-C and collects garbage."""
    end_soon_after_ctrl_c()
    # Scanning the libraries' long-lived objects for garbage would take a fifth of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
