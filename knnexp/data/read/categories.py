"""Labels and categories: which spellings are one value, and which spelling stands for it."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from knnexp.data.column_names import tidy
from knnexp.data.read.cells import Distinct
from knnexp.data.read.typed_cells import as_written
from knnexp.data.schema import Merging
from knnexp.messages import listing
from knnexp.utils.arrays import Floats, Mask

NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]\d{1,3})?|[-+]?\d+,(\d\d?|\d{4,})")
CODE_LETTERS = 2  # as in the genotypes AA and Aa
ANSWERS = {"yes", "no", "true", "false", "ok", "on", "ja", "sí"}  # never codes
RARE = 5  # a spelling is a slip if another is this many times as common


def category_key(text: str) -> str | Decimal:
    """Equal for spellings that differ only in case, spacing, zeros or a full stop."""
    word = unicodedata.normalize("NFKC", tidy(text))
    if NUMBER.fullmatch(number := word.replace("−", "-")):
        return Decimal(number.replace(",", "."))
    if len(word) > CODE_LETTERS + 1:
        word = word.removesuffix(".")
    return word.casefold() if len(word) > CODE_LETTERS or word.casefold() in ANSWERS else word


def _bare(text: str) -> str:
    """Without what never tells two values apart: a word's capital, or the .0 of a whole number."""
    word, key = unicodedata.normalize("NFKC", tidy(text)), category_key(text)
    if isinstance(key, str):
        word = word.lower() if key in ANSWERS else word.removesuffix(".")
        return re.sub(r"\b\w", lambda letter: letter[0].lower(), word)
    word = f"{key.normalize():f}" if "e" in word.lower() else word.replace(",", ".")
    return re.sub(r"^\+|\.0*$", "", word.replace("−", "-"))


def _is_plain_word(text: str) -> bool:
    return not re.search(r"\d", text)  # in a code or a formula, case may be meant


def find_categories(column: Distinct, present: Mask, merging: Merging) -> list[str]:
    """The values of a column, lowest first, each in its commonest spelling."""
    counts: Counter[str] = Counter()
    for place, text in _spellings(column, present).items():
        counts[text if merging == "nothing" else tidy(text)] += int(column.counts[place])
    groups = defaultdict(list)
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        groups[category_key(text)].append(text)
    found: list[tuple[str | Decimal, str]] = []
    for key, (usual, *others) in groups.items():
        kept = [usual]
        is_word = any(text.islower() for text in (usual, *others))  # SHH and Shh are two genes
        for text in others if merging != "alike" else []:
            is_slip = _is_plain_word(text) and (is_word or RARE * counts[text] <= counts[usual])
            if merging == "nothing" or not (is_slip or _bare(text) in map(_bare, kept)):
                kept.append(text)
        found += [(key, text) for text in kept]
    by_value = all(isinstance(key, Decimal) for key in groups)
    texts = [text for _, text in sorted(found, key=lambda pair: pair if by_value else pair[1])]
    alike = Counter(text.casefold() for text in texts)
    if merging == "slips" and (apart := [text for text in texts if alike[text.casefold()] > 1]):
        column.tell(f"these differ in case alone, and are kept apart: {listing(apart)}.")
    return texts


def code_categories(
    column: Distinct, present: Mask, known: Sequence[str], merging: Merging
) -> Floats:
    """For each different cell, its place among the known values. Others get the next place."""
    places = {text: place for place, text in enumerate(known)}
    spellings = _spellings(column, present)
    groups = defaultdict(list)
    for text in known if any(text not in places for text in spellings.values()) else []:
        groups[category_key(text)].append(text)
    codes, merged = np.full(len(present), np.nan), []
    for place, text in spellings.items():
        match = text if text in places else _match(text, groups[category_key(text)], merging)
        codes[place] = len(known) if match is None else places[match]
        merged += [f"{text!r} as {match!r}"] if match not in (None, text) else []
    if merged:
        column.tell(f"read {listing(dict.fromkeys(merged))}.")
    return codes


def _match(text: str, alike: list[str], merging: Merging) -> str | None:
    is_number = isinstance(category_key(text), Decimal)
    if merging == "nothing" and not is_number:
        return text.strip() if text.strip() in alike else None
    same = [other for other in alike if other == tidy(text)]
    same += [other for other in alike if _bare(other) == _bare(text)]
    if merging == "alike" or _is_plain_word(text):
        same += alike
    elif merging == "slips" and is_number:  # a spreadsheet saves 038.90 as 38.9
        same += [other for other in alike if len(other) > len(text)]
    return next(iter(same), None)


def _spellings(column: Distinct, present: Mask) -> dict[int, str]:
    """Space around a cell is padding, unless the cell is a declared category."""
    is_declared = column.name in column.cells.declared
    texts = (as_written(column.different) if is_declared else column.texts).to_pylist()
    return {place: texts[place] for place in np.flatnonzero(present).tolist()}
