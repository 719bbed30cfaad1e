"""The arithmetic of each DNG opcode, as an op."""

import struct
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from isp import arrays
from isp.arrays import Array, Floats
from isp.errors import InputError
from isp.grid.cfa import MAX_PERIOD
from isp.grid.fields import Lines, Mesh
from isp.grid.region import Grid, Region
from isp.ops import Gain, Offset, Op, PointOp, Table
from isp.ops.geometry import Warp

AREA = struct.Struct(">4i4I")
FULL_SCALE = 65535


class Canvas(NamedTuple):
    """The image that an opcode speaks of."""

    frame: Region
    """Where it lies in our coordinates."""
    channels: int
    codes: bool = False
    """Whether values are stored integers, and not yet on a scale of 0 to 1."""
    binned: int = 1


class Area(NamedTuple):
    region: Region
    planes: slice
    pitch: tuple[int, int]

    @classmethod
    def parse(cls, body: bytes, canvas: Canvas) -> Area:
        *edges, plane, planes, down, across = AREA.unpack_from(body)
        region = Region(*(edge // canvas.binned for edge in edges)).moved(*canvas.frame[:2])
        if not down or not across:
            raise InputError("an opcode has a pitch of 0")
        return cls(
            region if min(region.shape) > 0 else canvas.frame,
            slice(plane, plane + planes),
            (down, across),
        )

    def mask(self, grid: Grid, pixels: Array) -> Array:
        rows, columns = (
            (line >= self.region[i])
            & (line < self.region[i + 2])
            & ((line - self.region[i]) % self.pitch[i] == 0)
            for i, line in enumerate(grid)
        )
        planes = np.zeros(pixels.shape[-1], bool)
        planes[self.planes] = True
        across = arrays.like(np.outer(columns, planes), pixels)
        return arrays.like(rows[:, None, None], pixels) * across > 0


@dataclass(eq=False)
class Within(PointOp):
    """An op on the samples of an area alone."""

    op: PointOp
    area: Area

    def map(self, pixels: Array, grid: Grid) -> Array:
        chosen = self.area.mask(grid, pixels)
        return arrays.namespace(pixels).where(chosen, self.op.map(pixels, grid), pixels)

    def inverse(self) -> Within:
        inverse = self.op.inverse()
        assert isinstance(inverse, PointOp)
        return replace(self, op=inverse)


def map_table(body: bytes, canvas: Canvas) -> Op:
    (size,) = struct.unpack_from(">I", body, AREA.size)
    values = np.frombuffer(body, ">u2", size, AREA.size + 4)
    unit = 1 if canvas.codes else FULL_SCALE
    return Within(
        Table(np.append(values, values[-1]) / unit, size / unit), Area.parse(body, canvas)
    )


def map_polynomial(body: bytes, canvas: Canvas) -> Op:
    (degree,) = struct.unpack_from(">I", body, AREA.size)
    if degree > 8:
        raise InputError(f"a MapPolynomial of degree {degree} exceeds the limit of 8")
    terms, span = _finite(body, ">f8", degree + 1, AREA.size + 4), FULL_SCALE if canvas.codes else 1
    values = np.polyval(terms[::-1], np.linspace(0, span, FULL_SCALE + 1)).clip(0, span)
    return Within(Table(values, span), Area.parse(body, canvas))


def gain_map(body: bytes, canvas: Canvas) -> Op:
    area, head = Area.parse(body, canvas), struct.Struct(">2I4dI")
    rows, columns, *_, maps = head.unpack_from(body, AREA.size)
    place = _finite(body, ">f8", 4, AREA.size + 8).reshape(2, 2) * canvas.frame.shape
    gains = _finite(body, ">f4", rows * columns * maps, AREA.size + head.size).reshape(
        rows, columns, maps
    )
    if not gains.size or gains.min() < 1e-3 or gains.max() > 1e3:
        raise InputError("a GainMap is empty, or its gains are absurd")
    planes = np.ones((rows, columns, canvas.channels), np.float32)
    count = planes[..., area.planes].shape[2]
    planes[..., area.planes] = gains[..., np.arange(count).clip(0, maps - 1)]
    (down, across), (top, left) = (
        np.where(place[0] > 0, place[0], 1),
        place[1] - 0.5 + canvas.frame[:2],
    )
    mesh = Mesh(planes[None, None], (top, left), (down, across))
    if max(area.pitch) > MAX_PERIOD:
        return Within(Gain(mesh), area)
    nodes = np.ones((*area.pitch, *planes.shape), np.float32)
    nodes[area.region.top % area.pitch[0], area.region.left % area.pitch[1]] = planes
    covers = (
        abs(np.subtract(area.region.overlap(canvas.frame), canvas.frame)) < area.pitch * 2
    ).all()
    return Gain(replace(mesh, nodes=nodes, area=None if covers else area.region))


def per_line(axis: int, op: Callable[[Lines], PointOp], body: bytes, canvas: Canvas) -> Op:
    area, (count,) = Area.parse(body, canvas), struct.unpack_from(">I", body, AREA.size)
    values = _finite(body, ">f4", count, AREA.size + 4)
    lines = [np.zeros(size, np.float32) for size in canvas.frame[2:]]
    index = (np.arange(len(lines[axis])) - area.region[axis]) * canvas.binned // area.pitch[axis]
    lines[axis] += values[index.clip(0, count - 1)]
    return Within(op(Lines(*lines)), area)


def vignette(body: bytes, canvas: Canvas) -> Op:
    *terms, centre_x, centre_y = _finite(body, ">f8", 7)
    (y, x), reach = _centre(canvas, centre_y, centre_x)
    top, left, bottom, right = canvas.frame
    rows, columns = np.linspace(top, bottom, 193) - 0.5, np.linspace(left, right, 193) - 0.5
    gains = np.polyval(
        [*terms[::-1], 1], np.add.outer((rows - y) ** 2, (columns - x) ** 2) / reach**2
    )
    mesh = Mesh.spanning(gains[None, None, ..., None], canvas.frame.shape)
    return Gain(replace(mesh, origin=(rows[0], columns[0])))


def warp(fisheye: bool, body: bytes, canvas: Canvas) -> Op:
    (planes,), size = struct.unpack_from(">I", body), 4 if fisheye else 6
    if planes not in (1, 3):
        raise InputError(f"a warp has {planes} planes, where 1 or 3 belong")
    values = _finite(body, ">f8", planes * size + 2, 4)
    (centre_y, centre_x), reach = _centre(canvas, values[-1], values[-2])

    def mapping(terms: list[float], y: Array, x: Array) -> tuple[Array, Array]:
        y, x = (y - centre_y) / reach, (x - centre_x) / reach
        r2 = y * y + x * x
        radius = r2**0.5 + 1e-9
        angle = np.arctan(radius) if fisheye else None
        t = r2 if angle is None else angle * angle
        stretch = terms[0] + t * (terms[1] + t * (terms[2] + t * terms[3]))
        if angle is not None:
            stretch *= angle / radius
        to_y, to_x = stretch * y, stretch * x
        if any(terms[4:]):
            to_y += terms[5] * 2 * x * y + terms[4] * (r2 + 2 * y * y)
            to_x += terms[4] * 2 * x * y + terms[5] * (r2 + 2 * x * x)
        return to_y * reach + centre_y, to_x * reach + centre_x

    sets = values[:-2].reshape(planes, size)
    sets = sets[:1] if (sets == sets[0]).all() else sets
    return Warp([partial(mapping, terms) for terms in sets.tolist()], canvas.frame.shape)


def _centre(canvas: Canvas, share_y: float, share_x: float) -> tuple[tuple[float, float], float]:
    """The optical centre, and its distance to the farthest pixel."""
    last = np.subtract(canvas.frame.shape, 1)
    centre = last * [share_y, share_x]
    y, x = (centre + canvas.frame[:2]).tolist()
    return (y, x), max(float(np.hypot(*np.maximum(centre, last - centre))), 1)


def _finite(body: bytes, kind: str, count: int, offset: int = 0) -> Floats:
    values = np.frombuffer(body, kind, count, offset).astype(float)
    if not (abs(values) < 1e9).all():
        raise InputError("an opcode holds NaN or an absurd value")
    return values


BUILDERS: dict[str, Callable[[bytes, Canvas], Op]] = {
    "WarpRectilinear": partial(warp, False),
    "WarpFisheye": partial(warp, True),
    "FixVignetteRadial": vignette,
    "MapTable": map_table,
    "MapPolynomial": map_polynomial,
    "GainMap": gain_map,
    "DeltaPerRow": partial(per_line, 0, Offset),
    "DeltaPerColumn": partial(per_line, 1, Offset),
    "ScalePerRow": partial(per_line, 0, Gain),
    "ScalePerColumn": partial(per_line, 1, Gain),
}
