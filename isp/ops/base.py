"""What the executor needs to know of an op."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from isp.arrays import Array, Indices, transpose_flip
from isp.errors import SettingsError
from isp.grid.cfa import CFA
from isp.grid.move import Move
from isp.grid.region import Grid, Region, Shape


class Proxy(NamedTuple):
    """A few evenly spread pixels that stand for the frame. Of a mosaic, whole periods."""

    pixels: Array
    grid: Grid


class Op(ABC):
    """Computes any region of its output from a region of its input, which it never changes."""

    cfa: CFA | None = None
    """The pattern of the input, which the executor keeps up beyond the frame's edge."""
    sites: Indices | None = None
    """In place of `cfa`, where more than the colour must be kept up: a tile of kinds of site."""
    margin: int = 0
    """How far around a pixel it looks. Tiles grow with it."""
    reduction: float = 1
    """Input pixels for each output pixel, along one axis. Tiles shrink by it."""
    whole_frame: bool = False
    """Whether it cannot be tiled. It is then applied once, and its whole output is held."""

    def shape(self, shape: Shape) -> Shape:
        """The size of the output for an input of this size."""
        return shape

    def source(self, region: Region) -> Region:
        """The input that `region` of the output needs. It may overhang the frame."""
        return region

    @abstractmethod
    def apply(self, pixels: Array, grid: Grid, region: Region) -> Array:
        """`region` of the output, from the pixels of `source(region)`, which lie at `grid`."""

    def preview(self, proxy: Proxy) -> Proxy:
        """Roughly and cheaply, what the op does to the frame that `proxy` stands for."""
        return proxy

    def inverse(self) -> Op | None:
        """The op that undoes this one, or None where leaving the pixels alone comes closest."""
        raise SettingsError(f"{type(self).__name__} cannot be reversed")


class PointOp(Op):
    """Each output pixel depends on the same input pixel alone."""

    @abstractmethod
    def map(self, pixels: Array, grid: Grid) -> Array: ...

    def apply(self, pixels: Array, grid: Grid, region: Region) -> Array:
        return self.map(pixels, grid)

    def preview(self, proxy: Proxy) -> Proxy:
        return Proxy(self.map(*proxy), proxy.grid)

    def moved(self, move: Move) -> PointOp:
        """The op that does the same to each photosite after a crop or a flip."""
        return _Moved(self, move)

    def retagged(self, old: CFA, new: CFA) -> PointOp:
        """The op with whatever it holds for each colour of `old` on the sites of `new`."""
        return self


class _Moved(PointOp):
    def __init__(self, op: PointOp, move: Move) -> None:
        self.op, self.move = op, move

    def map(self, pixels: Array, grid: Grid) -> Array:
        rows, columns = self.move.source(grid)
        if not self.move.transposed:
            return self.op.map(pixels, Grid(rows, columns))
        mapped = self.op.map(transpose_flip(pixels, True, False, False), Grid(columns, rows))
        return transpose_flip(mapped, True, False, False)

    def inverse(self) -> Op | None:
        inverse = self.op.inverse()
        return inverse.moved(self.move) if isinstance(inverse, PointOp) else inverse


class Neighbourhood(Op):
    """Each output pixel depends on the input within `margin` of it.

    Less its margin, the input starts and ends a whole number of `step` from `origin`.
    """

    step: Shape = (1, 1)
    origin: Shape = (0, 0)

    @abstractmethod
    def filter(self, pixels: Array, grid: Grid) -> Array:
        """The output, with up to `margin` pixels more on each side alike, which are dropped."""

    def source(self, region: Region) -> Region:
        return region.aligned(self.step, self.origin).grown(self.margin)

    def apply(self, pixels: Array, grid: Grid, region: Region) -> Array:
        filtered = self.filter(pixels, grid)
        lost = (pixels.shape[-3] - filtered.shape[-3]) // 2
        return region.cut(filtered, self.source(region).grown(-lost))

    def inverse(self) -> Op | None:
        return None
