"""The ways of writing `k`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Literal

from knnexp.messages import suggestion

MAX_KS = 10_000

FORMS_HINT = "write 5, [1, 3, 5], 1..30, {start: 1, stop: 51, step: 2} or auto"
RANGE_KEYS = ("start", "stop", "step")
RANGE_PATTERN = re.compile(r"(\d{1,30})\s*\.\.\s*(\d{1,30})")
MISSPELT_RANGE_PATTERN = re.compile(r"(\d+)\s*(?::|-|–|to|\.\.\.|…)\s*(\d+)")


def parse_ks(written: object) -> list[int] | Literal["auto"]:
    """Read a config's `k` as a sorted list of distinct values, or as "auto"."""
    if isinstance(written, str) and written.strip().lower() == "auto":
        return "auto"
    ks: set[int] = set()
    for entry in _entries(written):
        k_range = _parse_range(entry)
        ks.update(k_range[: MAX_KS + 1])  # enough to tell that a huge range is too long
        if len(ks) > MAX_KS:
            raise ValueError(
                f"a sweep takes {MAX_KS:,} values of k at most. "
                "Write `auto`, or take steps: {start: 1, stop: 100000, step: 100}"
            )
    if not ks:
        raise ValueError(f"no value is given; {FORMS_HINT}")
    if min(ks) < 1:
        raise ValueError(f"k counts neighbours, so it starts at 1, not {min(ks)}")
    return sorted(ks)


def spell_ks(ks: Sequence[int]) -> str | list[int]:
    """Write sorted values of k as a range such as "1..30" if they have no gaps, or as a list."""
    if len(ks) > 2 and ks[-1] - ks[0] + 1 == len(ks):
        return f"{ks[0]}..{ks[-1]}"
    return list(ks)


def _entries(written: object) -> Iterable[object]:
    """Split `k` into its entries, each of which is one number or one range."""
    if isinstance(written, str):
        return written.split(",")
    if isinstance(written, Iterable) and not isinstance(written, Mapping | range):
        return written
    return [written]


def _parse_range(entry: object) -> range:
    """Read one entry of `k`. A single number is a range of one."""
    if isinstance(entry, range):
        return entry
    if isinstance(entry, Mapping):
        unknown_keys = [str(key) for key in entry if key not in RANGE_KEYS]
        if unknown_keys:
            key = unknown_keys[0]
            raise ValueError(f"unknown key '{key}'. {suggestion(key, RANGE_KEYS)}")
        if "stop" not in entry:
            raise ValueError("a range needs `stop`, its last value")
        return _inclusive_range(entry.get("start", 1), entry["stop"], entry.get("step", 1))
    if isinstance(entry, str):
        if match := RANGE_PATTERN.fullmatch(entry.strip()):
            return _inclusive_range(match[1], match[2], 1)
        if match := MISSPELT_RANGE_PATTERN.fullmatch(entry.strip()):
            raise ValueError(f"'{entry}' is not a range. Write {match[1]}..{match[2]}")
    return _inclusive_range(entry, entry, 1)


def _inclusive_range(written_start: object, written_stop: object, written_step: object) -> range:
    start = _whole_number(written_start)
    stop = _whole_number(written_stop)
    step = _whole_number(written_step)
    if step < 1:
        raise ValueError(f"`step` must be 1 or more, not {step}")
    if stop < start:
        raise ValueError(f"the range runs backwards. Write it from {stop} to {start}")
    return range(start, stop + 1, step)


def _whole_number(written: object) -> int:
    if isinstance(written, Integral) and not isinstance(written, bool):
        return int(written)
    if isinstance(written, float) and written.is_integer():
        return int(written)
    if isinstance(written, str) and written.strip().isdecimal():
        return int(written)
    raise ValueError(f"'{written}' is not a whole number; {FORMS_HINT}")
