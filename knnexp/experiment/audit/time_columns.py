"""The columns that may tell the time."""

import re
from collections.abc import Iterator

import numpy as np

from knnexp.experiment.audit.finding import Evidence
from knnexp.utils.arrays import Floats

UNIX_SECONDS = (3e8, 4e9)  # from 1979 to 2096
UNIX_UNITS = (1, 1e3, 1e6, 1e9)
NAMED_TIME = re.compile(r"(?i)t|ts|time|timestamp|datetime|date|day|week|period|epoch")
# Each part's name, and the range of its values. Together they count in this order.
PARTS = {
    r"year|yr|yyyy|jahr|año|ano|année|annee|anno": (0, 2200),
    r"month|mo|mnth|mon|mm|monat|mes|mês|mois|mese": (0, 12),
    r"day|dd|tag|día|dia|jour|giorno": (0, 366),
    r"hour|hr|hh|stunde|hora|heure|ora": (0, 24),
    r"minute|min|minuto": (0, 60),
}
NEEDED_PARTS = 2


def clocks(evidence: Evidence) -> Iterator[tuple[list[str], Floats]]:
    """The columns of each, and a number for every row that rises with the time."""
    table = evidence.table
    parts: dict[str, str] = {}
    places = {column.name: place for place, column in enumerate(table.schema.features)}
    lone = []
    for column, sample in evidence.columns:
        known = sample[~np.isnan(sample)]
        if column.kind == "date" and len(known) and np.ptp(known) > 1:  # not a time of day
            yield [column.name], table.features[:, places[column.name]]
        elif column.kind == "number" and len(known):
            low, high = known.min(), known.max()
            is_unix = any(
                UNIX_SECONDS[0] * unit < low and high < UNIX_SECONDS[1] * unit
                for unit in UNIX_UNITS
            )
            if (
                is_unix
                or _are_compact_dates(known)
                or (NAMED_TIME.fullmatch(column.name) and len(np.unique(known)) > 31)
            ):
                lone.append(column.name)
            last_word = re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", column.name)
            for words, (first, last) in PARTS.items():
                if first <= low <= high <= last and any(
                    re.fullmatch(words, w.lower()) for w in last_word
                ):
                    parts.setdefault(words, column.name)
    if all(words in parts for words in list(PARTS)[:NEEDED_PARTS]):
        names = [parts[words] for words in PARTS if words in parts]
        yield names, table.features[:, [places[n] for n in names]] @ 400.0 ** -np.arange(len(names))
    yield from (([name], table.features[:, places[name]]) for name in lone)


def _are_compact_dates(values: Floats) -> bool:
    """Such as 20230101."""
    if not 19e6 < values.min() <= values.max() < 22e6:
        return False
    month, day = values // 100 % 100, values % 100
    return bool(((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all())
