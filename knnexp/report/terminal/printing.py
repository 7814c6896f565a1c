"""Lines and tables in which users' text stays text."""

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
    """Print text, or (text, style) pairs, never as markup. A pipe gets each line unbroken."""
    line = _styled(*parts)
    if console.is_terminal and not unbroken:
        console.print(Padding(line, (0, 0, 0, indent), expand=False))
    else:
        console.print(Text(" " * indent) + line, soft_wrap=True)


def _styled(*parts: str | tuple[str, str]) -> Text:
    pairs = [(part, "") if isinstance(part, str) else part for part in parts]
    return Text.assemble(*((printable(text), style) for text, style in pairs))


def heading(console: Console, text: str, aside: str = "") -> None:
    console.print()
    say(console, (text, "bold"), (f"  {aside}" if aside else "", "dim"))


def print_table(
    console: Console, headers: Sequence[str], rows: Iterable[Sequence[str]], figures: Sequence[str]
) -> None:
    """The columns named in `figures` are set to the right, and never wrapped."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        figure = header in figures
        title = _styled((header, "not bold dim"))
        table.add_column(
            title, justify="right" if figure else "left", no_wrap=figure, overflow="fold"
        )
    for row in rows:
        table.add_row(*map(_styled, row))
    console.print(Padding(table, (0, 0, 0, 2), expand=False))


def labelled(console: Console, label: str, text: str, style: str = "") -> None:
    """A line of a two-column list, whose text hangs beside its label."""
    if not console.is_terminal:
        return say(console, f"{label} ".ljust(LABEL_WIDTH), text, indent=2)
    grid = Table.grid()
    grid.add_column(width=max(LABEL_WIDTH, len(label) + 1) + 2)
    grid.add_column(overflow="fold")
    grid.add_row(_styled((f"  {label}", style or "dim")), _styled((text, style)))
    return console.print(grid)
