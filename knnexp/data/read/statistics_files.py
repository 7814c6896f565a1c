"""Tables from Weka, Stata and SPSS, whose files declare their columns' types."""

import re
from pathlib import Path

import arff
import pandas as pd

from knnexp.messages import KnnexpError

DATE_ATTRIBUTE = re.compile(r"""^(\s*@attribute\s+(?:'.*?'|".*?"|\S+)\s+)date\b.*""", re.I | re.M)


def read_arff(text: str) -> pd.DataFrame:
    content = arff.loads(DATE_ATTRIBUTE.sub(r"\1string", text))  # the library has no dates
    kinds = dict(content["attributes"])
    frame = pd.DataFrame(content["data"], columns=list(kinds))
    return frame.astype({name: "category" for name in kinds if isinstance(kinds[name], list)})


def read_stata(path: Path) -> pd.DataFrame:
    return pd.read_stata(path, order_categoricals=False)  # a value's label says nothing of order


def read_spss(path: Path) -> pd.DataFrame:
    try:
        return pd.read_spss(path)
    except ImportError:
        raise KnnexpError(f'To read {path.name}, run: pip install "knnexp[spss]"') from None
