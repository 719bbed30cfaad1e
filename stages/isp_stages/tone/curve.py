from typing import Annotated

import numpy as np
from pydantic import AfterValidator

from isp.arrays import Floats
from isp.config.values import CurvePoints
from isp.engine.stage import Stage
from isp.model.metadata import Domain, Metadata
from isp.ops import Op

STEPS = 4096


def _within_one(points: CurvePoints) -> CurvePoints:
    if np.min(points) < 0 or np.max(points) > 1:
        raise ValueError("inputs and outputs run from 0 to 1")
    return points


type Points = Annotated[CurvePoints, AfterValidator(_within_one)]


class UserCurve(Stage):
    """Your own curve on the values at its place: a monotone cubic, level beyond its points.

    To have it in place of the built-in contrast, set `tone.contrast` to 0.
    """

    name = "curve"
    takes = (Domain.WORKING_RGB, Domain.DISPLAY_RGB)
    reverses = "lossily"

    points: Points | None = None
    """Pairs of input and output from 0 to 1, as in `[[0, 0], [0.25, 0.2], [1, 1]]`, for all three
    channels. Default: no change."""
    red: Points | None = None
    """A curve for this channel alone, which follows `points`."""
    green: Points | None = None
    """Likewise."""
    blue: Points | None = None
    """Likewise."""

    def ops(self, meta: Metadata) -> list[Op]:
        channels = self.red, self.green, self.blue
        if not self.points and not any(channels):
            return []
        from isp.ops.lut import ChannelCurves  # most runs have no curve

        shared = _through(self.points, np.linspace(0, 1, STEPS + 1))
        return [ChannelCurves(np.stack([_through(own, shared) for own in channels], 1))]


def _through(points: CurvePoints | None, values: Floats) -> Floats:
    if not points:
        return values
    from scipy.interpolate import PchipInterpolator

    x, y = np.transpose(points)
    return np.asarray(PchipInterpolator(x, y)(values.clip(x[0], x[-1])))
