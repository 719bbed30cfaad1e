from dataclasses import replace

import numpy as np

from isp.arrays import Array
from isp.engine.stage import Stage
from isp.errors import InputError
from isp.grid.cfa import CFA
from isp.grid.fields import Field, Mesh
from isp.grid.region import Grid, Region, Shape
from isp.model.frame import check_size
from isp.model.metadata import Defects, Domain, Metadata
from isp.ops import Op, Proxy


class Bin(Stage):
    """Averages each block of photosites, which leaves a smaller Bayer mosaic with less noise."""

    name = "bin"
    takes = (Domain.MOSAIC,)
    reverses = "never"

    def ops(self, meta: Metadata) -> list[Op]:
        return [op] if (op := _op(meta)) else []

    def after(self, meta: Metadata) -> Metadata:
        if not (op := _op(meta)) or meta.cfa is None:
            return meta
        cfa, shape = meta.cfa, op.shape(meta.shape)
        bayer = CFA.parse(cfa.shifted(*cfa.offset).order or "")
        check_size(shape, bayer)

        def smaller(region: Region) -> Region:
            inside = region.moved(-cfa.offset[0], -cfa.offset[1])
            return Region(*(edge // op.block for edge in inside)).overlap(Region.whole(shape))

        def binned(mesh: Mesh) -> Mesh:
            grid = op.source(Region(0, 0, 2, 2)).grid
            sites = grid.repeat(mesh.nodes).reshape(2, op.block, 2, op.block, *mesh.nodes.shape[2:])
            y, x = (np.subtract(mesh.origin, cfa.offset) + 0.5) / op.block - 0.5
            spacing = mesh.spacing[0] / op.block, mesh.spacing[1] / op.block
            area = mesh.area and smaller(mesh.area)
            return replace(
                mesh, nodes=sites.mean((1, 3)), origin=(y, x), spacing=spacing, area=area
            )

        return meta.replace(
            shape=shape,
            cfa=bayer,
            noise=meta.noise and meta.noise.scaled(1 / op.block**2),
            crop=meta.crop and smaller(meta.crop),
            shading=tuple(map(binned, meta.shading)),
            applied_shading=tuple(map(binned, meta.applied_shading)),
            defects=Defects(),
            missing=None,
            block_gains=None,
        )


def _op(meta: Metadata) -> BlockMean | None:
    if meta.cfa and not meta.cfa.block:
        raise InputError(f"{meta.cfa} has no blocks to bin")
    return BlockMean(meta.cfa, meta.missing) if meta.cfa and meta.cfa.block != 1 else None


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


def block_sums(pixels: Array, block: int) -> Array:
    rows: Array = sum(pixels[..., i::block, :, :] for i in range(block))
    return sum(rows[..., i::block, :] for i in range(block))
