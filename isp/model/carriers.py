"""Fits the known CFAs to a mosaic's spectrum.

A CFA modulates colour onto a few carrier frequencies. Each known tile, at each of its shifts, can
make a plane of complex amplitudes there. The frame's amplitudes, each weighed against the scene's
own energy beside it, are fitted by every such plane.
"""

from collections.abc import Iterable
from functools import cache
from math import lcm
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from isp.arrays import Floats, Indices, median
from isp.grid.cfa import CFA, NAMES
from isp.grid.region import Region

PERIOD = lcm(*(side for name in NAMES for side in CFA.parse(name).period))
WINDOW = 10 * PERIOD
SECTORS_ACROSS = 3
# In squared deviations: how far a fit must be from no pattern, and from any other pattern.
EVIDENCE, LEAD = 45, 14
# Any sensor adds carriers that no tile explains, up to this share of the strongest.
MISMATCH = 0.06
# The photosites of a block may differ by this share of the level, and this many times the pattern.
IMBALANCE_OF_LEVEL, IMBALANCE_OF_PATTERN = 0.2, 2

type Planes = NDArray[np.complex128]


class Fit(NamedTuple):
    """How well one named pattern, at its best phase, accounts for the carriers."""

    cfa: CFA
    score: float
    """The energy that it accounts for, in squared deviations."""
    confidence: float
    """`score` as a share of the energy at all known carriers, beyond the scene's own."""
    contrast: float
    """The standard deviation of the pattern, in the mosaic's own units."""
    significant: bool
    """Whether the pattern stands clear of chance."""
    aligned: bool
    """Whether its block offset stands clear of every other."""


