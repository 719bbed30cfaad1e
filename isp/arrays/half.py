"""Converts between float32 and half floats, in which large arrays are stored."""

import cv2
import numpy as np

from isp.arrays.backend import Floats


def to_half(planes: Floats) -> Floats:
    """A float16 copy of planes shaped (count, rows, columns)."""
    return _converted(planes, np.float16, cv2.CV_16F)


def from_half(planes: Floats) -> Floats:
    """A float32 copy of planes shaped (count, rows, columns)."""
    return _converted(planes, np.float32, cv2.CV_32F)


def _converted(planes: Floats, kind: type[np.floating], depth: int) -> Floats:
    # OpenCV is several times as fast at this as NumPy.
    result = np.empty(planes.shape, kind)
    for plane, converted in zip(planes, result):
        cv2.addWeighted(plane, 1, plane, 0, 0, converted, depth)
    return result
