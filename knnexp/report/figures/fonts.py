"""Users' text in a figure: which installed fonts can draw it."""

from functools import cache

from matplotlib.font_manager import findfont, fontManager
from matplotlib.ft2font import FT2Font

from knnexp.report.text import escaped, printable

FAMILY = "DejaVu Sans"  # comes with matplotlib


def drawable(text: str) -> str:
    """Text in which a character that no installed font has is spelt out, and not an empty box."""
    return "".join(c if _family_with(c) else escaped(c) for c in printable(text))


def families(text: str) -> list[str]:
    """The generic name serves an SVG that is opened where DejaVu is not installed."""
    return [
        FAMILY,
        *sorted({own for c in text if (own := _family_with(c))} - {FAMILY}),
        "sans-serif",
    ]


@cache
def _family_with(character: str) -> str | None:
    if character.isascii() or ord(character) in _characters(findfont(FAMILY)):
        return FAMILY
    regular = (font for font in fontManager.ttflist if (font.style, font.weight) == ("normal", 400))
    having = (font.name for font in regular if ord(character) in _characters(font.fname))
    return min((name for name in having if "Last Resort" not in name), default=None)


@cache
def _characters(file: str) -> frozenset[int]:
    try:
        return frozenset(FT2Font(file).get_charmap())
    except (OSError, RuntimeError):  # removed or damaged since matplotlib listed it
        return frozenset()
