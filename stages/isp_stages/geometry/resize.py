from typing import Self

from pydantic import Field

from isp.engine.plan import Plan
from isp.engine.stage import RGB, Stage
from isp.errors import SettingsError
from isp.grid.move import Move
from isp.grid.region import Shape
from isp.model.frame import MAX_PIXELS
from isp.model.metadata import Metadata
from isp.ops import Op
from isp.ops.geometry import Scale


class Resize(Stage):
    """Makes the pixels square, then scales the picture, or fits it into a width and height."""

    name = "resize"
    takes = RGB
    reverses = "lossily"

    scale: float | None = Field(default=None, gt=0, le=16)
    """A factor on both sides. Of `scale`, `width` and `height`, the smallest result stands."""
    width: int | None = Field(default=None, gt=0, le=MAX_PIXELS)
    """In pixels."""
    height: int | None = Field(default=None, gt=0, le=MAX_PIXELS)
    """In pixels."""

    def resolve(self, plan: Plan) -> Self:
        # In reverse, the raw gets the size of the picture.
        return self.replace(scale=None, width=None, height=None) if plan.pixels is None else self

    def ops(self, meta: Metadata) -> list[Op]:
        shape = self._shape(meta)
        return [Scale(meta.shape, shape)] if shape != meta.shape else []

    def after(self, meta: Metadata) -> Metadata:
        shape = self._shape(meta)
        if shape == meta.shape:
            return meta
        noise = meta.noise and meta.noise.scaled(Scale(meta.shape, shape).noise_gain)
        return meta.moved(Move.resize(meta.shape, shape)).replace(noise=noise, pixel_aspect=1)

    def _shape(self, meta: Metadata) -> Shape:
        aspect = meta.geometry.pixel_aspect
        height, width = meta.shape[0] / min(aspect, 1), meta.shape[1] * max(aspect, 1)
        asked = [
            self.scale,
            self.width and self.width / width,
            self.height and self.height / height,
        ]
        scale = min((each for each in asked if each), default=1)
        if height * width * scale**2 > MAX_PIXELS:
            raise SettingsError(
                f"resize: the result would exceed the limit of {MAX_PIXELS:,} pixels"
            )
        return max(round(height * scale), 1), max(round(width * scale), 1)
