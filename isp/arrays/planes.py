"""Splits, merges and mixes a picture's channels."""

from collections.abc import Sequence
from typing import Final, Literal

import cv2
import numpy as np

from isp.arrays.backend import Array, like, namespace
from isp.arrays.buffers import empty_picture, with_channel_axis

EXTREMES: Final = ("minimum", "maximum")


def planar(pixels: Array) -> Array:
    """A copy of `pixels`, shaped (channels, ..., rows, columns, 1).

    One plane broadcasts against it at full speed, which it does not against interleaved pixels.
    """
    if not isinstance(pixels, np.ndarray):
        return pixels.movedim(-1, 0).unsqueeze(-1).clone()
    planes = np.empty((pixels.shape[-1], *pixels.shape[:2], 1), pixels.dtype)
    cv2.split(pixels, list(planes))
    return planes


def channels(pixels: Array) -> list[Array]:
    """Each channel of `pixels` as a copy, shaped (..., rows, columns, 1)."""
    return list(planar(pixels))


def merge(planes: Sequence[Array]) -> Array:
    """The planes interleaved as (..., rows, columns, channels). It undoes `planar`."""
    if isinstance(planes[0], np.ndarray):
        count = sum(plane[0, 0].size for plane in planes)
        return with_channel_axis(cv2.merge(list(planes), empty_picture(planes[0], count)))
    return namespace(planes[0]).cat(list(planes), -1)


def spread(plane: Array) -> Array:
    """A (..., rows, columns, 1) plane as three equal channels.

    The copy is faster than letting NumPy broadcast along so short an axis.
    """
    if isinstance(plane, np.ndarray):
        return cv2.cvtColor(plane, cv2.COLOR_GRAY2RGB, empty_picture(plane, 3))
    return plane.expand(*plane.shape[:-1], 3)


def reversed_channels(pixels: Array) -> Array:
    """A copy of RGB as BGR, or of BGR as RGB."""
    if isinstance(pixels, np.ndarray):
        return cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR, empty_picture(pixels, 3))
    return pixels.flip(-1)


def mix(pixels: Array, matrix: Array) -> Array:
    """`matrix`, shaped (channels out, channels in), applied to each pixel."""
    if isinstance(pixels, np.ndarray):
        matrix = like(matrix, pixels)
        return cv2.transform(pixels, matrix, empty_picture(pixels, len(matrix)))
    return pixels @ like(matrix, pixels).mT


def across_channels(pick: Literal["minimum", "maximum"], pixels: Array) -> Array:
    """The least or the greatest channel of each pixel, shaped (..., rows, columns, 1)."""
    xp = namespace(pixels)
    return (xp.amin if pick == "minimum" else xp.amax)(planar(pixels), 0)


def hsv_from_rgb(rgb: Array) -> list[Array]:
    """Planes of hue (degrees), saturation (0 to 1) and value, each (rows, columns, 1).

    `rgb` is one picture, (rows, columns, 3), and nowhere negative.
    """
    if isinstance(rgb, np.ndarray):
        return channels(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV))
    value, first = rgb.max(-1, keepdim=True)
    chroma = value - rgb.amin(-1, keepdim=True)
    lean = rgb.gather(-1, (first + 1) % 3) - rgb.gather(-1, (first + 2) % 3)
    return [(120 * first + 60 * lean / (chroma + 1e-7)) % 360, chroma / (value + 1e-7), value]


def rgb_from_hsv(hue: Array, saturation: Array, value: Array) -> Array:
    """RGB, (rows, columns, 3), from the planes that `hsv_from_rgb` gives."""
    if isinstance(hue, np.ndarray):
        return cv2.cvtColor(merge([hue, saturation, value]), cv2.COLOR_HSV2RGB)
    away = abs((hue / 60 + like([3, 1, 5], hue)) % 6 - 3)
    return value - value * saturation * (away - 1).clip(0, 1)
