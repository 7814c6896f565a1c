"""A file's bytes as UTF-8 text."""

import math

import charset_normalizer

from knnexp.messages import KnnexpError

UTF_8 = "utf_8"
WINDOWS = "cp1252"
ENCODINGS = [UTF_8, "utf_16", WINDOWS]  # in order of trust: almost any bytes are valid cp1252
# Chaos is charset-normalizer's measure of nonsense. In cp1252, a column of euros comes to 0.4, and
# misread Cyrillic to 1 or more.
MAX_CHAOS = 0.45


def as_utf8(
    source: str, raw: bytes, encoding: str | None = None, max_chaos: float = MAX_CHAOS
) -> tuple[bytes, str]:
    """Return the text as UTF-8, and the encoding that it had, which is guessed if not given."""
    if encoding:
        try:
            return raw.decode(encoding).encode(), encoding
        except UnicodeError:
            raise KnnexpError(f"{source} is not {encoding} text. Correct `encoding`.") from None
    matches = charset_normalizer.from_bytes(raw, cp_isolation=ENCODINGS, threshold=math.inf)
    best = min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if best is None or (best.encoding == WINDOWS and best.chaos >= max_chaos):
        raise KnnexpError(
            f"{source} is not UTF-8 text. Save it as UTF-8, or set a table's `encoding`: cp1252"
            " for Western languages, cp1250 for Central European, cp1251 for Cyrillic, and so on."
        )
    if best.encoding == UTF_8:
        return raw, UTF_8
    return str(best).encode(), best.encoding
