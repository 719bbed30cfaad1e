"""Noise: its size at each level, the dynamic range, and its patterns.

A mosaic is measured on its green photosites, and a picture on its luminance.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy.linalg import orth
from scipy.ndimage import maximum_filter, minimum_filter
from scipy.optimize import nnls

from isp.arrays import Floats
from isp.model.metadata import Domain
from isp_tuning.measure.patterns import Patterns, measure_patterns
from isp_tuning.measure.result import Measurement
from isp_tuning.measure.subject import Subject, notices_of

MID_GREY, CELL, MIN_SQUARES = 0.18, 8, 4
# A square with this many times the variance of the quiet ones at its level holds detail.
DETAILED = 2.5
# A frame is even if this share of its squares is flat.
EVEN = 0.97


class Level(NamedTuple):
    """The noise at one level of signal, with white at 1."""

    signal: float
    deviation: float
    squares: int

    @property
    def dark(self) -> bool:
        """Whether the signal is lost in the noise."""
        return self.signal < self.deviation

    @property
    def snr(self) -> float | None:
        """In dB. None in the dark."""
        return None if self.dark else float(20 * np.log10(self.signal / self.deviation))


@dataclass(frozen=True)
class Noise(Measurement):
    """The noise of one or more frames that were taken with the same settings."""

    KIND = "noise"
    FIGURES = {
        "snr": "dB at 18% of white",
        "read_noise": "of white",
        "read_noise_codes": "in the sensor's codes",
        "dynamic_range": "stops from the read noise to white",
        "row_noise": "of white, in the darkest even frames",
        "column_noise": "likewise",
        "fixed_pattern": "likewise; it takes two such frames",
        "prnu": "the fixed pattern over the signal; it takes two lit, even frames",
    }

    levels: list[Level]
    """From dark to bright, in steps of half a stop."""
    read_noise: float | None
    span: float | None
    """The codes from black to white, where the sensor itself was measured."""
    patterns: list[Patterns]
    """For each level at which there are even frames, from dark to bright."""

    @property
    def snr(self) -> float | None:
        lit = np.array([level[:2] for level in self.levels if not level.dark]).reshape(-1, 2)
        if not (abs(np.log2(lit[:, 0] / MID_GREY)) < 2).any():
            return None
        # Beyond the measured levels, the variance goes on in proportion, as shot noise does.
        ratio = np.interp(np.log(MID_GREY), np.log(lit[:, 0]), lit[:, 1] ** 2 / lit[:, 0])
        return float(10 * np.log10(MID_GREY / ratio))

    @property
    def read_noise_codes(self) -> float | None:
        return self.read_noise and self.span and self.read_noise * self.span

    @property
    def dynamic_range(self) -> float | None:
        return self.read_noise and -float(np.log2(self.read_noise))

    @property
    def row_noise(self) -> float | None:
        return self.patterns[0].row if self.patterns else None

    @property
    def column_noise(self) -> float | None:
        return self.patterns[0].column if self.patterns else None

    @property
    def fixed_pattern(self) -> float | None:
        return self.patterns[0].fixed if self.patterns else None

    @property
    def prnu(self) -> float | None:
        lit = [p.fixed / p.level for p in self.patterns if p.fixed is not None and p.level > 0.02]
        return lit[-1] if lit else None

    def details(self) -> dict[str, list[dict[str, Any]]]:
        return {
            "levels": [level._asdict() | {"snr": level.snr} for level in self.levels],
            "patterns": [patterns._asdict() for patterns in self.patterns],
        }

    def plot(self) -> Figure:
        figure = Figure((12, 4.5), layout="constrained")
        left, right = figure.subplots(1, 2)
        lit = [level for level in self.levels if not level.dark]
        left.plot([level.signal for level in lit], [level.snr or 0 for level in lit], "o-")
        left.axvline(MID_GREY, color="grey", linestyle=":", label="18% of white")
        if self.read_noise:
            left.plot(self.read_noise, 0, "ks", label=f"read noise: {self.dynamic_range:.1f} stops")
        left.set(title="SNR by level", xlabel="signal, with white at 1", ylabel="dB", xscale="log")
        left.grid(alpha=0.3)
        left.legend()
        for index, patterns in enumerate(self.patterns):
            width, parts = 0.8 / len(self.patterns), [100 * (p or 0) for p in patterns[2:]]
            places = np.arange(4) - 0.4 + (index + 0.5) * width
            bars = right.bar(places, parts, width, label=f"at {abs(patterns.level):.1%} of white")
            right.bar_label(bars, ["-" if p is None else f"{100 * p:.2g}" for p in patterns[2:]])
            right.legend()
        right.set_xticks(range(4), Patterns._fields[2:])
        title = "Parts of the noise" if self.patterns else "Patterns need a dark or even frame"
        right.set(title=title, ylabel="deviation, % of white")
        return figure


def measure(subjects: Sequence[Subject]) -> Noise:
    """Measure the flat parts of charts, flat fields and dark frames of one camera and gain."""
    for first, second in combinations(subjects, 2):
        if (first.cfa, first.pixels.shape) != (second.cfa, second.pixels.shape):
            raise second.fault(f"its size or CFA differs from that of {first.name}")
        if np.array_equal(first.pixels, second.pixels):
            raise second.fault(f"it is the same frame as {first.name}")
    squares = [_flat_squares(subject) for subject in subjects]
    levels = _by_level(*np.hstack([found for found, _ in squares]))
    if not levels:
        raise subjects[0].fault("it has no flat part that shows noise and is not clipped")
    notes, read_noise = list(notices_of(subjects)), _read_noise(levels)
    if read_noise and not levels[0].dark:
        notes.append("the read noise is extrapolated: add a dark frame")
    if levels[0].dark and any(
        (s.pixels == 0).mean() > 0.02 and s.pixels.min() == 0 for s in subjects
    ):
        notes.append("the noise is clipped at black, so the read noise is more than it seems")
    even = [subject for subject, (_, share) in zip(subjects, squares) if share > EVEN]
    patterns = [measure_patterns(frames) for frames in _by_scene(even)]
    meta, source = subjects[0].meta, subjects[0].source
    of_sensor = meta.domain is Domain.MOSAIC and source.sensor.levels.white.max() > 1
    span = float(source.sensor.levels.span.max()) if of_sensor else None
    return Noise(levels, read_noise, span, patterns, notes=tuple(notes))


def _sites(subject: Subject) -> np.ndarray:
    """Which sites of the tile are measured."""
    return np.asarray(subject.cfa.tile == 1) if subject.cfa else np.ones((1, 1), bool)


def _flat_squares(subject: Subject) -> tuple[Floats, float]:
    """The level and the variance of each flat square, shaped (2, n), and their share of all."""
    sites, pixels = _sites(subject), subject.luminance()
    repeats = [-(-CELL // side) for side in sites.shape]
    height, width = np.multiply(sites.shape, repeats) * 2
    rows, columns = len(pixels) // height, pixels.shape[1] // width
    if min(rows, columns) < 2:
        raise subject.fault("it is too small to measure noise in")
    squares = pixels[: rows * height, : columns * width].reshape(rows, height, columns, width)
    y, x = np.nonzero(np.tile(sites, np.multiply(repeats, 2)))
    samples = squares.swapaxes(1, 2)[..., y, x]
    level = samples.mean(2, dtype=float)
    # A slope, and what differs from site to site of the tile, is no noise.
    site = y % sites.shape[0] * sites.shape[1] + x % sites.shape[1]
    trends = orth(np.c_[y, x, np.eye(sites.size)[site]]).astype(np.float32)
    detail = samples - level[..., None].astype(np.float32)
    detail -= detail @ trends @ trends.T
    variance = np.square(detail).sum(2, dtype=float) / (len(y) - trends.shape[1])
    # A square is flat if its quarters and those around them agree.
    quarters = np.eye(4, dtype=np.float32)[2 * (2 * y // height) + 2 * x // width]
    cells = (samples @ (quarters / quarters.sum(0))).reshape(rows, columns, 2, 2)
    cells = cells.swapaxes(1, 2).reshape(2 * rows, 2 * columns)
    spread = (maximum_filter(cells, 4) - minimum_filter(cells, 4))[1::2, 1::2]
    flat = spread < 0.08 * abs(level) + 1.5 * np.sqrt(variance)
    flat &= (variance > 1e-13) & (level + 3 * np.sqrt(variance) < 1)
    return np.array([level[flat], variance[flat]]), float(flat.mean())


def _by_level(level: Floats, variance: Floats) -> list[Level]:
    if not len(level):
        return []
    # By the darkest squares' noise, since a square's own is raised by a star or a hot pixel.
    lit = level > np.sqrt(np.median(variance[level <= np.quantile(level, 0.02)]))
    bins = np.where(lit, np.floor(2 * np.log2(level.clip(1e-9))), -np.inf)
    found = []
    for each in np.unique(bins):
        own = bins == each
        own &= variance < DETAILED * np.quantile(variance[own], 0.25)
        if own.sum() >= max(MIN_SQUARES, len(level) // 2000):
            deviation = float(np.sqrt(variance[own].mean()))
            found.append(Level(float(level[own].mean()), deviation, int(own.sum())))
    return found[:1] + [each for each in found[1:] if not each.dark]


def _read_noise(levels: list[Level]) -> float | None:
    """The deviation in the dark, or else where a line through the variances puts it."""
    if levels[0].dark:
        return levels[0].deviation
    signal, deviation, _ = np.transpose(levels)
    if len(levels) < 3 or signal[0] > signal[-1] / 4:
        return None
    design = np.c_[signal, np.ones(len(levels))] / deviation[:, None] ** 2
    read = nnls(design, np.ones(len(levels)))[0][1]
    # A smaller share of the darkest level's variance is lost in the error of the fit.
    return float(np.sqrt(read)) if read > 0.1 * deviation[0] ** 2 else None


def _by_scene(even: list[Subject]) -> list[list[list[Floats]]]:
    """The planes of each frame, in groups of about one level, from dark to bright."""
    groups: list[list[list[Floats]]] = []
    last = -np.inf
    for subject in sorted(even, key=lambda subject: subject.pixels.mean()):
        sites, pixels = _sites(subject), subject.luminance()
        (height, width), level = sites.shape, float(pixels.mean())
        whole = pixels[: len(pixels) // height * height, : pixels.shape[1] // width * width]
        if level - last > 0.05 * abs(level) + 1e-3:
            groups.append([])
        groups[-1].append([whole[y::height, x::width] for y, x in np.argwhere(sites)])
        last = level
    return groups
