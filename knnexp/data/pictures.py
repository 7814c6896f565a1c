"""Rows that are pictures: a value for each pixel, line by line, with any colours side by side."""

import base64
import io
import math
from dataclasses import replace
from typing import Any

import numpy as np

from knnexp.data.table import Table
from knnexp.messages import KnnexpError
from knnexp.utils.arrays import Floats

CHANNELS = (1, 3)  # grey, or red, green and blue
MAX_DRAWN_SIDE = 96  # pixels
MAX_ROWS_FOR_RANGE = 1000


def picture_shape(array: Any) -> list[int] | None:
    """Return the shape of one picture, if an array is rows × height × width (× 3)."""
    if not isinstance(array, np.ndarray):
        return None
    if array.ndim == 3 or (array.ndim == 4 and array.shape[3] in CHANNELS):
        return list(array.shape[1:])
    return None


def flattened(array: Any) -> Any:
    """Turn an array of pictures into rows. Anything else is returned as it is."""
    shape = picture_shape(array)
    return array.reshape(len(array), math.prod(shape)) if shape else array


def as_pictures(table: Table, shape: list[int]) -> Table:
    """Mark a table's rows as pictures, after checking that they have a column for each pixel."""
    n_columns = table.features.shape[1]
    has_known_colours = len(shape) == 2 or shape[2] in CHANNELS
    if not table.has_columns or n_columns != math.prod(shape) or not has_known_colours:
        raise KnnexpError(
            f"`image: {shape}` needs {math.prod(shape):,} columns of pixels, with 1 or 3 colours, "
            f"and the table has {n_columns:,} features. List any other column under `show`."
        )
    return replace(table, schema=table.schema.model_copy(update={"image": shape}))


class PictureDrawer:
    """Draws rows as small PNG files, with black and white at the ends of the table's range."""

    def __init__(self, table: Table) -> None:
        assert table.schema.image
        self._shape = table.schema.image
        sample = table.features[:: len(table) // MAX_ROWS_FOR_RANGE + 1]
        self._black = float(np.nanmin(sample))
        self._span = float(np.nanmax(sample)) - self._black or 1.0

    def draw(self, row: Floats) -> str:
        """Return a row's picture as a PNG file in base 64."""
        from PIL import Image

        levels = np.nan_to_num((row - self._black) / self._span).clip(0, 1)
        pixels = np.rint(255 * levels).astype(np.uint8).reshape(*self._shape[:2], -1)
        picture = Image.fromarray(pixels if pixels.shape[2] == 3 else pixels[:, :, 0])
        picture.thumbnail((MAX_DRAWN_SIDE, MAX_DRAWN_SIDE))
        file = io.BytesIO()
        picture.save(file, "png")
        return base64.b64encode(file.getvalue()).decode()
