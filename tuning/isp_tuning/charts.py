"""Rendered pictures that are hard to demosaic: text, gratings, zone plates and thin lines."""

import string
from collections.abc import Callable

import cv2
import numpy as np

from isp import colour
from isp.arrays import Floats

# Drawn this much larger and averaged down in linear light, as a sensor's pixels would.
OVERSAMPLE = 3


def _ink(rng: np.random.Generator) -> Floats:
    grey = rng.random() ** 2
    return np.asarray(grey + rng.choice([0, 0.15, 1]) * (rng.random(3) ** 3 - grey))


def _drawn(rng: np.random.Generator, size: int, count: int, mark: Callable[..., object]) -> Floats:
    canvas = np.full((size, size, 3), 255 * _ink(rng), np.uint8)
    for _ in range(count):
        mark(canvas, rng.integers(-size // 8, size, 2).tolist(), (255 * _ink(rng)).tolist())
    return canvas / 255


def _waves(rng: np.random.Generator, phase: Floats) -> Floats:
    wave = 0.5 + 0.5 * (np.cos(phase) * rng.choice([1, 4])).clip(-1, 1)[..., None]
    first = _ink(rng)
    second = first * rng.uniform(0.05, 0.7) if rng.random() < 0.7 else _ink(rng)
    return np.asarray(first * wave + second * (1 - wave))


def text(rng: np.random.Generator, size: int) -> Floats:
    def word(canvas: Floats, at: list[int], ink: list[float]) -> None:
        letters = "".join(rng.choice(list(string.ascii_letters + string.digits), 12))
        cv2.putText(canvas, letters, at, 0, rng.uniform(0.8, 3.5), ink, int(rng.integers(2, 7)))

    return _drawn(rng, size, size // 20, word)


def lines(rng: np.random.Generator, size: int) -> Floats:
    def stroke(canvas: Floats, at: list[int], ink: list[float]) -> None:
        width = int(rng.integers(2, 9))
        if rng.random() < 0.6:
            cv2.line(canvas, at, rng.integers(size, size=2).tolist(), ink, width)
        else:
            radius = int(rng.integers(8, size // 3))
            cv2.circle(canvas, at, radius, ink, int(rng.choice([width, -1])))

    return _drawn(rng, size, size // 14, stroke)


def grating(rng: np.random.Generator, size: int) -> Floats:
    y, x = np.indices((size, size)) / OVERSAMPLE
    angle = rng.uniform(0, np.pi) if rng.random() < 0.5 else rng.normal(0, 0.06)
    along = x * np.cos(angle) + y * np.sin(angle)
    cycles = rng.uniform(0.05, 0.36) * along * (1 + 0.15 * along * OVERSAMPLE / size)
    return _waves(rng, 2 * np.pi * cycles)


def zone_plate(rng: np.random.Generator, size: int) -> Floats:
    y, x = (np.indices((size, size)) - rng.uniform(0.3, 0.7) * size) / OVERSAMPLE
    return _waves(rng, np.pi * (x * x + y * y) * rng.uniform(0.3, 0.6) * OVERSAMPLE / size)


KINDS = (text, lines, grating, zone_plate)


def render(kind: Callable[[np.random.Generator, int], Floats], seed: int, size: int) -> Floats:
    """A square chart in sRGB, on a scale of 0 to 1."""
    linear = kind(np.random.default_rng(seed), size * OVERSAMPLE).astype(np.float32)
    soft = cv2.GaussianBlur(linear, (0, 0), 0.25 * OVERSAMPLE)
    return np.asarray(colour.encode(cv2.resize(soft, (size, size), interpolation=cv2.INTER_AREA)))
