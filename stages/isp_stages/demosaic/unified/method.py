"""The network as a demosaic method."""

from isp import arrays
from isp.arrays import Array
from isp.frame import to_numpy
from isp.ops import Op
from isp.region import Grid, Region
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
        self.rim, self.halo, self.period = shape.rim(job.cfa), shape.halo(), shape.step(job.cfa)
        self.margin = self.rim + self.halo

    def source(self, region: Region) -> Region:
        return region.grown(self.halo).aligned((self.period,) * 2, self.origin).grown(self.rim)

    def apply(self, pixels: Array, grid: Grid, region: Region) -> Array:
        held = self.source(region)
        inner = held.grown(-self.rim)
        signal, doubt = map(to_numpy, inputs(self.job, pixels, grid))
        shape = (-1, 1, 1, *held.shape), (-1, 1, 1, *inner.shape)
        pictures = []
        for one in zip(signal.reshape(shape[0]), inner.cut(doubt, held).reshape(shape[1])):
            planes = runtime.run(self.weights, self.encoder, *one)[0, ..., None]
            pictures.append(arrays.merge(list(region.cut(planes, inner))))
        if pixels.ndim == 3:
            rgb = output(self.job, arrays.like(pictures[0], pixels))
        else:
            rgb = output(
                self.job,
                arrays.like(pictures, pixels).reshape(*pixels.shape[:-3], *pictures[0].shape),
            )
        if self.job.meta.noise:
            return rgb
        return self.job.keep_measured(rgb, region.cut(pixels, held), region.grid)
