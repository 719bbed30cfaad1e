"""What a demosaic method is told of the mosaic that its ops will get."""

from dataclasses import dataclass

from isp.arrays import Array, like, namespace, spread
from isp.grid.cfa import CFA
from isp.grid.region import Grid
from isp.model.metadata import Metadata
from isp_stages.compander import Compander


@dataclass(frozen=True, eq=False)
class Job:
    """Describes a white-balanced mosaic, shaped (rows, columns, 1), companded or in sRGB.

    Its missing samples hold estimates, unless the method says that it `fills_missing`.
    """

    cfa: CFA
    meta: Metadata
    """The mosaic's metadata. Its `noise` is the noise to remove: None where denoising is off."""
    compander: Compander | None
    """The square-root encoding of the values, or None where they came in sRGB."""

    def deviation(self, pixels: Array, grid: Grid) -> Array:
        """The standard deviation of each sample's noise, shaped and encoded like `pixels`."""
        xp = namespace(pixels)
        if self.meta.noise is None:
            return xp.zeros_like(pixels)
        if self.compander is None:
            return xp.sqrt(self.meta.variance(pixels, grid))
        return self.compander.deviation(pixels, grid, self.meta)

    def keep_measured(self, rgb: Array, mosaic: Array, grid: Grid) -> Array:
        """`rgb`, (rows, columns, 3), with the measured samples in place of their estimates."""
        measured = grid.repeat(like(self.cfa.masks, rgb))
        if self.meta.sensor.missing:
            measured = measured * (self.meta.sensor.missing.at(grid, rgb) == 0)
        return namespace(rgb).where(measured > 0, spread(mosaic), rgb)
