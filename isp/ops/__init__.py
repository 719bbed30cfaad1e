"""Ops: the few kinds of arithmetic that stages are made of."""

from isp.ops.base import Neighbourhood, Op, PointOp, Proxy
from isp.ops.point import Curve, Gain, Matrix, Offset, Sample, Table

__all__ = [
    "Curve",
    "Gain",
    "Matrix",
    "Neighbourhood",
    "Offset",
    "Op",
    "PointOp",
    "Proxy",
    "Sample",
    "Table",
]
