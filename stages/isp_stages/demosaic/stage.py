"""The `demosaic` stage: it runs the chosen method, and supplies what the method cannot do."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from pydantic import ConfigDict, Field, GetJsonSchemaHandler, model_validator
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

from isp.arrays import Array
from isp.config.camera import NoiseTerms
from isp.config.values import Gains
from isp.engine.plan import Plan
from isp.engine.stage import Stage
from isp.errors import SettingsError, UnavailableError
from isp.grid.cfa import CFA
from isp.grid.region import Grid
from isp.model.metadata import Domain, Metadata, Noise
from isp.ops import Gain, Matrix, Op, PointOp, Proxy, Sample
from isp_stages.compander import Compander
from isp_stages.demosaic import parameters
from isp_stages.demosaic.burst_detail import BurstDetail
from isp_stages.demosaic.fill import Fill
from isp_stages.demosaic.job import Job
from isp_stages.demosaic.method import Choice, Method
from isp_stages.demosaic.plug import (
    DEFAULT,
    MethodChoice,
    method_class,
    method_name,
    portable_choice,
)
from isp_stages.detail.denoise import denoiser
from isp_stages.estimation.noise import noise_of
from isp_stages.estimation.statistics import averaged, sensor_colours


class Demosaic(Stage):
    """Turns a mosaic of any CFA into camera RGB. Its reverse is mosaicking.

    The chosen method's own parameters stand beside these. A parameter of another installed method
    is checked and has no effect, so that `method` alone can be changed.
    """

    model_config = ConfigDict(extra="allow")

    name = "demosaic"
    takes = (Domain.MOSAIC,)
    gives = Domain.CAMERA_RGB
    reverses = "lossily"

    method: MethodChoice = DEFAULT
    """The name of a demosaic method, or an ONNX file. Outside a file, also `module:function`."""
    fallback: bool = True
    """Whether a method that cannot run on the frame may be replaced or preceded by `remosaic`,
    with a notice. If not, that is an error."""
    denoise: float = Field(default=1, ge=0, le=1)
    """The share of the noise's standard deviation to remove: by the method if it can, else as the
    `denoise` stage does."""
    chroma_denoise: float | None = Field(default=None, ge=0, le=1)
    """The share for chroma, which leaves `denoise` to luma. A method that denoises removes the
    lesser share, and the classical denoiser the rest. Default: the same."""
    noise: NoiseTerms | None = None
    """`shot` and `read`. Default: the frame's noise model, else estimated from the frame."""
    balance: Gains | None = None
    """Red, green and blue gains for the method alone, on a frame with no white balance yet.
    Default: measured."""

    method_class = staticmethod(method_class)

    def methods(self) -> dict[Choice, Method]:
        """The chosen method and any that follow it, in order, each with its parameters."""
        return parameters.configured(self.method, self.model_extra or {})

    def resolve(self, plan: Plan) -> Self:
        meta, stage = plan.meta, self
        if plan.pixels is None:
            return self
        if any(self._shares()) and not self.noise and not meta.sensor.burst:
            stage = stage.replace(noise=noise_of(plan))
        if meta.cfa is None:
            return stage
        if meta.encoding.balance is None and meta.encoding.transfer is None and not self.balance:
            stage = stage.replace(balance=_rough_balance(plan).tolist())
        sensor = meta.replace(noise=stage._noise(meta) or meta.noise)
        try:
            return stage._with_methods_resolved(sensor)
        except UnavailableError as error:
            if not self.fallback or (substitute := stage._substitute(meta.cfa)) is None:
                raise
            plan.notice(f"{error}: falling back to {substitute._route()}")
            return substitute._with_methods_resolved(sensor)

    def job(self, meta: Metadata) -> Job:
        """What the method is asked to do with the mosaic that `meta` describes."""
        assert meta.cfa
        cfa, meta = meta.cfa, self._as_given(meta)
        return Job(cfa, meta, None if meta.encoding.transfer else Compander.for_noise(meta))

    def preparation(self, job: Job) -> list[Op]:
        """The ops before the method: white balance, companding, and filling in missing samples."""
        ops: list[Op] = [Gain(job.meta.per_colour(self.balance))] if self.balance else []
        ops += [job.compander.op] if job.compander else []
        if job.meta.sensor.missing and not method_class(self.method).fills_missing:
            ops.append(Fill(job.cfa, job.meta.sensor.missing))
        return ops

    def ops(self, meta: Metadata) -> list[Op]:
        if meta.cfa is None:
            grey_to_rgb = [Matrix(np.ones((3, 1)))] if meta.channels == 1 else []
            return [*grey_to_rgb, *self._denoiser(meta, 0)]
        job, (first, *followers) = self.job(meta), self.methods().values()
        ops = self.preparation(job) + first.ops(job)
        for method in followers:
            ops += method.ops(replace(job, cfa=job.cfa.nearest_bayer(), meta=_as_bayer(job.meta)))
        denoised = any(method.denoises for method in (first, *followers))
        removed = min(self._shares()) if denoised else 0
        ops += self._completion(job, self._denoiser(meta, removed))
        return [*ops, BurstDetail(meta, self.denoise)] if meta.sensor.burst else ops

    def preview_ops(self, meta: Metadata, ops: list[Op]) -> list[Op]:
        if meta.cfa is None:
            return ops
        # Only the method knows which of its ops take a mosaic, so none of them sees the proxy.
        job = self.job(meta)
        return [*self.preparation(job), _PeriodMeans(meta.cfa), *self._completion(job, [])]

    def reverse_ops(self, meta: Metadata) -> list[Op]:
        return [Sample(meta.cfa)] if meta.cfa else super().reverse_ops(meta)

    def after(self, meta: Metadata) -> Metadata:
        noise = self._noise(meta) or meta.noise
        return meta.as_rgb().replace(noise=noise and noise.scaled((1 - self.denoise) ** 2))

    def portable(self) -> Self:
        stage = self._with(method.portable() for method in self.methods().values())
        return stage.replace(method=portable_choice(self.method))

    def summary(self, source: Metadata) -> str:
        return f"demosaic {self._route()}" if source.cfa else ""

    def _with(self, methods: Iterable[Method]) -> Self:
        return self.replace(**parameters.given(methods))

    def _with_methods_resolved(self, meta: Metadata) -> Self:
        resolved = []
        for choice, method in self.methods().items():
            assert meta.cfa
            if not method.takes(meta.cfa):
                taken = ", ".join(method.cfas or ())
                raise UnavailableError(f"{method_name(choice)} takes {taken}, not {meta.cfa}")
            resolved.append(method.resolve(meta))
            meta = _as_bayer(meta) if method.follower() else meta
        return self._with(resolved)

    def _substitute(self, cfa: CFA) -> Self | None:
        """The stage to fall back to where the method cannot run on this CFA, if there is one."""
        method = self.methods()[self.method]
        if not method.takes(cfa) and method.takes(cfa.nearest_bayer()):
            return self.replace(method="remosaic", bayer=self.method)
        name = method.substitute(cfa)
        return self.replace(method=name) if name else None

    def _route(self) -> str:
        """The methods in words, as in `remosaic, then unified (base)`."""
        return ", then ".join(
            method_name(choice) + (f" ({detail})" if (detail := method.summary()) else "")
            for choice, method in self.methods().items()
        )

    def _noise(self, meta: Metadata) -> Noise | None:
        """The noise of the stage's input. Of a burst, the parameter describes a single frame."""
        if meta.sensor.burst:
            return meta.noise
        return self.noise.model() if self.noise else None

    def _as_given(self, meta: Metadata) -> Metadata:
        """The mosaic as the method gets it: balanced, and with the noise that it is to remove."""
        noise = self._noise(meta)
        noise = noise and noise.scaled(min(self._shares()) ** 2)
        meta = meta.replace(noise=None if noise is None or noise.negligible else noise)
        if not self.balance or meta.cfa is None:
            return meta
        return meta.replace(balance=meta.colour_gains / meta.encoding.exposure * self.balance)

    def _shares(self) -> tuple[float, float]:
        """The shares of the noise's deviation to remove from luma and from chroma."""
        return self.denoise, self.denoise if self.chroma_denoise is None else self.chroma_denoise

    def _denoiser(self, meta: Metadata, removed: float) -> list[Op]:
        """The classical denoiser, for what is left after the method has `removed` a share."""
        rgb = self._as_given(meta).as_rgb().replace(noise=self._noise(meta))
        luma, chroma = ((share**2 - removed**2) ** 0.5 for share in self._shares())
        return denoiser(rgb, luma, chroma, meta.cfa)

    def _completion(self, job: Job, denoising: list[Op]) -> list[Op]:
        """The ops after the method, which undo the preparation around the classical denoiser."""
        ops = [job.compander.op.inverse(), *denoising] if job.compander else [*denoising]
        if self.balance:
            ops.append(Gain(job.meta.as_rgb().per_colour(self.balance), divide=True))
        return ops

    @model_validator(mode="after")
    def _check_method_parameters(self) -> Self:
        methods, extra = self.methods(), self.model_extra
        for choice, method in methods.items():
            if taken := [key for key in type(method).model_fields if _is_reserved(key)]:
                name = method_name(choice)
                raise SettingsError(f"the method {name} may not call a parameter '{taken[0]}'")
        if extra:
            own = parameters.given(methods.values())
            extra |= own | {k: parameters.foreign(k, v) for k, v in extra.items() if k not in own}
        return self

    def __getattr__(self, name: str) -> Any:
        """A parameter of the method reads as one of the stage, even where it has its default."""
        if not name.startswith("_"):
            if name in (extra := self.model_extra or {}):
                return extra[name]
            for method in self.methods().values():
                if name in type(method).model_fields:
                    return getattr(method, name)
        return super().__getattr__(name)  # type: ignore[misc]

    @classmethod
    def __get_pydantic_json_schema__(
        cls, core_schema: CoreSchema, handler: GetJsonSchemaHandler, /
    ) -> JsonSchemaValue:
        reference = handler(core_schema)
        schema = handler.resolve_ref_schema(reference)
        schema["properties"] |= parameters.schemas(handler)
        schema["additionalProperties"] = False
        return reference


def _is_reserved(name: str) -> bool:
    return name in Demosaic.model_fields or hasattr(Demosaic, name)


def _as_bayer(meta: Metadata) -> Metadata:
    """The metadata of a mosaic after remosaicking."""
    assert meta.cfa
    bayer = meta.cfa.nearest_bayer()
    return meta if meta.cfa == bayer else meta.as_mosaic(bayer)


@dataclass(eq=False)
class _PeriodMeans(PointOp):
    """The preview of every method: each period of the proxy becomes one RGB pixel."""

    pattern: CFA

    def map(self, pixels: Array, grid: Grid) -> Array:
        return pixels

    def preview(self, proxy: Proxy) -> Proxy:
        return averaged(proxy, self.pattern)


def _rough_balance(plan: Plan) -> Array:
    neutral = plan.meta.capture.neutral
    means = sensor_colours(plan).mean(0) if neutral is None else neutral
    return (means.max() / means).clip(1, 8) if means.min() > 0 else np.ones(3)
