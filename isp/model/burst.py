"""What a merged burst measured, beyond the mosaic that stands for it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from isp import arrays
from isp.arrays import Array, Floats
from isp.grid.region import Grid, Region

SAMPLE_SPREAD = np.array([0.08, 0.84, 0.08])
"""The blur of a residual, whose samples lie up to half a pixel off the pixel's centre."""


def merged_share(count: Array) -> Array:
    """From 0 for a pixel with one frame's sample to 1 for one with enough to stand on its own."""
    return arrays.smoothstep(count, 1, 4)


class BurstSamples(NamedTuple):
    """The samples of all frames, gathered on the reference frame's pixels, colour by colour.

    Each array is shaped (colours, rows, columns), in half floats, without white balance.
    """

    guide: Floats
    """The best estimate so far, demosaicked and denoised. At first it is the reference frame."""
    residual: Floats
    """The mean of the samples that fell on each pixel, less the guide."""
    weight: Floats
    """How many samples of the reference frame that mean is worth. It is 0 where none fell."""

    def at(self, grid: Grid, beside: Array = None) -> list[Array]:
        """Guide, residual and weight at `grid`, each in float32 as (rows, columns, colours)."""
        top, left = (int(line.min()) for line in grid)
        region = Region(top, left, *(int(line.max()) + 1 for line in grid))
        found = []
        for planes in self:
            part = arrays.from_half(region.cut(planes[..., None])[..., 0])
            pixels = arrays.merge(list(part[..., None]))
            if not all(map(np.array_equal, grid, region.grid)):
                pixels = arrays.gather(pixels, grid.rows - top, grid.columns - left)
            found.append(arrays.like(pixels, beside))
        return found


@dataclass(frozen=True, eq=False)
class Burst:
    """How a frame was merged."""

    frames: int
    """How many frames went into it."""
    reference: str
    """The name of the frame whose view it has."""
    cfa: str
    """The sensor's CFA, in words. The merged mosaic is Bayer."""
    corrections: tuple[Any, ...]
    """Each `Stage` that ran on the frames, as resolved for the reference. Pipelines skip them."""
    samples: BurstSamples | None = None
    """From these, `demosaic` takes the detail that a mosaic cannot hold."""
    scale: float = 1
    """The reference frame's white level in the merged frame: less than 1 after a bracket."""
    sample_noise: tuple[Floats, Floats] | None = None
    """The `Noise` of a sample whose weight is 1, in the merged frame's units."""
