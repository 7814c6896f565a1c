"""A low `ulimit -v` makes libraries fail to load, or hang, long before memory is really used."""

import sys

from knnexp.messages import KnnexpError

MIN_ADDRESS_SPACE = 1.5e9  # bytes, which the libraries and the threads reserve


def address_space_limit() -> int | None:
    """Return the limit that `ulimit -v` has set, in bytes, if there is one."""
    if sys.platform == "win32":
        return None
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    return None if limit == resource.RLIM_INFINITY else limit


def too_low_message(limit: int) -> str:
    """Say that the limit is the cause, and what to do."""
    return (
        f"`ulimit -v` allows {limit / 1e9:.1f} GB of address space, and knnexp's libraries and "
        "threads reserve more than that. Raise it to 4 GB or more, with `ulimit -v 4000000`."
    )


def check_address_space() -> None:
    """Refuse to start under a limit that is too low."""
    limit = address_space_limit()
    if limit is not None and limit < MIN_ADDRESS_SPACE:
        raise KnnexpError(too_low_message(limit))
