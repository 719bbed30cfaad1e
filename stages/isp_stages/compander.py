"""The encoding in which mosaics are interpolated and denoised."""

from dataclasses import dataclass

from isp.arrays import Array, namespace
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
        root = namespace(linear).sqrt(linear.clip(0) + self.offset)
        return root + linear.clip(None, 0) * (0.5 / self.offset**0.5)

    def decode(self, encoded: Array) -> Array:
        root = encoded.clip(self.offset**0.5)
        return root * (encoded + encoded - root) - self.offset

    def deviation(self, encoded: Array, grid: Grid, meta: Metadata) -> Array:
        """The standard deviation of the noise of encoded samples."""
        root = encoded.clip(self.offset**0.5)
        return namespace(root).sqrt(meta.variance(root * root - self.offset, grid)) / (2 * root)

    @property
    def op(self) -> Curve:
        return Curve(self.encode, self.decode)
