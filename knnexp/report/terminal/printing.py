"""Lines and tables in which a user's text is never read as Rich markup."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from knnexp.report.text import printable

LABEL_WIDTH = 14


def say(
    console: Console, *parts: str | tuple[str, str], indent: int = 0, unbroken: bool = False
) -> None:
    """Print one line, made of texts and (text, style) pairs.

    The line is wrapped only on a terminal, and not even there if it is `unbroken`.
    """
    line = _styled(*parts)
    if console.is_terminal and not unbroken:
        console.print(Padding(line, (0, 0, 0, indent), expand=False))
    else:
        console.print(Text(" " * indent) + line, soft_wrap=True)


def _styled(*parts: str | tuple[str, str]) -> Text:
    line = Text()
    for part in parts:
        text, style = (part, "") if isinstance(part, str) else part
        line.append(printable(text), style)
    return line


def heading(console: Console, text: str, aside: str = "") -> None:
    """Print a blank line and a bold heading, with a dim remark beside it."""
    console.print()
    remark = f"  {aside}" if aside else ""
    say(console, (text, "bold"), (remark, "dim"))


def print_table(
    console: Console,
    text_headers: Sequence[str],
    number_headers: Sequence[str],
    rows: Iterable[Sequence[str]],
) -> None:
    """Print columns of text, and then columns that are set to the right and never wrapped."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in text_headers:
        table.add_column(_styled((header, "not bold dim")), overflow="fold")
    for header in number_headers:
        title = _styled((header, "not bold dim"))
        table.add_column(title, justify="right", no_wrap=True, overflow="fold")
    for row in rows:
        table.add_row(*map(_styled, row))
    console.print(Padding(table, (0, 0, 0, 2), expand=False))


def labelled(console: Console, label: str, text: str, style: str = "") -> None:
    """Print a line of a two-column list. On a terminal, long text wraps beside its label."""
    if not console.is_terminal:
        say(console, f"{label} ".ljust(LABEL_WIDTH), text, indent=2)
        return
    grid = Table.grid()
    grid.add_column(width=max(LABEL_WIDTH, len(label) + 1) + 2)
    grid.add_column(overflow="fold")
    grid.add_row(_styled((f"  {label}", style or "dim")), _styled((text, style)))
    console.print(grid)
