"""The classical route: estimate what a Bayer sensor would have measured, then demosaic that."""

from typing import Self

from isp.arrays import Array
from isp.grid.cfa import CFA
from isp.grid.region import Grid, Region
from isp.ops import Neighbourhood, Op, Sample
from isp_stages.demosaic.directional import DirectionalFilter
from isp_stages.demosaic.job import Job
from isp_stages.demosaic.lmmse import least_squares
from isp_stages.demosaic.method import Choice, Method
from isp_stages.demosaic.plug import MethodChoice, portable_choice


class Remosaic(Method):
    """Estimates the Bayer mosaic classically, for the method that `bayer` names to demosaic."""

    bayer: MethodChoice = "directional"
    """The method that follows. Its own parameters apply too, and so does its denoising."""

    def follower(self) -> Choice:
        return self.bayer

    def portable(self) -> Self:
        return self.model_copy(update={"bayer": portable_choice(self.bayer)})

    def ops(self, job: Job) -> list[Op]:
        bayer = job.cfa.nearest_bayer()
        return [] if job.cfa == bayer else [RemosaicFilter(job.cfa, bayer)]


class RemosaicFilter(Op):
    """Turns a mosaic into a Bayer one, by the mean of a directional and a least-squares estimate.

    The two err in different places. Both keep a site's own sample, so sites whose colour
    already agrees pass through.
    """

    def __init__(self, cfa: CFA, bayer: CFA) -> None:
        linear = least_squares(cfa)
        self.estimates: list[Neighbourhood] = [linear]
        self.estimates += [DirectionalFilter(cfa)] if cfa.block else []
        self.cfa, self.sample = cfa, Sample(bayer)
        self.margin = max(estimate.margin for estimate in self.estimates)

    def source(self, region: Region) -> Region:
        return region.aligned(self.estimates[0].step).grown(self.margin)

    def apply(self, pixels: Array, grid: Grid, region: Region) -> Array:
        held, rgb = self.source(region), 0
        for estimate in self.estimates:
            part = estimate.source(region)
            top, left, bottom, right = part.moved(-held.top, -held.left)
            at = Grid(grid.rows[top:bottom], grid.columns[left:right])
            rgb = rgb + estimate.apply(part.cut(pixels, held), at, region)
        return self.sample.map(rgb, region.grid) / len(self.estimates)
