from typing import Self

from pydantic import Field

from isp.engine.plan import Plan
from isp.engine.stage import Stage
from isp.model.metadata import Domain, Metadata
from isp.ops import Gain, Op
from isp_stages.estimation.metering import automatic_stops


class Exposure(Stage):
    """Scales linear light by the file's BaselineExposure, by `stops`, and by what `auto` finds."""

    name = "exposure"
    takes = (Domain.MOSAIC, Domain.CAMERA_RGB, Domain.WORKING_RGB)
    steadied = ("stops",)

    stops: float = Field(default=0, ge=-20, le=20)
    """Each doubles the light."""
    auto: bool = False
    """Brightens a dark frame by up to three stops, unless its profile has a tone curve.

    A small lit subject or the lights of a night scene hold it back, so that they do not burn out.
    """

    def resolve(self, plan: Plan) -> Self:
        meta = plan.meta
        proxy = plan.proxy() if self.auto and meta.capture.look.tone_curve is None else None
        if proxy is None:
            return self.replace(auto=False)
        stops = automatic_stops(proxy.pixels * 2**meta.capture.baseline_exposure)
        return self.replace(stops=self.stops + stops, auto=False)

    def ops(self, meta: Metadata) -> list[Op]:
        return [Gain.uniform(gain)] if (gain := self._gain(meta)) != 1 else []

    def after(self, meta: Metadata) -> Metadata:
        return meta.replace(exposure=meta.encoding.exposure * self._gain(meta), baseline_exposure=0)

    def _gain(self, meta: Metadata) -> float:
        return float(2 ** (self.stops + meta.capture.baseline_exposure))
