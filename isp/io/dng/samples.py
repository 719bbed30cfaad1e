"""Finds a DNG's raw image and decodes its samples."""

from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import numpy as np
import tifffile

from isp.engine.devices import cores
from isp.errors import InputError
from isp.io.dng import segments
from isp.io.dng.tags import CFA_PHOTOMETRIC, LINEAR_PHOTOMETRIC, Tags
from isp.model.frame import MAX_PIXELS, check_size

# For each predictor, how many pixels lie between a sample and the one it is a difference from.
INTEGER_PREDICTORS = {34892: 2, 34893: 4}
FLOAT_PREDICTORS = {3: 1, 34894: 2, 34895: 4}


def raw_page(tiff: tifffile.TiffFile) -> tifffile.TiffPage:
    """Return the directory of the raw image, which is often a SubIFD behind a thumbnail."""
    first = tiff.pages.first
    if any(offset >= tiff.filehandle.size for offset in first.subifds or ()):
        raise InputError("the file is truncated: it ends before its raw image")
    for page in segments.directories(tiff):
        if page.photometric in (CFA_PHOTOMETRIC, LINEAR_PHOTOMETRIC) and page.subfiletype == 0:
            return page
    raise InputError("the DNG holds no raw image, or is truncated")


def decode(page: tifffile.TiffPage, tags: Tags) -> np.ndarray:
    """Return the stored codes of the raw image, shaped (rows, columns, channels)."""
    shape = page.imagelength, page.imagewidth
    check_size(shape, None)
    if page.tilelength * page.tilewidth > MAX_PIXELS:
        raise InputError(f"its tiles exceed the limit of {MAX_PIXELS:,} pixels")
    if page.samplesperpixel not in (1, 3):
        raise InputError(f"it has {page.samplesperpixel} colour planes, but isp develops 1 or 3")
    if tags.integers("SubTileBlockSize", (1, 1)) != [1, 1]:
        raise InputError("it is stored in sub-tile blocks, which isp does not read")
    page.databytecounts = segments.byte_counts(page)
    if page.compression == tifffile.COMPRESSION.NONE:
        planes = page.asarray(squeeze=False, maxworkers=cores())[:, 0]
    else:
        planes = _decompressed(page)
    samples = np.moveaxis(planes, 0, -1).reshape(*shape, -1)
    for axis, name in enumerate(["RowInterleaveFactor", "ColumnInterleaveFactor"]):
        if (factor := tags.integers(name, (1,))[0]) > 1:
            samples = _interleaved(samples, factor, axis)
    return samples


def _interleaved(fields: np.ndarray, factor: int, axis: int) -> np.ndarray:
    """The lines of an axis in order, from `factor` fields that are stored one after another."""
    samples, start = np.empty_like(fields), 0
    stored, lines = fields.swapaxes(0, axis), samples.swapaxes(0, axis)
    for first in range(min(factor, len(lines))):
        field = lines[first::factor]
        field[...] = stored[start : start + len(field)]
        start += len(field)
    return samples


def _decompressed(page: tifffile.TiffPage) -> np.ndarray:
    """Shaped (separate planes, rows, columns, interleaved planes)."""
    planes = np.empty((page.shaped[0], *page.shaped[2:]), page.dtype)
    threads = cores()
    own_predictor = page.predictor in INTEGER_PREDICTORS or (
        page.predictor in FLOAT_PREDICTORS and page.bitspersample == 24
    )
    if page.compression in segments.JPEG_COMPRESSIONS:
        _ = page.decode  # making it moves the file's position, so no worker may be the first

    def fill(index: int, data: bytes) -> None:
        def by_tifffile(stream: bytes) -> np.ndarray:
            return np.asarray(np.asarray(page.decode(stream, index)[0])[0])

        plane, region = segments.place(page, index)
        if page.compression in segments.JPEG_COMPRESSIONS:
            part = segments.whole_jpeg(data, by_tifffile)
        elif own_predictor:
            part = _unpredicted(page, data, *region.shape, planes.shape[3])
        elif page.compression == segments.JPEG_XL and region.shape == planes.shape[1:3]:
            # With no tiles to share out, the codec's own threads fill the cores.
            part = imagecodecs.jpegxl_decode(data, numthreads=threads).reshape(planes.shape[1:])
        else:
            part = by_tifffile(data)
        target = region.cut(planes[plane])
        target[...] = part[: len(target), : target.shape[1]]

    with ThreadPoolExecutor(threads) as pool:
        streams = segments.streams(page)
        list(pool.map(fill, range(len(page.databytecounts)), streams, buffersize=4 * threads))
    return planes


def _unpredicted(
    page: tifffile.TiffPage, data: bytes, rows: int, columns: int, channels: int
) -> np.ndarray:
    """One strip or tile, for the predictors that tifffile cannot undo."""
    size = page.bitspersample // 8
    row_bytes = columns * channels * size
    # The last strip may be stored at full height.
    most = (page.tilelength or page.rowsperstrip) * row_bytes
    data = tifffile.TIFF.DECOMPRESSORS[page.compression](data, out=most)
    stored = np.frombuffer(data, np.uint8, rows * row_bytes).reshape(rows, row_bytes)
    if page.predictor in INTEGER_PREDICTORS:
        words = stored.view(f"{page.parent.byteorder}u{size}").astype(f"u{size}")
        sums = _running_sums(words, INTEGER_PREDICTORS[page.predictor] * channels)
        return sums.reshape(rows, columns, channels)
    # A row holds the highest byte of every sample, then the middle ones, then the lowest.
    sums = _running_sums(stored.copy(), FLOAT_PREDICTORS[page.predictor] * channels)
    triples = sums.reshape(rows, size, -1).transpose(0, 2, 1).tobytes()
    floats = imagecodecs.float24_decode(triples, byteorder=">")
    return np.reshape(floats, (rows, columns, channels))


def _running_sums(rows: np.ndarray, lag: int) -> np.ndarray:
    for first in range(lag):
        rows[:, first::lag] = rows[:, first::lag].cumsum(1, rows.dtype)
    return rows
