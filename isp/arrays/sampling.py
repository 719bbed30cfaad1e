"""Moves pixels, and interpolates pictures and tables."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from isp.arrays.backend import Array, Floats, Indices, like, namespace
from isp.arrays.buffers import with_channel_axis
from isp.arrays.planes import planar


def gather(pixels: Array, rows: Indices, columns: Indices) -> Array:
    """A copy of the pixels at the given rows and columns: (..., rows, columns, channels)."""
    if isinstance(pixels, np.ndarray):
        all_rows = np.array_equal(rows, np.arange(pixels.shape[-3]))
        pixels = pixels if all_rows else pixels.take(rows, -3)
        # Columns that only add a border are mostly one slice, which moves several times as fast.
        width, middle = pixels.shape[-2], len(columns) // 2
        start = middle - columns[middle]
        if start < 0 or not np.array_equal(columns[start : start + width], np.arange(width)):
            return pixels.take(columns, -2)
        if len(columns) == width and not all_rows:
            return pixels
        left, right = (pixels[..., side, :] for side in (columns[:start], columns[start + width :]))
        return np.concatenate([left, pixels, right], -2)
    return pixels[..., rows.copy(), :, :][..., columns.copy(), :]


def transpose_flip(pixels: Array, transpose: bool, flip_rows: bool, flip_columns: bool) -> Array:
    """`pixels` with rows and columns swapped if `transpose`, and then mirrored as asked."""
    if isinstance(pixels, np.ndarray):
        pixels = cv2.transpose(pixels) if transpose else pixels
        if flip_rows or flip_columns:
            pixels = cv2.flip(pixels, -1 if flip_rows and flip_columns else int(flip_columns))
        return with_channel_axis(pixels)
    pixels = pixels.swapaxes(-3, -2) if transpose else pixels
    return pixels.flip([axis for axis, flip in ((-3, flip_rows), (-2, flip_columns)) if flip])


def windows(mosaic: Array, side: int, step: int) -> Array:
    """The squares of a float32 mosaic, (..., rows, columns, 1), `side` pixels wide, `step` apart.

    The result is shaped (..., rows of squares, columns of squares, `side` x `side`).
    """
    if not isinstance(mosaic, np.ndarray):
        return mosaic[..., 0].unfold(-2, side, step).unfold(-2, side, step).flatten(-2)
    (height, width), plane = mosaic.shape[:2], np.ascontiguousarray(mosaic)
    rows, columns, run = (height - side) // step + 1, (width - side) // step + 1, 4 * side
    # A column of squares is copied once. Its squares then overlap in memory, which BLAS accepts.
    bands = np.ndarray((columns, height), f"V{run}", plane, strides=(4 * step, 4 * width)).copy()
    return np.ndarray((rows, columns, side * side), "f4", bands, 0, (step * run, height * run, 4))


def from_cells(cells: Array, side: int) -> Array:
    """A picture, (..., rows, columns, channels), from abutting squares `side` pixels wide.

    `cells` is shaped (..., rows of squares, columns of squares, `side` x `side` x channels).
    """
    *batch, rows, columns, _ = cells.shape
    lines = cells.reshape(*batch, rows, columns, side, -1)
    if isinstance(lines, np.ndarray):  # whole lines move faster than their values
        lines = lines.view(f"V{4 * lines.shape[-1]}").swapaxes(1, 2).copy().view("f4")
    else:
        lines = lines.swapaxes(-3, -2)
    return lines.reshape(*batch, rows * side, columns * side, -1)


def remap(pixels: Array, y: Array, x: Array, *, cubic: bool = False) -> Array:
    """`pixels` interpolated at the positions `y` and `x`, with the picture's edge extended.

    The positions are in pixels, and their shape, (rows, columns), is that of the result.
    """
    if isinstance(pixels, np.ndarray):
        flag = cv2.INTER_CUBIC if cubic else cv2.INTER_LINEAR
        at = like(x, pixels), like(y, pixels)
        return with_channel_axis(cv2.remap(pixels, *at, flag, borderMode=cv2.BORDER_REPLICATE))
    torch, (height, width) = namespace(pixels), pixels.shape[-3:-1]
    grid = torch.stack([(like(x, pixels) + 0.5) / width, (like(y, pixels) + 0.5) / height], -1)
    planes = pixels.movedim(-1, -3)
    sampled = torch.nn.functional.grid_sample(
        planes.reshape(1, -1, height, width),
        2 * grid[None] - 1,
        "bicubic" if cubic else "bilinear",
        "border",
        align_corners=False,
    )
    return sampled.reshape(*planes.shape[:-2], *grid.shape[:2]).movedim(-3, -1)


def look_up_2d(table: Array, y: Array, x: Array) -> Array:
    """A small `table`, (rows, columns, channels), interpolated linearly as by `remap`.

    The result is `planar`.
    """
    table, count = like(table, y), table.shape[-1]
    if isinstance(table, np.ndarray) and count == 3:
        # OpenCV interpolates four channels over twice as fast as three.
        table = cv2.cvtColor(table, cv2.COLOR_RGB2RGBA)
    return planar(remap(table, y, x))[:count]


def halved(pixels: Array) -> Array:
    """The mean of each 2x2 square of `pixels`, whose sides are even."""
    if isinstance(pixels, np.ndarray):
        size = pixels.shape[1] // 2, len(pixels) // 2
        return with_channel_axis(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))
    rows = pixels[..., ::2, :, :] + pixels[..., 1::2, :, :]
    return (rows[..., ::2, :] + rows[..., 1::2, :]) / 4


def enlarged(pixels: Array, factor: int) -> Array:
    """`pixels`, (..., rows, columns, channels), interpolated linearly to `factor` times a side."""
    if isinstance(pixels, np.ndarray):
        return with_channel_axis(cv2.resize(pixels, None, fx=factor, fy=factor))
    planes, interpolate = pixels.movedim(-1, -3), namespace(pixels).nn.functional.interpolate
    large = interpolate(planes.reshape(1, -1, *planes.shape[-2:]), None, factor, "bilinear")
    return large.reshape(*planes.shape[:-2], *large.shape[-2:]).movedim(-3, -1)


def look_up(table: Array, position: Array) -> Array:
    """A 1-D `table` interpolated linearly at each fractional index, its end values extended."""
    values = like(table, position)
    position = position.clip(0, len(values) - 1)
    if isinstance(position, np.ndarray):
        whole = position.astype(np.intp)
        slopes = np.diff(values, append=values[-1])
        return values.take(whole) + slopes.take(whole) * (position - np.floor(position))
    whole = position.long()
    return values[whole] + values.diff(append=values[-1:])[whole] * (position - whole)


def interpolate(at: float, places: ArrayLike, values: ArrayLike) -> Floats:
    """The array at the position `at`, interpolated linearly between `values`.

    `values` holds one array for each of the rising `places`. Beyond them, the nearest is taken.
    """
    known = np.asarray(places, float)
    shares = [np.interp(at, known, own) for own in np.eye(len(known))]
    return np.tensordot(shares, np.asarray(values, float), 1)
