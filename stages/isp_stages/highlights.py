from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import Field

from isp import arrays
from isp.arrays import Array
from isp.fields import Field as Positional
from isp.metadata import Domain, Metadata
from isp.ops import Op, PointOp
from isp.plan import Plan
from isp.region import Grid
from isp.stage import Stage
from isp_stages.statistics import sensor_colours

# Shares of the clip level between which a channel comes to count as clipped.
ONSET, CLIPPED = 0.94, 0.985


class Highlights(Stage):
    """Rebuilds clipped channels, so that blown highlights are neutral and not magenta."""

    name = "highlights"
    takes = (Domain.CAMERA_RGB,)
    reverses = "lossily"

    clip: float | None = Field(None, gt=0)
    """Where the sensor clips, as a share of its white level. Default: 1, or less if it shows."""

    def resolve(self, plan: Plan) -> Self:
        return self if self.clip else self.but(clip=_plateau(sensor_colours(plan)))

    def ops(self, meta: Metadata) -> list[Op]:
        return [Rebuild(meta.gain, self.clip or 1)]

    def after(self, meta: Metadata) -> Metadata:
        return meta.but(clip=self.clip)


@dataclass(eq=False)
class Rebuild(PointOp):
    gain: Positional
    clip: float

    def map(self, pixels: Array, grid: Grid) -> Array:
        limit = arrays.like(self.gain.at(grid) * self.clip, pixels)
        fullness = pixels / limit
        if fullness.max() < ONSET:
            return pixels
        xp, clipped = arrays.namespace(pixels), arrays.smoothstep(fullness, ONSET, CLIPPED)
        # A clipped channel was at least as bright as the other two suggest.
        pixels = pixels + clipped * (arrays.mix(pixels, (1 - np.eye(3)) / 2) - pixels).clip(0)
        # Where even the weakest channel is near the first to clip, no hue can be told from white.
        least, first = (
            xp.minimum(xp.minimum(r, g), b) for r, g, b in map(arrays.channels, (pixels, limit))
        )
        white = arrays.smoothstep(least / first, 0.7, 0.98) * arrays.mix(
            clipped, np.ones((1, 3))
        ).clip(0, 1)
        return pixels + arrays.spread(white) * arrays.mix(pixels, 1 / 3 - np.eye(3))

    def inverse(self) -> None:
        return None


def _plateau(colours: np.ndarray) -> float:
    """The level at which the frame's brightest values pile up, if they do."""
    top = float(colours.max(initial=0))
    piled = (colours > 0.995 * top).sum(0) >= max(4, 2e-4 * len(colours))
    # One colour alone could be a bright wall. No scene gives two the very same level.
    least = 0.5 if piled.sum() > 1 else 0.85
    return top if piled.any() and least < top < 1 else 1
