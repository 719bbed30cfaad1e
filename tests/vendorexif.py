"""EXIF wrapped as each maker's raw wraps it, without any pixels."""

import io
import struct

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import ImageFileDirectory_v2

MAIN = {Base.Make: "Maker", Base.Model: "Model 1", Base.Copyright: "© 2026 山田".encode()}
CAPTURE = {Base.ISOSpeedRatings: 400, Base.LensModel: "50mm F2", Base.BodySerialNumber: "SN31415"}
POSITION = {GPS.GPSLatitudeRef: "N", GPS.GPSLatitude: (48.0, 8.0, 15.0), GPS.GPSMapDatum: "WGS-84"}
EVERY = MAIN | {IFD.Exif: CAPTURE, IFD.GPSInfo: POSITION}


def tiff(tags, start=b"II*\0", group=None):
    directory = ImageFileDirectory_v2(prefix=start[:2], group=group)
    directory.update(tags)
    return start + (8).to_bytes(4, "little" if start[:2] == b"II" else "big") + directory.tobytes(8)


def jpeg():
    Image.new("L", (8, 8)).save(file := io.BytesIO(), "JPEG", exif=b"Exif\0\0" + tiff(EVERY))
    return file.getvalue()


def box(kind, content):
    return struct.pack(">I4s", len(content) + 8, kind) + content


def cr3():
    canon = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48") + box(b"CNCV", b"CanonCR3_001")
    canon += box(b"CMT1", tiff(MAIN)) + box(b"CMT2", tiff(CAPTURE, group=IFD.Exif))
    canon += box(b"CMT3", tiff({1: "notes"})) + box(b"CMT4", tiff(POSITION, group=IFD.GPSInfo))
    return box(b"ftyp", b"crx \0\0\0\1crx isom") + box(b"moov", box(b"uuid", canon))


def raf():
    header = b"FUJIFILMCCD-RAW ".ljust(84, b"\0") + struct.pack(">2I", 148, len(jpeg()))
    return header.ljust(148, b"\0") + jpeg()


def mrw():
    own = tiff(EVERY, b"MM\0*")
    blocks = b"\0PRD\0\0\0\x18" + bytes(24) + b"\0TTW" + struct.pack(">I", len(own)) + own
    return b"\0MRM" + struct.pack(">I", len(blocks)) + blocks


CONTAINERS = {
    "nef": lambda: tiff(EVERY, b"MM\0*"),
    "orf": lambda: tiff(EVERY, b"IIRO"),
    "big-endian orf": lambda: tiff(EVERY, b"MMOR"),
    "rw2": lambda: tiff({0x2E: jpeg(), Base.Make: "Maker"}, b"IIU\0"),
    "raf": raf,
    "cr3": cr3,
    "mrw": mrw,
}
