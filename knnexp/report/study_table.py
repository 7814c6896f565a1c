"""The table of datasets by contenders, for the terminal, the page, a spreadsheet and a paper."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from knnexp.report.text import number, printable
from knnexp.results.compare.compare_format import Across

MEAN_RANK = "mean rank"
LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
)


class StudyCell(NamedTuple):
    text: str
    is_best: bool


def study_rows(across: Across) -> list[tuple[str, list[StudyCell]]]:
    """Each dataset's name and figures, and last the mean ranks."""
    means = np.mean(across.ranks, axis=0)
    rows = [
        (
            name,
            [
                StudyCell(number(score, scores[0]), rank == min(ranks))
                for score, rank in zip(scores, ranks, strict=True)
            ],
        )
        for name, scores, ranks in zip(across.datasets, across.scores, across.ranks, strict=True)
    ]
    return [*rows, (MEAN_RANK, [StudyCell(f"{mean:.2f}", mean == means.min()) for mean in means])]


def as_frame(across: Across) -> pd.DataFrame:
    frame = pd.DataFrame([*across.scores, np.mean(across.ranks, axis=0)], columns=across.contenders)
    frame.insert(0, "dataset", [*across.datasets, MEAN_RANK], allow_duplicates=True)
    return frame


def as_latex(across: Across) -> str:
    """A tabular that needs no package."""

    def line(name: str, cells: list[str]) -> str:
        return " & ".join([printable(name).translate(LATEX), *cells]) + r" \\"

    head = line("dataset", [printable(name).translate(LATEX) for name in across.contenders])
    *body, foot = (
        line(name, [rf"\textbf{{{text}}}" if is_best else text for text, is_best in cells])
        for name, cells in study_rows(across)
    )
    lines = [
        rf"\begin{{tabular}}{{l{'r' * len(across.contenders)}}}",
        head,
        "\n".join(body),
        foot,
        r"\end{tabular}",
    ]
    return "\n\\hline\n".join(lines) + "\n"
