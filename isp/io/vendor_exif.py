"""Finds the EXIF in cameras' own raw formats, most of which wrap or disguise a TIFF structure."""

import struct
from collections.abc import Buffer, Iterator
from contextlib import suppress
from io import BytesIO
from typing import Any

from PIL.ExifTags import Base

from isp.errors import InputError
from isp.io import boxes, exif
from isp.io.decoding import decoding

TIFF_MAGIC = {b"II": b"II*\0", b"MM": b"MM\0*"}
RAF_JPEG_POINTER = 84
RW2_JPEG_TAG = 0x2E
CR3_UUID = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48")


def read(data: bytes, libraw: Any = None) -> exif.Tags:
    """Return the EXIF of a raw file, given as its bytes. Damaged EXIF gives no error.

    `libraw`, the file opened by rawpy, adds what only maker notes hold, such as older lenses.
    """
    found, position = _from_libraw(libraw) if libraw else {}, dict[int, Any]()
    with suppress(InputError), decoding():
        for tags, gps in _directories(data):
            found |= {tag: value for tag, value in tags.items() if not _is_blank(value)}
            position |= gps
    return exif.selected(found, position)


def _is_blank(value: Any) -> bool:
    return isinstance(value, str) and not value.strip("\0 ")


def _directories(data: bytes) -> Iterator[tuple[exif.Tags, exif.Tags]]:
    """What `exif.parse` gives for each TIFF structure in the file."""
    if data.startswith(b"FUJIFILM"):
        start, size = struct.unpack_from(">2I", data, RAF_JPEG_POINTER)
        yield _of_jpeg(data[start : start + size])
    elif data[4:11] == b"ftypcrx":
        movie = next(content for kind, content in boxes.split(data) if kind == b"moov")
        canon = next(content for _, content in boxes.split(movie) if content[:16] == CR3_UUID)
        for kind, content in boxes.split(canon[16:]):
            if kind in (b"CMT1", b"CMT2", b"CMT4"):  # the first, Exif and GPS directories
                tags = _of_tiff(content)[0]
                yield ({}, tags) if kind == b"CMT4" else (tags, {})
    elif data.startswith(b"\0MRM"):
        yield _of_tiff(memoryview(data)[data.index(b"\0TTW") + 8 :])
    elif data[:2] in TIFF_MAGIC:
        tags, position = _of_tiff(data)
        yield tags, position
        if data.startswith(b"IIU\0") and RW2_JPEG_TAG in tags:  # its own directories have only part
            yield _of_jpeg(tags[RW2_JPEG_TAG])


def _of_tiff(data: Buffer) -> tuple[exif.Tags, exif.Tags]:
    """ORF and RW2 differ from TIFF in their magic number, which Pillow would refuse."""
    file = BytesIO(data)
    magic = TIFF_MAGIC[file.read(2)]
    file.seek(0)
    file.write(magic)
    file.seek(0)
    return exif.parse(file)


def _of_jpeg(data: bytes) -> tuple[exif.Tags, exif.Tags]:
    return _of_tiff(data[data.index(b"Exif\0\0") + 6 :])


def _from_libraw(raw: Any) -> dict[int, Any]:
    other, lens = raw.other, raw.lens
    tags: dict[int, Any] = {
        Base.ISOSpeedRatings: round(other.iso_speed),
        Base.ExposureTime: other.shutter_speed,
        Base.FNumber: other.aperture,
        Base.FocalLength: other.focal_length,
    }
    # As Pillow gives text: each byte a character.
    texts = {Base.LensMake: lens.make, Base.LensModel: lens.model, Base.Artist: other.artist}
    tags |= {tag: exif.encoded(text).decode("latin-1") for tag, text in texts.items()}
    if other.timestamp and other.timestamp.year > 1980:
        tags[Base.DateTimeOriginal] = other.timestamp.strftime("%Y:%m:%d %H:%M:%S")
    return {tag: value for tag, value in tags.items() if value}