def signal_windows(mosaic: np.ndarray) -> list[Region]:
    """Return the window with the strongest pattern or detail in each sector of a 2-D mosaic.

    Each starts and ends at a multiple of `PERIOD`. Black and clipped parts are passed over.
    """
    step = 15
    # Three columns on, every named CFA mostly has another colour.
    left, right = mosaic[::step, :-3:step], mosaic[::step, 3::step]
    activity = abs(_finite(left.astype(np.float32)) - _finite(right.astype(np.float32)))
    half = (WINDOW // step // 2,) * 2
    tapered = cv2.blur(cv2.blur(activity, half), half)
    sides = [min(WINDOW, size // PERIOD * PERIOD) for size in mosaic.shape]
    sectors = []
    for size, side in zip(mosaic.shape, sides):
        # Under their taper, windows that overlap by half are nearly independent.
        count = 2 * (size - side) // side + 1
        starts = np.linspace(0, size - side, count).astype(int) // PERIOD * PERIOD
        sectors.append(np.array_split(starts, min(count, SECTORS_ACROSS)))
    windows = []
    for tops in sectors[0]:
        for lefts in sectors[1]:
            centres = np.ix_((tops + sides[0] // 2) // step, (lefts + sides[1] // 2) // step)
            row, column = divmod(int(tapered[centres].argmax()), len(lefts))
            windows.append(Region(0, 0, *sides).moved(int(tops[row]), int(lefts[column])))
    return windows


def stacked(windows: Iterable[np.ndarray]) -> Floats:
    """Return windows of one channel as finite float32, shaped (count, rows, columns)."""
    return _finite(np.array([window[..., 0] for window in windows], np.float32))


def _finite(values: Floats) -> Floats:
    return values if np.isfinite(values).all() else np.nan_to_num(values, posinf=0, neginf=0)


class Carriers:
    """The spectrum of some windows of a mosaic, at the multiples of 1 / `PERIOD`."""

    def __init__(self, windows: Floats) -> None:
        """`windows` are the contents of `signal_windows`, `stacked`."""
        sides, used = windows.shape[1:], _used()
        # A taper keeps the scene's gradients and edges from leaking far.
        taper = np.outer(*(np.sin(np.pi * (np.arange(n) + 0.5) / n) ** 2 for n in sides))
        taper = (taper / taper.sum()).astype(np.float32)
        self.levels = (windows.reshape(len(windows), -1) @ taper.ravel()).astype(float)
        self.spread = float(np.sqrt(np.mean([cv2.meanStdDev(w)[1] ** 2 for w in windows])))
        power = self.spread**2 + np.square(self.levels).mean()
        pairs = np.empty((*windows.shape, 2), np.float32)
        for window, level, spectrum in zip(windows, self.levels.tolist(), pairs):
            cv2.dft((window - level) * taper, spectrum, cv2.DFT_COMPLEX_OUTPUT)
        spectra = pairs.view(np.complex64)[..., 0]
        y, x = (line[:, None] * (n // PERIOD) for line, n in zip(np.nonzero(used), sides))
        self.amplitudes = spectra[:, y[:, 0], x[:, 0]].astype(complex)
        beside = np.r_[-11:-1, 2:12]
        # Edges make ridges along the spectrum's axes, so each direction is judged alone.
        lines = spectra[:, (y + beside) % sides[0], x], spectra[:, y, (x + beside) % sides[1]]
        scene = np.max([median(abs(line).astype(float) ** 2) for line in lines], 0) / np.log(2)
        strongest = abs(self.amplitudes).max(1, keepdims=True)
        # The faint patterns of a dark ground must not outvote a small subject.
        strongest = np.maximum(strongest, 0.5 * strongest.max())
        self.weights = 1 / (scene + (MISMATCH * strongest) ** 2 / 8 + 1e-12 * power + 1e-60)
        self.energies = self.weights * abs(self.amplitudes) ** 2
        self.chance = scene * self.weights

    def fits(self) -> list[Fit]:
        """Return the fit of each named pattern, the best first."""
        return sorted(map(self._best_phase, NAMES), key=lambda fit: -fit.score)

    def explained(self, cfa: CFA) -> float:
        """Return the energy that one CFA explains, with its greens where it has them."""
        return float(self._fitted(_spectra(_sites(cfa))[None])[1].sum())

    def _best_phase(self, name: str) -> Fit:
        shifts, planes = _phases(name)
        differences, explained = self._fitted(planes)
        scores = explained.sum(1)
        best = int(scores.argmax())
        cfa, score = CFA.parse(name).shifted(*shifts[best].tolist()), float(scores[best])
        pattern = differences[best] @ planes[best]
        contrast = float(np.sqrt(np.square(abs(pattern)).sum(1).mean()))
        evidence = score - EVIDENCE - 4 * len(self.weights)
        elsewhere = ((shifts - shifts[best]) % (cfa.block or 1)).any(1)
        aligned = score - scores[elsewhere].max(initial=0) >= LEAD
        if evidence > 0 and cfa.block not in (None, 1):
            score += min(self._imbalance(cfa), IMBALANCE_OF_PATTERN**2 * evidence)
        energy = max(self.energies.sum() - self.chance.sum(), score, 1e-30)
        return Fit(cfa, score, float(score / energy), contrast, evidence > 0, bool(aligned))

    def _imbalance(self, cfa: CFA) -> float:
        """The energy of the differences within blocks, as far as unequal photosites can give it."""
        own = ~(np.argwhere(_used()) * cfa.period % PERIOD).any(1)
        red, green = _sites(cfa)
        blocks = _spectra([red, green, green & red.any(1, keepdims=True)])
        differences, explained = self._fitted(blocks[None])
        within = np.square(abs(self.amplitudes - differences[0] @ blocks))[:, own].sum(1)
        plausible = np.square(IMBALANCE_OF_LEVEL * self.levels) / (within + 1e-60)
        energy = (self.energies - self.chance)[:, own].sum(1) - explained[0]
        return max(float(energy @ plausible.clip(0, 1)), 0)

    def _fitted(self, planes: Planes) -> tuple[Floats, Floats]:
        """For each plane and window, the best colour differences and the energy they explain."""
        pulls = np.einsum("wk,pck->pwc", self.weights * self.amplitudes, planes.conj()).real
        grams = (planes[:, :, None] * planes[:, None].conj()).real @ self.weights.T
        differences = np.linalg.solve(np.moveaxis(grams, 3, 1), pulls[..., None])[..., 0]
        return differences, (differences * pulls).sum(2)


@cache
def _phases(name: str) -> tuple[Indices, Planes]:
    """Every shift of a named CFA, in rows and columns, and its plane."""
    cfa = CFA.parse(name)
    shifts = np.argwhere(np.ones(cfa.period))
    turns = np.exp(2j * np.pi / PERIOD * (shifts @ np.nonzero(_used())))
    return shifts, turns[:, None] * _spectra(_sites(cfa))


def _sites(cfa: CFA) -> NDArray[np.bool_]:
    """The red and the green sites of one `PERIOD`. The blue ones follow from them."""
    tile = Region.whole((PERIOD, PERIOD)).grid.repeat(cfa.tile)
    return np.stack([tile == 0, tile == 1])


def _spectra(masks: NDArray[np.bool_] | list[NDArray[np.bool_]]) -> Planes:
    return np.fft.fft2(masks, norm="forward")[..., _used()]


@cache
def _used() -> NDArray[np.bool_]:
    """The frequencies at which any named CFA has a carrier."""
    spectra = np.fft.fft2([_sites(CFA.parse(name)) for name in NAMES], norm="forward")
    used: NDArray[np.bool_] = abs(spectra).max((0, 1)) > 1e-6
    used[0, 0] = False
    return used
