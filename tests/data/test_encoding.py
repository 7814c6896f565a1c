import pyarrow as pa
import pytest

from knnexp.data.read.encoding import BLOCK_BYTES, as_utf8, find_encoding
from knnexp.messages import KnnexpError


def decoded(raw):
    data = pa.py_buffer(raw)
    return str(as_utf8("a file", data, find_encoding(data)), "utf-8")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("before", [0, BLOCK_BYTES - 1, 5 * BLOCK_BYTES])
@pytest.mark.parametrize("after", [0, BLOCK_BYTES])
def test_one_accent_anywhere_settles_the_encoding(encoding, before, after):
    text = "x" * before + "€5;°" + "\n1,a" * after
    assert decoded(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_sample_cuts_no_character(encoding):
    for shift in range(12):
        text = "x" * shift + "1,🍅🍍\n" * (BLOCK_BYTES // 2)
        assert decoded(text.encode(encoding)) == text


def test_utf8_that_goes_on_in_another_encoding_is_refused():
    with pytest.raises(KnnexpError, match="not all utf_8"):
        decoded("piña\n".encode() * BLOCK_BYTES + "piña\n".encode("cp1252"))
