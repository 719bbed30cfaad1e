"""Finds a DNG's raw image and decodes its samples."""

import numpy as np
import tifffile

from isp.engine.devices import cores
from isp.errors import InputError
from isp.io.dng.tags import CFA_PHOTOMETRIC, LINEAR_PHOTOMETRIC, Tags
from isp.model.frame import check_size

JPEG_COMPRESSIONS = (7, 34892)


def raw_page(tiff: tifffile.TiffFile) -> tifffile.TiffPage:
    """The main image, which often lies in a SubIFD behind a thumbnail."""
    first = tiff.pages.first
    if any(offset >= tiff.filehandle.size for offset in first.subifds or ()):
        raise InputError("the file is truncated: it ends before its raw image")
    for page in first, *(first.pages or ()), *tiff.pages[1:8]:
        page = page.aspage()
        if page.photometric in (CFA_PHOTOMETRIC, LINEAR_PHOTOMETRIC) and page.subfiletype == 0:
            return page
    raise InputError("the DNG holds no raw image, or is truncated")


def decode(page: tifffile.TiffPage, tags: Tags) -> np.ndarray:
    """Shaped (rows, columns, channels)."""
    shape = page.imagelength, page.imagewidth
    check_size(shape, None)
    if page.samplesperpixel not in (1, 3):
        raise InputError(f"it has {page.samplesperpixel} colour planes, but isp develops 1 or 3")
    if tags.integers("SubTileBlockSize", (1, 1)) != [1, 1]:
        raise InputError("it is stored in sub-tile blocks, which isp does not read")
    _check_whole(page)
    samples = page.asarray(squeeze=False, maxworkers=cores())[:, 0]
    samples = np.moveaxis(samples, 0, -1).reshape(*shape, -1)
    for axis, name in enumerate(["RowInterleaveFactor", "ColumnInterleaveFactor"]):
        if (factor := tags.integers(name, (1,))[0]) > 1:
            stored_order = np.argsort(np.arange(shape[axis]) % factor, kind="stable")
            samples = samples.take(np.argsort(stored_order), axis)
    return samples


def _check_whole(page: tifffile.TiffPage) -> None:
    """Codecs fill in what is missing without a word."""
    file, counts = page.parent.filehandle, page.databytecounts
    if len(counts) < np.prod(page.chunked) or not all(counts) or not all(page.dataoffsets):
        raise InputError("the file is incomplete: its pixels are missing")
    end = max(offset + count for offset, count in zip(page.dataoffsets, counts))
    if end > file.size:
        raise InputError(f"the file is truncated: it has {file.size} bytes of {end}")
    bits = page.imagelength * page.imagewidth * page.samplesperpixel * page.bitspersample
    if page.compression == 1 and sum(counts) * 8 < bits:
        raise InputError(
            f"the file is incomplete: its pixels have {sum(counts)} bytes of {bits // 8}"
        )
    if page.compression in JPEG_COMPRESSIONS:
        for offset, count in zip(page.dataoffsets, counts):
            file.seek(offset)
            if file.read(count).rfind(b"\xff\xd9") < 0:
                raise InputError("the file is truncated or damaged: a JPEG tile has no end")
