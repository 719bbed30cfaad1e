from typing import Self

import numpy as np
from pydantic import Field

from isp.arrays import Array, namespace
from isp.metadata import Domain, Metadata
from isp.ops import Curve, Op
from isp.plan import Plan
from isp.stage import Stage

KNEE = 0.6
DEFAULT_CONTRAST = 0.5


class Tone(Stage):
    """A global tone curve: rolls highlights off towards white, then adds contrast."""

    name = "tone"
    takes = (Domain.DISPLAY_RGB,)

    contrast: float | None = Field(None, ge=0, le=1)
    """From none to a full smoothstep. Default: 0.5, or 0 after a profile's own tone curve."""
    white: float | None = Field(None, ge=1)
    """The encoded value that becomes white. Default: that of the frame's highlights."""

    def resolve(self, plan: Plan) -> Self:
        white, contrast = self.white, self.contrast
        if white is None:
            proxy = None if plan.meta.toned else plan.proxy()
            white = 1.0 if proxy is None else float(np.quantile(proxy.pixels[..., 1], 0.998))
        if contrast is None:
            contrast = 0 if plan.meta.toned else DEFAULT_CONTRAST
        return self.but(white=max(white, 1), contrast=contrast)

    def ops(self, meta: Metadata) -> list[Op]:
        white, contrast = self.white or 1, self.contrast or 0
        bend = 1 / (1 - KNEE) - 1 / (white - KNEE)
        return [
            Curve(
                lambda x: _contrast(_shoulder(x.clip(0, white), bend), contrast),
                lambda y: _shoulder(_flatten(y.clip(0, 1), contrast), -bend),
            )
        ]


def _shoulder(x: Array, bend: float) -> Array:
    if not bend:
        return x
    over = (x - KNEE).clip(0)
    return x - over + over / (1 + bend * over)


def _contrast(x: Array, amount: float) -> Array:
    return x * (1 - amount + x * (3 * amount - 2 * amount * x))


def _flatten(y: Array, amount: float) -> Array:
    """The inverse of `_contrast`, by the trigonometric root of the cubic."""
    if not amount:
        return y
    xp, slope = namespace(y), 1 + amount / 2
    radius = (slope / (6 * amount)) ** 0.5
    angle = xp.arcsin(((y - 0.5) * (1.5 / (slope * radius))).clip(-1, 1))
    return 0.5 + 2 * radius * xp.sin(angle / 3)
