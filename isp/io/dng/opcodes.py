"""The three opcode lists of a DNG (1.7, ch. 7): where each opcode belongs among the corrections."""

import struct
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from isp.errors import InputError
from isp.grid.fields import Mesh
from isp.grid.region import Region, Shape
from isp.io.dng import opcode_ops
from isp.io.dng.opcode_ops import Canvas
from isp.io.dng.tags import Tags
from isp.model.metadata import Correction, Metadata
from isp.ops import Gain, Op, PointOp

NAMES = [
    "WarpRectilinear",
    "WarpFisheye",
    "FixVignetteRadial",
    "FixBadPixelsConstant",
    "FixBadPixelsList",
    "TrimBounds",
    "MapTable",
    "MapPolynomial",
    "GainMap",
    "DeltaPerRow",
    "DeltaPerColumn",
    "ScalePerRow",
    "ScalePerColumn",
    "WarpRectilinear2",
]
HEAD = struct.Struct(">4I")
VERSION, OPTIONAL = 0x01030000, 1
MAX_OPCODES, MAX_BAD_PIXELS = 1000, 20_000_000


class Opcode(NamedTuple):
    name: str
    optional: bool
    body: bytes

    @property
    def stored(self) -> bytes:
        return (
            HEAD.pack(NAMES.index(self.name) + 1, VERSION, self.optional, len(self.body))
            + self.body
        )


def read(tags: Tags, meta: Metadata, codes: np.ndarray, active: Region, stored: Shape) -> Metadata:
    """`meta` with the opcodes pending. List 1 counts positions from the stored image's corner."""
    whole = Canvas(Region.whole(meta.shape), meta.channels)
    canvases = (
        Canvas(Region.whole(stored).moved(-active.top, -active.left), meta.channels, codes=True),
        whole,
        whole._replace(channels=3 if meta.cfa else meta.channels),
    )
    ops: tuple[list[PointOp], list[PointOp]] = [], []
    for index, canvas in enumerate(canvases):
        for opcode in _parse(tags.data(f"OpcodeList{index + 1}")):
            if opcode.name.startswith("FixBadPixels") and meta.cfa:
                places = _bad_pixels(opcode, codes, canvas)
                meta = meta.replace(defects=meta.sensor.defects.with_places(places))
            elif opcode.name == "TrimBounds":
                bounds = Region(*struct.unpack(">4i", opcode.body)).moved(*canvas.frame[:2])
                meta = meta.replace(crop=bounds.overlap(meta.geometry.crop or whole.frame))
                if meta.geometry.crop and not min(meta.geometry.crop.shape):
                    raise InputError("its TrimBounds leave no picture")
            elif opcode.name not in opcode_ops.BUILDERS:
                if not opcode.optional:
                    raise InputError(f"it needs the opcode {opcode.name}, which isp cannot apply")
                meta = meta.with_notices(f"skipped the optional opcode {opcode.name}")
            elif index == 2 or opcode.name.startswith("Warp"):  # a mosaic cannot be warped
                build = partial(_build_for, opcode, canvases[2])
                is_shading = isinstance(build(meta.shape), Gain)
                meta = meta.replace(
                    corrections=(
                        *meta.geometry.corrections,
                        Correction(build, opcode.stored, is_shading),
                    )
                )
            else:
                op = opcode_ops.BUILDERS[opcode.name](opcode.body, canvas)
                assert isinstance(op, PointOp)
                _append(ops[index], op)
    # The gain maps that end list 2 are lens shading, which a calibration can replace.
    meshes: list[Mesh] = []
    while ops[1] and (mesh := _mesh(ops[1][-1])):
        meshes.append(mesh)
        ops[1].pop()
    levels = replace(
        meta.sensor.levels,
        linearisation_ops=(*ops[0], *meta.sensor.levels.linearisation_ops),
        normalised_ops=tuple(ops[1]),
    )
    return meta.replace(levels=levels, shading=tuple(meshes))


