"""Where NumPy and OpenCV write a result, and which arrays OpenCV takes."""

import numpy as np

from isp.arrays.backend import Array


def reused_memory(values: Array, in_place: bool) -> Array:
    """The `out` argument for NumPy: `values` if they may be overwritten, else None."""
    return values if in_place and isinstance(values, np.ndarray) else None


def result_buffer(picture: Array, in_place: bool) -> Array:
    """The array for OpenCV's result: `picture` if it may be overwritten, else one of its shape."""
    return (
        picture
        if in_place and picture.flags.c_contiguous
        else empty_picture(picture, picture.shape[2])
    )


def empty_picture(picture: Array, channels: int) -> Array:
    """An uninitialised (rows, columns, `channels`) array of `picture`'s size and type."""
    # To allocate a result itself, OpenCV would wait for the interpreter's lock a second time.
    return np.empty((*picture.shape[:2], channels), picture.dtype)


def is_picture(values: Array) -> bool:
    """Whether OpenCV takes `values` as an image: float32, (rows, columns, 1 to 3), not empty."""
    floats = isinstance(values, np.ndarray) and values.dtype == np.float32
    return floats and values.ndim == 3 and values.shape[2] <= 3 and values.size > 0


def with_channel_axis(picture: Array) -> Array:
    """An OpenCV result as (rows, columns, channels)."""
    # OpenCV drops a channel axis of length one.
    return picture if picture.ndim == 3 else picture[..., None]
