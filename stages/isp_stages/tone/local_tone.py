from dataclasses import dataclass
from math import log
from typing import Self

import cv2
import numpy as np
from pydantic import Field, PrivateAttr

from isp import arrays, colour
from isp.arrays import Array
from isp.engine.plan import Plan
from isp.engine.stage import Stage
from isp.grid.fields import Mesh
from isp.grid.region import Grid
from isp.model.metadata import Domain, Metadata
from isp.ops import Op, PointOp

# Differences well above this many natural-log units are edges, which get no halo.
EDGE = 0.6


class LocalTone(Stage):
    """Brings dark and bright parts of the scene closer, and keeps the contrast within each.

    It is a guided filter (He et al. 2010) on log luminance, fitted on the frame's proxy.
    """

    name = "local_tone"
    takes = (Domain.WORKING_RGB,)
    reverses = "lossily"
    steadied = ("pivot",)

    strength: float = Field(default=0.15, ge=0, le=1)
    """The share of the large-scale contrast to remove."""
    radius: float = Field(default=0.04, gt=0, le=0.5)
    """Of what counts as local, as a share of the longer side."""
    pivot: float | None = Field(default=None, ge=-30, le=30)
    """The luminance that stays as it is, in stops from white. Default: the frame's median."""

    _op: LocalToneMap | None = PrivateAttr(None)

    def resolve(self, plan: Plan) -> Self:
        stage, proxy = self.replace(), plan.proxy()
        if (
            proxy is not None
            and self.strength
            and not plan.meta.encoding.toned
            and plan.meta.capture.look.tone_curve is None
        ):
            level = _level(proxy.pixels)[..., 0]
            median = float(arrays.median(level.ravel())) / log(2)
            pivot = min(median, 30) if self.pivot is None else self.pivot
            stage = self.replace(pivot=pivot)
            stage._op = self._fit(level, proxy.grid, pivot * log(2))
        return stage

    def ops(self, meta: Metadata) -> list[Op]:
        return [self._op] if self._op else []

    def _fit(self, level: Array, grid: Grid, pivot: float) -> LocalToneMap:
        steps = [max(int(np.ptp(line)), 1) / max(len(line) - 1, 1) for line in grid]
        reach = self.radius * max(np.ptp(line) + 1 for line in grid)

        def smooth(values: Array) -> Array:
            return cv2.GaussianBlur(
                values, (0, 0), reach / steps[1] / 2, sigmaY=reach / steps[0] / 2
            )

        mean = smooth(level)
        variance = (smooth(level * level) - mean * mean).clip(0)
        slope = variance / (variance + EDGE**2)
        base = smooth(slope), smooth(mean * (1 - slope)) - pivot
        origin = float(grid.rows[0]), float(grid.columns[0])
        meshes = (
            Mesh(-self.strength * b[None, None, ..., None], origin, (steps[0], steps[1]))
            for b in base
        )
        return LocalToneMap(*meshes)


@dataclass(eq=False)
class LocalToneMap(PointOp):
    slope: Mesh
    offset: Mesh

    def map(self, pixels: Array, grid: Grid) -> Array:
        exponent = arrays.product(_level(pixels), self.slope.at(grid, pixels), in_place=True)
        exponent += self.offset.at(grid, pixels)
        return arrays.product(
            arrays.spread(arrays.exp(exponent, in_place=True)), pixels, in_place=True
        )


def _level(rgb: Array) -> Array:
    luma = arrays.at_least(arrays.mix(rgb, colour.LUMA), 0, in_place=True)
    return arrays.log(arrays.scaled(luma, 1, 0.004, in_place=True), in_place=True)
