"""The network as a demosaic method."""

from isp import arrays
from isp.arrays import Array
from isp.grid.region import Grid, Region
from isp.ops import Op
from isp_stages.demosaic.job import Denoising, Job
from isp_stages.demosaic.unified import runtime, weights
from isp_stages.demosaic.unified.inputs import inputs, output


def unified(job: Job) -> list[Op]:
    """Demosaics, denoises and fills in missing samples in one pass."""
    return [Unified(job)]


class Unified(Denoising):
    def __init__(self, job: Job) -> None:
        self.job, self.cfa = job, job.cfa
        self.weights = weights.load(job.model or "base")
        self.encoder, self.origin = self.weights.encoder_for(job.cfa)
        runtime.library()
        shape = self.weights.header.architecture
        self.rim, self.halo, self.period = (
            shape.filter_radius(job.cfa),
            shape.halo(),
            shape.step(job.cfa),
        )
        self.margin = self.rim + self.halo

    def source(self, region: Region) -> Region:
        return region.grown(self.halo).aligned((self.period,) * 2, self.origin).grown(self.rim)

    def apply(self, pixels: Array, grid: Grid, region: Region) -> Array:
        held = self.source(region)
        inner = held.grown(-self.rim)
        signal, doubt = inputs(self.job, pixels, grid)
        given = self.weights, self.encoder, signal, inner.cut(doubt, held)
        if arrays.is_tensor(pixels):
            from isp_stages.demosaic.unified import model  # which imports torch

            rgb: Array = model.run(*given)
        else:
            rgb = runtime.run(*given, self.job.int8 and self.weights.header.int8)
        rgb = output(self.job, region.cut(rgb, inner))
        if self.job.meta.noise:
            return rgb
        return self.job.keep_measured(rgb, region.cut(pixels, held), region.grid)
