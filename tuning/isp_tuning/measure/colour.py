"""The accuracy of colour, from a 24-patch ColorChecker."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from isp import colour
from isp.arrays import Floats
from isp.grid.region import Shape
from isp.model.metadata import Domain
from isp_tuning.calibrate import chart, plots
from isp_tuning.measure.result import Measurement
from isp_tuning.measure.subject import Subject
from isp_tuning.metrics.cielab import ciede2000, lab
from isp_tuning.pictures.thumbnails import reduced


@dataclass(frozen=True)
class Colour(Measurement):
    """A chart's patches against their published colours. Both are linear sRGB, shaped (24, 3)."""

    KIND = "colour"
    FIGURES = {
        "mean": "CIEDE2000",
        "worst": "CIEDE2000",
        "mean_without_lightness": "CIEDE2000, with each patch at its published luminance",
        "saturation": "the coloured patches' chroma over the published one",
        "white_error": "CIEDE2000 of the four middle greys, without lightness",
        "exposure": "stops above the published greys, which the other figures leave out",
    }

    patches: Floats
    """With `exposure` taken out."""
    reference: Floats
    exposure: float
    corners: Floats
    """As x and y in pixels, shaped (4, 2)."""
    picture: Floats
    """The picture, reduced."""
    shape: Shape

    @property
    def errors(self) -> Floats:
        """Each patch's CIEDE2000."""
        return chart.delta_e(self.patches, lab(self.reference))

    @property
    def errors_without_lightness(self) -> Floats:
        """The same at the published luminance, where uneven light and a tone curve count less."""
        scale = (self.reference @ colour.LUMA.T) / (self.patches @ colour.LUMA.T).clip(1e-6)
        return ciede2000(lab(self.patches * scale), lab(self.reference))

    @property
    def mean(self) -> float:
        return float(self.errors.mean())

    @property
    def worst(self) -> float:
        return float(self.errors.max())

    @property
    def mean_without_lightness(self) -> float:
        return float(self.errors_without_lightness.mean())

    @property
    def saturation(self) -> float:
        own, published = (
            np.hypot(*lab(rgb[chart.COLOURED])[:, 1:].T).mean()
            for rgb in (self.patches, self.reference)
        )
        return float(own / published)

    @property
    def white_error(self) -> float:
        return float(self.errors_without_lightness[chart.GREYS].mean())

    def details(self) -> dict[str, list[dict[str, Any]]]:
        columns = np.c_[self.errors, self.errors_without_lightness, lab(self.patches)].tolist()
        names = ("ciede2000", "without_lightness", "L", "a", "b")
        rows = [
            {"patch": chart.patch_name(i), **dict(zip(names, c))} for i, c in enumerate(columns)
        ]
        return {"patches": rows}

    def plot(self) -> Figure:
        figure = Figure((13, 8.5), layout="constrained")
        axes = figure.subplot_mosaic([["read", "swatches"], ["plane", "errors"]])
        shown = self.picture / 2**self.exposure
        plots.sampled_patches(axes["read"], shown, self.shape, self.corners)
        plots.swatches(axes["swatches"], self.patches, self.reference, "Measured")
        plots.patch_errors(axes["errors"], self.errors, self.reference)
        worst = chart.patch_name(int(self.errors.argmax()))
        axes["errors"].set_title(f"Mean {self.mean:.2f}; worst {self.worst:.2f}, patch {worst}")
        plane, inks = axes["plane"], colour.encode(self.reference).clip(0, 1)
        own, published = lab(self.patches)[:, 1:].T, lab(self.reference)[:, 1:].T
        plane.plot([published[0], own[0]], [published[1], own[1]], color="grey", linewidth=0.8)
        plane.scatter(*published, marker="s", color="none", edgecolors="grey", label="published")
        plane.scatter(own[0], own[1], c=inks, label="measured", zorder=3)
        plane.set(title=f"Saturation {self.saturation:.0%}", xlabel="a*", ylabel="b*")
        plane.set_aspect("equal", "datalim")
        plane.legend()
        return figure


def measure(subject: Subject, corners: ArrayLike | None = None, edition: str = "2014") -> Colour:
    """Measure the chart in a picture. `corners` are those of its patches, if it is not found."""
    reference, rgb = chart.reference(edition), np.ascontiguousarray(subject.pixels)
    if subject.meta.domain not in (Domain.WORKING_RGB, Domain.DISPLAY_RGB) or rgb.shape[2] != 3:
        raise subject.fault("colour is measured in a colour picture, after ccm")
    if (found := chart.locate(rgb, corners)) is None:
        raise subject.fault(chart.absence(corners))
    samples, notes = chart.sample(rgb, found), list(subject.notices)
    patches = samples.mean(1, dtype=float)
    ratios = (patches @ colour.LUMA[0]).clip(1e-6) / (reference @ colour.LUMA[0])
    exposure = float(np.log2(ratios[chart.GREYS]).mean())
    if clipped := np.flatnonzero((abs(samples - 1) < 1e-4).any(2).mean(1) > 0.5).tolist():
        notes.append(f"clipped patches: {', '.join(map(chart.patch_name, clipped))}")
    patches /= 2**exposure
    shape = subject.meta.shape
    return Colour(patches, reference, exposure, found, reduced(rgb), shape, notes=tuple(notes))
