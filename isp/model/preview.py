"""A frame of any domain as a small picture for the eye."""

import cv2
import numpy as np

from isp import colour
from isp.arrays import Array, to_numpy
from isp.model.metadata import Metadata


def preview(pixels: Array, meta: Metadata, side: int = 1024) -> np.ndarray:
    """8-bit RGB, at most `side` pixels long. A mosaic shows each period's mean colour."""
    pixels = to_numpy(pixels)
    pixels = pixels.reshape(-1, *pixels.shape[-3:])[0].astype(np.float32, copy=False)
    if meta.cfa and min(np.subtract(meta.shape, meta.cfa.period)) >= 0:
        pixels = meta.cfa.averaged(pixels[..., 0])
    scale = min(side / max(meta.shape), 1)
    size = max(round(meta.shape[1] * scale), 1), max(round(meta.shape[0] * scale), 1)
    small = np.atleast_3d(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)) * np.ones(3)
    small = (small - meta.sensor.levels.black.mean()) / meta.sensor.levels.span.mean()
    shown = small if meta.encoding.transfer else colour.encode(small)
    return np.asarray((shown.clip(0, 1) * 255).round(), np.uint8)


def as_png(picture: np.ndarray) -> bytes:
    return cv2.imencode(".png", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))[1].tobytes()
