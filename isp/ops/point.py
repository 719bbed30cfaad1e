"""Ops on single pixels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from isp import arrays, colour
from isp.arrays import Array, Floats
from isp.grid.cfa import CFA
from isp.grid.fields import Field, Mesh, Periodic
from isp.grid.move import Move
from isp.grid.region import Grid
from isp.ops.base import PointOp


@dataclass(eq=False)
class Gain(PointOp):
    """Multiplies by a field, or divides by it."""

    field: Field
    divide: bool = False

    @classmethod
    def uniform(cls, gain: float) -> Gain:
        return cls(Periodic(np.full((1, 1, 1), gain, np.float32)))

    def map(self, pixels: Array, grid: Grid) -> Array:
        gains = self.field.at(grid, pixels)
        return pixels / gains if self.divide else pixels * gains

    def inverse(self) -> Gain:
        return replace(self, divide=not self.divide)

    def moved(self, move: Move) -> PointOp:
        if isinstance(self.field, Mesh):
            return replace(self, field=self.field.moved(move))
        return super().moved(move)

    def retagged(self, old: CFA, new: CFA) -> Gain:
        if isinstance(self.field, Mesh):
            return replace(self, field=self.field.retagged(old, new))
        return self


@dataclass(eq=False)
class Offset(PointOp):
    """Adds a field, or subtracts it."""

    field: Field
    subtract: bool = False

    def map(self, pixels: Array, grid: Grid) -> Array:
        offsets = self.field.at(grid, pixels)
        return pixels - offsets if self.subtract else pixels + offsets

    def inverse(self) -> Offset:
        return replace(self, subtract=not self.subtract)


@dataclass(eq=False)
class Matrix(PointOp):
    """Mixes the channels."""

    matrix: Array

    def map(self, pixels: Array, grid: Grid) -> Array:
        return arrays.mix(pixels, self.matrix)

    def inverse(self) -> Matrix:
        return Matrix(arrays.namespace(self.matrix).linalg.pinv(self.matrix))


@dataclass(eq=False)
class Curve(PointOp):
    """Applies a function to each value."""

    forward: Callable[[Array], Array]
    backward: Callable[[Array], Array]

    @classmethod
    def transfer(cls, curve: colour.Transfer) -> Curve:
        """From linear light to display values."""
        return cls(partial(colour.encode, transfer=curve), partial(colour.decode, transfer=curve))

    def map(self, pixels: Array, grid: Grid) -> Array:
        return self.forward(pixels)

    def inverse(self) -> Curve:
        return Curve(self.backward, self.forward)


@dataclass(eq=False)
class Table(PointOp):
    """A curve given by its values at even steps from 0 to `span`. A rising one has an inverse."""

    values: Floats
    span: float

    def map(self, pixels: Array, grid: Grid) -> Array:
        return arrays.look_up(self.values, pixels * ((len(self.values) - 1) / self.span))

    def inverse(self) -> Table:
        outputs = np.linspace(0, self.values[-1], 2**16)
        inputs = np.linspace(0, self.span, len(self.values))
        return Table(np.interp(outputs, self.values, inputs), float(self.values[-1]))


class Sample(PointOp):
    """Keeps of each RGB pixel the colour that a CFA measures there."""

    def __init__(self, cfa: CFA) -> None:
        self.masks = Periodic(cfa.masks)

    def map(self, pixels: Array, grid: Grid) -> Array:
        return arrays.mix(pixels * self.masks.at(grid, pixels), np.ones((1, 3)))


@dataclass(eq=False)
class Quantise(PointOp):
    """Rounds to the integers of a file, tile by tile, so that no whole frame of floats is held."""

    bits: int
    white: float | None = None
    """The code for 1. Default: the highest."""
    bgr: bool = False

    def map(self, pixels: Array, grid: Grid) -> Array:
        codes = arrays.quantise(pixels, self.white or 2**self.bits - 1, self.bits)
        return arrays.reversed_channels(codes) if self.bgr else codes
