import csv
import io

import numpy as np
import pytest

from knnexp.messages import KnnexpError

CLEAN = "w,h,y\n1.5,2,piña\n3,4,€ b\n5,6.25,piña\n7,8,€ b\n"
SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": CLEAN.encode("cp1252"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "pipes": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",", "   ").replace("€ b", '"€ b"'),
    "padded": CLEAN.replace(",", " , "),
    "quotes after spaces": CLEAN.replace("piña", ' "piña"'),
    "trailing comma on rows": "w,h,y\n" + CLEAN[6:].replace("\n", ",\n"),
    "trailing commas": CLEAN.replace("\n", ",,\n"),
    "blank lines": CLEAN.replace("\n", "\n\n  \n,,\n"),
    "title": "Report, 2024\n\n" + CLEAN,
    "details": "Target,y\nExported,2024-01-31\n,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "group names": "size,size,kind\n" + CLEAN,
    "units": CLEAN.replace("y\n", "y\ncm,m2,\n"),
    "totals": CLEAN + "Total,20.25,\n",
    "footnote": CLEAN + "\nSource: our own\n",
    "fence": f"```csv\n{CLEAN}```\n",
    "markdown": "|"
    + CLEAN.replace("y\n", "y\n---,---,---\n").replace(",", "|").replace("\n", "|\n|"),
    "joined files": CLEAN.replace("5,6", "w,h,y\n5,6"),
    "index": ",w,h,y\n" + "".join(f"{i},{row}\n" for i, row in enumerate(CLEAN.splitlines()[1:])),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_files_as_people_save_them(read, content):
    table = read(content)
    assert table.features.tolist() == [[1.5, 2], [3, 4], [5, 6.25], [7, 8]]
    assert table.schema.classes == ["piña", "€ b"]
    assert table.fingerprints() == read(CLEAN).fingerprints()


def test_another_encoding_is_read_when_named(read):
    content = "x,y\n1,čaj\n2,káva\n".encode("cp1250")
    assert read(content, encoding="cp1250").schema.classes == ["káva", "čaj"]
    with pytest.raises(KnnexpError, match="`encoding`"):
        read(content, encoding="utf-8")


@pytest.mark.parametrize("seed", range(4))
def test_cells_and_lines_are_those_of_the_csv_module(ask, seed):
    rng = np.random.default_rng(seed)
    words = ["a,b", 'say, "hi"', "NA", "", "é", "5' 2\"", "two\nlines", "3\r\nmore\nlines"]
    rows = [
        [repr(rng.normal()), rng.choice(words), "ab"[i % 2], "", ""][: rng.integers(2, 6)]
        for i in range(200)
    ]
    text = io.StringIO()
    csv.writer(text).writerows([["x", "word", "y"], *rows])
    queries = ask("x,y\n1,a\n", text.getvalue())
    assert queries.frame.to_numpy().tolist() == [[*row, ""][:3] for row in rows]
    heights = [1 + row[1].count("\n") for row in rows]
    assert queries.names.tolist() == (2 + np.cumsum(heights) - heights).tolist()


def test_floats_are_correctly_rounded(read):
    rng = np.random.default_rng(0)
    values = rng.normal(size=21_000) * 10.0 ** rng.integers(-30, 30, 21_000)
    text = "x;y\n" + "".join(f"{value!r};a\n" for value in values.tolist())
    for content in (text.replace(";", ","), text, text.replace(".", ",")):
        assert np.array_equal(read(content).features[:, 0], values)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("w,y\n", "no rows"),
        ("w,y\n1,a\n".encode("utf-16-le"), "`encoding`"),
        ("w,y\n1,a\n2,5,b\n3,a\n", "line 3 has 3 cells"),
        ('w,y\n1,a\n2,"b\n3,a\n', "line 3: a quote is never closed"),
        ('w,y\n1,a\n2,"b', "line 3: a quote is never closed"),
        ('w,n,y\n1,"a\nb",a\n\n2,c,a\n3,c,a\n4x4,c,b\n', "line 7, column 'w'"),
        ("w,w,y\n1,2,a\n", "more than one column called 'w'"),
    ],
)
def test_broken_files_name_the_cause(read, content, message):
    with pytest.raises(KnnexpError, match=message):
        read(content)


def test_short_rows_are_warned_of(read):
    short = read("y,w,h\na,1,2\nb,3\na,5,6\n")
    assert np.isnan(short.features[1, 1])
    assert [n.warning for n in short.notices if "line 3" in n.text] == [True]


@pytest.mark.parametrize(
    "rows",
    [
        '2,",b\n3,",a\n',
        '2,"big,b\n3,x,a\n4,12",b\n',
        '2,"big,b\n3,x,a\n4,"x",b\n',
        '2,x,"b\n3,x,a\n4,12",b\n',
    ],
)
def test_stray_quotes_name_their_line(read, rows):
    with pytest.raises(KnnexpError, match="line 3: a stray quote"):
        read(f"w,n,y\n1,x,a\n{rows}9,x,b\n")


def test_a_cell_of_several_lines_is_no_stray_quote(read):
    table = read('address,y\n"1 Elm St,\nSalem",a\n"2 Oak St,\nDover",b\n')
    assert table.lines.tolist() == [2, 4]


def test_an_open_quote_in_a_long_file_names_its_line(read):
    with pytest.raises(KnnexpError, match="line 3: a quote is never closed"):
        read('w,n,y\n1,x,a\n2,"x,b\n' + "3.14159265358979,some words,a\n" * 400_000)
