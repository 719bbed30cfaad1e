"""Turns a DNG's tags into a frame's metadata."""

from pathlib import Path

import numpy as np
import tifffile

from isp.arrays import Floats
from isp.errors import InputError
from isp.grid.cfa import CFA, COLOURS, MAX_PERIOD
from isp.grid.fields import Lines
from isp.grid.region import Region, Shape
from isp.io import exif
from isp.io.decoding import TIFF_STARTS, decoding, filter_refusal, with_finite_samples
from isp.io.dng import opcodes, private_data, profile_tags, samples
from isp.io.dng.tags import CFA_PHOTOMETRIC, Tag, Tags
from isp.model.frame import Frame, check_size
from isp.model.metadata import CaptureInfo, Domain, Geometry, Metadata, Noise
from isp.model.sensor import Levels, Sensor
from isp.ops import Table

PLANE_COLOURS = "RGBCMYW"


def is_dng(path: Path, start: bytes) -> bool:
    """Return whether the file, whose first bytes are `start`, is for this reader."""
    if not start.startswith(TIFF_STARTS):
        return False
    with decoding(), tifffile.TiffFile(path) as tiff:
        tags = tiff.pages.first.tags
        # LibRaw misreads larger tiles, so a TIFF that has one is ours even without the version.
        return Tag.DNGVersion in tags or tags.valueof(Tag.CFARepeatPatternDim, (2, 2)) != (2, 2)


def read(path: Path, mono: bool = False) -> Frame:
    """Read a DNG's active area as sensor codes. With `mono`, its CFA tags are ignored."""
    with decoding(), np.errstate(all="raise", under="ignore"), tifffile.TiffFile(path) as tiff:
        page = samples.raw_page(tiff)
        tags = Tags(tiff, page)
        cfa = _cfa(tags) if page.photometric == CFA_PHOTOMETRIC and not mono else None
        stored = samples.decode(page, tags)
        if cfa and stored.shape[2] != 1:
            raise InputError("it has a CFA, but three samples a pixel")
        active = _active_area(tags, (len(stored), stored.shape[1]))
        check_size(active.shape, cfa)
        codes = active.cut(stored)
        white = 1 if codes.dtype.kind == "f" else 2**page.bitspersample - 1
        scale = tags.numbers("DefaultScale", (1, 1), 2)
        orientation = tags.integers("Orientation", (1,))[0]
        meta = Metadata(
            Domain.CODES,
            active.shape,
            codes.shape[2],
            Sensor(cfa, "tag", _levels(tags, codes.shape, white)),
            CaptureInfo(exif.read(path)),
            Geometry(
                crop=_crop(tags, active.shape),
                pixel_aspect=float(np.clip(scale[0] / scale[1], 0.1, 10)) if scale.all() else 1,
                orientation=orientation if 1 <= orientation <= 8 else 1,
            ),
            noise=_noise(tags),
        )
        meta = profile_tags.read(tags, meta, plane_order(tags))
        meta = opcodes.read(tags, meta, codes, active, (len(stored), stored.shape[1]))
        meta = private_data.read(tags.data("DNGPrivateData"), meta)
    return with_finite_samples(Frame(codes, meta))


def plane_order(tags: Tags) -> list[int]:
    """Return the index in the colour tags of the red, the green and the blue plane."""
    colours = tags.numbers("CFAPlaneColor", (0, 1, 2)).tolist()
    return [colours.index(c) for c in range(3)] if sorted(colours) == [0, 1, 2] else [0, 1, 2]


def _cfa(tags: Tags) -> CFA:
    if "CFAPattern" not in tags:
        raise InputError("the DNG is a mosaic, but has no CFAPattern")
    height, width = tags.integers("CFARepeatPatternDim", (2, 2))
    if max(height, width) > MAX_PERIOD:
        raise InputError(f"its CFA exceeds the limit of {MAX_PERIOD} pixels a side")
    tile = tags.numbers("CFAPattern", count=height * width).astype(int).reshape(height, width)
    letters = "".join(PLANE_COLOURS[colour] for colour in sorted(set(tile.flat)))
    if letters != COLOURS:
        raise filter_refusal(letters)
    if tags.integers("CFALayout", (1,)) != [1]:
        raise InputError("its photosites are staggered, which isp cannot develop")
    return CFA.from_tile(tile)


def _active_area(tags: Tags, shape: Shape) -> Region:
    area = Region(*tags.integers("ActiveArea", Region.whole(shape)))
    if area.overlap(Region.whole(shape)) != area:
        raise InputError(f"its ActiveArea {list(area)} reaches outside the image")
    return area


def _black_tile(tags: Tags, channels: int) -> Floats:
    """Where BlackLevelRepeatDim is malformed, the number of levels gives the tile's shape."""
    black = tags.numbers("BlackLevel", [0])
    if not np.ptp(black):
        return black[:1].reshape(1, 1, 1)
    stated = [round(side) for side in tags.numbers("BlackLevelRepeatDim")[:2]]
    shapes = [stated] if len(stated) == 2 else []
    shapes += [[side, side] for side in range(1, MAX_PERIOD + 1)]
    for height, width in shapes:
        if height > 0 and black.size in (height * width, height * width * channels):
            return black.reshape(height, width, -1)
    raise InputError(f"BlackLevel has {black.size} values, which fit no BlackLevelRepeatDim")


def _levels(tags: Tags, shape: tuple[int, ...], default_white: int) -> Levels:
    rows, columns = (
        tags.numbers(name, np.zeros(size), size).astype(np.float32)
        for name, size in zip(["BlackLevelDeltaV", "BlackLevelDeltaH"], shape)
    )
    table, white = tags.numbers("LinearizationTable"), tags.numbers("WhiteLevel", [default_white])
    return Levels(
        _black_tile(tags, shape[2]),
        white if len(white) == shape[2] else white[:1],
        Lines(rows, columns) if rows.any() or columns.any() else None,
        linearisation_ops=(Table(table, len(table) - 1),) if len(table) > 1 else (),
    )


def _crop(tags: Tags, shape: Shape) -> Region | None:
    left, top = tags.integers("DefaultCropOrigin", (0, 0))
    width, height = tags.integers("DefaultCropSize", shape[::-1])
    user = tags.numbers("DefaultUserCrop", (0, 0, 1, 1), 4) * [height, width, height, width]
    crop = Region(*(round(edge) for edge in user)).moved(top, left).overlap(Region.whole(shape))
    return crop if min(crop.shape) and crop.shape != shape else None


def _noise(tags: Tags) -> Noise | None:
    terms = tags.numbers("NoiseProfile")
    if terms.size not in (2, 6, 8) or not terms.any() or (terms < 0).any() or (terms > 1).any():
        return None
    pairs = terms.reshape(-1, 2)
    # Some phones write a pair for each of the four Bayer sites.
    pairs = pairs[plane_order(tags)] if len(pairs) == 3 else pairs.mean(0, keepdims=True)
    return Noise.of(*pairs.T)
