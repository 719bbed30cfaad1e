"""Turns the gathered samples into one frame, with the noise that is left at each place."""

import cv2
import numpy as np

from isp import arrays
from isp.arrays import Array, Floats
from isp.burst.motion import CELL
from isp.engine.executor import Executor
from isp.grid.fields import Mesh
from isp.grid.region import Grid
from isp.model.burst import BurstSamples
from isp.model.metadata import Metadata
from isp.ops import Neighbourhood

COLOUR_TAPS, ALIAS_TAPS = arrays.gaussian(0.65, 3), arrays.gaussian(1, 3)


def pooled(samples: BurstSamples, meta: Metadata, scale: float) -> Floats:
    """The mosaic that `meta` describes, times `scale`. Without a CFA, the samples' means."""
    # The op reads the samples by itself: the executor needs only their shape.
    blank = np.broadcast_to(np.float32(0), (*samples.guide.shape[1:], 1))
    return np.asarray(Executor(blank, [Pooling(samples, meta, scale)]).render())


def counts(samples: BurstSamples, least: float) -> Floats:
    """How many of the reference's samples a pixel's are worth together, for each cell."""
    height, width = samples.weight.shape[1:]
    size = -(-width // CELL), -(-height // CELL)
    planes = (arrays.from_half(plane[None])[0] for plane in samples.weight)
    total = sum(cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in planes)
    return np.asarray(np.maximum(total, least))


def colour_variances(meta: Metadata) -> Floats:
    """The variance of each colour of a pooled mosaic, over that of the mean of as many samples.

    A weak colour borrows detail from the strong ones, which scales their noise down.
    """
    white = meta.capture.neutral_or_grey
    return np.asarray(white / white[meta.cfa.tile].mean()) if meta.cfa else np.ones(3)


def noise_map(variance: Floats, shape: tuple[int, int]) -> Mesh:
    """A field from a value for each cell of a frame."""
    down, across = (size / cells for size, cells in zip(shape, variance.shape))
    nodes = variance[None, None, ..., None].astype(np.float32)
    return Mesh(nodes, (down / 2 - 0.5, across / 2 - 0.5), (down, across))


class Pooling(Neighbourhood):
    """Gives each site of a mosaic the samples of all three colours that fell on it.

    The noise is then about white, and as weak as that of all frames' mean, which is what a
    demosaicker expects. To take only the site's own colour would waste most samples.
    """

    def __init__(self, samples: BurstSamples, meta: Metadata, scale: float) -> None:
        self.samples, self.cfa, self.scale = samples, meta.cfa, np.float32(scale)
        self.white = meta.capture.neutral_or_grey[None]
        self.margin = len(COLOUR_TAPS) // 2 + len(ALIAS_TAPS) // 2 if meta.cfa else 0

    def filter(self, pixels: Array, grid: Grid) -> Array:
        guide, residual, count = self.samples.at(grid)
        if self.cfa is None:
            return (guide + residual) * self.scale
        sites, total = grid.repeat(self.cfa.masks), np.ones((1, 3))
        colour = arrays.blur(count * residual, COLOUR_TAPS)
        colour /= arrays.blur(count, COLOUR_TAPS) + np.float32(0.02 * self.scale)
        detail = arrays.mix(count * (residual - colour), total)
        detail /= arrays.mix(count, self.white) + np.float32(1e-6)
        # Detail at the mosaic's own frequencies would come out as colour.
        detail = arrays.mix(detail, self.white.T)
        colour -= arrays.blur(sites * detail, ALIAS_TAPS) * (1 / self.cfa.masks.mean((0, 1)))
        return arrays.mix((guide + colour + detail) * sites, total) * self.scale
