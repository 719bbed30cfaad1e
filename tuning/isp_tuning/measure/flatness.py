"""Shading of brightness and colour, and imbalance within a block, from an evenly lit white."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from matplotlib.figure import Figure

from isp import colour
from isp.arrays import Floats
from isp.grid.cfa import CFA
from isp.grid.region import Shape
from isp_tuning.calibrate import captures, shading
from isp_tuning.measure.result import Measurement
from isp_tuning.measure.subject import Subject

CELLS, BLOCK_CELLS, SMALLEST = 32, 4, 96
# Between them, these tiles show the trace of any of the usual CFAs in a finished picture.
USUAL_PERIODS = ((6, 6), (8, 8))


@dataclass(frozen=True)
class Flatness(Measurement):
    """A flat field in cells. Each map is over its value at the centre."""

    KIND = "flatness"
    FIGURES = {
        "falloff": "how far the darkest cell lies under the brightest",
        "red_shading": "the furthest that red over green strays from the centre's",
        "blue_shading": "likewise",
        "block_imbalance": "the furthest that a site of the tile lies from its colour's mean",
        "local_block_imbalance": "the same in the worst part of the frame",
    }

    brightness: Floats
    """Shaped (cell rows, cell columns)."""
    red: Floats
    """Red over green."""
    blue: Floats
    sites: Floats
    """Each site over its colour's mean: (part rows, part columns, tile rows, tile columns)."""
    cfa: CFA | None
    """None unless a mosaic was measured."""

    @property
    def falloff(self) -> float:
        return float(1 - self.brightness.min() / self.brightness.max())

    @property
    def red_shading(self) -> float:
        return float(abs(self.red - 1).max())

    @property
    def blue_shading(self) -> float:
        return float(abs(self.blue - 1).max())

    @property
    def block_imbalance(self) -> float:
        return float(abs(self.sites.mean((0, 1)) - 1).max())

    @property
    def local_block_imbalance(self) -> float:
        return float(abs(self.sites - 1).max())

    def details(self) -> dict[str, list[dict[str, Any]]]:
        maps = {"brightness": self.brightness, "red": self.red, "blue": self.blue}
        corners = [
            {"corner": f"{side} {end}"} | {name: float(m[y, x]) for name, m in maps.items()}
            for y, side in ((0, "top"), (-1, "bottom"))
            for x, end in ((0, "left"), (-1, "right"))
        ]
        return {"corners": corners}

    def plot(self) -> Figure:
        figure = Figure((12, 7), layout="constrained")
        maps = {
            "Brightness, from the centre's": self.brightness,
            "Each site of the tile, from its colour's mean": self.sites.mean((0, 1)),
            "Red over green": self.red,
            "Blue over green": self.blue,
        }
        for axes, (title, cells) in zip(figure.subplots(2, 2).flat, maps.items()):
            reach = max(100 * float(abs(cells - 1).max()), 1)
            shown = axes.imshow(100 * (cells - 1), "RdBu_r", vmin=-reach, vmax=reach)
            axes.set(title=title, xticks=[], yticks=[])
            figure.colorbar(shown, label="%")
        if self.cfa:
            for y, x in np.ndindex(self.cfa.period):
                figure.axes[1].text(x, y, self.cfa.rows[y][x], ha="center", va="center")
        return figure


def measure(subject: Subject) -> Flatness:
    """Measure a flat field, as a mosaic or as a picture."""
    pixels, cfa = subject.pixels, subject.cfa
    if min(subject.meta.shape) < SMALLEST:
        raise subject.fault("it is too small to measure flatness in")
    if (abs(pixels[::3, ::3] - 1) < 1e-3).mean() > 0.02:
        raise subject.fault("it is clipped, which hides the shading: expose it less")
    if cfa:
        cells = captures.colour_means(
            captures.site_means(pixels[..., 0], cfa.period, CELLS)[0], cfa
        )
    else:
        planes = np.moveaxis(np.broadcast_to(pixels, (*subject.meta.shape, 3)), -1, 0)
        cells = np.dstack([captures.site_means(p, (1, 1), CELLS)[0][..., 0, 0] for p in planes])
    if cells.min() < 0.002:
        raise subject.fault("it is too dark, in some part or colour, to be a flat field")
    if not shading.is_smooth(cells):
        raise subject.fault("it is not a flat field: it shows detail or uneven light")
    brightness = cells[..., 1] if cfa else cells @ colour.LUMA[0]
    maps = brightness, cells[..., 0] / cells[..., 1], cells[..., 2] / cells[..., 1]
    brightness, red, blue = (each / _centre(each) for each in maps)
    periods = (subject.source.cfa.period,) if subject.source.cfa else USUAL_PERIODS
    tiles = (_sites(subject, period) for period in ((cfa.period,) if cfa else periods))
    sites = max(tiles, key=lambda each: abs(each.mean((0, 1)) - 1).max())
    return Flatness(brightness, red, blue, sites, cfa, notes=subject.notices)


def _centre(cells: Floats) -> float:
    rows, columns = (slice(max(n // 2 - 1, 0), (n + 1) // 2 + 1) for n in cells.shape)
    return float(cells[rows, columns].mean())


def _sites(subject: Subject, period: Shape) -> Floats:
    pixels, (height, width) = np.ascontiguousarray(subject.luminance()), period
    # Shading would make the sites on the darker side of each tile look weaker.
    smooth = cv2.blur(pixels, (width, height), anchor=(0, 0))
    smooth = cv2.blur(smooth, (width, height), anchor=(width - 1, height - 1))
    even = (pixels / smooth.clip(1e-6))[height:-height, width:-width]
    sites, cfa = captures.site_means(even, period, BLOCK_CELLS)[0], subject.cfa
    if cfa:
        return np.asarray(sites / captures.colour_means(sites, cfa)[..., cfa.tile])
    return np.asarray(sites / sites.mean((2, 3), keepdims=True))
