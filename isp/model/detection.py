"""Identifies the CFA from the pixels, with no learning."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from isp.arrays import Floats
from isp.errors import InputError, SettingsError, unknown
from isp.grid.cfa import CFA, NAMES
from isp.grid.region import Region, Shape
from isp.model.carriers import LEAD, PERIOD, WINDOW, Carriers, Fit, signal_windows, stacked

LEAST_SIDE = 2 * PERIOD
LEAST_CONFIDENCE = 0.5
# Scanners and codecs leave faint patterns too. A CFA's is this strong beside the scene's contrast.
LEAST_CONTRAST = 0.01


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
        """The pattern's name, such as `quad`."""
        return self.cfa.name

    @property
    def block(self) -> int | None:
        """The side of a block of one colour, in photosites. None for a pattern without blocks."""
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
    if min(samples.shape) < LEAST_SIDE:
        return None
    if method == "signature":
        return _by_signature(samples)
    carriers = Carriers(
        stacked(region.cut(samples[..., None]) for region in signal_windows(samples))
    )
    return clear_winner(carriers.fits(), carriers.spread)


def clear_winner(fits: list[Fit], spread: float) -> Detection | None:
    """Return the first of `fits` if it stands clear of the rest, and of the mosaic's `spread`."""
    best, second, *_ = fits
    if not (best.significant and best.aligned) or best.score - second.score < LEAD:
        return None
    if best.confidence < LEAST_CONFIDENCE or best.contrast < LEAST_CONTRAST * spread:
        return None
    return Detection(best.cfa, best.confidence, best.contrast)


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
