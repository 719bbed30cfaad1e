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

    def describe_input(self, meta: Metadata) -> Metadata:
        return meta.replace(orientation=self.orientation or meta.geometry.orientation)

    def ops(self, meta: Metadata) -> list[Op]:
        op = self._op(meta)
        return [op] if op.orientation != 1 else []

    def after(self, meta: Metadata) -> Metadata:
        op = self._op(meta)
        return (meta if op.orientation == 1 else meta.moved(op.move)).replace(orientation=1)

    def _op(self, meta: Metadata) -> Reorient:
        return Reorient(self.orientation or meta.geometry.orientation, meta.shape)
