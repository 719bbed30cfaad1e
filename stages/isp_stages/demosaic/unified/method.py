"""The network as a demosaic method."""

from typing import Annotated, Literal, Self

from isp import arrays
from isp.arrays import Array
from isp.config.documents import AnyCase
from isp.grid.cfa import CFA
from isp.grid.region import Grid, Region
from isp.model.metadata import Metadata
from isp.ops import Op
from isp_stages.demosaic.job import Job
from isp_stages.demosaic.method import Method
from isp_stages.demosaic.unified import runtime, weights
from isp_stages.demosaic.unified.inputs import inputs, output

DEFAULT_MODEL = "base"
# Without normalisation, rounding errs by about 0.001 in companded values, and shot noise from here
# on by twice that.
HIDING_SHOT = 1.6e-5


class Unified(Method):
    """The network: demosaics, denoises and refines the estimates of missing samples in one pass.

    It takes the CFAs that its model has an encoder for.
    """

    denoises = True

    model: str | None = None
    """`base`, `large` or the path of a weights file. Default: `base`, or a classical method where
    that cannot run."""
    precision: Annotated[Literal["auto", "int8", "float32"], AnyCase] = "auto"
    """`int8` is two to three times as fast with VNNI. `auto` picks it, but for a model that is not
    `normalised` only where the sensor's noise hides the rounding."""

    def resolve(self, meta: Metadata) -> Self:
        assert meta.cfa
        self._weights().encoder_for(meta.cfa)
        runtime.library()
        if self.precision != "auto":
            return self
        hidden = self._weights().header.architecture.normalised or (
            meta.noise and meta.noise.shot.min() >= HIDING_SHOT and meta.encoding.transfer is None
        )
        return self.model_copy(update={"precision": "int8" if hidden else "float32"})

    def ops(self, job: Job) -> list[Op]:
        return [NetworkPass(job, self._weights(), self.precision == "int8")]

    def substitute(self, cfa: CFA) -> str | None:
        if self.model:  # a named model never falls back
            return None
        return "remosaic" if cfa.block else "lmmse"

    def summary(self) -> str:
        return self.model or DEFAULT_MODEL

    def portable(self) -> Self:
        if not self.model:
            return self
        return self.model_copy(update={"model": weights.portable(self.model)})

    def _weights(self) -> weights.Weights:
        return weights.load(self.model or DEFAULT_MODEL)


class NetworkPass(Op):
    """Turns the job's mosaic into RGB: arrays on ONNX Runtime, and tensors in torch."""

    def __init__(self, job: Job, trained: weights.Weights, int8: bool) -> None:
        self.job, self.cfa, self.weights = job, job.cfa, trained
        self.int8 = int8 and trained.header.int8
        self.encoder, self.origin = self.weights.encoder_for(job.cfa)
        shape = self.weights.header.architecture
        self.filter_radius, self.halo, self.period = (
            shape.filter_radius(job.cfa),
            shape.halo(),
            shape.step(job.cfa),
        )
        self.margin = self.filter_radius + self.halo

    def source(self, region: Region) -> Region:
        core = region.grown(self.halo).aligned((self.period,) * 2, self.origin)
        return core.grown(self.filter_radius)

    def apply(self, pixels: Array, grid: Grid, region: Region) -> Array:
        held = self.source(region)
        inner = held.grown(-self.filter_radius)
        signal, noise_sigma = inputs(self.job, pixels, grid)
        given = self.weights, self.encoder, signal, inner.cut(noise_sigma, held)
        if arrays.is_tensor(pixels):
            from isp_stages.demosaic.unified import model  # which imports torch

            rgb: Array = model.run(*given)
        else:
            rgb = runtime.run(*given, self.int8)
        answered = inner.grown((rgb.shape[-3] - inner.shape[0]) // 2)
        rgb = output(self.job, region.cut(rgb, answered))
        if self.job.meta.noise:
            return rgb
        return self.job.keep_measured(rgb, region.cut(pixels, held), region.grid)
