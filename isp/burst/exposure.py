"""Finds how much brighter one frame was exposed than another."""

import cv2
import numpy as np
from PIL.ExifTags import IFD, Base

from isp.arrays import Floats
from isp.model.metadata import Metadata

# No colour is clipped below this luma.
UNCLIPPED = 0.45
# A measured ratio this near to the stated one confirms it.
TOLERANCE = 0.005


def stated_ratio(meta: Metadata, reference: Metadata) -> float:
    """The exposure of a frame over the reference's, by the EXIF. 1 where that does not say."""
    ratio = gain_ratio(meta, reference)
    for tag, power in (Base.ExposureTime, 1), (Base.FNumber, -2):
        own, other = (_positive(each, tag) for each in (meta, reference))
        ratio *= (own / other) ** power if own and other else 1
    return ratio


def gain_ratio(meta: Metadata, reference: Metadata) -> float:
    """The sensor's gain in a frame over that in the reference, by the EXIF, else 1."""
    own, other = meta.capture.sensor_gain, reference.capture.sensor_gain
    return own / other if own and other else 1


def rough_ratio(luma: Floats, reference: Floats, stated: float) -> float:
    """The ratio by the histograms of two small pictures, which need not be aligned."""
    shares = np.linspace(0.02, 0.98, 49)
    own, other = np.quantile(luma, shares), np.quantile(reference, shares)
    return _measured_ratio(own, other, stated)


def aligned_ratio(
    luma: Floats, reference: Floats, shared: np.ndarray, stated: float, rough: float
) -> float:
    """The ratio of two small aligned pictures, within the mask of what both of them show."""
    # Blurred, so that one frame's softness does not count, and well away from any highlight.
    unfit = (np.maximum(luma, reference) > UNCLIPPED) | ~shared
    usable = cv2.dilate(unfit.astype(np.uint8), np.ones((7, 7), np.uint8)) == 0
    own, other = (np.asarray(cv2.blur(each, (5, 5)), float)[usable] for each in (luma, reference))
    return _measured_ratio(own, other, stated) if usable.mean() > 0.02 else rough


def _measured_ratio(luma: Floats, reference: Floats, stated: float) -> float:
    """The ratio of pairs of values, or the `stated` one unless they clearly contradict it."""
    usable = (np.minimum(luma, reference) > 0) & (np.maximum(luma, reference) < UNCLIPPED)
    if usable.sum() < 5:
        return stated
    level = luma[usable] * reference[usable]
    # The brighter half has the least noise, and depends least on the black level.
    stops = np.log(luma[usable] / reference[usable])[level >= np.median(level)]
    middle = np.median(stops)
    error = 2 * np.median(abs(stops - middle)) / np.sqrt(min(len(stops), 200))
    return stated if abs(middle - np.log(stated)) < TOLERANCE + 3 * error else float(np.exp(middle))


def _positive(meta: Metadata, tag: int) -> float | None:
    value = meta.capture.exif.get(IFD.Exif, {}).get(tag)
    try:
        return float(value) if 0 < float(value) < np.inf else None
    except TypeError, ValueError:
        return None
