"""Colours for figures and pages. No colour works alone: each has a dash, a shape or a label too."""

import colorsys

INK = "#1d2733"
MUTED = "#5d6977"
FAINT = "#98a2ae"
GRID = "#e3e7ec"
PAPER = "#ffffff"

# A map is pale on a dark page too, so these two have no dark version.
MAP_INK = "#111820"
MAP_PAPER = "#fefefe"

TRAINING = "#d9730d"
VALIDATION = "#0b62a4"
OVERFIT = "#b3261e"
UNDERFIT = "#5b43a3"
STAR = "#ffc933"
MODEL = "#1b7f5c"

# These are opaque, as transparent tints would turn muddy over each other.
GAP = "#fde8cf"
BAND = "#c9dff2"

# What each colour becomes on a dark page.
DARK = {
    INK: "#e6eaef",
    MUTED: "#a3aebb",
    FAINT: "#697584",
    GRID: "#2b343f",
    PAPER: "#12171e",
    TRAINING: "#f0963c",
    VALIDATION: "#62b0f0",
    GAP: "#3a2c1c",
    BAND: "#1f3c56",
    OVERFIT: "#f2857d",
    UNDERFIT: "#b3a1f0",
    MODEL: "#4fd0a0",
}

# Okabe and Ito's colours, which stay apart under every common kind of colour blindness.
DISTINCT = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#7a7a7a", "#c9b800")
DASHES: tuple[tuple[float, ...], ...] = ((), (4, 1.6), (1, 1.4), (5, 1.5, 1, 1.5), (8, 2))
GOLDEN_ANGLE = 0.381966  # as a share of the colour wheel


def series_colour(index: int) -> str:
    """Choose the colour of a class or a run. Past the eighth, hues are spread round the wheel."""
    if index < len(DISTINCT):
        return DISTINCT[index]
    hue = index * GOLDEN_ANGLE % 1
    lightness = 0.34 + 0.11 * (index % 3)
    channels = colorsys.hls_to_rgb(hue, lightness, 0.62)
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)


def series_dashes(index: int) -> tuple[float, ...]:
    """Choose the dash pattern of a line."""
    return DASHES[index % len(DASHES)]
