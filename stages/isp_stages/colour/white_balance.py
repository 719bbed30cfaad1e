from typing import Annotated, Literal, Self

import numpy as np

from isp.arrays import Floats
from isp.config.documents import AnyCase
from isp.config.values import Gains
from isp.engine.plan import Plan
from isp.engine.stage import Stage
from isp.model.metadata import Domain, Metadata
from isp.ops import Gain, Op
from isp_stages.estimation.statistics import sensor_colours


class WhiteBalance(Stage):
    """Scales each colour so that white is neutral. The least gain is 1."""

    name = "white_balance"
    takes = (Domain.MOSAIC, Domain.CAMERA_RGB)
    steadied = ("gains",)

    gains: Gains | Annotated[Literal["auto"], AnyCase] | None = None
    """Red, green and blue, or `auto`. Default: as shot, else `auto`."""

    def describe_input(self, meta: Metadata) -> Metadata:
        if self.gains is None:
            return meta
        # With nothing to measure, `auto` reverses as gains of 1.
        return meta.replace(
            neutral=np.ones(3) if self.gains == "auto" else 1 / np.array(self.gains)
        )

    def resolve(self, plan: Plan) -> Self:
        meta = plan.meta
        gains: Floats
        if meta.cfa is None and meta.channels == 1:
            gains = np.ones(3)
        elif isinstance(self.gains, tuple):
            gains = np.array(self.gains)
        elif self.gains is None and meta.capture.neutral is not None:
            gains = 1 / meta.capture.neutral
        else:
            gains = automatic_gains(plan)
            if self.gains is None:
                plan.notice("no white balance is known: using automatic white balance")
        return self.replace(gains=(gains / gains.min()).tolist())

    def ops(self, meta: Metadata) -> list[Op]:
        before = 1 if meta.encoding.balance is None else meta.encoding.balance
        return [Gain(meta.per_colour(np.array(self.gains) / before))]

    def after(self, meta: Metadata) -> Metadata:
        gains = np.array(self.gains)
        return meta.replace(balance=gains, neutral=1 / gains)


def automatic_gains(plan: Plan) -> Floats:
    """Gains that make the frame grey, and then whatever in it is nearly grey."""
    colours = sensor_colours(plan)
    lit = colours[(colours.min(1) > 0) & (colours.max(1) < 0.85)]
    if len(lit) < 4:
        return np.ones(3)
    gains = 1 / lit.mean(0)
    # A large coloured surface sways the mean. It drops out as the circle around grey tightens.
    for radius in 0.6, 0.4, 0.3, 0.2:
        tint = np.log(lit * gains)
        weights = np.exp(-np.square(tint - tint[:, 1:2]).sum(1) / (2 * radius**2)) + 1e-12
        gains = 1 / np.average(lit, 0, weights)
    return np.asarray(gains / gains.min())
