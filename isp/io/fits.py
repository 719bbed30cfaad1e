"""FITS, as astronomy cameras' capture programs write it. The keywords follow Siril's reading."""

import warnings
from math import isqrt, prod
from pathlib import Path
from typing import Any

import numpy as np

from isp.errors import InputError
from isp.grid.cfa import CFA, COLOURS, MAX_PERIOD
from isp.io.decoding import choose_frame, decoding, filter_refusal
from isp.io.mosaics import Stored
from isp.model.frame import check_size

START = b"SIMPLE  ="
# Each under its usual name, then under MaxIm DL's.
PATTERN_KEYS = ("BAYERPAT", "COLORTYP")
OFFSET_KEYS = (("YBAYROFF", "BAYOFFY"), ("XBAYROFF", "BAYOFFX"))
MAX_HEADERS = 100_000


def read(path: Path, frame: int | None) -> Stored:
    """Read one frame, upright. Frames are the planes of a cube, or image extensions of one size."""
    from astropy.io import fits  # slow to import, and only FITS needs it

    with (
        decoding(),
        warnings.catch_warnings(action="ignore"),
        path.open("rb") as file,
        fits.open(file, memmap=False, ignore_missing_end=True) as units,
    ):
        images = [unit for _, unit in zip(range(MAX_HEADERS), units) if _is_image(unit)]
        if not images:
            raise InputError("the FITS file holds no image, or is truncated")
        shape = images[0].shape
        check_size(shape[-2:], None)
        images = [unit for unit in images if unit.shape == shape]
        count = len(images) * prod(shape[:-2])
        index = choose_frame(count, frame)
        unit = images[index // prod(shape[:-2])]
        cards = {**units[0].header, **unit.header}
        cfa = _cfa(cards)
        if shape[:-2] == (3,) and cfa is None and frame is None:  # red, green and blue
            samples, count = np.moveaxis(unit.data, 0, -1), 1
        else:
            plane = np.unravel_index(index % prod(shape[:-2]), shape[:-2]) if shape[:-2] else ()
            samples = _plane(unit, tuple(map(int, plane)), path.stat().st_size)
    if str(cards.get("ROWORDER")).strip().upper() == "BOTTOM-UP":
        samples = samples[::-1]
    return Stored(np.ascontiguousarray(samples), frames=count, cfa=cfa, tagged=True)


def _is_image(unit: Any) -> bool:
    return bool(unit.is_image and len(unit.shape) >= 2 and min(unit.shape) > 0)


def _plane(unit: Any, plane: tuple[int, ...], file_size: int) -> np.ndarray:
    """One plane, without reading the rest of a cube."""
    if not hasattr(unit, "compression_type"):
        planes = np.ravel_multi_index(plane, unit.shape[:-2]) + 1 if plane else 1
        size = planes * prod(unit.shape[-2:]) * abs(unit.header["BITPIX"]) // 8
        if (end := unit.fileinfo()["datLoc"] + size) > file_size:
            raise InputError(f"the file is truncated: it has {file_size} bytes of {end}")
    return np.asarray(unit.section[plane] if plane else unit.data)


def _cfa(cards: dict[str, Any]) -> CFA | None:
    """The CFA at the top left of the upright picture."""
    for key in PATTERN_KEYS:
        letters = str(cards.get(key, "")).strip().upper()
        side = isqrt(len(letters))
        if not 1 < side <= MAX_PERIOD or side**2 != len(letters) or set(letters) - set("RGBCMYWE"):
            continue  # such as NONE or VALID
        if set(letters) != set(COLOURS):
            raise filter_refusal(letters)
        down, across = (
            round(float(cards.get(usual) or cards.get(other) or 0)) for usual, other in OFFSET_KEYS
        )
        tile = np.reshape([COLOURS.index(letter) for letter in letters], (side, side))
        return CFA.from_tile(tile).shifted(-down, -across)
    return None
