"""Labels and categories: which spellings are one value, and which spelling stands for it."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from knnexp.data.column_names import tidy
from knnexp.data.read.cells import Distinct
from knnexp.engine.arrays import Flags, Floats
from knnexp.messages import Notice, listing

Key = str | Decimal

NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]\d{1,3})?|[-+]?\d+,(\d\d?|\d{4,})")
CODE_LETTERS = 2  # as in the genotypes AA and Aa
SHORT_WORDS = {"no", "ok", "on", "ja", "sí"}  # answers, not codes


def category_key(text: str) -> Key:
    """Equal for two spellings of one value."""
    word = unicodedata.normalize("NFKC", tidy(text))
    if NUMBER.fullmatch(number := word.replace("−", "-")):
        return Decimal(number.replace(",", "."))
    return word.casefold() if len(word) > CODE_LETTERS or word.casefold() in SHORT_WORDS else word


def code_categories(
    column: Distinct, present: Flags, known: Sequence[str] = (), *, labels: bool = False
) -> tuple[Floats, list[str]]:
    """A code for each different text, and the spellings of the codes that follow the known ones."""
    texts = column.texts.to_pylist()
    keys = {int(place): category_key(texts[place]) for place in np.flatnonzero(present)}
    codes = {category_key(text): code for code, text in enumerate(known)}
    keys = _without_full_stops(keys, [] if labels else list(codes))
    spellings: defaultdict[Key, Counter[str]] = defaultdict(Counter)
    for place, key in keys.items():
        spellings[key][tidy(texts[place])] += int(column.counts[place])
    usual = {key: min(c, key=lambda text: (-c[text], text)) for key, c in spellings.items()}
    new = [key for key in usual if key not in codes]
    new.sort(key=None if all(isinstance(key, Decimal) for key in new) else usual.__getitem__)
    codes |= {key: code for code, key in enumerate(new, len(known))}
    values = np.full(len(texts), np.nan)
    values[list(keys)] = [codes[key] for key in keys.values()]
    column.cells.notices += _spelling_notices(column, [texts[place] for place in keys], keys, usual)
    return values, [usual[key] for key in new]


def _without_full_stops(keys: dict[int, Key], known: list[Key]) -> dict[int, Key]:
    """'fruit.' is 'fruit' in a column that has both."""
    words = {
        key for key in [*keys.values(), *known] if isinstance(key, str) and len(key) > CODE_LETTERS
    }
    stopped: dict[Key, Key] = {word + ".": word for word in words}
    return {place: stopped.get(key, key) for place, key in keys.items()}


def _spelling_notices(
    column: Distinct, texts: list[str], keys: dict[int, Key], usual: dict[Key, str]
) -> list[Notice]:
    notices = []
    forms = Counter(keys.values())
    merged = [
        f"{text!r} as {usual[key]!r}"
        for text, key in zip(texts, keys.values(), strict=True)
        if forms[key] > 1 and text != usual[key]
    ]
    if merged:
        notices.append(Notice(f"{column.place}: read {listing(merged)}."))
    codes = [key for key in usual if isinstance(key, str) and len(key) <= CODE_LETTERS]
    cases = Counter(code.casefold() for code in codes)
    if alike := sorted(code for code in codes if cases[code.casefold()] > 1):
        text = (
            f"{column.place}: short codes keep their case, so these all differ: {listing(alike)}."
        )
        notices.append(Notice(text))
    return notices
