from typing import Self

import numpy as np

from isp.config.documents import CFASpec
from isp.engine.plan import Plan
from isp.engine.stage import Stage
from isp.grid.cfa import CFA
from isp.grid.region import Grid
from isp.model.metadata import Domain, Metadata
from isp.ops import Op, Proxy, Sample


class Mosaic(Stage):
    """Samples camera RGB as a CFA would. After `demosaic`, that is remosaicking."""

    name = "mosaic"
    takes = (Domain.CAMERA_RGB,)
    gives = Domain.MOSAIC
    reverses = "never"

    cfa: CFASpec | None = None
    """Default: the Bayer order that keeps the most of the sensor's own samples."""

    def resolve(self, plan: Plan) -> Self:
        nearest = (plan.source.cfa or CFA.parse("bayer")).nearest_bayer()
        return self if self.cfa else self.replace(cfa=str(nearest))

    def ops(self, meta: Metadata) -> list[Op]:
        return [_Resample(CFA.parse(self.cfa or ""))]

    def after(self, meta: Metadata) -> Metadata:
        return meta.as_mosaic(CFA.parse(self.cfa or ""))


class _Resample(Sample):
    def preview(self, proxy: Proxy) -> Proxy:
        """Each pixel of the proxy becomes a whole period."""
        height, width = self.masks.tile.shape[:2]
        lines = (
            [start - start % size + i for start in line for i in range(size)]
            for line, size in zip(proxy.grid, (height, width))
        )
        grid = Grid(*map(np.array, lines))
        return super().preview(Proxy(proxy.pixels.repeat(height, 0).repeat(width, 1), grid))
