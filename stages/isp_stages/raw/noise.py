from dataclasses import dataclass

from pydantic import NonNegativeInt

from isp import arrays
from isp.arrays import Array
from isp.config.values import Variance
from isp.engine.stage import Stage
from isp.grid.region import Grid
from isp.model.metadata import Domain, Metadata, Noise
from isp.ops import Op, PointOp
from isp_stages.raw.banding import Banding

CELL = 128


class SensorNoise(Stage):
    """States the sensor's noise, which steers denoising. In reverse it adds that noise."""

    name = "noise"
    takes = (Domain.MOSAIC,)
    reverses = "lossily"

    shot: Variance | None = None
    """Variance is `shot` x signal + `read`, with white at 1. Default: the camera's."""
    read: Variance | None = None
    """Default: the camera's."""
    rows: Variance = 0
    """The deviation of an offset that the reverse adds to each row."""
    seed: NonNegativeInt = 0
    """Of the noise that the reverse adds."""

    def describe_input(self, meta: Metadata) -> Metadata:
        return self.after(meta)

    def reverse_ops(self, meta: Metadata) -> list[Op]:
        meta = self.after(meta)
        ops: list[Op] = (
            [AddNoise(meta, self.seed)] if meta.noise and any(map(any, meta.noise)) else []
        )
        return ops + Banding.model_construct(rows=self.rows, seed=self.seed).reverse_ops(meta)

    def after(self, meta: Metadata) -> Metadata:
        if self.shot is None and self.read is None:
            return meta
        own = meta.noise or Noise.of(0, 0)
        shot = own.shot if self.shot is None else self.shot
        return meta.replace(noise=Noise.of(shot, own.read if self.read is None else self.read))


@dataclass(eq=False)
class AddNoise(PointOp):
    meta: Metadata
    seed: int

    def map(self, pixels: Array, grid: Grid) -> Array:
        # Each cell of the frame has its own seed, so that tiling changes nothing.
        xp, (rows, columns) = arrays.namespace(pixels), grid
        down, across = (range(line[0] // CELL, line[-1] // CELL + 1) for line in grid)
        shape = (*pixels.shape[:-3], CELL, CELL, pixels.shape[-1])
        cells = [[arrays.normal(pixels, (self.seed, y, x), shape) for x in across] for y in down]
        drawn = xp.concatenate([xp.concatenate(row, axis=-2) for row in cells], axis=-3)
        drawn = arrays.gather(drawn, rows - down[0] * CELL, columns - across[0] * CELL)
        return pixels + drawn * self.meta.variance(pixels, grid) ** 0.5
