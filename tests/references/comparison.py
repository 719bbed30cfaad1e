"""Holds a result against its stored picture, by CIEDE2000."""

from pathlib import Path

import numpy as np
from PIL import Image
from skimage import color

PICTURES = Path(__file__).with_name("pictures")
# Processors differ only where a value rounds to the next 8-bit code.
MEAN_DELTA_E, GREATEST_DELTA_E = 0.02, 2.0


def stored(name):
    """The reference picture, or None."""
    path = PICTURES / f"{name}.png"
    return np.asarray(Image.open(path).convert("RGB")) if path.exists() else None


def delta_e(picture, reference):
    return color.deltaE_ciede2000(color.rgb2lab(reference), color.rgb2lab(picture))


def mismatch(picture, reference):
    """How the picture differs by more than the bounds, or None where it does not."""
    if reference is None or picture.shape != reference.shape:
        return "no reference picture of this size"
    errors = delta_e(picture, reference)
    if errors.mean() <= MEAN_DELTA_E and errors.max() <= GREATEST_DELTA_E:
        return None
    return f"delta E is {errors.mean():.3f} on average and up to {errors.max():.1f}"
