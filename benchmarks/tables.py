"""The benchmarks' data: made here, or read from the folder of real tables."""

import argparse
import gzip
from pathlib import Path

import numpy as np
import pandas as pd

DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")


def arguments(description: str | None) -> argparse.Namespace:
    return parser(description).parse_args()


def parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--tables", type=Path, default=Path(), help="holds letter.csv, mushroom.csv and adult.data"
    )
    parser.add_argument("--fashion", type=Path, default=DEBIAN_FASHION, help="its four .gz files")
    parser.add_argument("--only", default="", help="run the rows whose name holds this text")
    return parser


def letter(folder: Path) -> pd.DataFrame:
    return pd.read_csv(folder / "letter.csv").rename(columns={"lettr": "label"})


def adult(folder: Path) -> pd.DataFrame:
    table = pd.read_csv(folder / "adult.data", header=None, skipinitialspace=True, na_values="?")
    return table.add_prefix("x").rename(columns={"x14": "label"})


def mushroom_codes(folder: Path) -> np.ndarray:
    table = pd.read_csv(folder / "mushroom.csv").drop(columns="class")
    codes = np.column_stack([pd.factorize(table[name])[0] + 1.0 for name in table])
    return np.random.default_rng(0).permutation(codes)


def fashion(folder: Path, part: str) -> tuple[np.ndarray, np.ndarray]:
    """The images and labels of `train` or `t10k`."""

    def read(name: str, header: int) -> np.ndarray:
        content = gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    return read("images-idx3", 16).reshape(-1, 784).astype(float), read("labels-idx1", 8)


def numbers(table: pd.DataFrame) -> np.ndarray:
    return np.ascontiguousarray(table.drop(columns="label"), dtype=float)


def made(kind: str, rows: int, columns: int, seed: int = 0) -> np.ndarray:
    random = np.random.default_rng(seed)
    noise = random.normal(size=(rows, columns))
    if kind == "clustered":
        return noise + 5 * random.normal(size=(20, columns))[random.integers(20, size=rows)]
    if kind == "heavy-tailed":
        return noise / np.sqrt(random.chisquare(2, size=(rows, columns)) / 2)
    if kind == "duplicates":
        return noise[random.integers(rows // 50, size=rows)]
    if kind == "offset":
        return noise + 1e9
    if kind == "embedded":  # like those of texts: off centre, and with a spectrum that falls
        axes = np.linalg.qr(random.normal(size=(columns, columns)))[0]
        return noise @ (axes / np.sqrt(np.arange(columns) + 5)[:, None]) + 0.05
    if kind == "uniform":
        return random.random((rows, columns))
    return noise


def labelled(rows: int, columns: int, classes: int = 3) -> pd.DataFrame:
    """Overlapping Gaussian classes, or with none a noisy number to predict."""
    random = np.random.default_rng(0)
    values = random.normal(size=(rows, columns))
    if classes:
        label = random.permutation(rows) % classes
        values += random.normal(size=(classes, columns))[label] * min(1, 4 / columns**0.5)
        label = np.char.add("c", label.astype(str))
    else:
        label = values[:, :3].sum(axis=1) + random.normal(size=rows)
    return pd.DataFrame(values).add_prefix("x").assign(label=label)


def ratings(rows: int) -> pd.DataFrame:
    """Users and films as text, with 20 ratings for each user and 30 for each film."""
    random = np.random.default_rng(0)
    users, films = (random.integers(rows // each, size=rows) for each in (20, 30))
    taste = random.normal(size=(3, rows))
    liked = taste[0, users] + taste[1, films] + taste[2] > 0
    names = {
        "user": np.char.add("u", users.astype(str)),
        "film": np.char.add("f", films.astype(str)),
    }
    return pd.DataFrame(names).assign(label=np.where(liked, "like", "dislike"))


def texts(rows: int, words: int, classes: int = 5) -> pd.DataFrame:
    """Words by Zipf's law from 50,000, a fifth of them from the class's own order of the words."""
    random = np.random.default_rng(0)
    label, lengths = random.integers(classes, size=rows), 1 + random.poisson(words - 1, rows)
    chances = 1 / np.arange(1, 50_001)
    drawn = random.choice(len(chances), lengths.sum(), p=chances / chances.sum())
    drawn += 101 * np.repeat(label, lengths) * (random.random(len(drawn)) < 0.2)
    spelt = np.char.add("w", np.arange(drawn.max() + 1).astype(str)).astype(object)[drawn]
    text = [" ".join(own) for own in np.split(spelt, lengths.cumsum()[:-1])]
    return pd.DataFrame({"text": text, "label": np.char.add("c", label.astype(str))})
