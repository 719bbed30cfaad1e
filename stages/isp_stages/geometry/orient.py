from pydantic import Field

from isp.engine.stage import RGB, Stage
from isp.model.metadata import Metadata
from isp.ops import Op
from isp.ops.geometry import Reorient


class Orient(Stage):
    """Turns the picture upright."""

    name = "orient"
    takes = RGB

    orientation: int | None = Field(default=None, ge=1, le=8)
    """How the picture is stored, as in EXIF. Default: the file's."""

    def ops(self, meta: Metadata) -> list[Op]:
        op = self._op(meta)
        return [op] if op.orientation != 1 else []

    def after(self, meta: Metadata) -> Metadata:
        op = self._op(meta)
        if op.orientation == 1:
            return meta.replace(orientation=1)
        return meta.moved(op.shape(meta.shape)).replace(
            orientation=1,
            crop=meta.crop and op.inverse().source(meta.crop),
            pixel_aspect=meta.pixel_aspect ** (-1 if op.orientation > 4 else 1),
        )

    def _op(self, meta: Metadata) -> Reorient:
        return Reorient(self.orientation or meta.orientation, meta.shape)
