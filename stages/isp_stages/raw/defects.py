from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import NonNegativeInt

from isp import arrays
from isp.arrays import Array, Indices
from isp.config.values import Place, Share
from isp.engine.lattice import Lattice
from isp.engine.plan import Plan
from isp.engine.stage import Stage
from isp.grid.cfa import CFA
from isp.grid.masks import SiteMask
from isp.grid.region import Grid, Shape
from isp.model import sensor
from isp.model.metadata import Domain, Metadata
from isp.ops import Op, PointOp
from isp_stages.estimation.statistics import quantile
from isp_stages.raw.stuck import StuckPixelCorrection

# The more samples are stuck, the less one must stand out to be more likely stuck than a glint.
SHARES, ISOLATIONS = (3e-5, 2e-4), (22, 7)
LEAST = 0.01


class Defects(Stage):
    """Mends stuck samples that it finds, and marks listed ones for `demosaic` to fill in.

    In reverse it makes the listed samples dead, and a `share` of the others hot or dead.
    """

    name = "defects"
    takes = (Domain.MOSAIC,)
    reverses = "lossily"

    find: bool = True
    """Whether to look for hot and dead samples in the frame."""
    places: list[Place] = []
    """Rows and columns, beside those that the file and the camera file list."""
    share: Share | None = None
    """The share of the samples that is stuck and not listed. The higher it is, the more readily a
    sample is taken for stuck. Default: the camera file's, else measured."""
    least: Share | None = None
    """The least error of a stuck sample, with white at 1. Default: measured, above the noise."""
    seed: NonNegativeInt = 0
    """Of the places that the reverse draws."""

    def describe_input(self, meta: Metadata) -> Metadata:
        return meta.replace(defects=meta.sensor.defects.with_places(self.places))

    def resolve(self, plan: Plan) -> Self:
        cfa, share = (
            plan.meta.cfa,
            plan.meta.flaws.stuck_share if self.share is None else self.share,
        )
        if not self.find or cfa is None or (lattice := plan.lattice()) is None:
            return self.replace(share=share)
        least = _least_error(lattice, cfa) if self.least is None else self.least
        share = _stuck_share(lattice, plan.meta.sensor, least) if share is None else share
        return self.replace(share=share, least=least)

    def ops(self, meta: Metadata) -> list[Op]:
        if not self.find or meta.cfa is None:
            return []
        isolation = np.interp(np.log(self.share or SHARES[0]), np.log(SHARES), ISOLATIONS)
        least = LEAST if self.least is None else self.least
        return [StuckPixelCorrection(meta.sensor, meta.shape, float(isolation), least)]

    def drawn(self, shape: Shape) -> tuple[Indices, Indices]:
        """The rows and columns of the samples that the reverse makes dead, and of the hot ones."""
        size, rng = shape[0] * shape[1], np.random.default_rng(self.seed)
        places = np.stack(
            divmod(rng.choice(size, round((self.share or 0) * size), False), shape[1]), 1
        )
        return places[::2], places[1::2]

    def reverse_ops(self, meta: Metadata) -> list[Op]:
        listed = self.describe_input(meta).sensor.defects if meta.cfa else sensor.Defects()
        dead, hot = map(SiteMask, self.drawn(meta.shape))
        masks = listed.mask(meta.cfa) | dead, hot
        return [_Stick(mask, value) for value, mask in enumerate(masks) if mask]

    def after(self, meta: Metadata) -> Metadata:
        described, meta = self.describe_input(meta).sensor, meta.replace(stuck_share=None)
        if meta.cfa is None or not described.defects:
            return meta
        return meta.replace(missing=described.bad_sites(meta.shape), defects=sensor.Defects())

    def summary(self, source: Metadata) -> str:
        share = self.share or 0
        return f"1 sample in {1 / share:,.0f} stuck" if self.find and share > SHARES[0] else ""


@dataclass(eq=False)
class _Stick(PointOp):
    mask: SiteMask
    value: float

    def map(self, pixels: Array, grid: Grid) -> Array:
        return arrays.namespace(pixels).where(self.mask.at(grid, pixels) > 0, self.value, pixels)


def _least_error(lattice: Lattice, cfa: CFA) -> float:
    """Far enough above the noise that few samples need a closer look."""
    row, step = lattice.pixels[::7].ravel(), cfa.period[1]
    steps = abs(row[step:] - row[:-step])
    # The quietest short stretches show the noise alone, unless they are clipped.
    quiet = steps[: len(steps) // 16 * 16].reshape(-1, 16).mean(1)
    quiet = quiet[quiet > 0]
    return round(float(np.clip(3.5 * quantile(quiet, 0.1), LEAST, 1)), 4) if len(quiet) else LEAST


def _stuck_share(lattice: Lattice, photosites: sensor.Sensor, least: float) -> float:
    """The share of the lattice's samples that is stuck beyond doubt."""
    shape = (len(lattice.grid.rows), len(lattice.grid.columns))
    search = StuckPixelCorrection(photosites, shape, ISOLATIONS[0], least)
    area = (shape[0] - 2 * search.margin) * (shape[1] - 2 * search.margin)
    if min(shape) <= 2 * search.margin:
        return 0
    return float(f"{len(search.find(lattice.pixels, lattice.grid)[0]) / area:.2g}")
