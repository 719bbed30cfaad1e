"""Brings a binned picture back onto the sensor's own pixels, to be compared with the others."""

from typing import Self

from pydantic import PrivateAttr

from isp.engine.plan import Plan
from isp.engine.stage import Stage
from isp.grid.region import Region
from isp.model.metadata import Domain, Metadata
from isp.ops import Op
from isp.ops.geometry import Scale, Window


class Upscale(Stage):
    name = "upscale"
    takes = (Domain.CAMERA_RGB,)
    reverses = "never"

    _sensor: Metadata = PrivateAttr()

    def resolve(self, plan: Plan) -> Self:
        stage = self.replace()
        stage._sensor = plan.source
        return stage

    def ops(self, meta: Metadata) -> list[Op]:
        cfa = self._sensor.cfa
        if cfa is None or (block := cfa.block or 1) == 1:
            return []
        # Binning dropped the cut blocks. The window overhangs there, and gets mirrored pixels.
        window = Region.whole(self._sensor.shape).moved(-cfa.offset[0], -cfa.offset[1])
        return [Scale(meta.shape, (meta.shape[0] * block, meta.shape[1] * block)), Window(window)]

    def after(self, meta: Metadata) -> Metadata:
        return meta.replace(
            shape=self._sensor.shape,
            crop=self._sensor.geometry.crop,
            applied_shading=self._sensor.as_rgb().sensor.shading,
        )
