"""The sizes of text in a figure, and which installed fonts can draw a user's text."""

from functools import cache
from typing import Any

from matplotlib.font_manager import findfont, fontManager
from matplotlib.ft2font import FT2Font

from knnexp.report.text import escaped, printable

FAMILY = "DejaVu Sans"  # comes with matplotlib
GENERIC_FAMILY = "sans-serif"  # serves an SVG that is opened where DejaVu is not installed

# Sizes are in points.
SMALL_FONT = 9.0
BODY_FONT = 10.5
LARGE_FONT = 12.0
TITLE_FONT = 16.0
CHARACTER_WIDTH = 0.55 / 72  # the usual width in inches, for each point of size


def text_arguments(text: str, size: float, bold: bool = False) -> dict[str, Any]:
    """Make the keyword arguments with which matplotlib can draw any text."""
    text = drawable(text)
    font_families = families(text)
    has_bold = font_families == [FAMILY, GENERIC_FAMILY]  # other fonts may have none
    weight = "bold" if bold and has_bold else "normal"
    return {"s": text, "fontsize": size, "fontfamily": font_families, "fontweight": weight}


def drawable(text: str) -> str:
    """Spell out each character that no installed font has, which would be an empty box."""
    return "".join(
        character if _family_with(character) else escaped(character)
        for character in printable(text)
    )


def families(text: str) -> list[str]:
    """List the font families that are needed to draw a text."""
    needed = {_family_with(character) for character in text}
    fallbacks = sorted(family for family in needed if family and family != FAMILY)
    return [FAMILY, *fallbacks, GENERIC_FAMILY]


@cache
def _family_with(character: str) -> str | None:
    """Find an installed font family that has the character."""
    if character.isascii() or ord(character) in _code_points(findfont(FAMILY)):
        return FAMILY
    names = []
    for font in fontManager.ttflist:
        is_regular = font.style == "normal" and font.weight == 400
        is_placeholder = "Last Resort" in font.name  # it has a box for every character
        if is_regular and not is_placeholder and ord(character) in _code_points(font.fname):
            names.append(font.name)
    return min(names, default=None)


@cache
def _code_points(font_file: str) -> frozenset[int]:
    try:
        return frozenset(FT2Font(font_file).get_charmap())
    except (OSError, RuntimeError):  # removed or damaged since matplotlib listed it
        return frozenset()
