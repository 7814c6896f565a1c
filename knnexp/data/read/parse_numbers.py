"""Numbers as people write them: decimal commas, thousands marks, currencies, percents, units."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnexp.data.read.cells import is_filled, matches, to_mask
from knnexp.data.read.request import DEFAULT_NUMBER_RULES
from knnexp.data.read.typed_cells import SECONDS_PER_DAY, TYPED, Arrow, typed_values
from knnexp.data.schema import NumberRules
from knnexp.utils.arrays import Floats, Mask

MIN_CELLS_FOR_TRIAL_CAST = 10_000
PLAIN_MISSING = pa.array(["", "NA", "?"])
CURRENCY_SIGNS = r"(?:US|[ACR])?\p{Sc}"
UNIT_WORDS = (
    r"USD|EUR|GBP|CHF|kr|zł|[kmμ]?g|lbs?|oz|[kcmμ]?m|in|ft|mi|m[lL]|ms|min|°[CF]?|kWh?|km/h|mph"
)
# Another word can be a unit only where most numbers of a column have it: 23 years, Rp 3.650.000.
# Letters are not written \pL, which Arrow takes milliseconds to compile for every column.
WRITTEN_NUMBER = (
    rf"^(?P<sign>[-+]?) ?(?:(?P<before>{CURRENCY_SIGNS}|USD|EUR|GBP|CHF|)"
    r"|(?P<lead>[A-Za-z]{1,4})\.?) ?"
    r"(?P<digits>[-+]?[\d.,](?:[\d.,' ]*[\d.])?(?:[eE][-+]?\d+)?)"
    rf"(?: ?(?P<after>%|{CURRENCY_SIGNS}|{UNIT_WORDS}|)| (?P<word>[^\d [:punct:]][^\d ]*))$"
)
PROPER_NAME = r"[A-Z][a-z]{2,}|[A-Z]{4,}"  # 4 Main is an address, unless the word is one of these:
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
DIGITS_BY_DECIMAL_MARK = {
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
    """Holds a column's distinct texts as numbers, with either decimal mark. NaN where it fails."""

    point: Floats
    comma: Floats
    units: Arrow
    doubtful: bool  # they share a word, and nothing shows it to be a unit: Room 12, 4 Main

    @property
    def valid(self) -> Mask:
        """Which texts are numbers."""
        if self.doubtful:
            return np.zeros(len(self.point), dtype=bool)
        return np.isfinite(self.point) | np.isfinite(self.comma)

    @property
    def ambiguous(self) -> Mask:
        """Which texts have a different value with each mark, as 1,234 has."""
        return np.abs(self.point - self.comma) > 0

    @property
    def marks(self) -> set[str]:
        """The decimal marks that some text leaves in no doubt."""
        fits_point = np.isfinite(self.point)
        fits_comma = np.isfinite(self.comma)
        marks = set()
        if (fits_point & ~fits_comma).any():
            marks.add(".")
        if (fits_comma & ~fits_point).any():
            marks.add(",")
        return marks

    def values(self, mark: str) -> Floats:
        """Return the numbers with this decimal mark, or with the other where this one fails."""
        if mark == ".":
            return np.where(np.isnan(self.point), self.comma, self.point)
        return np.where(np.isnan(self.comma), self.point, self.comma)


def plain_numbers(column: Arrow) -> Floats | None:
    """Parse a column that needs no interpreting. Return None if any cell needs some."""
    if column.type == pa.string():
        # A failing cast reads to the end, so a little is tried first.
        if len(column) >= MIN_CELLS_FOR_TRIAL_CAST and _cast(column[:100]) is None:
            return None
        values = _cast(column)
    else:
        values = typed_values(column, "number")
        if column.type == TYPED and (is_filled(column) & np.isnan(values)).any():
            return None
    if values is None or np.isinf(values).any():
        return None
    return values


def _cast(texts: Arrow) -> Floats | None:
    """Let Arrow parse the texts, if need be without padding and the commonest missing values."""
    with suppress(pa.ArrowInvalid):
        return np.asarray(texts.cast(pa.float64()))
    texts = pc.ascii_trim_whitespace(texts)
    with suppress(pa.ArrowInvalid):
        texts = pc.if_else(pc.is_in(texts, PLAIN_MISSING), None, texts)
        return np.asarray(texts.cast(pa.float64()))
    return None


