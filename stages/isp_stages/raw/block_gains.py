from typing import Self

import numpy as np

from isp.arrays import Floats, median
from isp.config.camera import block_gain_field
from isp.config.values import BlockGainValues
from isp.engine.plan import Plan
from isp.engine.stage import Stage
from isp.grid.cfa import CFA
from isp.grid.fields import Periodic
from isp.model.metadata import Domain, Metadata
from isp.ops import Gain, Op

# Beyond this a difference is no mismatch between photosites, but the scene or a split exposure.
LARGEST = 0.15
SMALLEST = 0.003


class BlockGains(Stage):
    """Evens out the photosites of each block, and the two greens. Unequal, they show as a grid."""

    name = "block_gains"
    takes = (Domain.MOSAIC,)

    gains: BlockGainValues | None = None
    """A tile of gains, or a grid of tiles. Default: the camera file's, else measured."""

    def describe_input(self, meta: Metadata) -> Metadata:
        if not self.gains:
            return meta
        return meta.replace(block_gains=block_gain_field(self.gains, meta.shape))

    def resolve(self, plan: Plan) -> Self:
        meta = plan.meta
        if self.gains:
            return self
        if isinstance(known := meta.sensor.block_gains, Periodic):
            return self.replace(gains=known.tile[..., 0].tolist())
        if known:
            return self
        if meta.cfa and meta.cfa.block and (gains := measure(plan, meta.cfa)) is not None:
            return self.replace(gains=gains.round(5).tolist())
        return self.replace(gains=[[1]])

    def ops(self, meta: Metadata) -> list[Op]:
        gains = self.describe_input(meta).sensor.block_gains
        if gains is None or (isinstance(gains, Periodic) and (gains.tile == 1).all()):
            return []
        return [Gain(gains)]

    def after(self, meta: Metadata) -> Metadata:
        return meta.replace(block_gains=None)


def measure(plan: Plan, cfa: CFA) -> Floats | None:
    """Gains from the median response of each site, where the whole frame agrees on it."""
    size, (top, left) = cfa.block or 1, cfa.origin
    found = []
    for pixels, grid in plan.patches(72 * size if size < 3 else 168):
        mosaic = (pixels / plan.meta.gain.at(grid))[top:, left:, 0]
        rows, columns = (n // (2 * size) for n in mosaic.shape)
        if min(rows, columns) >= 4:
            cells = mosaic[: rows * 2 * size, : columns * 2 * size]
            found.append(_responses(cells.reshape(rows, 2, size, columns, 2, size)))
    responses = np.array([patch for patch in found if patch is not None])
    if len(responses) < 3:
        return None
    responses = np.moveaxis(responses, 0, -1)
    middle = median(responses)
    standard_error = 2 * median(abs(responses - middle[..., None])) / np.sqrt(responses.shape[-1])
    certain = (abs(middle - 1) > 5 * standard_error + SMALLEST).any()
    if not certain or abs(middle - 1).max() > LARGEST:
        return None
    return np.asarray(np.roll(1 / middle, cfa.origin, (0, 1)))


def _responses(cells: Floats) -> Floats | None:
    """Each site over its block's mean, and each green over the other, in one RGGB patch."""
    size = cells.shape[2]
    # The block's row and column in the tile, the site's in the block, and the tile's in the patch.
    blocks = np.ascontiguousarray(cells.transpose(1, 4, 2, 5, 0, 3))
    means = blocks.mean((2, 3), keepdims=True)
    lit = (means.min((0, 1, 2, 3)) > 0.004) & (blocks.max((0, 1, 2, 3)) < 0.9)
    if lit[:-1, 1:].mean() < 0.3:
        return None
    # The scene's own slope across a block is no difference between its photosites.
    down, across = np.gradient(np.log(means.clip(1e-4)), 2 * size, axis=(4, 5))
    offsets = np.arange(size, dtype=np.float32)[:, None, None] - (size - 1) / 2
    expected = means * np.exp(down * offsets[:, None] + across * offsets)
    sites = median((blocks / expected.clip(1e-9, np.inf))[..., lit])
    sites /= sites.mean((2, 3), keepdims=True)
    first, second = means[0, 1, 0, 0], means[1, 0, 0, 0]
    # The four nearest blocks of the other green lie evenly around, so a gradient cancels.
    around = (first[:-1, :-1] + first[:-1, 1:] + first[1:, :-1] + first[1:, 1:]) / 4
    usable = lit[:-1, 1:]
    ratio = np.sqrt(median(around[usable] / second[:-1, 1:][usable]).clip(1e-3))
    sites[0, 1] *= ratio
    sites[1, 0] /= ratio
    return np.asarray(sites.transpose(0, 2, 1, 3).reshape(2 * size, 2 * size))
