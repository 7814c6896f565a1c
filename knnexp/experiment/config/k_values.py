"""The ways of writing `k`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Literal

from knnexp.messages import suggestion

MAX_KS = 10_000

FORMS = "write 5, [1, 3, 5], 1..30, {start: 1, stop: 51, step: 2} or auto"
SPAN = re.compile(r"(\d{1,30})\s*\.\.\s*(\d{1,30})")
SPAN_MISSPELT = re.compile(r"(\d+)\s*(?::|-|–|to|\.\.\.|…)\s*(\d+)")


def parse_ks(value: object) -> list[int] | Literal["auto"]:
    """The different values of k, in order."""
    if isinstance(value, str) and value.strip().lower() == "auto":
        return "auto"
    ks: set[int] = set()
    for span in map(_span, _items(value)):
        ks.update(span[: MAX_KS + 1])
        if len(ks) > MAX_KS:
            raise ValueError(
                f"a sweep takes {MAX_KS:,} values of k at most. "
                "Write `auto`, or take steps: {start: 1, stop: 100000, step: 100}"
            )
    if not ks:
        raise ValueError(f"no value is given; {FORMS}")
    if min(ks) < 1:
        raise ValueError(f"k counts neighbours, so it starts at 1, not {min(ks)}")
    return sorted(ks)


def spell_ks(ks: Sequence[int]) -> str | list[int]:
    """The shortest way to write sorted values of k."""
    is_span = len(ks) > 2 and ks[-1] - ks[0] + 1 == len(ks)
    return f"{ks[0]}..{ks[-1]}" if is_span else list(ks)


def _items(value: object) -> Iterable[object]:
    if isinstance(value, str):
        return value.split(",")
    is_list = isinstance(value, Iterable) and not isinstance(value, Mapping | range)
    return value if is_list and isinstance(value, Iterable) else [value]


def _span(item: object) -> range:
    if isinstance(item, range):
        return item
    if isinstance(item, Mapping):
        for key in item.keys() - {"start", "stop", "step"}:
            raise ValueError(
                f"unknown key '{key}'. {suggestion(str(key), ['start', 'stop', 'step'])}"
            )
        if "stop" not in item:
            raise ValueError("a range needs `stop`, its last value")
        return _inclusive(item.get("start", 1), item["stop"], item.get("step", 1))
    if isinstance(item, str):
        if found := SPAN.fullmatch(item.strip()):
            return _inclusive(found[1], found[2], 1)
        if found := SPAN_MISSPELT.fullmatch(item.strip()):
            raise ValueError(f"'{item}' is not a range. Write {found[1]}..{found[2]}")
    return _inclusive(item, item, 1)


def _inclusive(*bounds: object) -> range:
    start, stop, step = map(_whole, bounds)
    if step < 1:
        raise ValueError(f"`step` must be 1 or more, not {step}")
    if stop < start:
        raise ValueError(f"the range runs backwards. Write it from {stop} to {start}")
    return range(start, stop + 1, step)


def _whole(value: object) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool):
        return int(value)
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, str) and value.strip().isdecimal():
        return int(value)
    raise ValueError(f"'{value}' is not a whole number; {FORMS}")
