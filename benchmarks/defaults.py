"""Does the default grid beat the usual recipe on rows that neither has seen?

    python benchmarks/defaults.py [--data FOLDER] [--seed 0] [--only NAME ...]

The recipe is standard scaling, Euclidean distance, majority vote and k tuned over 1..30. Each
table is cut into five outer folds, with copies kept together. Both are tuned on four of them by
`knnexp.run`, and their recommended settings are scored on the fifth. A table's ratio is
(the default's errors + 1) / (the recipe's errors + 1).

scikit-learn's tables are always used. FOLDER may hold any of the public files in `FILES`.
"""

import argparse
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold

import knnexp
from knnexp.builtin import load_registry
from knnexp.data.options import TableOptions
from knnexp.data.read.loading import load_table
from knnexp.data.table import Table

OUTER_FOLDS = 5
RECIPE = {"scalers": ["standard"], "metrics": ["euclidean"], "votes": ["majority"], "k": "1..30"}
BUNDLED = ["iris", "wine", "breast_cancer", "digits"]
FILES: dict[str, dict[str, Any]] = {
    "penguins.csv": {"target": "species"},
    "wisc_bc_data.csv": {"target": "diagnosis"},
    "Raisin_Dataset.xlsx": {"target": "Class"},
    "winequality-red.csv": {"target": "quality"},
    "optdigits_train.csv": {"target": "digit"},
    "mushroom.csv": {"target": "class"},
    "letter.csv": {"target": "lettr"},
    "adult.data": {"target": "c14", "header": False, "columns": [f"c{j}" for j in range(15)]},
}


def tables(folder: Path | None, only: list[str] | None) -> Iterator[tuple[str, Table]]:
    for name in BUNDLED:
        if not only or name in only:
            dataset = load_registry().choose(knnexp.Dataset, name)
            options = TableOptions(**dataset.component.keys)
            yield name, load_table(dataset.call(dataset.component.load), options)[0]
    for file, keys in FILES.items():
        name = Path(file).stem
        if folder and (folder / file).exists() and (not only or name in only):
            yield name, load_table(folder / file, TableOptions(**keys))[0]


def outer_splits(table: Table, seed: int) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    frame = pd.DataFrame(table.features, columns=[c.name for c in table.schema.features])
    copies = frame.groupby(list(frame.columns), dropna=False).ngroup()
    frame[table.schema.target] = table.target
    splitter = StratifiedGroupKFold(OUTER_FOLDS, shuffle=True, random_state=seed)
    for train, test in splitter.split(frame, table.target, copies):
        yield frame.iloc[train], frame.iloc[test]


def errors_of(
    grid: dict[str, Any], table: Table, train: pd.DataFrame, test: pd.DataFrame
) -> tuple[float, str]:
    """The test errors of the recommended setting, and its scaler and metric."""
    names = np.array([column.name for column in table.schema.features])
    dataset = {
        "target": table.schema.target,
        "task": "classification",
        "features": names.tolist(),
        "categorical": names[table.schema.categorical].tolist(),
    }
    config = {"dataset": dataset, "scores": ["accuracy"], "train_rows": 0, **grid}
    (best,) = knnexp.run(config, data=train, test=test).recommended
    assert best.test is not None
    return (1 - best.test) * len(test), f"{best.scaler}+{best.metric}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="the folder of public tables")
    parser.add_argument("--seed", type=int, default=0, help="of the outer folds")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these tables alone")
    arguments = parser.parse_args()
    print(f"{'table':<18}{'rows':>7}{'recipe':>9}{'default':>9}{'ratio':>7}{'seconds':>9}  chosen")
    ratios = []
    for name, table in tables(arguments.data, arguments.only):
        start, recipe, default, chosen = time.perf_counter(), 0.0, 0.0, Counter[str]()
        for train, test in outer_splits(table, arguments.seed):
            recipe += errors_of(RECIPE, table, train, test)[0]
            errors, setting = errors_of({}, table, train, test)
            default += errors
            chosen[setting] += 1
        ratios.append((default + 1) / (recipe + 1))
        settings = ", ".join(f"{setting} ×{count}" for setting, count in chosen.most_common())
        print(
            f"{name:<18}{len(table):>7}{recipe:>9.1f}{default:>9.1f}{ratios[-1]:>7.3f}"
            f"{time.perf_counter() - start:>9.0f}  {settings}",
            flush=True,
        )
    if not ratios:
        parser.error("no table has such a name; the files need --data")
    print(f"Mean ratio over {len(ratios)} tables: {statistics.mean(ratios):.3f}")


if __name__ == "__main__":
    main()
