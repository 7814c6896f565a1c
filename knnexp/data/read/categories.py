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
MAX_CODE_LETTERS = 2  # case matters in a word this short, as in the genotypes AA and Aa
ANSWER_WORDS = {"yes", "no", "true", "false", "ok", "on", "ja", "sí"}  # never codes
MAX_EXAMPLES = 4
MAX_EXCERPT_LENGTH = 24
MIN_RATIO_FOR_SLIP = 5  # a spelling is a slip if another is this many times as common


def _category_key(text: str) -> str | Decimal:
    """Return a key that is equal for spellings that differ in case, spacing, zeros or a stop."""
    word = unicodedata.normalize("NFKC", tidy(text))
    number = word.replace("−", "-")
    if NUMBER.fullmatch(number):
        return Decimal(number.replace(",", "."))
    if len(word) > MAX_CODE_LETTERS + 1:
        word = word.removesuffix(".")
    if len(word) > MAX_CODE_LETTERS or word.casefold() in ANSWER_WORDS:
        return word.casefold()
    return word


def _bare_spelling(text: str) -> str:
    """Remove what never tells two values apart: a word's capital, or the .0 of a whole number."""
    word = unicodedata.normalize("NFKC", tidy(text))
    key = _category_key(text)
    if isinstance(key, str):
        word = word.lower() if key in ANSWER_WORDS else word.removesuffix(".")
        return re.sub(r"\b\w", lambda letter: letter[0].lower(), word)
    number = f"{key.normalize():f}" if "e" in word.lower() else word.replace(",", ".")
    return re.sub(r"^\+|\.0*$", "", number.replace("−", "-"))


def _is_plain_word(text: str) -> bool:
    return not re.search(r"\d", text)  # in a code or a formula, case may be meant


def find_categories(column: Distinct, present: Mask, merging: Merging) -> list[str]:
    """List the categories of a column, lowest first, each in its commonest spelling."""
    counts: Counter[str] = Counter()
    for place, text in _spellings(column, present).items():
        spelling = text if merging == "nothing" else tidy(text)
        counts[spelling] += int(column.counts[place])
    spellings_by_key = defaultdict(list)
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        spellings_by_key[_category_key(text)].append(text)
    key_of_category = {}
    for key, spellings in spellings_by_key.items():
        for text in _spellings_kept_apart(spellings, counts, merging):
            key_of_category[text] = key
    if all(isinstance(key, Decimal) for key in spellings_by_key):
        categories = sorted(key_of_category, key=lambda text: (key_of_category[text], text))
    else:
        categories = sorted(key_of_category)
    if merging == "slips":
        _report_case_differences(column, categories)
    return categories


def _spellings_kept_apart(
    spellings: list[str], counts: Counter[str], merging: Merging
) -> list[str]:
    """Choose which of some similar spellings, commonest first, are categories of their own."""
    if merging == "nothing":
        return spellings
    commonest, *others = spellings
    categories = [commonest]
    if merging == "alike":
        return categories
    is_ordinary_word = any(text.islower() for text in spellings)  # SHH and Shh are two genes
    for text in others:
        is_rare = MIN_RATIO_FOR_SLIP * counts[text] <= counts[commonest]
        is_slip = _is_plain_word(text) and (is_ordinary_word or is_rare)
        if not is_slip and _bare_spelling(text) not in map(_bare_spelling, categories):
            categories.append(text)
    return categories


def _report_case_differences(column: Distinct, categories: list[str]) -> None:
    folded_counts = Counter(text.casefold() for text in categories)
    similar = [text for text in categories if folded_counts[text.casefold()] > 1]
    if similar:
        column.notify(f"these differ in case alone, and are kept apart: {examples(similar)}.")


def code_categories(
    column: Distinct, present: Mask, known: Sequence[str], merging: Merging
) -> Floats:
    """Find each distinct cell's place among the known categories.

    An unseen category gets `len(known)`, and a missing value NaN.
    """
    code_of_category = {text: code for code, text in enumerate(known)}
    spellings = _spellings(column, present)
    known_by_key = defaultdict(list)
    if any(text not in code_of_category for text in spellings.values()):
        for text in known:
            known_by_key[_category_key(text)].append(text)
    codes = np.full(len(present), np.nan)
    merged = []
    for place, text in spellings.items():
        if text in code_of_category:
            codes[place] = code_of_category[text]
            continue
        category = _best_match(text, known_by_key[_category_key(text)], merging)
        if category is None:
            codes[place] = len(known)
        else:
            codes[place] = code_of_category[category]
            merged.append(f"{_excerpt(text)!r} as {_excerpt(category)!r}")
    if merged:
        column.notify(f"read {listing(dict.fromkeys(merged), MAX_EXAMPLES)}.")
    return codes


def examples(texts: list[str]) -> str:
    """List the first few of some cells for a message, each cut short."""
    return listing(map(_excerpt, texts), MAX_EXAMPLES)


def _excerpt(text: str) -> str:
    return text if len(text) <= MAX_EXCERPT_LENGTH else f"{text[:MAX_EXCERPT_LENGTH]}…"


def _best_match(text: str, similar: list[str], merging: Merging) -> str | None:
    """Choose the category that a spelling stands for, among those with the same key."""
    is_number = isinstance(_category_key(text), Decimal)
    if merging == "nothing" and not is_number:
        return text.strip() if text.strip() in similar else None
    candidates = [other for other in similar if other == tidy(text)]
    candidates += [other for other in similar if _bare_spelling(other) == _bare_spelling(text)]
    if merging == "alike" or _is_plain_word(text):
        candidates += similar
    elif merging == "slips" and is_number:  # a spreadsheet saves 038.90 as 38.9
        candidates += [other for other in similar if len(other) > len(text)]
    return candidates[0] if candidates else None


def _spellings(column: Distinct, present: Mask) -> dict[int, str]:
    """Return the present texts by their places. Only declared categories keep their padding."""
    is_declared = column.name in column.cells.declared
    texts = (as_written(column.originals) if is_declared else column.texts).to_pylist()
    return {place: texts[place] for place in np.flatnonzero(present).tolist()}
