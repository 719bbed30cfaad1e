"""Follows regions and points from a result back to where they lie before some ops."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from isp.arrays import Floats
from isp.grid.region import Region, Shape
from isp.ops import Op
from isp.ops.geometry import ORIENTATIONS, Reorient, Warp, Window

# For what mirroring at an edge, and a warp of smaller tiles, may need beyond an op's own source.
SLACK = 8


def needed(ops: Sequence[Op], shape: Shape, region: Region) -> Region:
    """Return the part of a frame of `shape` from which the ops make `region` of their result."""
    for op, before in _backwards(ops, shape):
        if (source := op.source(region)) != region:
            region = source.grown(SLACK + op.margin).overlap(Region.whole(before))
    return region


def to_input(ops: Sequence[Op], shape: Shape, points: Floats) -> Floats:
    """Return where points of the result lie in the frame of `shape` that the ops start from.

    Points are shaped (count, 2), as row and column, with a pixel's centre at whole numbers.
    """
    for op, before in _backwards(ops, shape):
        after = np.array(op.shape(before))
        if isinstance(op, Window):
            points = points + op.kept[:2]
        elif isinstance(op, Reorient):
            transpose, *flips = ORIENTATIONS[op.orientation]
            points = np.where(flips, after - 1 - points, points)[:, :: -1 if transpose else 1]
        elif isinstance(op, Warp):
            green = op.mappings[len(op.mappings) // 2]
            points = np.array([np.ravel(green(y[None, None], x[None])) for y, x in points])
        else:
            points = (points + 0.5) * (before / after) - 0.5
    return points


def to_result(ops: Sequence[Op], shape: Shape, points: Floats) -> Floats:
    """The inverse of `to_input`."""
    guess = np.zeros_like(points)
    origin, *sides = to_input(ops, shape, np.array([[0.0, 0], [100, 0], [0, 100]]))
    inverse = np.linalg.pinv((np.array(sides) - origin) / 100)
    for _ in range(12):
        guess = guess + (points - to_input(ops, shape, guess)) @ inverse
    return guess


def _backwards(ops: Sequence[Op], shape: Shape) -> list[tuple[Op, Shape]]:
    """Each op with the size of its input, the last first."""
    return list(zip(ops, accumulate(ops, lambda size, op: op.shape(size), initial=shape)))[::-1]
