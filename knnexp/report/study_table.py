"""The table of datasets by contenders, for the terminal, the page, a spreadsheet and a paper."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from knnexp.report.text import number, printable
from knnexp.results.compare.compare_format import Across

MEAN_RANK = "mean rank"
LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
)


class StudyCell(NamedTuple):
    """A score or a mean rank, and whether it is the best of its row."""

    text: str
    is_best: bool


def study_rows(across: Across) -> list[tuple[str, list[StudyCell]]]:
    """List each dataset's name with its scores, and last the mean ranks."""
    rows = []
    for name, scores, ranks in zip(across.datasets, across.scores, across.ranks, strict=True):
        cells = [
            StudyCell(number(score, scores[0]), is_best=rank == min(ranks))
            for score, rank in zip(scores, ranks, strict=True)
        ]
        rows.append((name, cells))
    mean_ranks = np.mean(across.ranks, axis=0)
    rank_cells = [StudyCell(f"{rank:.2f}", is_best=rank == mean_ranks.min()) for rank in mean_ranks]
    rows.append((MEAN_RANK, rank_cells))
    return rows


def as_frame(across: Across) -> pd.DataFrame:
    """Return the table with its numbers unrounded."""
    mean_ranks = np.mean(across.ranks, axis=0)
    frame = pd.DataFrame([*across.scores, mean_ranks], columns=across.contenders)
    frame.insert(0, "dataset", [*across.datasets, MEAN_RANK], allow_duplicates=True)
    return frame


def as_latex(across: Across) -> str:
    """Write the table as a LaTeX tabular that needs no package."""
    header = _latex_row("dataset", [_latex_text(name) for name in across.contenders])
    rows = []
    for name, cells in study_rows(across):
        texts = [rf"\textbf{{{cell.text}}}" if cell.is_best else cell.text for cell in cells]
        rows.append(_latex_row(name, texts))
    *dataset_rows, rank_row = rows
    alignments = "l" + "r" * len(across.contenders)
    blocks = [
        rf"\begin{{tabular}}{{{alignments}}}",
        header,
        "\n".join(dataset_rows),
        rank_row,
        r"\end{tabular}",
    ]
    return "\n\\hline\n".join(blocks) + "\n"


def _latex_text(text: str) -> str:
    return printable(text).translate(LATEX_ESCAPES)


def _latex_row(name: str, cells: list[str]) -> str:
    return " & ".join([_latex_text(name), *cells]) + r" \\"
