"""Reads a capture's EXIF, chooses what a result keeps of it, and serialises that."""

import struct
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import ImageFileDirectory_v2
from PIL.TiffTags import ASCII, LONG, RATIONAL, SHORT, SIGNED_RATIONAL, UNDEFINED

from isp.errors import InputError
from isp.grid.region import Shape
from isp.io.decoding import decoding

type Tags = Mapping[int, Any]
"""Values by tag number. `IFD.Exif` and `IFD.GPSInfo` each hold such a mapping of their own."""

SOFTWARE = "isp"
MAIN_TAGS: tuple[int, ...] = (Base.Make, Base.Model, Base.DateTime, Base.Artist, Base.Copyright)
# The tags of the Exif directory that are kept, with the types that the standard gives them. Serial
# numbers stay behind, since they identify the owner, and so do maker notes, which can hold a
# position.
CAPTURE_TYPES: dict[int, int] = {
    Base[name]: kind
    for kind, names in {
        ASCII: """DateTimeOriginal DateTimeDigitized OffsetTime OffsetTimeOriginal
            OffsetTimeDigitized SubsecTime SubsecTimeOriginal SubsecTimeDigitized LensMake
            LensModel""",
        SHORT: """ExposureProgram ISOSpeedRatings SensitivityType MeteringMode LightSource Flash
            ExposureMode WhiteBalance FocalLengthIn35mmFilm SceneCaptureType""",
        LONG: "RecommendedExposureIndex",
        RATIONAL: """ExposureTime FNumber ApertureValue MaxApertureValue SubjectDistance
            FocalLength DigitalZoomRatio LensSpecification""",
        SIGNED_RATIONAL: "ShutterSpeedValue BrightnessValue ExposureBiasValue",
        UNDEFINED: "ExifVersion",
    }.items()
    for name in names.split()
}
TYPES: dict[int, int] = {
    **CAPTURE_TYPES,
    Base.ColorSpace: SHORT,
    Base.ExifImageWidth: LONG,
    Base.ExifImageHeight: LONG,
}
SUBDIRECTORIES = (IFD.Exif, IFD.GPSInfo)
SRGB, UNCALIBRATED = 1, 0xFFFF
TIFF_HEADER_SIZE = 8


def read(path: Path) -> Tags:
    """Return the EXIF of a file with a TIFF header. Damaged EXIF gives no tags, and no error."""
    try:
        with decoding(), path.open("rb") as file:
            return selected(*parse(file))
    except InputError:
        return {}


def parse(tiff: BinaryIO) -> tuple[Tags, Tags]:
    """Return the tags of a TIFF structure: its first and Exif directories as one, then its GPS."""
    with warnings.catch_warnings(action="ignore"):
        found = Image.Exif()
        found.load_from_fp(tiff)
        return {**found, **found.get_ifd(IFD.Exif)}, found.get_ifd(IFD.GPSInfo)


def selected(found: Tags, position: Tags) -> Tags:
    """Return those of the tags from `parse` that a result may keep, each where it belongs."""
    texts = *MAIN_TAGS, Base.Software
    main = {tag: found[tag] for tag in texts if isinstance(found.get(tag), str)}
    if Base.LensInfo in found:  # DNG's older tag for the same
        found = {Base.LensSpecification: found[Base.LensInfo], **found}
    return _usable(main, None) | {
        IFD.Exif: _usable({tag: found[tag] for tag in CAPTURE_TYPES if tag in found}, IFD.Exif),
        IFD.GPSInfo: _usable({tag: position[tag] for tag in GPS if tag in position}, IFD.GPSInfo),
    }


def _usable(tags: Tags, group: IFD | None) -> dict[int, Any]:
    """The tags with their text decoded, less those that are blank or do not fit their type."""
    usable = {}
    for tag, value in tags.items():
        if isinstance(value, str):
            # Pillow gives the bytes as Latin-1. What is not UTF-8 is written back as it was, except
            # in the camera's name, which is also printed.
            errors = "replace" if tag in (Base.Make, Base.Model) else "surrogateescape"
            value = value.encode("latin-1").decode("utf-8", errors).rstrip("\0 ")
        try:
            with decoding():
                _directory({tag: value}, group, 0)
        except InputError:
            continue
        if value not in ("", ()):
            usable[tag] = value
    return usable


def for_output(tags: Tags, orientation: int, gps: bool) -> Tags:
    """Return the tags for a result stored in this EXIF orientation. `gps` keeps the position."""
    kept = {tag: value for tag, value in tags.items() if value and (gps or tag != IFD.GPSInfo)}
    if IFD.Exif in kept:
        kept[IFD.Exif] = {Base.ExifVersion: b"0232", **kept[IFD.Exif]}
    return kept | {Base.Orientation: orientation, Base.Software: SOFTWARE}


def for_picture(tags: Tags, shape: Shape, srgb: bool) -> Tags:
    """Add a finished picture's size, (rows, columns) as stored, and whether it is in sRGB."""
    own: Tags = {
        Base.ExifVersion: b"0232",
        Base.ColorSpace: SRGB if srgb else UNCALIBRATED,
        Base.ExifImageWidth: shape[1],
        Base.ExifImageHeight: shape[0],
    }
    return {**tags, IFD.Exif: {**own, **tags.get(IFD.Exif, {})}}


def to_bytes(tags: Tags) -> bytes:
    """Serialise tags as a little-endian TIFF structure, which pictures other than TIFF embed."""
    # Many readers expect the first directory right after the header, so it is laid out twice.
    main = {tag: 0 if tag in SUBDIRECTORIES else value for tag, value in tags.items()}
    rest, offsets = subdirectories(tags, TIFF_HEADER_SIZE + len(_directory(main, None, 0)))
    first = _directory(main | offsets, None, TIFF_HEADER_SIZE)
    return struct.pack("<2sHI", b"II", 42, TIFF_HEADER_SIZE) + first + rest


def subdirectories(tags: Tags, start: int) -> tuple[bytes, dict[int, int]]:
    """Serialise the Exif and GPS directories for the even offset `start` of a little-endian TIFF.

    Returns their bytes, and the offset of each by the tag that points to it.
    """
    data, offsets = b"", dict[int, int]()
    for group in SUBDIRECTORIES:
        if group in tags:
            offsets[group] = start + len(data)
            data += _directory(tags[group], group, offsets[group])
    return data, offsets


def encoded(text: str) -> bytes:
    """Return text as stored: in UTF-8, which the Metadata Working Group advises for ASCII tags."""
    return text.encode("utf-8", "surrogateescape")


def _directory(tags: Tags, group: IFD | None, offset: int) -> bytes:
    directory = ImageFileDirectory_v2(prefix=b"II", group=group)
    with warnings.catch_warnings(action="ignore"):
        for tag, value in tags.items():
            if tag in TYPES:  # Pillow would go by the value, and call a positive one unsigned
                directory.tagtype[tag] = TYPES[tag]
            if tag == Base.ISOSpeedRatings and isinstance(value, int):
                value = min(value, 0xFFFF)  # as the standard asks
            directory[tag] = encoded(value) if isinstance(value, str) else value
        return directory.tobytes(offset)
