"""The `.bin` files of the MIPI 2022 and 2024 challenges: width, height, then samples of 10 bits."""

import re
import struct
from dataclasses import replace
from pathlib import Path

import numpy as np

from isp.config.camera import Camera
from isp.config.documents import Document
from isp.errors import InputError
from isp.model.frame import Frame, check_size
from isp.ops import Curve

HEADER = struct.Struct("<HH")
WHITE, BLACK_2022 = 1023, 64
EVENT_SITES = [(1, 1), (3, 3)]
FROM_SRGB = Curve.transfer("srgb").inverse()
"""The 2024 mosaics are samples of their sRGB targets."""


def is_challenge_file(path: Path, start: bytes) -> bool:
    """Whether the first two words give the file's size."""
    width, height = HEADER.unpack_from(start.ljust(HEADER.size, b"\0"))
    size = HEADER.size + 2 * width * height
    return bool(min(width, height) >= 4 and path.stat().st_size == size)


def read(path: Path, start: bytes, camera: Camera) -> Frame:
    """The mosaic, tagged as Quad in RGGB. The 2022 targets are Bayer, which their pixels show.

    A file is of 2024 if no XML file is beside it, and it has event pixels or `camera` lists them.
    """
    width, height = HEADER.unpack_from(start)
    check_size((height, width), None)
    codes = np.fromfile(path, "<u2", offset=HEADER.size).reshape(height, width)
    if codes.max() > WHITE and not camera.white_level:
        raise InputError(
            f"it has a MIPI challenge's header, but values up to {codes.max()}, beyond 10 bits: "
            "give --camera with white_level and black_level"
        )
    own, description = Camera(cfa="quad:RGGB", white_level=WHITE), _description(path)
    if not description and (camera.missing or _has_event_pixels(codes)):
        identity = (1, 0, 0), (0, 1, 0), (0, 0, 1)
        own = Camera(missing=EVENT_SITES, white_balance=(1, 1, 1), ccm=identity).over(own)
        meta = own.metadata(shape=(height, width))
        meta = meta.replace(levels=replace(meta.sensor.levels, normalised_ops=(FROM_SRGB,)))
    else:
        own = _colour(description).over(own) if description else own
        meta = Camera(black_level=BLACK_2022).over(own).metadata(shape=(height, width))
        if not description and camera.black_level is None:
            meta = meta.with_notices(f"no XML file is beside it: assuming black at {BLACK_2022}")
    return Frame(codes[..., None], meta.replace(cfa_source="tag"))


def _description(path: Path) -> Path | None:
    """The XML file of the scene, which all its levels of noise (`_0db`, `_24db`) share."""
    stems = path.stem, re.sub(r"(?i)_\d+db$", "", path.stem)
    return next(filter(Path.is_file, (path.with_name(f"{stem}.xml") for stem in stems)), None)


def _colour(path: Path) -> Camera:
    from xml.etree import ElementTree  # few runs need it

    try:
        root = ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        raise InputError(f"{path.name} beside it is no valid XML: {error}") from error

    def number(name: str) -> float:
        try:
            return float(root.findtext(f".//{name}", ""))
        except ValueError:
            raise InputError(f"{path.name} beside it has no number for {name}") from None

    values = {
        "white_balance": [number("r_gain"), 1, number("b_gain")],
        "ccm": [[number(f"ccm_{row}{column}") for column in range(3)] for row in range(3)],
    }
    return Document(None).validate(Camera, values, (), path.name)


def _has_event_pixels(codes: np.ndarray) -> bool:
    """Whether the last sample of each red and blue block has nothing to do with the first."""
    tiles = codes[: len(codes) // 4 * 4, : codes.shape[1] // 4 * 4].astype(np.int32)

    def across_block(y: int, x: int) -> float:
        return float(abs(tiles[y::4, x::4] - tiles[y - 1 :: 4, x - 1 :: 4]).mean())

    # In Bayer, all four pairs are of red and blue, and so differ alike.
    greens = max(across_block(1, 3), across_block(3, 1))
    return all(across_block(*site) > 2 * greens + 1 for site in EVENT_SITES)
