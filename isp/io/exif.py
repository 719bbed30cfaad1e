"""Carries a capture's EXIF from the raw to the result."""

import struct
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tifffile
from PIL import Image, TiffImagePlugin
from PIL.ExifTags import GPS as Gps
from PIL.ExifTags import IFD, Base

from isp.errors import InputError
from isp.io.decoding import decoding

type Tags = Mapping[int, Any]

MAIN = (Base.Make, Base.Model, Base.DateTime, Base.Artist, Base.Copyright)
# What tells of the capture. Serial numbers stay behind, since they identify the owner, and so do
# maker notes, which can hold a position.
CAPTURE = tuple(
    Base[name]
    for name in [
        "ExposureTime",
        "FNumber",
        "ExposureProgram",
        "ISOSpeedRatings",
        "SensitivityType",
        "RecommendedExposureIndex",
        "ExifVersion",
        "DateTimeOriginal",
        "DateTimeDigitized",
        "OffsetTime",
        "OffsetTimeOriginal",
        "OffsetTimeDigitized",
        "ShutterSpeedValue",
        "ApertureValue",
        "BrightnessValue",
        "ExposureBiasValue",
        "MaxApertureValue",
        "SubjectDistance",
        "MeteringMode",
        "LightSource",
        "Flash",
        "FocalLength",
        "SubsecTime",
        "SubsecTimeOriginal",
        "SubsecTimeDigitized",
        "ExposureMode",
        "WhiteBalance",
        "DigitalZoomRatio",
        "FocalLengthIn35mmFilm",
        "SceneCaptureType",
        "LensSpecification",
        "LensMake",
        "LensModel",
    ]
)
# tifffile writes no pointer to another directory, so these stand in until the file is complete.
STAND_INS = {IFD.Exif: IFD.Exif - 1, IFD.GPSInfo: IFD.GPSInfo - 1}


def read(path: Path) -> Tags:
    """Of any file with a TIFF header. EXIF that is damaged is no reason to refuse a picture."""
    try:
        with decoding(), path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            found = Image.Exif()
            found.load_from_fp(file)
            every = {**found, **found.get_ifd(IFD.Exif)}
            tags: dict[int, Any] = {
                tag: every[tag] for tag in MAIN if isinstance(every.get(tag), str)
            }
            tags[IFD.Exif] = {tag: every[tag] for tag in CAPTURE if tag in every}
            tags[IFD.GPSInfo] = {
                t: v for t, v in found.get_ifd(IFD.GPSInfo).items() if t in list(Gps)
            }
            to_bytes(tags)
            return tags
    except InputError:
        return {}


def of_libraw(other: Any) -> Tags:
    """The little that LibRaw tells of a file with no TIFF header."""
    capture = {
        Base.ISOSpeedRatings: min(round(other.iso_speed), 65535),
        Base.ExposureTime: other.shutter_speed,
        Base.FNumber: other.aperture,
        Base.FocalLength: other.focal_length,
    }
    if other.timestamp and other.timestamp.year > 1980:
        capture[Base.DateTimeOriginal] = other.timestamp.strftime("%Y:%m:%d %H:%M:%S")
    return {IFD.Exif: {tag: value for tag, value in capture.items() if value}}


def for_output(tags: Tags, orientation: int, gps: bool) -> Tags:
    kept = {tag: value for tag, value in tags.items() if value and (gps or tag != IFD.GPSInfo)}
    return kept | {Base.Orientation: orientation, Base.Software: "isp"}


def to_bytes(tags: Tags) -> bytes:
    """As JPEG and PNG embed it, from the TIFF header on."""
    exif = Image.Exif()
    exif.update({tag: dict(value) if tag in STAND_INS else value for tag, value in tags.items()})
    return exif.tobytes().removeprefix(b"Exif\0\0")


def write_tiff(path: Path, pixels: Any, tags: Tags, extra: list[Any], **options: Any) -> None:
    """A little-endian TIFF with EXIF and the `extra` tags, as tifffile takes them."""
    entries = [(Base.Orientation, "H", 1, tags[Base.Orientation], True), *extra]
    entries += [
        (tag, "s", 0, tags[tag].encode("latin-1", "replace"), True) for tag in MAIN if tag in tags
    ]
    directories = [tag for tag in STAND_INS if tag in tags and pixels.nbytes < 2**32 - 2**25]
    entries += [(STAND_INS[tag], "I", 1, 0, True) for tag in directories]
    tifffile.imwrite(
        path, pixels, byteorder="<", metadata=None, software="isp", extratags=entries, **options
    )
    with tifffile.TiffFile(path) as tiff:
        places = [tiff.pages.first.tags[STAND_INS[tag]].offset for tag in directories]
    with path.open("r+b") as file:
        for tag, place in zip(directories, places):
            directory = TiffImagePlugin.ImageFileDirectory_v2(prefix=b"II", group=tag)
            directory.update(tags[tag])
            file.write(bytes(file.seek(0, 2) % 2))
            start = file.tell()
            file.write(directory.tobytes(start))
            file.seek(place)
            file.write(struct.pack("<HHII", tag, 4, 1, start))
