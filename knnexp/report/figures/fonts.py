"""Users' text in a figure: which fonts can draw it, and how wide it comes out."""

import re
from functools import cache

from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.ft2font import FT2Font
from matplotlib.textpath import text_to_path

from knnexp.report.text import escaped, printable, shortened

FAMILY = "DejaVu Sans"  # comes with matplotlib
POINTS_PER_INCH = 72
LONGEST_LINE = 300
BREAKS = re.compile(r"(?<!=) (?!=)")  # so that "k = 6" stays on one line


def drawable(text: str) -> str:
    """Text in which a character that no installed font has is spelt out, and not an empty box."""
    return "".join(c if _family_with(c) else escaped(c) for c in printable(text))


def font_for(text: str, size: float, bold: bool = False) -> FontProperties:
    others = sorted({family for c in text if (family := _family_with(c))} - {FAMILY})
    # The generic name serves an SVG that is opened where DejaVu is not installed.
    families = [FAMILY, *others, "sans-serif"]
    weight = "bold" if bold and not others and _bold_has(text) else "normal"
    return FontProperties(family=families, size=size, weight=weight)


def width_of(text: str, size: float, bold: bool = False) -> float:
    """In inches."""
    text = drawable(text)
    font = font_for(text, size, bold)
    width, _, _ = text_to_path.get_text_width_height_descent(text, font, ismath=False)
    return float(width) / POINTS_PER_INCH


def fitted(text: str, inches: float, size: float, bold: bool = False) -> str:
    """The text, cut short if it is wider than `inches`."""
    length = min(len(text), LONGEST_LINE)
    while length > 3 and (width := width_of(shortened(text, length), size, bold)) > inches:
        length = max(3, min(length - 1, int(length * inches / width)))
    return shortened(text, length)


def wrapped(text: str, inches: float, size: float) -> list[str]:
    if width_of(text, size) <= inches:
        return [text]
    lines: list[list[str]] = [[]]
    space, used = 0.34 * size / POINTS_PER_INCH, 0.0
    for word in (fitted(word, inches, size) for word in BREAKS.split(text)):
        width = width_of(word, size)
        if lines[-1] and used + width > inches:
            lines.append([])
            used = 0.0
        lines[-1].append(word)
        used += width + space
    return [" ".join(words) for words in lines]


def _bold_has(text: str) -> bool:
    return text.isascii() or all(_own_font("bold").get_char_index(ord(c)) for c in text)


def _own_font(weight: str) -> FT2Font:
    return get_font(findfont(FontProperties(family=[FAMILY], style="normal", weight=weight)))


@cache
def _family_with(character: str) -> str | None:
    if character.isascii() or _own_font("normal").get_char_index(ord(character)):
        return FAMILY
    return next((name for name, codes in _installed() if ord(character) in codes), None)


@cache
def _installed() -> list[tuple[str, frozenset[int]]]:
    """Each regular font and its characters. Read only when a name has one that DejaVu lacks."""
    found = []
    for entry in sorted(fontManager.ttflist, key=lambda entry: entry.name):
        if (entry.style, entry.weight) == ("normal", 400) and "Last Resort" not in entry.name:
            try:
                found.append((entry.name, frozenset(FT2Font(entry.fname).get_charmap())))
            except (OSError, RuntimeError):  # removed or damaged since matplotlib listed it
                continue
    return found
