"""Masks of fine structure to lay over photographs, which hold too little of it."""

import cv2
import numpy as np

from isp.arrays import Floats
from isp_tuning.charts import OVERSAMPLE


def twigs(rng: np.random.Generator, size: int) -> Floats:
    """Crooked strokes from a third of a pixel to a few pixels wide."""
    canvas, widest = np.zeros((size, size), np.uint8), rng.integers(4, 12)
    for _ in range(rng.integers(20, 150)):
        angles = rng.uniform(0, 2 * np.pi) + rng.normal(0, rng.choice([0.02, 0.35]), 10).cumsum()
        strides = np.stack([np.cos(angles), np.sin(angles)], 1) * size * rng.uniform(0.01, 0.06)
        points = (rng.uniform(0, size, 2) + strides.cumsum(0)).astype(np.int32)
        cv2.polylines(canvas, [points], False, 255, int(widest ** rng.random()), cv2.LINE_AA)
    return canvas / np.float32(255)


def slats(rng: np.random.Generator, size: int) -> Floats:
    """Repeating lines or a grid in perspective, as on a fence or a facade."""
    y, x = np.indices((size, size), np.float32) / size - 0.5
    depth = 1 + rng.uniform(-0.7, 0.7) * x + rng.uniform(-0.7, 0.7) * y
    angle = rng.uniform(0, np.pi) if rng.random() < 0.4 else rng.normal(0, 0.1)
    mask = np.zeros((size, size), bool)
    for period in 2.2 * 5 ** rng.random(), 5 * 8 ** rng.random():
        cycles = (x * np.cos(angle) + y * np.sin(angle)) / depth * size / (period * OVERSAMPLE)
        mask |= cycles % 1 < rng.uniform(0.15, 0.6)
        angle += rng.normal(np.pi / 2, 0.2)
    return mask.astype(np.float32)


def render(seed: int, size: int) -> Floats:
    """The share of each pixel that is covered: by twigs for even seeds, else by slats."""
    rng = np.random.default_rng(seed)
    fine = (slats if seed % 2 else twigs)(rng, size * OVERSAMPLE)
    soft = cv2.GaussianBlur(fine, (0, 0), rng.uniform(0.15, 0.5) * OVERSAMPLE)
    return np.asarray(cv2.resize(soft, (size, size), interpolation=cv2.INTER_AREA)).clip(0, 1)
