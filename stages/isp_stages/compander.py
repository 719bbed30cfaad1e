"""The encoding in which mosaics are interpolated and denoised."""

from dataclasses import dataclass

from isp.arrays import Array, at_least, namespace, weighted
from isp.metadata import Metadata
from isp.ops import Curve
from isp.region import Grid


@dataclass(frozen=True)
class Compander:
    """sqrt(x + offset), continued as a line below zero.

    Methods work on these values: edges ring less than in linear light, and shot noise is even.
    """

    offset: float = 0.004

    @classmethod
    def suiting(cls, meta: Metadata) -> "Compander":
        """Nearly straight across the read noise, which a bend would turn into a lifted black."""
        read = (meta.noise.read * meta.colour_gains**2).mean() if meta.noise else 0
        return cls(cls.offset + 2 * float(read) ** 0.5)

    def encode(self, linear: Array) -> Array:
        above = at_least(linear, 0)
        root = namespace(linear).sqrt(above + self.offset)
        return root + (linear - above) * (0.5 / self.offset**0.5)

    def decode(self, encoded: Array) -> Array:
        root = at_least(encoded, self.offset**0.5)
        linear = weighted(encoded, 2, root, -1)
        linear *= root
        linear -= self.offset
        return linear

    def deviation(self, encoded: Array, grid: Grid, meta: Metadata) -> Array:
        """The standard deviation of the noise of encoded samples."""
        square = at_least(encoded, self.offset**0.5) ** 2
        return namespace(square).sqrt(meta.variance(square - self.offset, grid) / (4 * square))

    @property
    def op(self) -> Curve:
        return Curve(self.encode, self.decode)
