import numpy as np

from isp import arrays
from isp.arrays import Array
from isp.engine.stage import Stage
from isp.errors import InputError
from isp.grid.cfa import CFA
from isp.grid.fields import Field
from isp.grid.move import Move
from isp.grid.region import Grid, Region, Shape
from isp.model.frame import check_size
from isp.model.metadata import Domain, Metadata
from isp.ops import Op, Proxy
from isp_stages.raw.hdr_merge import HdrMerge


class Bin(Stage):
    """Averages each block of photosites, which leaves a smaller Bayer mosaic with less noise.

    Listed defects and missing sites are left out of the mean. Pending split exposures are merged
    first, as by `hdr_merge`. A Bayer mosaic passes unchanged. There is no reverse.
    """

    name = "bin"
    takes = (Domain.MOSAIC,)
    reverses = "never"

    def ops(self, meta: Metadata) -> list[Op]:
        if not (cfa := _with_blocks(meta)):
            return []
        return [*HdrMerge().ops(meta), BlockMean(cfa, meta.sensor.bad_sites(meta.shape) or None)]

    def after(self, meta: Metadata) -> Metadata:
        if not (cfa := _with_blocks(meta)):
            return meta
        meta, block = HdrMerge().after(meta), cfa.block or 1
        move = Move.binning(meta.shape, block, cfa.offset)
        check_size(move.shape, CFA.parse("bayer"))
        return meta.moved(move).replace(
            noise=meta.noise and meta.noise.scaled(1 / block**2),
            reframed=meta.geometry.reframed,  # lens corrections are built for the binned size
        )


def _with_blocks(meta: Metadata) -> CFA | None:
    """The frame's CFA, if it has blocks of more than one photosite."""
    if meta.cfa and not meta.cfa.block:
        raise InputError(f"{meta.cfa} has no blocks to bin")
    return meta.cfa if meta.cfa and meta.cfa.block != 1 else None


class BlockMean(Op):
    """Blocks that the frame's edge cuts are dropped. Missing samples count for nothing."""

    def __init__(self, cfa: CFA, missing: Field | None) -> None:
        self.block, self.offset, self.missing = cfa.block or 1, cfa.offset, missing
        self.reduction = self.block

    def shape(self, shape: Shape) -> Shape:
        return (shape[0] - self.offset[0]) // self.block, (shape[1] - self.offset[1]) // self.block

    def source(self, region: Region) -> Region:
        return Region(*(edge * self.block for edge in region)).moved(*self.offset)

    def apply(self, pixels: Array, grid: Grid, region: Region) -> Array:
        if self.missing is None:
            return block_sums(pixels, self.block) / self.block**2
        weights = 1.0001 - self.missing.at(grid, pixels) + 0 * pixels
        return block_sums(pixels * weights, self.block) / block_sums(weights, self.block)

    def preview(self, proxy: Proxy) -> Proxy:
        # The proxy's periods are no neighbours, so each wraps round on itself.
        period = 2 * self.block
        index = [
            (np.arange(len(line)) // period * period + (np.arange(len(line)) + offset) % period)
            for line, offset in zip(proxy.grid, self.offset)
        ]
        pixels = block_sums(proxy.pixels[np.ix_(*index)], self.block) / self.block**2
        return Proxy(pixels, Grid(*(line[:: self.block] // self.block for line in proxy.grid)))


def block_means(pixels: Array, block: int) -> Array:
    """Each sample replaced by the mean of its block. The pixels hold whole blocks."""
    lines = (np.arange(size) // block for size in pixels.shape[-3:-1])
    return arrays.gather(block_sums(pixels, block) / block**2, *lines)


def block_sums(pixels: Array, block: int) -> Array:
    rows: Array = sum(pixels[..., i::block, :, :] for i in range(block))
    return sum(rows[..., i::block, :] for i in range(block))
