from functools import partial
from typing import Self

from pydantic import Field

from isp import arrays, colour
from isp.arrays import Array, namespace
from isp.engine.plan import Plan
from isp.engine.stage import Stage
from isp.grid.fields import Product
from isp.model.metadata import Domain, Metadata
from isp.ops import Curve, Op, Proxy
from isp_stages.estimation.statistics import quantile

KNEE = 0.6
DEFAULT_CONTRAST = 0.6


class Tone(Stage):
    """A global tone curve: rolls highlights off towards white, then adds contrast."""

    name = "tone"
    takes = (Domain.DISPLAY_RGB,)
    steadied = ("white",)

    contrast: float | None = Field(default=None, ge=0, le=1)
    """From none to a full smoothstep. Default: 0.6, or 0 after a profile's own tone curve."""
    white: float | None = Field(default=None, ge=1, le=1e6)
    """The encoded value that becomes white. Default: that of the frame's highlights."""

    def resolve(self, plan: Plan) -> Self:
        white, contrast = self.white, self.contrast
        if white is not None and contrast is not None:
            return self
        if white is None:
            proxy = None if plan.meta.encoding.toned else plan.proxy()
            white = 1.0 if proxy is None else _highlights(proxy, plan.meta)
        if contrast is None:
            contrast = 0 if plan.meta.encoding.toned else DEFAULT_CONTRAST
        return self.replace(white=min(max(white, 1), 1e6), contrast=contrast)

    def ops(self, meta: Metadata) -> list[Op]:
        white, contrast = self.white or 1, 0 if self.contrast is None else self.contrast
        return [
            Curve(partial(_roll_off, white=white), partial(_roll_on, white=white)),
            Curve(partial(_contrast, amount=contrast), partial(_flatten, amount=contrast)),
        ]


def _highlights(proxy: Proxy, meta: Metadata) -> float:
    """The level of the whites, if over 1, so that they stay white. Else of any colour."""
    rgb, transfer = proxy.pixels, meta.encoding.transfer or "srgb"
    if meta.sensor.applied_shading:
        # Shading lifts a blown sky towards the corners. By their level, its centre would be grey.
        shading = Product(meta.sensor.applied_shading).at(proxy.grid)
        unshaded = arrays.across_channels("minimum", colour.decode(rgb, transfer) / shading)
        if (level := quantile(colour.encode(unshaded, transfer), 0.995)) > 1:
            return level
    whites, colours = (
        quantile(arrays.across_channels(pick, rgb), 0.995) for pick in arrays.EXTREMES
    )
    return whites if whites > 1 else colours


def _roll_off(rgb: Array, white: float) -> Array:
    """Brings the strongest channel below 1. The colour pales with it, and keeps its hue."""
    planes = arrays.at_least(arrays.planar(rgb), 0, in_place=True)
    peak = _peak(planes)
    lower = _shoulder(peak.clip(KNEE, white), _bend(white))
    share = lower / peak
    share = arrays.product(share, arrays.sqrt(share), in_place=True)
    planes = arrays.product(planes, share, in_place=True)
    planes += arrays.weighted(
        arrays.product(peak, share, in_place=True), -1, lower, 1, in_place=True
    )
    return arrays.merge(planes)


def _roll_on(rgb: Array, white: float) -> Array:
    if white == 1:
        return rgb
    lower = _peak(arrays.planar(rgb))
    peak = _shoulder(lower, -_bend(white))
    return peak - (lower - rgb) * (peak / lower) ** 1.5


def _peak(planes: Array) -> Array:
    return arrays.at_least(namespace(planes).amax(planes, 0), KNEE, in_place=True)


def _bend(white: float) -> float:
    return 1 / (1 - KNEE) - 1 / (white - KNEE)


def _shoulder(x: Array, bend: float) -> Array:
    """KNEE + d / (1 + bend d), where d is how far `x` is above the knee."""
    lowered = arrays.scaled(x, 1 + bend * KNEE, -bend * KNEE**2)
    lowered /= arrays.scaled(x, bend, 1 - bend * KNEE)
    return lowered


def _contrast(x: Array, amount: float) -> Array:
    curved = arrays.weighted(x * x, -2 * amount, x, 3 * amount, 1 - amount, in_place=True)
    curved *= x
    return curved


def _flatten(y: Array, amount: float) -> Array:
    """The inverse of `_contrast`, by the trigonometric root of the cubic."""
    if not amount:
        return y.clip(0, 1)
    xp, slope = namespace(y), 1 + amount / 2
    radius = (slope / (6 * amount)) ** 0.5
    angle = xp.arcsin(((y - 0.5) * (1.5 / (slope * radius))).clip(-1, 1))
    return 0.5 + 2 * radius * xp.sin(angle / 3)
