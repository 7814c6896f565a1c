"""Numbers as people write them: decimal commas, thousands marks, currencies, percents, units."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnexp.data.read.cells import flags, is_filled, matches
from knnexp.data.read.typed_cells import TYPED, Arrow, typed_values
from knnexp.utils.arrays import Floats, Mask

PLAIN_GAPS = pa.array(["", "NA", "?"])
SIGNS = r"(?:US|[ACR])?\p{Sc}"
WORDS = r"USD|EUR|GBP|CHF|kr|zł|[kmμ]?g|lbs?|oz|[kcmμ]?m|in|ft|mi|m[lL]|ms|min|°[CF]?|kWh?|km/h|mph"
# Another word can be a unit only where every number of a column has it: 23 years, Rp 3.650.000.
# Letters are not written \pL, which Arrow takes milliseconds to compile for every column.
WRITTEN = (
    rf"^(?P<sign>[-+]?) ?(?:(?P<before>{SIGNS}|USD|EUR|GBP|CHF|)|(?P<lead>[A-Za-z]{{1,4}})\.?) ?"
    r"(?P<digits>[-+]?[\d.,](?:[\d.,' ]*[\d.])?(?:[eE][-+]?\d+)?)"
    rf"(?: ?(?P<after>%|{SIGNS}|{WORDS}|)| (?P<word>[^\d [:punct:]][^\d ]*))$"
)
NAME = r"[A-Z][a-z]{2,}|[A-Z]{4,}"  # 4 Main is an address, unless the word is one of these:
MEASURES = (
    r"(?i:year|yr|month|week|day|hour|hr|min|minute|sec|second|mile|meter|metre|gram|lb|[kmg]bp"
    r"|star|point|unit|room|bedroom|dollar|euro|percent)"
)
GROUPED = r".*\d[.,' ]\d{3}(\D.*)?"
DURATION = (
    r"^(?:(?P<days>-?\d+) days?,? \+?)?(?:(?P<hours>\d+):)?(?P<minutes>\d+):"
    r"(?P<seconds>[0-5]\d(?:\.\d+)?)$"
)
DURATION_UNIT = "h:m:s"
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
}


@dataclass
class Readings:
    """Each of a column's different texts, read with either decimal mark. NaN where it fails."""

    point: Floats
    comma: Floats
    units: Arrow
    doubtful: bool  # they share a word, and nothing shows it to be a unit: Room 12, 4 Main

    @property
    def valid(self) -> Mask:
        return (np.isfinite(self.point) | np.isfinite(self.comma)) & (not self.doubtful)

    @property
    def ambiguous(self) -> Mask:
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
    if column.type == pa.string():  # a failing cast reads to the end, so a little is tried first
        values = _cast(column) if len(column) < 10_000 or _cast(column[:100]) is not None else None
    else:
        values = typed_values(column, "number")
        if column.type == TYPED and (is_filled(column) & np.isnan(values)).any():
            return None
    return None if values is None or np.isinf(values).any() else values


def _cast(texts: Arrow) -> Floats | None:
    with suppress(pa.ArrowInvalid):
        return np.asarray(texts.cast(pa.float64()))
    texts = pc.ascii_trim_whitespace(texts)
    with suppress(pa.ArrowInvalid):
        return np.asarray(pc.if_else(pc.is_in(texts, PLAIN_GAPS), None, texts).cast(pa.float64()))
    return None


def read_numbers(texts: Arrow, legacy: bool = False) -> Readings:
    # Full-width digits become plain ones, but 10² must not become 102.
    texts = pc.utf8_normalize(pc.replace_substring_regex(texts, r"\p{No}", "#"), "NFKC")
    if not pc.any(pc.match_substring_regex(texts, r"[-−–\d]")).as_py():  # spares compiling the rest
        nothing = np.full(len(texts), np.nan)
        return Readings(nothing, nothing.copy(), pa.repeat("", len(texts)), False)
    for pattern, replacement in RESPELLINGS.items():
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    if not legacy:
        texts = pc.replace_substring_regex(texts, r"(\d)[.,]-$", r"\1")  # a price with no cents
    are_grades = matches(texts, r"\d+\+").any() or matches(texts, r"\d-?|\D*").all()  # 1-, 2, 2+
    if legacy or not are_grades:
        texts = pc.replace_substring_regex(texts, r"^([\d.,]+)-$", r"-\1")
    parts = (part.fill_null("") for part in pc.extract_regex(texts, WRITTEN).flatten())
    sign, before, lead, digits, after, word = parts
    number = pc.binary_join_element_wise(sign, digits, "")
    units = pc.binary_join_element_wise(before, lead, _singular(after), _singular(word), "")
    leads, words, doubtful = is_filled(lead), is_filled(word), False
    if (leads | words).any():
        numeric = flags(pc.match_substring_regex(texts, r"\d"))
        if not (leads | words)[numeric].all() or len(units.filter(numeric).unique()) > 1:
            number = pc.if_else(leads | words, "", number)
        elif leads.any():
            doubtful = legacy or not matches(digits, GROUPED).any()
        elif not legacy and matches(digits.filter(numeric), r"\d+").all():
            doubtful = bool(matches(word, NAME).any() and not matches(units, MEASURES).any())
    point, comma = _with_mark(number, "."), _with_mark(number, ",")
    if (clocks := pc.extract_regex(texts, DURATION)).null_count < len(texts):
        times = [_with_mark(part.fill_null(""), ".") for part in clocks.flatten()]
        timed, seconds = np.isfinite(times[-1]), np.dot([86_400, 3600, 60, 1], np.nan_to_num(times))
        point[timed] = comma[timed] = seconds[timed]
        units = pc.if_else(timed, DURATION_UNIT, units)
    return Readings(point, comma, units, doubtful)


def _singular(units: Arrow) -> Arrow:
    """So that 1 year and 2 years have one unit."""
    return pc.replace_substring_regex(units, r"^(..+)s$", r"\1")


def _with_mark(number: Arrow, mark: str) -> Floats:
    number = pc.if_else(matches(number, VALID[mark] + EXPONENT), number, None)
    for thousands in ".,' ".replace(mark, ""):
        number = pc.replace_substring(number, thousands, "")
    values = np.asarray(pc.replace_substring(number, mark, ".").cast(pa.float64()))
    return np.where(np.isinf(values), np.nan, values)
