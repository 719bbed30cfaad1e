"""Small copies of pictures."""

import cv2
import numpy as np

from isp.arrays import Floats


def reduced(picture: Floats, side: int = 900) -> Floats:
    """Return a picture with at most `side` pixels along its longer side."""
    scale = min(side / max(picture.shape), 1)
    size = [max(round(count * scale), 1) for count in picture.shape[1::-1]]
    return np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA))
