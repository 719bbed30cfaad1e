"""The black level of each site of the pattern, and hot pixels, from frames taken in the dark."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from isp.arrays import Floats, Indices
from isp.engine.executor import Executor
from isp.grid.cfa import CFA
from isp.grid.region import Region, Shape
from isp_tuning.calibrate import captures, plots
from isp_tuning.calibrate.captures import CameraSource, Capture, Result, Sources, rounded

HOT_DEVIATIONS, HOT_LEAST = 8, 0.005
MOST_HOT = 20_000


@dataclass(frozen=True)
class BlackResult(Result):
    """The black levels and hot pixels measured in dark frames."""

    levels: Floats
    """The black level of each site in codes, shaped (tile rows, tile columns)."""
    before: Floats | None
    """The black levels before calibrating, in the same shape, if any were known."""
    hot_pixels: Indices
    """The row and column of each hot pixel, shaped (n, 2), including those already listed."""
    cfa: CFA
    shape: Shape
    """The frame's rows and columns."""

    @property
    def values(self) -> dict[str, Any]:
        return {"black_level": rounded(self.levels, 2), "defects": self.hot_pixels.tolist()}

    def figures(self) -> dict[str, Any]:
        return {"sites": dict(zip(captures.site_names(self.cfa), rounded(self.levels.ravel(), 2)))}

    def summary(self) -> str:
        low, high = self.levels.min(), self.levels.max()
        return f"black from {low:.2f} to {high:.2f}; {len(self.hot_pixels)} hot pixels"

    def plot(self) -> Figure:
        figure = Figure((12, 4.5), layout="constrained")
        left, right = figure.subplots(1, 2)
        before = "unknown" if self.before is None else f"{self.before.mean():.2f}"
        plots.sites(left, self.cfa, self.levels)
        left.set(title=f"Black level of each site (before: {before})", ylabel="codes")
        right.plot(self.hot_pixels[:, 1], self.hot_pixels[:, 0], "r.")
        right.set(title=f"{len(self.hot_pixels)} hot pixels", xlabel="column", ylabel="row")
        right.set(xlim=(0, self.shape[1]), ylim=(self.shape[0], 0), aspect="equal")
        return figure


def calibrate(sources: Sources, camera: CameraSource = None) -> BlackResult:
    """Measure black levels and find hot pixels in the mean of one or more dark frames."""
    darks = captures.load(sources, camera, needs_black=False, lit=False)
    cfa, meta = darks[0].cfa, darks[0].frame.meta
    mean = np.asarray(sum(map(_checked, darks)) / len(darks))
    grid, white = Region.whole(meta.shape).grid, float(meta.sensor.levels.white.max())
    sites = [mean[y :: cfa.period[0], x :: cfa.period[1]] for y, x in np.ndindex(cfa.period)]
    excess = mean - grid.repeat(np.reshape([np.median(site) for site in sites], cfa.period))
    # The mean of the middle values is unbiased by hot pixels, and unlike a median it is not whole.
    deviation = max(1.25 * float(abs(excess).clip(0, np.quantile(abs(excess), 0.99)).mean()), 0.5)
    levels = [site[abs(site - np.median(site)) < 6 * deviation].mean(dtype=float) for site in sites]
    hot = np.argwhere(excess > max(HOT_DEVIATIONS * deviation, HOT_LEAST * white))
    if len(hot) > MOST_HOT:
        raise darks[0].fault(f"it is not dark: {len(hot)} samples stand out from the black")
    before = Region.whole(cfa.period).grid.repeat(meta.sensor.levels.black[..., 0])
    every = np.unique(np.vstack([meta.sensor.defects.places, hot]), axis=0)
    known = before if meta.sensor.levels.black_known else None
    return BlackResult(np.reshape(levels, cfa.period), known, every, cfa, meta.shape)


def _checked(dark: Capture) -> Floats:
    """Return a dark frame's linear codes, black included. Refuse one that saw light."""
    levels = dark.frame.meta.sensor.levels
    codes = np.asarray(
        Executor(dark.frame.pixels, levels.linearisation_ops).render()[..., 0], np.float32
    )
    cells = (
        captures.colour_means(captures.site_means(codes, dark.cfa.period, 8)[0], dark.cfa)
        / levels.white.max()
    )
    if (
        cells.mean() > 0.26
        or np.ptp(cells, (0, 1)).max() > 0.005
        or np.ptp(cells.mean((0, 1))) > 0.03
    ):
        raise dark.fault("it is not a dark frame: light reached the sensor")
    if 0.02 < (codes <= 0).mean() < 1:
        raise dark.fault(
            "its noise is clipped at 0, which hides the black level: raise the pedestal"
        )
    return codes
