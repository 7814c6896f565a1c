import pandas as pd
import pytest

from knnexp.data.options import TableOptions
from knnexp.data.read.loading import load_queries, load_table
from knnexp.data.validation import Validation


@pytest.fixture
def save(tmp_path):
    """Text or bytes as a file. A path or a DataFrame passes through."""

    def save(content, name="table.csv"):
        if isinstance(content, str):
            content = content.encode()
        if not isinstance(content, bytes):
            return content
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return save


@pytest.fixture
def read(save):
    def read(content, target="y", split_column=None, **keys):
        options = TableOptions(target=target, **keys)
        validation = split_column and Validation(method="group", column=split_column)
        return load_table(save(content), options, validation)

    return read


@pytest.fixture
def column(read):
    """One column of cells, saved in a file: its description and its values."""

    def column(cells, separator=",", **keys):
        frame = pd.DataFrame({"x": cells, "other": 1, "y": "a"})
        table = read(frame.to_csv(index=False, sep=separator), **keys)
        return table.schema.features[0], table.features[:, 0].tolist()

    return column


@pytest.fixture
def ask(save, read):
    def ask(training, rows, **keys):
        options = TableOptions(target=keys.pop("target", "y"), **keys)
        schema = load_table(save(training), options).schema
        stored = type(schema).model_validate_json(schema.model_dump_json())
        return load_queries(save(rows, "new.csv"), stored, options)

    return ask


@pytest.fixture
def said():
    return lambda result: " ".join(notice.text for notice in result.notices)
