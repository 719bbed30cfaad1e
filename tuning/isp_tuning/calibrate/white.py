"""The code at which the sensor clips, from an overexposed frame."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from isp.arrays import Floats
from isp.engine.executor import Executor
from isp_tuning.calibrate import captures, plots
from isp_tuning.calibrate.captures import CameraSource, Capture, Result, Sources

# A cell is this many periods of the CFA a side, and at least `MIN_CELLS` of them must clip.
CELL, MIN_CELLS = 6, 8
# Photosites that fill up before the converter does clip unequally. Such a plateau covers this share
# of the frame within `EVENNESS`, and its colours agree within `AGREEMENT`, as no lit scene's do.
PLATEAU_SHARE, EVENNESS, AGREEMENT = 0.25, 0.005, 0.05


@dataclass(frozen=True)
class WhiteResult(Result):
    """The white level measured in overexposed frames."""

    level: float
    """The lowest code at which any colour clips."""
    before: float
    """The white level before calibrating."""
    clipped: list[Floats]
    """The codes of the clipped samples of red, green and blue. A colour may have none."""

    @property
    def values(self) -> dict[str, Any]:
        return {"white_level": self.level}

    def summary(self) -> str:
        return f"the sensor clips at {self.level:g}; the white level was {self.before:g}"

    def plot(self) -> Figure:
        figure = Figure((8, 4.5), layout="constrained")
        axes, top = figure.subplots(), max(float(codes.max(initial=0)) for codes in self.clipped)
        step = max((top - self.level) // 100, 1) if top > 16 else top / 1000
        edges = np.arange(self.level - 10.5 * step, top + 11 * step, step).tolist()
        for codes, ink, name in zip(self.clipped, plots.INKS, plots.COLOUR_NAMES):
            axes.hist(codes, edges, histtype="step", color=ink, label=name, log=True)
        axes.axvline(self.level, color="black", linestyle=":", label=f"white: {self.level:g}")
        axes.set(title=f"Clipped samples (white before: {self.before:g})")
        axes.set(xlabel="code", ylabel="samples")
        axes.legend()
        return figure


def calibrate(sources: Sources, camera: CameraSource = None) -> WhiteResult:
    """Measure the white level in one or more frames, of which at least a part is overexposed."""
    frames = captures.load(sources, camera, lit=False)
    clipped = [np.concatenate(codes) for codes in zip(*map(_clipped_samples, frames))]
    # A low quantile, so that every photosite counts as clipped, but no dead one sets the level.
    level = min(np.quantile(codes, 0.002, method="lower") for codes in clipped if len(codes))
    before = float(frames[0].frame.meta.sensor.levels.white.max())
    return WhiteResult(int(level) if level % 1 == 0 else float(level), before, clipped)


def _clipped_samples(capture: Capture) -> list[Floats]:
    """The linear codes of each colour in the cells where that colour clips."""
    levels, (height, width) = capture.frame.meta.sensor.levels, capture.cfa.period
    codes = Executor(capture.frame.pixels, levels.linearisation_ops).render()[..., 0]
    rows, columns = len(codes) // (CELL * height), codes.shape[1] // (CELL * width)
    cells = codes[: rows * CELL * height, : columns * CELL * width]
    cells = cells.reshape(rows, CELL, height, columns, CELL, width).transpose(0, 3, 1, 4, 2, 5)
    hard, soft, tops = [], [], []
    for colour in range(3):
        samples = cells[..., capture.cfa.tile == colour].reshape(rows * columns, -1)
        means = samples.mean(1, dtype=float)
        tops.append(top := np.sort(means)[-MIN_CELLS])
        # Noise leaves no cell with one code, unless it is clipped.
        hard.append(samples[(means >= top) & (np.ptp(samples, 1) == 0)])
        soft.append(samples[means >= top * (1 - EVENNESS)])
    lit = np.array(tops) - levels.black.max() > max(levels.black.max(), 0.01 * levels.span.max())
    hard = [s if len(s) >= MIN_CELLS // 2 and on else s[:0] for s, on in zip(hard, lit)]
    agree = np.ptp(tops) < AGREEMENT * (max(tops) - levels.black.max())
    if lit.all() and agree and min(map(len, soft)) > PLATEAU_SHARE * rows * columns:
        return [(h if len(h) > len(s) / 2 else s).ravel() for h, s in zip(hard, soft)]
    if not any(map(len, hard)):
        raise capture.fault("it shows no level at which the sensor clips: overexpose all of it")
    return [samples.ravel() for samples in hard]
