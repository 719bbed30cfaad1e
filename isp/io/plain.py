"""Mosaics kept in general formats, which say nothing of the camera: .npy, PNG, TIFF and PGM."""

from pathlib import Path

import cv2
import numpy as np
import tifffile

from isp.config.camera import Camera
from isp.errors import InputError
from isp.io.decoding import TIFF_STARTS, decoding, finite
from isp.model.frame import Frame, check_size
from isp.model.metadata import Domain, Metadata
from isp.model.sensor import Levels, Sensor


def read(path: Path, start: bytes, camera: Camera) -> Frame | None:
    """None if the file is in none of these formats."""
    with decoding():
        codes = _pixels(path, start)
    if codes is None:
        return None
    if codes.ndim == 3 and codes.shape[2] == 1:
        codes = codes[..., 0]
    if codes.ndim != 2 or codes.dtype.kind not in "uif":
        raise InputError(f"not a mosaic, which is one plane of numbers: its shape is {codes.shape}")
    check_size(codes.shape, None)
    codes, notices = finite(codes)
    if camera.white_level:
        white = camera.white_level
    elif camera.layout:
        padding_bits = (
            8 * codes.itemsize - camera.layout.bits if camera.layout.align == "msb" else 0
        )
        white = (2**camera.layout.bits - 1) * 2**padding_bits
    elif codes.dtype.kind == "f" and codes.max() < 16:
        white = 1
    else:
        white = next(2**bits - 1 for bits in (8, 10, 12, 14, 16, 32, 128) if codes.max() < 2**bits)
        notices += (f"no white level is known: assuming {white}",)
    levels = Levels(white=np.array([white], float))
    shape = (codes.shape[0], codes.shape[1])
    return Frame(
        codes[..., None],
        Metadata(Domain.CODES, shape, sensor=Sensor(levels=levels), notices=notices),
    )


def is_grey_tiff(path: Path, start: bytes) -> bool:
    """LibRaw would take such a file for a camera's, and make up its pattern."""
    if not start.startswith(TIFF_STARTS):
        return False
    with decoding(), tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        return page.photometric == tifffile.PHOTOMETRIC.MINISBLACK and not (
            page.subifds or page.subfiletype
        )


def _pixels(path: Path, start: bytes) -> np.ndarray | None:
    if start.startswith(b"\x93NUMPY"):
        return np.array(np.load(path, mmap_mode="r"))
    if start.startswith(TIFF_STARTS):
        with tifffile.TiffFile(path) as tiff:
            page = tiff.pages.first
            check_size((page.imagelength, page.imagewidth), None)
            return page.asarray()
    if start.startswith(b"\xff\xd8\xff"):
        raise InputError("a JPEG is a finished picture, not a raw")
    if start.startswith(b"\x89PNG") or (start[:2] in (b"P2", b"P5") and start[2:3].isspace()):
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
        if pixels is None:
            raise InputError("the picture is damaged or truncated")
        return pixels
    return None
