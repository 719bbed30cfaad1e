"""Identifies the CFA from the pixels, with no learning.

A CFA modulates colour onto a few carrier frequencies. Each known tile, at each of its shifts, can
make a plane of complex amplitudes there. The frame's amplitudes, each weighed against the scene's
own energy beside it, are fitted by every such plane, and the best fit must stand clear of the rest.
"""

from dataclasses import dataclass
from functools import cache
from math import lcm
from typing import Literal

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from isp.arrays import Floats, median
from isp.errors import InputError, SettingsError, unknown
from isp.grid.cfa import CFA, NAMES
from isp.grid.region import Region, Shape

PERIOD = lcm(*(side for name in NAMES for side in CFA.parse(name).period))
WINDOW = 10 * PERIOD
WINDOWS_ACROSS = 3
LEAST_CONFIDENCE = 0.5
# Scanners and codecs leave faint patterns too. A CFA's is this strong beside the scene's contrast.
LEAST_CONTRAST = 0.01
# In squared deviations: how far the best fit must be from no pattern, and from any other pattern.
EVIDENCE, LEAD = 45, 14
# Unequal photosites add carriers that no tile explains, up to this share of the strongest.
MISMATCH = 0.06

type Planes = NDArray[np.complex128]


@dataclass(frozen=True)
class Detection:
    """A pattern found in the pixels. They cannot tell red from blue, so it has no order."""

    cfa: CFA
    """One of the orders that fit."""
    confidence: float
    """The share of the energy at all known carriers that the pattern explains."""
    contrast: float
    """The standard deviation of the pattern, in the mosaic's own units."""

    @property
    def name(self) -> str | None:
        return self.cfa.name

    @property
    def block(self) -> int | None:
        return self.cfa.block

    @property
    def offset(self) -> Shape:
        """The row and column of the first block corner."""
        return self.cfa.offset


def detect_cfa(
    mosaic: ArrayLike, method: Literal["carriers", "signature"] = "carriers"
) -> Detection | None:
    """The pattern of a 2-D mosaic, or None where the frame is too grey, dark or small to tell.

    `signature` is the method of Kumar and Yenneti (2026), for comparison. It finds no offset,
    and always picks a pattern unless the frame is flat.

    >>> found = detect_cfa(np.tile(CFA.parse("quad").pick([0.2, 0.5, 0.3])[..., 0], (24, 24)))
    >>> found.name, found.offset
    ('quad', (0, 0))
    """
    samples = np.asarray(mosaic)
    if samples.ndim != 2:
        raise InputError(f"a mosaic has two axes, but this has the shape {samples.shape}")
    if method not in ("carriers", "signature"):
        raise SettingsError(unknown("method", method, ["carriers", "signature"]))
    if min(samples.shape) < 2 * PERIOD:
        return None
    return Carriers(samples).best() if method == "carriers" else _by_signature(samples)


