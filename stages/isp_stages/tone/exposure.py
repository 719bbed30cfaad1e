from typing import Self

import numpy as np
from pydantic import Field

from isp import arrays, colour
from isp.engine.plan import Plan
from isp.engine.stage import Stage
from isp.model.metadata import Domain, Metadata
from isp.ops import Gain, Op
from isp_stages.estimation.statistics import quantile

GREY = 0.18
MOST_STOPS = 3.0


class Exposure(Stage):
    """Scales linear light by the file's BaselineExposure, by `stops`, and by what `auto` finds."""

    name = "exposure"
    takes = (Domain.MOSAIC, Domain.CAMERA_RGB, Domain.WORKING_RGB)

    stops: float = Field(default=0, ge=-20, le=20)
    """Each doubles the light."""
    auto: bool = False
    """Brightens a dark frame by up to three stops, unless its profile has a tone curve."""

    def resolve(self, plan: Plan) -> Self:
        meta = plan.meta
        proxy = plan.proxy() if self.auto and meta.capture.look.tone_curve is None else None
        if proxy is None:
            return self.replace(auto=False)
        pixels = proxy.pixels * 2**meta.capture.baseline_exposure
        luma = arrays.mix(pixels, colour.LUMA) if pixels.shape[-1] == 3 else pixels
        middle, bright = (max(quantile(luma, share), 1e-6) for share in (0.5, 0.99))
        # Only most of the way to grey, so that night stays darker than day.
        stops: float = min(0.65 * np.log2(GREY / middle), np.log2(1.5 / bright))
        # A little more where nothing in the frame would be bright.
        stops = max(stops, min(np.log2(0.55 / bright), 0.7))
        return self.replace(stops=self.stops + float(np.clip(stops, 0, MOST_STOPS)), auto=False)

    def ops(self, meta: Metadata) -> list[Op]:
        return [Gain.uniform(gain)] if (gain := self._gain(meta)) != 1 else []

    def after(self, meta: Metadata) -> Metadata:
        return meta.replace(exposure=meta.encoding.exposure * self._gain(meta), baseline_exposure=0)

    def _gain(self, meta: Metadata) -> float:
        return float(2 ** (self.stops + meta.capture.baseline_exposure))
