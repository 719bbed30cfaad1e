from pydantic import Field

from isp.engine.stage import RGB, Stage
from isp.model.metadata import Metadata
from isp.ops import Op
from isp.ops.geometry import Turn


class Orient(Stage):
    """Turns the picture upright."""

    name = "orient"
    takes = RGB

    orientation: int | None = Field(default=None, ge=1, le=8)
    """How the picture is stored, as in EXIF. Default: the file's."""

    def ops(self, meta: Metadata) -> list[Op]:
        turn = self._turn(meta)
        return [turn] if turn.orientation != 1 else []

    def after(self, meta: Metadata) -> Metadata:
        turn = self._turn(meta)
        if turn.orientation == 1:
            return meta.but(orientation=1)
        return meta.moved(turn.shape(meta.shape)).but(
            orientation=1,
            crop=meta.crop and turn.inverse().source(meta.crop),
            pixel_aspect=meta.pixel_aspect ** (-1 if turn.orientation > 4 else 1),
        )

    def _turn(self, meta: Metadata) -> Turn:
        return Turn(self.orientation or meta.orientation, meta.shape)
