"""Tables from Weka, Stata and SPSS, whose files declare their columns' types."""

import re
from pathlib import Path

import arff
import pandas as pd

from knnexp.messages import KnnexpError

DATE_ATTRIBUTE = re.compile(r"""^(\s*@attribute\s+(?:'.*?'|".*?"|\S+)\s+)date\b.*""", re.I | re.M)


def read_arff(text: str) -> pd.DataFrame:
    """Read the text of a Weka file. Its nominal attributes become categories."""
    content = arff.loads(DATE_ATTRIBUTE.sub(r"\1string", text))  # the library has no dates
    kinds = dict(content["attributes"])
    frame = pd.DataFrame(content["data"], columns=list(kinds))
    nominal = [name for name, kind in kinds.items() if isinstance(kind, list)]
    return frame.astype(dict.fromkeys(nominal, "category"))


def read_stata(path: Path) -> pd.DataFrame:
    """Read a Stata file."""
    return pd.read_stata(path, order_categoricals=False)  # a value's label says nothing of order


def read_spss(path: Path) -> pd.DataFrame:
    """Read an SPSS file, which needs the `spss` extra."""
    try:
        return pd.read_spss(path)
    except ImportError:
        raise KnnexpError(f'To read {path.name}, run: pip install "knnexp[spss]"') from None