def read_numbers(texts: Arrow, rules: NumberRules = DEFAULT_NUMBER_RULES) -> Readings:
    """Read texts as numbers with their units, once with each decimal mark."""
    # Full-width digits become plain ones, but 10² must not become 102.
    texts = pc.utf8_normalize(pc.replace_substring_regex(texts, r"\p{No}", "#"), "NFKC")
    if not pc.any(pc.match_substring_regex(texts, r"[-−–\d]")).as_py():  # spares compiling the rest
        nothing = np.full(len(texts), np.nan)
        return Readings(nothing, nothing.copy(), pa.repeat("", len(texts)), doubtful=False)
    texts = _respell(texts, rules)
    parts = _extract_groups(pc.extract_regex(texts, WRITTEN_NUMBER))
    numbers = pc.binary_join_element_wise(parts["sign"], parts["digits"], "")
    units = pc.binary_join_element_wise(
        parts["before"], parts["lead"], _singular(parts["after"]), _singular(parts["word"]), ""
    )
    doubtful = False
    has_unknown_word = is_filled(parts["lead"]) | is_filled(parts["word"])
    if has_unknown_word.any():
        has_digit = to_mask(pc.match_substring_regex(texts, r"\d"))
        is_bare = is_filled(numbers) & ~is_filled(units)
        has_word = has_digit & ~is_bare
        is_one_word = has_unknown_word[has_word].all() and len(units.filter(has_word).unique()) <= 1
        if is_one_word and has_word.sum() >= is_bare.sum():
            doubtful = _is_doubtful_unit(parts, units, has_word, rules)
        else:
            numbers = pc.if_else(has_unknown_word, "", numbers)
    readings = Readings(_parse(numbers, "."), _parse(numbers, ","), units, doubtful)
    _add_durations(readings, texts)
    return readings


def _respell(texts: Arrow, rules: NumberRules) -> Arrow:
    """Write the many ways of saying minus, zero and no cents in one way."""
    for pattern, replacement in RESPELLINGS.items():
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    if not rules.dash_is_minus:
        texts = pc.replace_substring_regex(texts, r"(\d)[.,]-$", r"\1")  # a price with no cents
        if matches(texts, r"\d+\+").any() or matches(texts, r"\d-?|\D*").all():
            return texts  # these are grades, such as 1-, 2 and 2+
    return pc.replace_substring_regex(texts, r"^([\d.,]+)-$", r"-\1")


def _extract_groups(regex_matches: Arrow) -> dict[str, Arrow]:
    """Return the groups of a regular expression by name, blank where a text did not match."""
    groups = zip(regex_matches.type, regex_matches.flatten(), strict=True)
    return {field.name: group.fill_null("") for field, group in groups}


def _is_doubtful_unit(
    parts: dict[str, Arrow], units: Arrow, has_digit: Mask, rules: NumberRules
) -> bool:
    """Tell whether a word that every number has may be part of a name: Room 12, 4 Main."""
    word_comes_first = bool(is_filled(parts["lead"]).any())
    if not rules.guesses_units:
        return word_comes_first
    if word_comes_first:
        return not matches(parts["digits"], GROUPED).any()
    if not matches(parts["digits"].filter(has_digit), r"\d+").all():
        return False
    return bool(matches(parts["word"], PROPER_NAME).any() and not matches(units, MEASURES).any())


def _add_durations(readings: Readings, texts: Arrow) -> None:
    """Read texts such as 1:02:30 as seconds."""
    durations = pc.extract_regex(texts, DURATION)
    if durations.null_count == len(texts):
        return
    parts = _extract_groups(durations)
    amounts = [_parse(parts[name], ".") for name in ("days", "hours", "minutes", "seconds")]
    is_duration = np.isfinite(amounts[-1])
    seconds = np.dot([SECONDS_PER_DAY, 3600, 60, 1], np.nan_to_num(amounts))
    readings.point[is_duration] = seconds[is_duration]
    readings.comma[is_duration] = seconds[is_duration]
    readings.units = pc.if_else(is_duration, DURATION_UNIT, readings.units)


def _singular(units: Arrow) -> Arrow:
    """Drop a plural's s, so that 1 year and 2 years have one unit."""
    return pc.replace_substring_regex(units, r"^(..+)s$", r"\1")


def _parse(numbers: Arrow, mark: str) -> Floats:
    """Parse digits with the given decimal mark. The result is NaN where they do not fit it."""
    numbers = pc.if_else(matches(numbers, DIGITS_BY_DECIMAL_MARK[mark] + EXPONENT), numbers, None)
    for thousands_mark in ".,' ".replace(mark, ""):
        numbers = pc.replace_substring(numbers, thousands_mark, "")
    values = np.asarray(pc.replace_substring(numbers, mark, ".").cast(pa.float64()))
    return np.where(np.isinf(values), np.nan, values)
