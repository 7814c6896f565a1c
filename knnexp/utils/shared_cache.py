"""A cache that several threads share."""

import threading
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, TypeVar, cast

from knnexp.utils.threads import holding

Value = TypeVar("Value")
# Takes a key and a function that fits. Returns what was learnt, now or at an earlier call.
Recall = Callable[[Hashable, Callable[[], dict[str, Any]]], dict[str, Any]]


class SharedCache:
    """Keeps the latest values. Each is made once, however many threads ask for it together."""

    def __init__(self, size: int) -> None:
        # A key's entry is a lock, and a list that holds the value once it is made.
        self._entry_for: Any = lru_cache(size)(lambda _key: (threading.Lock(), []))

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Return the key's value, calling `make` if there is none yet."""
        lock, holder = self._entry_for(key)
        with holding(lock):
            if not holder:
                holder.append(make())
        return cast(Value, holder[0])

    def under(self, prefix: Hashable) -> Recall:
        """Return a `get` whose keys are kept apart from those of any other prefix."""
        return lambda key, make: self.get((prefix, key), make)
