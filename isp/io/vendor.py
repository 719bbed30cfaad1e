"""Cameras' own raw formats, unpacked by LibRaw."""

from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from isp.errors import InputError
from isp.grid.cfa import CFA, COLOURS
from isp.grid.region import Region
from isp.io import exif
from isp.io.decoding import TIFF_STARTS
from isp.model.frame import Frame
from isp.model.metadata import CaptureInfo, Domain, Geometry, Metadata
from isp.model.profile import Calibration, Profile
from isp.model.sensor import Levels, Sensor

ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)
CONTAINERS = (*TIFF_STARTS, b"IIRO", b"IIRS", b"MMOR", b"IIU\0", b"II\x1a\0", b"FUJIFILM", b"\0MRM")


def read(path: Path, start: bytes, headerless: bool) -> Frame | None:
    """None if LibRaw does not know the file by its content.

    With `headerless`, a file that it knows only by its size counts too, unless it could be a dump.
    """
    import rawpy  # most runs read a DNG and never need it

    data = path.read_bytes()
    container = start.startswith(CONTAINERS) or start[4:11] == b"ftypcrx"
    with rawpy.RawPy() as raw:
        try:
            raw.open_buffer(BytesIO(data))
        except rawpy.LibRawError as error:
            if container and not start.startswith(TIFF_STARTS):
                raise InputError(
                    f"the raw is damaged, truncated or too new ({_text(error)})"
                ) from error
            return None
        guessed = not container and not _opens(rawpy, data + bytes(7))
        try:
            raw.unpack()
        except rawpy.LibRawError as error:
            if guessed:
                return None
            raise InputError(
                f"the raw is damaged, truncated or too new ({_text(error)})"
            ) from error
        # For a size that it knows, LibRaw guesses a mosaic's pattern and levels without a word.
        if guessed and (raw.raw_image.ndim == 2 or not headerless):
            return None
        return _frame(raw, exif.read(path) or exif.of_libraw(raw.other))


def _opens(rawpy: Any, data: bytes) -> bool:
    with rawpy.RawPy() as raw:
        try:
            raw.open_buffer(BytesIO(data))
        except rawpy.LibRawError:
            return False
    return True


def _text(error: Exception) -> str:
    return str(error.args[0].decode() if isinstance(error.args[0], bytes) else error)


def _frame(raw: Any, tags: exif.Tags) -> Frame:
    names, sizes = raw.color_desc.decode(), raw.sizes
    if set(names) != set(COLOURS) or raw.num_colors == 4:
        raise InputError(filter_refusal(names))
    codes, black = raw.raw_image_visible, np.array(raw.black_level_per_channel, float)
    cfa = None
    if codes.ndim == 3:
        codes, black = codes[..., :3], black[None, None, :3]
    elif raw.num_colors == 1:
        codes, black = codes[..., None], black[None, None, :1]
    elif codes.shape != (sizes.height, sizes.width):
        raise InputError("its photosites lie on a diagonal grid, which isp cannot develop")
    else:
        sites = np.array(raw.raw_colors_visible[: len(raw.raw_pattern), : len(raw.raw_pattern)])
        cfa = CFA.from_tile(np.array([COLOURS.index(name) for name in names])[sites])
        if not cfa.masks.any((0, 1)).all():
            raise InputError("LibRaw cannot make out its colour filter")
        codes, black = codes[..., None], black[sites][..., None]
    # The camera's own limit, where it gives a likely one, is where the sensor really clips.
    own = min((raw.camera_white_level_per_channel or [0])[:3])
    white = own if 0.75 * raw.white_level < own < raw.white_level else raw.white_level
    meta = Metadata(
        Domain.CODES,
        codes.shape[:2],
        codes.shape[2],
        Sensor(cfa, "tag", Levels(black, np.array([white], float))),
        CaptureInfo(tags, _neutral(raw), _profile(raw)),
        Geometry(
            crop=_crop(sizes),
            pixel_aspect=sizes.pixel_aspect,
            orientation=ORIENTATIONS[sizes.flip & 7],
        ),
    )
    return Frame(codes.copy(), meta)


def filter_refusal(letters: str) -> str:
    """Why a filter with these colours cannot be developed, under its usual name."""
    usual = next((n for n in ("CMYG", "RGBW", "RYYB", "RGBE") if set(n) == set(letters)), letters)
    return f"its colour filter is {usual}, but isp develops only red, green and blue"


def _neutral(raw: Any) -> np.ndarray | None:
    gains = np.array(raw.camera_whitebalance[:3])
    return 1 / gains if (gains > 0).all() else None


def _profile(raw: Any) -> Profile | None:
    if abs(np.linalg.det(raw.rgb_xyz_matrix[:3])) > 1e-6:
        return Profile((Calibration(camera_from_xyz=raw.rgb_xyz_matrix[:3].astype(float)),))
    embedded = raw.color_matrix[:, :3].astype(float)
    return Profile.of_matrices(embedded) if abs(np.linalg.det(embedded)) > 1e-6 else None


def _crop(sizes: Any) -> Region | None:
    top, left = sizes.crop_top_margin - sizes.top_margin, sizes.crop_left_margin - sizes.left_margin
    crop = Region(top, left, top + sizes.crop_height, left + sizes.crop_width)
    inside = crop.overlap(Region.whole((sizes.height, sizes.width))) == crop
    return crop if inside and min(crop.shape) else None