def write_shading(meta: Metadata) -> list[bytes]:
    """The pending shading as GainMap opcodes, one for each site of its tile."""
    opcodes, size = [], np.array(meta.shape)
    for mesh in meta.sensor.shading:
        height, width, rows, columns, planes = mesh.nodes.shape
        top, left, bottom, right = mesh.area or Region.whole(meta.shape)
        place = *(mesh.spacing / size), *((np.add(mesh.origin, 0.5)) / size)
        for y, x in np.ndindex(height, width):
            area = top + (y - top) % height, left + (x - left) % width, bottom, right
            head = struct.pack(
                ">10I4dI", *area, 0, meta.channels, height, width, rows, columns, *place, planes
            )
            opcodes.append(
                Opcode("GainMap", True, head + mesh.nodes[y, x].astype(">f4").tobytes()).stored
            )
    return opcodes


def join(opcodes: list[bytes]) -> bytes | None:
    return struct.pack(">I", len(opcodes)) + b"".join(opcodes) if opcodes else None


def _parse(data: bytes) -> Iterator[Opcode]:
    """The opcodes that a list holds. Its count, which cameras get wrong, only tells padding."""
    count, at = int.from_bytes(data[:4]), 4
    for index in range(MAX_OPCODES + 1):
        head = data[at : at + HEAD.size]
        if not any(head):
            return
        number, version, flags, size = HEAD.unpack(head.ljust(HEAD.size, b"\xff"))
        known, whole = 1 <= number <= len(NAMES), at + HEAD.size + size <= len(data)
        if index >= count and not (known and whole and version >> 24 == 1):
            return
        name = NAMES[number - 1] if known else f"number {number}"
        if not whole:
            # Some cameras write the whole list little-endian, and the flag with it.
            if flags not in (OPTIONAL, OPTIONAL | 2, OPTIONAL << 24):
                raise InputError("an opcode list is truncated")
            yield Opcode(f"that is cut short ({name})", True, b"")
            return
        at += HEAD.size + size
        yield Opcode(name, bool(flags & OPTIONAL), data[at - size : at])
    raise InputError(f"its opcodes exceed the limit of {MAX_OPCODES}")


def _build_for(opcode: Opcode, canvas: Canvas, shape: Shape) -> Op:
    """For the frame as it is by then, which binning may have shrunk."""
    binned = round(canvas.frame.shape[0] / shape[0])
    now = canvas._replace(frame=Region.whole(shape), binned=binned)
    return opcode_ops.BUILDERS[opcode.name](opcode.body, now)


def _bad_pixels(opcode: Opcode, codes: np.ndarray, canvas: Canvas) -> np.ndarray:
    if opcode.name == "FixBadPixelsConstant":
        return np.argwhere(codes[..., 0] == int.from_bytes(opcode.body[:4]))
    _, points, count = struct.unpack_from(">3I", opcode.body)
    values = np.frombuffer(opcode.body, ">i4", 2 * points + 4 * count, 12).astype(np.intp)
    whole = Region.whole(canvas.frame.shape)
    boxes = [Region(*box).overlap(whole) for box in values[2 * points :].reshape(-1, 4).tolist()]
    if sum(box.shape[0] * box.shape[1] for box in boxes) > MAX_BAD_PIXELS:
        raise InputError(f"its bad pixels exceed the limit of {MAX_BAD_PIXELS:,}")
    places = [np.argwhere(np.ones(box.shape, bool)) + box[:2] for box in boxes]
    return np.asarray(np.vstack([values[: 2 * points].reshape(-1, 2), *places]) + canvas.frame[:2])


def _mesh(op: Op) -> Mesh | None:
    return op.field if isinstance(op, Gain) and isinstance(op.field, Mesh) else None


def _append(ops: list[PointOp], op: PointOp) -> None:
    """Add an op. Gain maps in a row on one grid become one: a phone writes one for each site."""
    mesh = _mesh(op)
    for index in reversed(range(len(ops))):
        if not mesh or not (other := _mesh(ops[index])):
            break
        if len({(m.nodes.shape, m.origin, m.spacing, m.area) for m in (mesh, other)}) == 1:
            ops[index] = Gain(replace(mesh, nodes=mesh.nodes * other.nodes))
            return
    ops.append(op)
