"""Numbers as people write them: decimal commas, thousands marks, currencies, percents, units."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnexp.data.read.cells import Arrow, Distinct, flags, matches
from knnexp.data.schema import Column
from knnexp.engine.arrays import Flags, Floats

PLAIN_GAPS = ["", "NA", "?"]
SIGNS = r"(?:US|[ACR])?\p{Sc}"
WORDS = r"USD|EUR|GBP|CHF|kr|zł|[kmμ]?g|lbs?|oz|[kcmμ]?m|in|ft|mi|m[lL]|ms|min|°[CF]?|kWh?|km/h|mph"
WRITTEN = (
    rf"^(?P<sign>[-+]?) ?(?P<before>{SIGNS}|USD|EUR|GBP|CHF|) ?"
    rf"(?P<digits>[-+]?[\d.,](?:[\d.,' ]*[\d.])?(?:[eE][-+]?\d+)?) ?(?P<after>%|{SIGNS}|{WORDS}|)$"
)
# Any word is a unit where it follows every number of a column: 23 years, 120 mmHg.
# Letters are not written \pL, which Arrow takes milliseconds to compile for every column.
WITH_A_WORD = r"^(?P<sign>[-+]?)(?P<before>)(?P<digits>[\d.,]+) (?P<after>[^\d [:punct:]][^\d ]*)$"
# With a point, groups may be of two digits before the last, as in India.
VALID = {
    ".": r"[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:[,' ]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d*)?|\.\d+)",
    ",": r"[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,\d+)?|,\d+)",
}
EXPONENT = r"(?:[eE][-+]?\d+)?"
RESPELLINGS = {
    "[−–]": "-",
    "’": "'",
    r"^\((.*)\)$": r"-\1",  # accountants' negatives
    r"^(\p{Sc}) *-$": r"\1 0",  # and their zero
    r"^([\d.,]+)-$": r"-\1",
}


@dataclass
class Readings:
    """Each of a column's different texts, read with either decimal mark. NaN where it fails."""

    point: Floats
    comma: Floats
    units: Arrow

    @property
    def valid(self) -> Flags:
        return np.isfinite(self.point) | np.isfinite(self.comma)

    @property
    def ambiguous(self) -> Flags:
        """Texts such as 1,234."""
        return np.abs(self.point - self.comma) > 0

    @property
    def marks(self) -> set[str]:
        """The decimal marks that some text leaves in no doubt."""
        point, comma = np.isfinite(self.point), np.isfinite(self.comma)
        return {mark for mark, only in ((".", point > comma), (",", comma > point)) if only.any()}

    def values(self, mark: str) -> Floats:
        first, other = (self.point, self.comma) if mark == "." else (self.comma, self.point)
        return np.where(np.isnan(first), other, first)


def plain_numbers(column: Arrow) -> Floats | None:
    """A column that needs no interpreting, correctly rounded. None if any cell needs some."""
    values: Floats | None
    if column.type != pa.string():
        values = np.asarray(column).astype(np.float64, copy=False)
    else:  # a failing cast reads to the end, so a little is tried first
        values = None if _cast(column[:100]) is None else _cast(column)
    return None if values is None or np.isinf(values).any() else values


def _cast(texts: Arrow) -> Floats | None:
    texts = pc.ascii_trim_whitespace(texts)
    texts = pc.if_else(pc.is_in(texts, pa.array(PLAIN_GAPS)), None, texts)
    with suppress(pa.ArrowInvalid):
        return np.asarray(texts.cast(pa.float64()))
    return None


def read_numbers(texts: Arrow) -> Readings:
    # Full-width digits become plain ones, but 10² must not become 102.
    texts = pc.utf8_normalize(pc.replace_substring_regex(texts, r"\p{No}", "#"), "NFKC")
    for pattern, replacement in RESPELLINGS.items():
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    parts = pc.extract_regex(texts, WRITTEN)
    if parts.null_count and _share_a_word(texts):
        parts = pc.extract_regex(texts, WITH_A_WORD)
    sign, before, digits, after = (part.fill_null("") for part in parts.flatten())
    number = pc.binary_join_element_wise(sign, digits, "")
    units = pc.binary_join_element_wise(before, _singular(after), "")
    return Readings(_with_mark(number, "."), _with_mark(number, ","), units)


def _share_a_word(texts: Arrow) -> bool:
    parts = pc.extract_regex(texts.filter(pc.match_substring_regex(texts, r"\d")), WITH_A_WORD)
    return not parts.null_count and len(_singular(parts.field("after")).unique()) == 1


def _singular(units: Arrow) -> Arrow:
    """So that 1 year and 2 years have one unit."""
    return pc.replace_substring_regex(units, r"^(..+)s$", r"\1")


def _with_mark(number: Arrow, mark: str) -> Floats:
    number = pc.if_else(matches(number, VALID[mark] + EXPONENT), number, None)
    for thousands in ".,' ".replace(mark, ""):
        number = pc.replace_substring(number, thousands, "")
    values = np.asarray(pc.replace_substring(number, mark, ".").cast(pa.float64()))
    return np.where(np.isinf(values), np.nan, values)


def common_unit(
    column: Distinct, units: Arrow, values: Floats, trained: Column | None
) -> str | None:
    """The one unit of a column's numbers, which must be that of any `trained` column."""
    counted = np.isfinite(values) & (values != 0)
    bare = counted & flags(pc.equal(units, ""))
    marked = counted & ~bare
    own = str(units[int(marked.argmax())].as_py()) if marked.any() else None
    unit = trained.unit if trained else own
    if unit is None and own and matches(pa.array([own]), SIGNS)[0]:
        unit = own  # a currency sign changes no value
    if (other := marked & flags(pc.not_equal(units, unit or ""))).any():
        rest = f"are in {unit}" if unit else "have no unit"
        raise column.error(other, f"does not match the column's other numbers, which {rest}.")
    if unit == "%" and bare.any() and np.abs(values[bare]).max() <= 1:
        raise column.error(bare, "could be a fraction or a percentage. Write it with a % sign.")
    if not trained and unit and bare.any() and matches(pa.array([unit]), WORDS)[0]:
        odd = min(bare, marked, key=lambda which: column.counts[which].sum())
        raise column.error(
            odd, f"is unlike the other numbers: some have '{unit}' and some not. Write all alike."
        )
    return unit
