"""What a demosaic method is given.

A method is a function from a `Job` to a list of ops that turn its mosaic into RGB. It registers
under the entry point group `isp.methods`.
"""

from dataclasses import dataclass

from isp.arrays import Array, like, namespace, spread
from isp.grid.cfa import CFA
from isp.grid.region import Grid
from isp.model.metadata import Metadata
from isp.ops import Op
from isp_stages.compander import Compander


@dataclass(frozen=True, eq=False)
class Job:
    """A white-balanced mosaic, companded or in sRGB, whose missing samples are roughly filled."""

    cfa: CFA
    meta: Metadata
    """Its `noise` is what to remove: None where denoising is off."""
    compander: Compander | None
    """None where the values came encoded."""
    model: str | None = None
    bayer: str = "directional"
    int8: bool = False
    """Whether a network that can may compute in 8 bits."""

    def deviation(self, pixels: Array, grid: Grid) -> Array:
        """The standard deviation of each sample's noise, in the values as they are given."""
        xp = namespace(pixels)
        if self.meta.noise is None:
            return xp.zeros_like(pixels)
        if self.compander is None:
            return xp.sqrt(self.meta.variance(pixels, grid))
        return self.compander.deviation(pixels, grid, self.meta)

    def keep_measured(self, rgb: Array, mosaic: Array, grid: Grid) -> Array:
        """`rgb` with the measured samples in place of their estimates."""
        measured = grid.repeat(like(self.cfa.masks, rgb))
        if self.meta.sensor.missing:
            measured = measured * (self.meta.sensor.missing.at(grid, rgb) == 0)
        return namespace(rgb).where(measured > 0, spread(mosaic), rgb)


class Denoising(Op):
    """An op that removes the job's noise itself. After any other, the classical denoiser runs."""
