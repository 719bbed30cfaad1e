from typing import Self

from pydantic import NonNegativeInt, PositiveInt

from isp.engine.plan import Plan
from isp.engine.stage import RGB, Stage
from isp.grid.region import Region
from isp.model.metadata import Metadata
from isp.ops import Op
from isp.ops.geometry import Window


class Crop(Stage):
    """Cuts to the file's DefaultCrop, and within that to `box`. Only those pixels are computed."""

    name = "crop"
    takes = RGB
    reverses = "lossily"

    box: tuple[NonNegativeInt, NonNegativeInt, PositiveInt, PositiveInt] | None = None
    """Left, top, width and height, in pixels."""

    def resolve(self, plan: Plan) -> Self:
        # In reverse, the raw gets the size of the picture.
        return self.replace(box=None) if plan.pixels is None else self

    def ops(self, meta: Metadata) -> list[Op]:
        kept = self._kept(meta)
        return [Window(kept)] if kept.shape != meta.shape else []

    def after(self, meta: Metadata) -> Metadata:
        return meta.cropped(self._kept(meta)) if self.ops(meta) else meta.replace(crop=None)

    def _kept(self, meta: Metadata) -> Region:
        whole = meta.geometry.crop or Region.whole(meta.shape)
        return whole.part(self.box) if self.box else whole
