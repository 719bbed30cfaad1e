"""The hand's shake between the frames of a burst."""

import cv2
import numpy as np

from isp.arrays import Floats

MOST_PIXELS, MOST_DEGREES = 8, 0.3


def shaken(picture: Floats, rng: np.random.Generator) -> Floats:
    """A linear picture, (rows, columns, 3), shifted and turned at random. Edges are mirrored."""
    height, width = picture.shape[:2]
    angle = rng.uniform(-MOST_DEGREES, MOST_DEGREES)
    pose = np.asarray(cv2.getRotationMatrix2D((width / 2, height / 2), angle, 1), np.float64)
    pose[:, 2] += rng.uniform(-MOST_PIXELS, MOST_PIXELS, 2)
    size = width, height
    moved = cv2.warpAffine(picture, pose, size, None, cv2.INTER_LANCZOS4, cv2.BORDER_REFLECT)
    return np.asarray(moved.clip(0), np.float32)
