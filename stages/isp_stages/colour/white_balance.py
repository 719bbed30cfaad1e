from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from isp import arrays, colour
from isp.arrays import Floats
from isp.config.documents import AnyCase
from isp.config.values import Gains
from isp.engine.executor import Executor
from isp.engine.plan import Plan
from isp.engine.stage import Stage
from isp.errors import SettingsError
from isp.grid.region import Box, Region
from isp.model.metadata import Domain, Metadata
from isp.ops import Gain, Op, Proxy
from isp.ops.geometry import Reorient
from isp_stages.estimation.illuminant import estimate_neutral
from isp_stages.estimation.statistics import averaged

# Some sensors clip this far below their stated white level.
NEARLY_CLIPPED = 0.9


class WhiteBalance(Stage):
    """Scales each colour so that white is neutral. The least gain is 1.

    Give at most one of `gains`, `temperature` and `spot`. With none, it is as shot, else `auto`.
    """

    name = "white_balance"
    takes = (Domain.MOSAIC, Domain.CAMERA_RGB)
    steadied = ("gains",)

    gains: Gains | Annotated[Literal["auto"], AnyCase] | None = None
    """Red, green and blue, or `auto` to estimate them from the frame."""
    temperature: float | None = Field(default=None, ge=1700, le=15000)
    """The light's, in kelvin. It needs a colour matrix in the raw, or calibrated `illuminants`."""
    tint: float | None = Field(default=None, ge=-150, le=150)
    """How green the light is: 3,000 times its Duv. With `temperature`, the default is 0."""
    spot: tuple[NonNegativeInt, NonNegativeInt, PositiveInt, PositiveInt] | None = None
    """Left, top, width and height of something grey, in pixels of the upright picture."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        given = [key for key in ("gains", "temperature", "spot") if getattr(self, key) is not None]
        if len(given) > 1:
            raise ValueError(f"give {given[0]} or {given[1]}, not both: set the other to null")
        return self

    def describe_input(self, meta: Metadata) -> Metadata:
        if all(given is None for given in (self.gains, self.temperature, self.tint, self.spot)):
            return meta
        return meta.replace(neutral=self._neutral(Plan(None, meta)))

    def resolve(self, plan: Plan) -> Self:
        monochrome = plan.meta.cfa is None and plan.meta.channels == 1
        neutral = np.ones(3) if monochrome else self._neutral(plan)
        gains = (neutral.max() / neutral).tolist()
        return self.replace(gains=gains, temperature=None, tint=None, spot=None)

    def ops(self, meta: Metadata) -> list[Op]:
        before = 1 if meta.encoding.balance is None else meta.encoding.balance
        return [Gain(meta.per_colour(np.array(self.gains) / before))]

    def after(self, meta: Metadata) -> Metadata:
        gains = np.array(self.gains)
        return meta.replace(balance=gains, neutral=1 / gains)

    def summary(self, source: Metadata) -> str:
        profile = source.capture.profile
        if not profile or (white := profile.white(1 / np.array(self.gains))) is None:
            return ""
        return (
            f"light {round(colour.temperature(white), -1):.0f} K, tint {round(colour.tint(white))}"
        )

    def _neutral(self, plan: Plan) -> Floats:
        """The camera's response to white."""
        if self.temperature is None and self.tint is None:
            return self._found(plan)
        profile, neutral = plan.meta.capture.profile, None
        if profile:
            kelvin = self.temperature
            if kelvin is None and (white := profile.white(self._found(plan))) is not None:
                kelvin = colour.temperature(white)
            neutral = profile.neutral(colour.light(kelvin, self.tint or 0)) if kelvin else None
        if neutral is None:
            raise SettingsError(
                "white_balance cannot take a temperature or tint, since the camera's response to "
                "lights is unknown: calibrate `illuminants` with `isp calibrate colour "
                "--temperature`, or give gains or a spot"
            )
        # A matrix may put the reddest lights beyond what the sensor can see.
        return np.maximum(neutral, neutral.max() / 100)

    def _found(self, plan: Plan) -> Floats:
        """The same, before any temperature or tint."""
        as_shot = plan.meta.capture.neutral
        if isinstance(self.gains, tuple):
            return 1 / np.array(self.gains)
        if self.gains is None and self.spot is None:
            if as_shot is not None:
                return as_shot
            plan.notice("no white balance is known: using automatic white balance")
        # With nothing to measure, a reverse run has gains of 1.
        if (proxy := plan.proxy()) is None:
            return np.ones(3)
        if self.spot:
            return _of_spot(plan, self.spot)
        return estimate_neutral(*_unbalanced(proxy, plan.meta), plan.meta.capture)


def _unbalanced(samples: Proxy, meta: Metadata) -> tuple[Floats, Floats]:
    """Camera RGB with its shading corrected but no other gain, and 1 where that may be clipped."""
    over = Proxy(samples.pixels / meta.gain.at(samples.grid) > NEARLY_CLIPPED, samples.grid)
    rgb, clipped = ((averaged(p, meta.cfa) if meta.cfa else p).pixels for p in (samples, over))
    return (rgb / meta.colour_gains).astype(np.float32), clipped.any(2).astype(np.float32)


def _of_spot(plan: Plan, box: Box) -> Floats:
    meta = plan.meta
    region = _as_stored(box, meta)
    if meta.cfa:
        # Whole periods, from within the frame.
        region = region.aligned(meta.cfa.period)
        beyond = np.maximum(np.subtract(region[2:], meta.shape), 0)
        region = region.moved(*(beyond // -np.array(meta.cfa.period) * meta.cfa.period).tolist())
    pixels = arrays.as_float(arrays.to_numpy(Executor(plan.pixels, plan.ops).read(region)))
    rgb, clipped = _unbalanced(Proxy(pixels.reshape(-1, *pixels.shape[-3:])[0], region.grid), meta)
    if clipped.mean() > 0.5:
        raise SettingsError(f"the white_balance spot {list(box)} is clipped: choose a darker grey")
    neutral: Floats = rgb[clipped == 0].mean(0, float)
    if neutral.min() < max(2e-4, float(neutral.max()) / 100):
        raise SettingsError(f"the white_balance spot {list(box)} is too dark in one of its colours")
    return neutral


def _as_stored(box: Box, meta: Metadata) -> Region:
    """Where a box of the upright, cropped picture lies in the frame."""
    move = Reorient(meta.geometry.orientation, meta.shape).move
    upright = move.region(meta.geometry.crop or Region.whole(meta.shape)).part(box)
    rows, columns = move.source(upright.grid)[:: -1 if move.transposed else 1]
    return Region(int(rows.min()), int(columns.min()), int(rows.max()) + 1, int(columns.max()) + 1)
