"""The raw that `raspistill --raw` and picamera append to a JPEG, and raspiraw writes alone."""

import re
import struct
from pathlib import Path

import numpy as np

from isp.config.layout import Layout
from isp.errors import InputError
from isp.grid.cfa import CFA
from isp.io import dump, exif, packing
from isp.model.frame import Frame
from isp.model.metadata import Domain, Metadata
from isp.model.profile import Profile
from isp.model.sensor import Levels

START, JPEG_START = b"BRCM", b"\xff\xd8\xff"
# Width, height, padding at the right; then the format, the Bayer order and the depth.
FIELDS, HEADER_BYTES, BAYER_FORMAT = struct.Struct("<208x3H28xH2B"), 32768, 33
ORDERS, DEPTHS = ("RGGB", "GBRG", "BGGR", "GRBG"), {2: 8, 3: 10, 4: 12, 5: 14, 6: 16}
ROW_ALIGNMENT = 32
# The firmware's maker note is text, and lies in the JPEG's first segment.
NOTE_BYTES = 65536
GAINS = re.compile(rb"gain_r=(\d{1,2}\.\d+) gain_b=(\d{1,2}\.\d+)")
MATRIX = re.compile(rb"ccm=((?:-?\d{1,5},){8}-?\d{1,5})")


def read(path: Path) -> Frame | None:
    """Read the raw, with the firmware's white balance and matrix. Return None if there is none."""
    data = path.read_bytes()
    starts = (match.start() for match in re.finditer(START, data))
    at = next((at for at in starts if _is_header(data[at : at + FIELDS.size])), None)
    if at is None:
        return None
    width, height, padding, _, order, depth = FIELDS.unpack_from(data, at)
    bits = DEPTHS[depth]
    layout = Layout(width=width, height=height, bits=bits, packing="mipi" if bits < 16 else None)
    stride = -(-(width + padding) * bits // 8)
    stride = max(stride + -stride % ROW_ALIGNMENT, packing.row_bytes(layout))
    pixels = np.frombuffer(data, np.uint8)[at + HEADER_BYTES :][: stride * height]
    if len(pixels) < stride * height:
        raise InputError("the file is truncated: it ends inside its Raspberry Pi raw")
    codes = dump.unpack(pixels, layout.model_copy(update={"stride": stride}))
    note = data[: min(at, NOTE_BYTES)]
    # The first camera module keeps black at 1/64 of the range, and Sony's sensors at 1/16.
    black = 2**bits / (64 if b"ov5647" in (note + data[at : at + FIELDS.size]).lower() else 16)
    meta = Metadata(Domain.CODES, (height, width)).replace(
        cfa=CFA.parse(ORDERS[order]),
        cfa_source="tag",
        levels=Levels(np.full((1, 1, 1), black), np.array([2.0**bits - 1])),
        neutral=_neutral(note),
        profile=_profile(note),
        exif=exif.read(path),
    )
    return Frame(codes[..., None], meta)


def _is_header(data: bytes) -> bool:
    if len(data) < FIELDS.size:
        return False
    width, height, _, kind, order, depth = FIELDS.unpack(data)
    return kind == BAYER_FORMAT and order < len(ORDERS) and depth in DEPTHS and width * height > 0


def _neutral(note: bytes) -> np.ndarray | None:
    found = GAINS.search(note)
    gains = np.array([float(found[1]), 1, float(found[2])] if found else [0])
    return 1 / gains if gains.min() > 0.01 else None


def _profile(note: bytes) -> Profile | None:
    if not (found := MATRIX.search(note)):
        return None
    matrix = np.array(found[1].split(b","), float).reshape(3, 3)
    usable = matrix.sum(1).min() > 0 and np.linalg.matrix_rank(matrix) == 3
    return Profile.of_matrices(matrix / matrix.sum(1, keepdims=True)) if usable else None
