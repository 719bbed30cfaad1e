from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field

from isp.arrays import Array
from isp.config.camera import NoiseTerms
from isp.config.documents import AnyCase
from isp.config.registry import METHODS
from isp.config.values import Gains
from isp.engine.plan import Plan
from isp.engine.stage import Stage
from isp.errors import UnavailableError
from isp.grid.cfa import CFA
from isp.grid.region import Grid
from isp.model.metadata import Domain, Metadata
from isp.ops import Gain, Matrix, Op, PointOp, Proxy, Sample
from isp_stages.compander import Compander
from isp_stages.demosaic.fill import Fill
from isp_stages.demosaic.job import Denoising, Job
from isp_stages.detail.denoise import WienerShrinkage
from isp_stages.estimation.noise import noise_of
from isp_stages.estimation.statistics import averaged, sensor_colours


def _registered(name: str) -> str:
    METHODS.load(name)
    return name


# Rounding errs by about 0.001 in companded values, and shot noise from here on by twice that.
HIDING_SHOT = 1.6e-5

type MethodName = Annotated[str, AnyCase, AfterValidator(_registered)]


class Demosaic(Stage):
    """Turns a mosaic of any CFA into camera RGB. Its reverse is mosaicking."""

    name = "demosaic"
    takes = (Domain.MOSAIC,)
    gives = Domain.CAMERA_RGB
    reverses = "lossily"

    method: MethodName = "unified"
    """`unified` (the network), `remosaic`, `lmmse`, `directional`, `bilinear`, or a plug-in."""
    model: str | None = None
    """`base`, `large` or a path. Default: `base`, or a classical method where that cannot run."""
    precision: Annotated[Literal["auto", "int8", "float32"], AnyCase] = "auto"
    """`int8` runs `base` faster. `auto` picks it where the sensor's noise hides rounding."""
    bayer: MethodName = "directional"
    """The method that follows `remosaic`."""
    denoise: float = Field(default=1, ge=0, le=1)
    """The share of the noise's deviation to remove: by the network, else by `denoise`'s method."""
    noise: NoiseTerms | None = None
    """`shot` and `read`. Default: the frame's noise model, else estimated from the frame."""
    balance: Gains | None = None
    """Gains for the method alone, on a frame with no white balance yet. Default: measured."""

    def resolve(self, plan: Plan) -> Self:
        meta, stage = plan.meta, self
        if plan.pixels is None:
            return self
        if self.denoise and not self.noise:
            stage = stage.replace(noise=noise_of(plan))
        if meta.cfa is None:
            return stage
        if self.precision == "auto":
            noise = stage.noise.model() if stage.noise else meta.noise
            hidden = noise and noise.shot.min() >= HIDING_SHOT and meta.encoding.transfer is None
            stage = stage.replace(precision="int8" if hidden else "float32")
        if meta.encoding.balance is None and meta.encoding.transfer is None and not self.balance:
            stage = stage.replace(balance=_rough_balance(plan).tolist())
        if self.method == "unified" and self.model is None:
            try:
                METHODS.load("unified")(stage.job(meta))
            except UnavailableError as error:
                stage = stage.replace(method="remosaic" if meta.cfa.block else "lmmse")
                plan.notice(f"{error}: falling back to the classical {stage.method} method")
        return stage

    def job(self, meta: Metadata) -> Job:
        """What the method is asked to do with a mosaic that `meta` describes."""
        assert meta.cfa
        cfa, meta = meta.cfa, self._as_given(meta)
        compander = None if meta.encoding.transfer else Compander.for_noise(meta)
        return Job(cfa, meta, compander, self.model, self.bayer, self.precision == "int8")

    def preparation(self, job: Job) -> list[Op]:
        """The ops before the method."""
        ops: list[Op] = [Gain(job.meta.per_colour(self.balance))] if self.balance else []
        ops += [job.compander.op] if job.compander else []
        return ops + ([Fill(job.cfa, job.meta.sensor.missing)] if job.meta.sensor.missing else [])

    def ops(self, meta: Metadata) -> list[Op]:
        rgb = self._as_given(meta).as_rgb()
        classical_denoiser: list[Op] = [WienerShrinkage(rgb, meta.cfa)] if rgb.noise else []
        if meta.cfa is None:
            return [*([Matrix(np.ones((3, 1)))] if meta.channels == 1 else []), *classical_denoiser]
        job = self.job(meta)
        ops = [*self.preparation(job), *METHODS.load(self.method)(job), _Previewed(meta.cfa)]
        ops += [job.compander.op.inverse()] if job.compander else []
        ops += [] if any(isinstance(op, Denoising) for op in ops) else classical_denoiser
        return ops + ([Gain(rgb.per_colour(self.balance), divide=True)] if self.balance else [])

    def reverse_ops(self, meta: Metadata) -> list[Op]:
        return [Sample(meta.cfa)] if meta.cfa else super().reverse_ops(meta)

    def after(self, meta: Metadata) -> Metadata:
        noise = self.noise.model() if self.noise else meta.noise
        return meta.as_rgb().replace(noise=noise and noise.scaled((1 - self.denoise) ** 2))

    def portable(self) -> Self:
        from isp_stages.demosaic.unified import weights  # a classical run never needs it

        return self.replace(model=weights.portable(self.model)) if self.model else self

    def summary(self, source: Metadata) -> str:
        then = f", then {self.bayer}" if self.method == "remosaic" else ""
        model = f" ({self.model or 'base'})" if "unified" in self.method + then else ""
        return f"demosaic {self.method}{then}{model}" if source.cfa else ""

    def _as_given(self, meta: Metadata) -> Metadata:
        """The mosaic as the method gets it: balanced, and with the noise that it is to remove."""
        noise = self.noise.model().scaled(self.denoise**2) if self.noise else None
        meta = meta.replace(noise=None if noise is None or noise.negligible else noise)
        if not self.balance or meta.cfa is None:
            return meta
        return meta.replace(balance=meta.colour_gains / meta.encoding.exposure * self.balance)


@dataclass(eq=False)
class _Previewed(PointOp):
    """Stands in for the method on the proxy, so that no method needs a preview of its own."""

    pattern: CFA

    def map(self, pixels: Array, grid: Grid) -> Array:
        return pixels

    def preview(self, proxy: Proxy) -> Proxy:
        return averaged(proxy, self.pattern)


def _rough_balance(plan: Plan) -> Array:
    means = (
        sensor_colours(plan).mean(0)
        if plan.meta.capture.neutral is None
        else plan.meta.capture.neutral
    )
    return (means.max() / means).clip(1, 8) if means.min() > 0 else np.ones(3)
