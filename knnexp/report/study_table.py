"""The table of datasets by contenders, for the terminal, the page, a spreadsheet and a paper."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from knnexp.report.text import number, printable
from knnexp.results.compare.format import Across

MEAN_RANK = "mean rank"
TABLE_NOTE = (
    "Each cell is the score on rows that did not choose the setting, ± its standard error. "
    "An arrow shows which way is better, and the best of each row is marked."
)
LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
    | {"↑": r"$\uparrow$", "↓": r"$\downarrow$", "±": r"$\pm$", "²": "$^2$"}
)


class StudyCell(NamedTuple):
    """A score or a mean rank, its standard error, and whether it is the best of its row."""

    text: str
    spread: str  # as in " ± 0.012", or empty
    is_best: bool


class StudyRow(NamedTuple):
    """A dataset with the name of its score, or the row of mean ranks."""

    name: str
    score: str
    cells: list[StudyCell]


def study_rows(across: Across) -> list[StudyRow]:
    """List each dataset with its contenders' scores, and last the mean ranks."""
    rows = []
    for row, name in enumerate(across.datasets):
        scores = across.scores[row]
        ranks = across.ranks[row]
        cells = []
        for score, error, rank in zip(scores, across.standard_errors[row], ranks, strict=True):
            spread = "" if error is None else f" ± {number(error, scores[0])}"
            cells.append(StudyCell(number(score, scores[0]), spread, is_best=rank == min(ranks)))
        info = across.score_info[row]
        rows.append(StudyRow(name, f"{info.title} {'↑' if info.higher_is_better else '↓'}", cells))
    best_rank = min(across.mean_ranks)
    rank_cells = [StudyCell(f"{rank:.2f}", "", rank == best_rank) for rank in across.mean_ranks]
    rows.append(StudyRow(MEAN_RANK, "", rank_cells))
    return rows


def as_frame(across: Across) -> pd.DataFrame:
    """Return the table with its numbers unrounded. The score's name and the errors come last."""
    names = pd.DataFrame({"dataset": [*across.datasets, MEAN_RANK]})
    scores = pd.DataFrame([*across.scores, across.mean_ranks], columns=across.contenders)
    score_names = pd.DataFrame({"score": [info.name for info in across.score_info]})
    error_names = [f"se of {label}" for label in across.contenders]
    errors = pd.DataFrame(across.standard_errors, columns=error_names, dtype=float)
    return pd.concat([names, scores, score_names, errors], axis="columns")


def as_latex(across: Across) -> str:
    """Write the table as a LaTeX tabular that needs no package."""
    header = _latex_row(map(_latex_text, ["dataset", "score", *across.contenders]))
    lines = []
    for row in study_rows(across):
        texts = [_latex_text(row.name), _latex_text(row.score)]
        for cell in row.cells:
            score = rf"\textbf{{{cell.text}}}" if cell.is_best else cell.text
            texts.append(score + _latex_text(cell.spread))
        lines.append(_latex_row(texts))
    *dataset_lines, rank_line = lines
    alignments = "ll" + "r" * len(across.contenders)
    blocks = [
        rf"\begin{{tabular}}{{{alignments}}}",
        header,
        "\n".join(dataset_lines),
        rank_line,
        r"\end{tabular}",
    ]
    return "\n\\hline\n".join(blocks) + "\n"


def captions(across: Across, diagram_note: str, notes: list[str]) -> str:
    """Write the verdict, and the captions of the table and the diagram, as plain text."""
    paragraphs = [across.verdict, f"Table: {TABLE_NOTE}", f"Diagram: {diagram_note}", *notes]
    return "\n\n".join(printable(text) for text in paragraphs) + "\n"


def _latex_text(text: str) -> str:
    return printable(text).translate(LATEX_ESCAPES)


def _latex_row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"
