"""The classical route: estimate what a Bayer sensor would have measured, then demosaic that."""

from dataclasses import replace

from isp.arrays import Array
from isp.config.registry import METHODS
from isp.errors import SettingsError
from isp.grid.cfa import CFA
from isp.grid.region import Grid, Region
from isp.ops import Neighbourhood, Op, Sample
from isp_stages.demosaic.directional import Directional
from isp_stages.demosaic.job import Job
from isp_stages.demosaic.lmmse import least_squares


def remosaic(job: Job) -> list[Op]:
    """Remosaics to Bayer, then runs the method that `bayer` names."""
    if job.bayer == "remosaic":
        raise SettingsError("demosaic.bayer names the method that follows remosaic, not remosaic")
    method, bayer = METHODS.load(job.bayer), job.cfa.nearest_bayer()
    if job.cfa == bayer:
        return list(method(job))
    meta = job.meta.as_mosaic(bayer)
    return [Remosaic(job.cfa, bayer), *method(replace(job, cfa=bayer, meta=meta))]


class Remosaic(Op):
    """The mean of the directional and the least-squares estimates, which err in different places.

    Both keep a site's own sample, so sites whose colour already agrees pass through.
    """

    def __init__(self, cfa: CFA, bayer: CFA) -> None:
        linear = least_squares(cfa)
        self.estimates: list[Neighbourhood] = [linear, Directional(cfa)] if cfa.block else [linear]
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
