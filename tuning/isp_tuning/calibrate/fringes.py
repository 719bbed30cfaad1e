"""Lateral chromatic aberration, from captures with sharp edges out to the corners."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from isp.arrays import Floats
from isp_tuning.calibrate import captures
from isp_tuning.calibrate.captures import CameraSource, Result, Sources, rounded


@dataclass(frozen=True)
class FringeResult(Result):
    """The enlargement of red and blue that several captures agree on."""

    found: Floats
    """The camera file's terms, shaped (captures that show fringes, red and blue, 2)."""
    reach: float
    """Pixels from the frame's centre to its corners."""

    @property
    def values(self) -> dict[str, Any]:
        return {"fringes": dict(zip(("red", "blue"), rounded(self.found.mean(0), 7)))}

    def summary(self) -> str:
        red, blue = self.found.mean(0).sum(1) * self.reach
        return f"at the corners, red lies {red:+.2f} and blue {blue:+.2f} pixels out from green"

    def plot(self) -> Figure:
        figure = Figure((7, 4.5), layout="constrained")
        axes, radii = figure.subplots(), np.linspace(0, 1)
        shifts = self.found @ np.array([radii, radii**3]) * self.reach
        for lines, name in zip(shifts.swapaxes(0, 1), ("red", "blue")):
            axes.plot(radii * self.reach, lines.T, color=f"tab:{name}", linewidth=0.6, alpha=0.5)
            axes.plot(radii * self.reach, lines.mean(0), color=f"tab:{name}", label=name)
        axes.set(title="Fringes, with a thin line for each capture")
        axes.set(xlabel="pixels from the centre", ylabel="pixels out from green")
        axes.legend()
        return figure


def calibrate(sources: Sources, camera: CameraSource = None) -> FringeResult:
    """Measure colour fringes in one or more detailed captures, at one focal length."""
    frames = captures.load(sources, camera)
    found, notes = captures.flaws_of(
        frames,
        ["crosstalk", "lens_shading", "block_gains", "fringes"],
        "it shows no fringes, which takes sharp edges out to the corners",
        corrections=(),
    )
    return FringeResult(found, float(np.hypot(*frames[0].frame.meta.shape)) / 2, notes=notes)
