"""Filters over the neighbourhood of each pixel."""

from math import ceil

import cv2
import numpy as np
from numpy.typing import ArrayLike

from isp.arrays.backend import Array, Floats, like, namespace
from isp.arrays.buffers import with_channel_axis


def correlate(pixels: Array, kernel: ArrayLike) -> Array:
    """Each channel of `pixels` correlated with a 2-D kernel whose sides are odd.

    The shape is kept. Values within the kernel's radius of an edge are meaningless.
    """
    taps = np.atleast_2d(np.asarray(kernel, np.float32))
    if isinstance(pixels, np.ndarray):
        return with_channel_axis(cv2.filter2D(pixels, -1, taps, borderType=cv2.BORDER_CONSTANT))
    planes = pixels.movedim(-1, -3)
    filtered = namespace(pixels).conv2d(
        planes.reshape(-1, 1, *planes.shape[-2:]), like(taps, pixels)[None, None], padding="same"
    )
    return filtered.reshape(planes.shape).movedim(-3, -1)


def blur(pixels: Array, taps: ArrayLike) -> Array:
    """`correlate` with the same 1-D kernel along both axes."""
    row = np.asarray(taps, np.float32)
    if isinstance(pixels, np.ndarray) and row.all():  # only `correlate` skips taps of zero
        return with_channel_axis(
            cv2.sepFilter2D(pixels, -1, row, row, borderType=cv2.BORDER_CONSTANT)
        )
    return correlate(correlate(pixels, row[None]), row[:, None])


def gaussian(deviation: float, reach: float) -> Floats:
    """The taps of a Gaussian for `blur`, which sum to 1.

    `deviation` is its standard deviation in pixels, and `reach` its radius in standard deviations.
    """
    return np.ravel(cv2.getGaussianKernel(2 * ceil(reach * deviation) + 1, deviation))


def greatest_around(pixels: Array, reach: int) -> Array:
    """The greatest value of each channel within `reach` pixels, in a square. The shape is kept."""
    side = 2 * reach + 1
    if isinstance(pixels, np.ndarray):
        return with_channel_axis(cv2.dilate(pixels, np.ones((side, side), np.uint8)))
    planes, pool = pixels.movedim(-1, -3), namespace(pixels).max_pool2d
    across = pool(planes.float(), (1, side), 1, (0, reach))
    return pool(across, (side, 1), 1, (reach, 0)).movedim(-3, -1).to(pixels.dtype)
