"""General containers, which say nothing of the camera: .npy, TIFF, PNG, PGM and PPM."""

import re
from pathlib import Path

import cv2
import numpy as np
import tifffile

from isp.config.camera import Camera
from isp.errors import InputError
from isp.io import mosaics
from isp.io.decoding import TIFF_STARTS, choose_frame, decoding
from isp.io.mosaics import Stored
from isp.model.frame import check_size

NPY_START, PNG_START = b"\x93NUMPY", b"\x89PNG"
NETPBM_START = re.compile(rb"P[2356]\s")
# The kind, then width, height and maxval, with comments anywhere between them.
NETPBM_HEADER = re.compile(rb"P([2356])" + rb"(?:\s|#[^\r\n]*+)++(\d{1,10})" * 3 + rb"\s")


def read(path: Path, start: bytes, camera: Camera, frame: int | None) -> Stored | None:
    """Read one frame's samples. Return None if the file is in none of these formats."""
    with decoding():
        if start.startswith(NPY_START):
            return mosaics.from_array(np.load(path, mmap_mode="r"), camera, frame)
        if start.startswith(TIFF_STARTS):
            return _tiff(path, camera, frame)
        if start.startswith(PNG_START) or NETPBM_START.match(start):
            choose_frame(1, frame)
            return (_png if start.startswith(PNG_START) else _netpbm)(path.read_bytes())
    return None


def is_grey_tiff(path: Path) -> bool:
    """Return whether a TIFF is a plain grey picture, for which LibRaw would make up a CFA."""
    with decoding(), tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        return page.photometric == tifffile.PHOTOMETRIC.MINISBLACK and not (
            page.subifds or page.is_reduced
        )


def _tiff(path: Path, camera: Camera, frame: int | None) -> Stored:
    with tifffile.TiffFile(path) as tiff:
        first = tiff.pages.first
        check_size((first.imagelength, first.size // first.imagelength), None)
        pages = [page for page in tiff.pages if page.shape == first.shape]  # not thumbnails
        if len(pages) == 1:  # an array of three or four frames is often saved as one page's planes
            stored = mosaics.from_array(first.asarray(), camera, frame)
        else:
            samples = pages[choose_frame(len(pages), frame)].asarray()
            stored = mosaics.from_array(samples[None], camera, None)._replace(frames=len(pages))
        packed = stored.samples.dtype.kind == "u" and first.bitspersample % 8
        return stored._replace(white=2**first.bitspersample - 1 if packed else None)


def _png(data: bytes) -> Stored:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise InputError("the picture is damaged or truncated")
    return Stored(pixels[..., [2, 1, 0, 3]] if pixels.shape[2:] == (4,) else pixels)


def _netpbm(data: bytes) -> Stored:
    """Libraries rescale the samples by maxval, or do not give it."""
    if not (header := NETPBM_HEADER.match(data)):
        raise InputError("its PGM header is damaged or truncated")
    kind, width, height, maxval = map(int, header.groups())
    if not 0 < maxval < 2**16:
        raise InputError(f"its maxval of {maxval} is not from 1 to 65535")
    check_size((height, width), None)
    shape, body = (height, width, 3 if kind in (3, 6) else 1), memoryview(data)[header.end() :]
    word, count = np.dtype(">u2" if maxval > 255 else "u1"), height * width * shape[2]
    if kind < 5:
        samples = np.array(re.sub(rb"#[^\r\n]*", b"", body).split()[:count], np.uint16)
    else:
        # Written on Windows, the header's last line may end in two bytes.
        skip = header[0].endswith(b"\r") and len(body) == count * word.itemsize + 1
        samples = np.frombuffer(body, word, min(count, len(body) // word.itemsize), int(skip))
    if len(samples) < count:
        raise InputError(f"the file is truncated: it has {len(samples)} samples of {count}")
    if samples.max() > maxval:
        raise InputError(
            f"it holds values up to {samples.max()}, over its maxval of {maxval}: "
            "a PGM's byte order is big-endian"
        )
    # Most programs write 65535 whatever the depth.
    return Stored(samples.reshape(shape).copy(), maxval if maxval < 2**16 - 1 else None)
