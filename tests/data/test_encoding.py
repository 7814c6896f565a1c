import pytest

from knnexp.data.read.encoding import as_utf8
from knnexp.messages import KnnexpError


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("before", [0, 50_000])
def test_one_accent_anywhere_settles_the_encoding(encoding, before):
    text = "weight;kind\n" + "1;pear\n" * before + "2;piña\n"
    assert as_utf8("a file", text.encode(encoding))[0].decode() == text


@pytest.mark.parametrize("words", [("★★★", "≤5"), ("éé", "créé"), ("да", "нет"), ("🍅", "苹果")])
def test_utf8_is_trusted_however_odd_it_looks(read, words):
    assert read("x,y\n1,{}\n2,{}\n".format(*words)).schema.classes == sorted(words)


def test_a_windows_column_of_euros_is_read(read):
    content = "price;kind\n" + "12,50 €;small\n3,00 €;large\n" * 6
    assert read(content.encode("cp1252"), target="kind").features[:2, 0].tolist() == [12.5, 3]


@pytest.mark.parametrize(
    ("encoding", "words"), [("cp1251", ("вишня", "слива")), ("cp1253", ("ψωμί", "όχι"))]
)
def test_another_script_asks_for_its_encoding(read, encoding, words):
    content = ("x,y\n" + "1,{}\n2,{}\n".format(*words) * 5).encode(encoding)
    with pytest.raises(KnnexpError, match="`encoding`"):
        read(content)
    assert read(content, encoding=encoding).schema.classes == sorted(words)
