import numpy as np
from pydantic import Field

from isp import colour
from isp.engine.stage import Stage
from isp.model.metadata import Domain, Metadata
from isp.ops import Matrix, Op


class HueSaturation(Stage):
    """Scales and turns each colour's chroma. Luminance and greys stay as they are."""

    name = "hue_saturation"
    takes = (Domain.WORKING_RGB,)
    reverses = "lossily"

    saturation: float = Field(default=1, ge=0, le=4)
    """A factor on chroma, in linear light. 0 gives black and white."""
    hue: float = Field(default=0, ge=-180, le=180)
    """In degrees. A positive turn takes red towards yellow, and 120 takes it to green."""

    def ops(self, meta: Metadata) -> list[Op]:
        if self.saturation == 1 and not self.hue:
            return []
        angle = np.radians(self.hue)
        # About the grey axis of linear sRGB. What it does along that axis is replaced below.
        turn = np.cos(angle) * np.eye(3) + np.sin(angle) * np.cross(np.eye(3), np.ones(3)) / 3**0.5
        grey = np.ones((3, 1)) * colour.LUMA
        matrix = grey + self.saturation * (np.eye(3) - grey) @ turn
        into = colour.conversion(meta.encoding.space, "srgb")
        return [Matrix(np.linalg.solve(into, matrix @ into))]
