"""The tables of a DNG camera profile. They act on linear ProPhoto RGB (DNG 1.7, ch. 4 and 6)."""

from dataclasses import dataclass, replace

import numpy as np

from isp import arrays, colour
from isp.arrays import Array, Floats
from isp.grid.region import Grid, Region, Shape
from isp.ops.base import PointOp
from isp.ops.point import Table


@dataclass(eq=False)
class HueMap(PointOp):
    """Shifts hue, and scales saturation and value, by a table over value, hue and saturation."""

    table: Floats
    encoded: bool = False
    backward: bool = False

    def __post_init__(self) -> None:
        # Hue wraps round. The planes for each value lie one below another, for 2-D interpolation.
        wrapped = np.concatenate([self.table, self.table[:, :1]], 1)
        self._planes = wrapped.reshape(-1, *wrapped.shape[2:]).astype(np.float32)

    def map(self, pixels: Array, grid: Grid) -> Array:
        inside = arrays.at_least(arrays.detached(pixels).reshape(-1, *pixels.shape[-2:]), 0)
        hsv = hue, saturation, value = arrays.hsv_from_rgb(inside)
        if self.encoded:
            hsv[2] = value = colour.encode(value)
        # The table changes slowly, so a few rounds of looking it up at the last guess invert it.
        for _ in range(12 if self.backward else 1):
            shift, saturate, brighten = self._look_up(*hsv)
            if self.backward:
                shift, saturate, brighten = -shift, 1 / saturate, 1 / brighten
            turned = hue + shift
            turned -= 360 * arrays.namespace(pixels).floor(turned * (1 / 360))
            hsv = [turned, (saturation * saturate).clip(0, 1), value * brighten]
        if self.encoded:
            hsv[2] = colour.decode(hsv[2])
        # As a change, so that values below black, and a tensor's gradients, pass.
        change = arrays.rgb_from_hsv(*hsv)
        change -= inside
        return arrays.weighted(change.reshape(pixels.shape), 1, pixels, 1, in_place=True)

    def _look_up(self, hue: Array, saturation: Array, value: Array) -> list[Array]:
        values, hues, saturations = self.table.shape[:3]
        y, x = hue[..., 0] * (hues / 360), saturation[..., 0] * (saturations - 1)
        if values == 1:
            return list(arrays.look_up_2d(self._planes, y, x))
        level = value[..., 0].clip(0, 1) * (values - 1)
        return list(_between_planes(self._planes, hues + 1, level, y, x))

    def inverse(self) -> HueMap:
        return replace(self, backward=not self.backward)


@dataclass(eq=False)
class ToneCurve(PointOp):
    """A curve on the greatest and least colour. The third keeps its place, and so the hue."""

    curve: Table

    def map(self, pixels: Array, grid: Grid) -> Array:
        low, high = (arrays.across_channels(pick, pixels) for pick in arrays.EXTREMES)
        new_low, new_high = self.curve.map(low, grid), self.curve.map(high, grid)
        slope = (new_high - new_low) / arrays.at_least(high - low, 1e-9)
        return arrays.merge([new_low + (plane - low) * slope for plane in arrays.channels(pixels)])

    def inverse(self) -> ToneCurve:
        return ToneCurve(self.curve.inverse())


@dataclass(frozen=True, eq=False)
class GainTable:
    """A local tone map: at each node of a grid, a gain for each brightness."""

    gains: Floats
    origin: tuple[float, float]
    spacing: tuple[float, float]
    """Like `origin`, as shares of the frame's height and width."""
    weights: Floats
    """Brightness from red, green, blue, their minimum and their maximum."""
    gamma: float = 1

    def cropped(self, region: Region, shape: Shape) -> GainTable:
        """The table for one region of a frame of `shape`."""
        top, left = (np.multiply(self.origin, shape) - region[:2]) / region.shape
        down, across = np.multiply(self.spacing, shape) / region.shape
        return replace(self, origin=(top, left), spacing=(down, across))


@dataclass(eq=False)
class LocalGain(PointOp):
    """Multiplies each pixel by a gain that depends on its place and its brightness."""

    table: GainTable
    size: Shape

    def __post_init__(self) -> None:
        planes = np.moveaxis(self.table.gains, 2, 0)
        self._planes = planes.reshape(-1, planes.shape[2], 1).astype(np.float32)

    def map(self, pixels: Array, grid: Grid) -> Array:
        table, rgb = self.table, arrays.detached(pixels).reshape(-1, *pixels.shape[-2:])
        inputs = arrays.channels(rgb) + [
            arrays.across_channels(pick, rgb) for pick in arrays.EXTREMES
        ]
        brightness: Array = sum(float(w) * x[..., 0] for w, x in zip(table.weights, inputs))
        rows, _, levels = table.gains.shape
        level = (brightness.clip(0, 1) ** table.gamma * levels).clip(0, levels - 1)
        y, x = (
            (((grid[i] + 0.5) / self.size[i] - table.origin[i]) / table.spacing[i]).clip(
                0, table.gains.shape[i] - 1
            )
            for i in (0, 1)
        )
        y, x = arrays.like(np.resize(y, (len(rgb), 1)), rgb), arrays.like(x, rgb)
        (gain,) = _between_planes(self._planes, rows, level, y, x + 0 * level)
        return pixels * arrays.spread(gain).reshape(pixels.shape)

    def inverse(self) -> None:
        return None


def _between_planes(planes: Floats, height: int, level: Array, y: Array, x: Array) -> Array:
    """Trilinear interpolation in planes of `height` rows that lie one below another.

    The result is `planar`.
    """
    lower = arrays.namespace(level).floor(level)
    y = y + lower * height
    # Beyond the last plane, whatever is found has no share.
    below, rise = (arrays.look_up_2d(planes, row, x) for row in (y, y + height))
    rise -= below
    rise = arrays.product(rise, (level - lower)[..., None], in_place=True)
    rise += below
    return rise