class Carriers:
    """The spectrum of a few spread windows at the multiples of 1 / `PERIOD`."""

    def __init__(self, mosaic: np.ndarray) -> None:
        windows, used = _windows(mosaic), _bank()[1]
        sides = windows.shape[1:]
        # A taper keeps the scene's gradients and edges from leaking far.
        taper = np.outer(*(np.sin(np.pi * (np.arange(n) + 0.5) / n) ** 2 for n in sides))
        means = windows.mean((1, 2), keepdims=True)
        windows -= means
        self.spread = float(np.sqrt(np.einsum("wyx,wyx", windows, windows) / windows.size))
        level = self.spread**2 + np.square(means).mean()
        windows = np.multiply(windows, taper / taper.sum(), dtype=np.float32)
        spectra = np.array([cv2.dft(window, flags=cv2.DFT_COMPLEX_OUTPUT) for window in windows])
        spectra = spectra.view(np.complex64)[..., 0]
        y, x = (line[:, None] * (n // PERIOD) for line, n in zip(np.nonzero(used), sides))
        self.amplitudes = spectra[:, y[:, 0], x[:, 0]].astype(complex)
        beside = np.r_[-11:-1, 2:12]
        # Edges make ridges along the spectrum's axes, so each direction is judged alone.
        lines = spectra[:, (y + beside) % sides[0], x], spectra[:, y, (x + beside) % sides[1]]
        scene = np.max([median(abs(line).astype(float) ** 2) for line in lines], 0) / np.log(2)
        strongest = abs(self.amplitudes).max(1, keepdims=True)
        self.weights = 1 / (scene + (MISMATCH * strongest) ** 2 / 8 + 1e-12 * level + 1e-60)
        self.energy = float((self.weights * abs(self.amplitudes) ** 2).sum())

    def explained(self, planes: Planes) -> Floats:
        """The weighted energy that each plane's least-squares fit takes up."""
        fitted, pulls = self._fitted(planes)
        return np.asarray((fitted * pulls).sum((1, 2)))

    def _fitted(self, planes: Planes) -> tuple[Floats, Floats]:
        """For each plane and window, the best two colour differences, and their correlations."""
        pulls = np.einsum("wk,pck->pwc", self.weights * self.amplitudes, planes.conj()).real
        grams = (planes[:, :, None] * planes[:, None].conj()).real @ self.weights.T
        return np.linalg.solve(np.moveaxis(grams, 3, 1), pulls[..., None])[..., 0], pulls

    def fit(self, cfa: CFA) -> float:
        """The share of the energy beyond the scene's that a CFA explains, greens included."""
        explained = float(self.explained(_spectra([cfa])[..., _bank()[1]])[0])
        return explained / max(self.energy - self.amplitudes.size, explained, 1e-30)

    def best(self) -> Detection | None:
        bank, _, planes = _bank()
        scores = self.explained(planes)
        cfa, score = bank[scores.argmax()], scores.max()
        rivals = _rivals(cfa)
        if score < EVIDENCE + 4 * len(self.weights) or score - scores[rivals].max() < LEAD:
            return None
        plane = planes[scores.argmax()]
        pattern = self._fitted(plane[None])[0][0] @ plane
        contrast, confidence = float(np.sqrt(np.square(abs(pattern)).sum(1).mean())), self.fit(cfa)
        if confidence < LEAST_CONFIDENCE or contrast < LEAST_CONTRAST * self.spread:
            return None
        return Detection(cfa, confidence, contrast)


def window_spans(size: int) -> list[slice]:
    """The rows or columns, of `size` in all, that detection looks at."""
    side = min(WINDOW, size // PERIOD * PERIOD) or size
    count = min(WINDOWS_ACROSS, size // side)
    centres = (np.arange(count) + 0.5) * size / count
    starts = (centres - side / 2).astype(int) // PERIOD * PERIOD
    return [slice(start, start + side) for start in starts]


def _windows(mosaic: np.ndarray) -> Floats:
    spans = [window_spans(size) for size in mosaic.shape]
    windows = np.array([mosaic[y, x] for y in spans[0] for x in spans[1]], float)
    return windows if mosaic.dtype.kind != "f" else np.nan_to_num(windows, posinf=0, neginf=0)


def _spectra(patterns: list[CFA]) -> Planes:
    """Of the red and the green sites of each pattern. Those of blue follow from them."""
    grid = Region.whole((PERIOD, PERIOD)).grid
    tiles = np.array([grid.repeat(cfa.tile) for cfa in patterns])
    return np.fft.fft2(np.stack([tiles == 0, tiles == 1], 1), norm="forward")


@cache
def _bank() -> tuple[list[CFA], NDArray[np.bool_], Planes]:
    """Every phase of every named CFA, the frequencies that any of them uses, and their planes."""
    bank = [phase for name in NAMES for phase in CFA.parse(name).phases()]
    spectra = _spectra(bank)
    used = abs(spectra).max((0, 1)) > 1e-6
    used[0, 0] = False
    return bank, used, spectra[..., used]


@cache
def _rivals(cfa: CFA) -> list[bool]:
    """Which of the bank differ from a pattern in more than their order."""
    return [(other.name, other.offset) != (cfa.name, cfa.offset) for other in _bank()[0]]


def _signature(window: Floats) -> Floats:
    """The spectrum's magnitude along its two axes, without the lowest frequencies."""
    axes = [abs(np.fft.rfft(window.mean(axis))) for axis in (0, 1)]
    return np.asarray((axes[0] + axes[1])[len(window) // 16 + 1 :])


def _by_signature(mosaic: np.ndarray) -> Detection | None:
    side = min(*mosaic.shape, 4 * WINDOW) // PERIOD * PERIOD
    window, grid = mosaic[:side, :side].astype(float), Region.whole((side, side)).grid
    own, bank = _signature(window), [CFA.parse(name) for name in NAMES]
    if own.std() <= 1e-9 * abs(window).max():
        return None
    stored = [_signature(grid.repeat(cfa.pick([0.3, 1, 0.6]))[..., 0]) for cfa in bank]
    scores = np.corrcoef(own, stored)[0, 1:]
    best = int(scores.argmax())
    return Detection(
        bank[best],
        float(scores[best]),
        float(window.reshape(-1, PERIOD, side // PERIOD, PERIOD).mean((0, 2)).std()),
    )
