"""The encoding in which mosaics are interpolated and denoised."""

from dataclasses import dataclass

from isp.arrays import Array, at_least, minimum, product, scaled, sqrt
from isp.grid.region import Grid
from isp.model.metadata import Metadata
from isp.ops import Curve


@dataclass(frozen=True)
class Compander:
    """sqrt(x + offset), continued as a line below zero.

    Methods work on these values: edges ring less than in linear light, and shot noise is even.
    """

    offset: float = 0.004

    @classmethod
    def for_noise(cls, meta: Metadata) -> Compander:
        """Nearly straight across the read noise, which a bend would turn into a lifted black."""
        read = (meta.noise.read * meta.colour_gains**2).mean() if meta.noise else 0
        return cls(cls.offset + 2 * float(read) ** 0.5)

    def encode(self, linear: Array) -> Array:
        root = sqrt(
            at_least(scaled(linear, 1, self.offset), self.offset, in_place=True), in_place=True
        )
        # The line is the root's tangent at zero.
        return minimum(root, scaled(linear, 0.5 / self.black, self.black), in_place=True)

    def decode(self, encoded: Array) -> Array:
        above = scaled(encoded, 1, -self.black)
        slope = at_least(above, 0)
        slope += 2 * self.black
        return product(above, slope, in_place=True)

    def deviation(self, encoded: Array, grid: Grid, meta: Metadata) -> Array:
        """The standard deviation of the noise of encoded samples."""
        square = at_least(encoded, self.black) ** 2
        variance = meta.variance(square - self.offset, grid)
        variance /= square
        return scaled(sqrt(variance, in_place=True), 0.5, 0, in_place=True)

    @property
    def black(self) -> float:
        """Zero, encoded."""
        return float(self.offset**0.5)

    @property
    def op(self) -> Curve:
        return Curve(self.encode, self.decode)
