from typing import Self

import numpy as np
from pydantic import PrivateAttr

from isp import arrays
from isp.arrays import Array
from isp.config.camera import block_gain_field
from isp.config.values import BlockGainValues
from isp.engine.plan import Plan
from isp.engine.stage import Stage
from isp.grid.cfa import CFA
from isp.grid.fields import Field, Periodic
from isp.grid.region import Grid
from isp.model.metadata import Domain, Metadata
from isp.ops import Gain, Neighbourhood, Op
from isp_stages.estimation import imbalance
from isp_stages.estimation.clipping import clip_levels
from isp_stages.estimation.sites import DARKEST, responses
from isp_stages.estimation.statistics import sensor_colours
from isp_stages.raw.binning import block_means
from isp_stages.raw.saturation import ClippedBlocks, Saturation
from isp_stages.raw.varying_filter import filling


class BlockGains(Stage):
    """Evens out the photosites of each block, and the two greens. Unequal, they show as a grid."""

    name = "block_gains"
    takes = (Domain.MOSAIC,)
    constant = True
    reverses = "lossily"

    gains: BlockGainValues | None = None
    """A tile of gains, or a grid of tiles. Default: the camera file's, else measured."""
    local: bool | None = None
    """Whether to even out each block by the few around it, where the photosites' difference follows
    the scene, as under polarisers. It has no reverse. Default: measured, if the gains are."""

    _clip: list[float] = PrivateAttr([1, 1, 1])

    def describe_input(self, meta: Metadata) -> Metadata:
        if not self.gains:
            return meta
        return meta.replace(block_gains=block_gain_field(self.gains, meta.shape))

    def resolve(self, plan: Plan) -> Self:
        stage = self._with_gains(plan).model_copy()
        if stage._uneven(plan.meta):
            stage._clip = clip_levels(sensor_colours(plan))
        return stage

    def _with_gains(self, plan: Plan) -> Self:
        meta = plan.meta
        if self.gains:
            return self
        if isinstance(known := meta.sensor.block_gains, Periodic):
            return self.replace(gains=known.tile[..., 0].tolist())
        if known:
            return self
        if meta.cfa is None or (seen := responses(plan.lattice(), meta)) is None:
            return self.replace(gains=[[1]])
        gains, rest = imbalance.measure(seen, meta.cfa, meta.shape)
        local = imbalance.follows_scene(rest, meta.cfa) if self.local is None else self.local
        # A smooth field would print on one part of the frame what it saw in another.
        if gains is None or local:
            return self.replace(gains=[[1]], local=local)
        return self.replace(gains=gains.round(4).tolist(), local=False)

    def ops(self, meta: Metadata) -> list[Op]:
        ops = list[Op]()
        if gains := self._uneven(meta):
            if meta.cfa:
                ops.append(ClippedBlocks(meta.cfa, gains, Saturation.of(meta, self._clip)))
            ops.append(Gain(gains))
        if self.local and meta.cfa and (meta.cfa.block or 1) > 1:
            ops += [*filling(meta), LocalEqualisation(meta.cfa)]
        return ops

    def after(self, meta: Metadata) -> Metadata:
        return meta.replace(block_gains=None)

    def summary(self, source: Metadata) -> str:
        if self.local:
            return "photosites evened out locally"
        largest = abs(np.array(self.gains or 1) - 1).max()
        return f"photosites up to {largest:.1%} off" if largest else ""

    def _uneven(self, meta: Metadata) -> Field | None:
        """The gains, unless they are all 1."""
        gains = self.describe_input(meta).sensor.block_gains
        return None if isinstance(gains, Periodic) and (gains.tile == 1).all() else gains


class LocalEqualisation(Neighbourhood):
    """Divides each sample by what its place in the block shows in the blocks around."""

    def __init__(self, cfa: CFA) -> None:
        block = cfa.block or 1
        self.step, self.origin, self.margin = (block, block), cfa.offset, 4 * block
        # A mirror would swap the places in a block.
        self.sites = np.arange(cfa.tile.size).reshape(cfa.period)
        self.taps = np.kron([1, 2, 1], np.arange(block) == 0)[: 2 * block + 1] / 4

    def filter(self, pixels: Array, grid: Grid) -> Array:
        block, xp = self.step[0], arrays.namespace(pixels)
        means = block_means(pixels, block)
        excess = (pixels - means) / arrays.at_least(means, DARKEST)
        # Medians of five blocks, down and then across, keep the outline of a polarised area.
        for _ in range(2):
            size = excess.shape[-3] - 4 * block
            a, b, c, d, e = (excess[..., i * block :, :, :][..., :size, :, :] for i in range(5))
            low = xp.maximum(xp.minimum(a, b), xp.minimum(d, e))
            high = xp.minimum(xp.maximum(a, b), xp.maximum(d, e))
            median = xp.maximum(xp.minimum(low, high), xp.minimum(xp.maximum(low, high), c))
            excess = arrays.transpose_flip(median, True, False, False)
        excess = arrays.blur(excess, self.taps)
        response = arrays.at_least(1 + excess - block_means(excess, block), 0.25)
        inside = slice(2 * block, -2 * block)
        return pixels[..., inside, inside, :] / response
