"""EXIF, from each kind of raw to each kind of picture."""

import struct

import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import IFDRational

import isp
import rawfiles as rf
from isp.io import exif, vendor, vendor_exif
from vendorexif import CAPTURE, CONTAINERS, MAIN, POSITION, tiff

SUFFIXES = [".jpg", ".png", ".tif", ".avif", ".jxl"]
SRATIONAL = 10


def picture(tags, **meta):
    frame = isp.Frame.from_rgb(rf.smooth_picture((24, 40)))
    return isp.Frame(frame.pixels, frame.meta.replace(exif=tags, **meta))


def stored(path):
    """The file's TIFF structure, found without the product's code."""
    data = path.read_bytes()
    if path.suffix == ".tif":
        return data
    if path.suffix == ".jxl":
        start = data.index(b"Exif")
        return data[start + 8 : start - 4 + int.from_bytes(data[start - 4 : start])]
    with Image.open(path) as opened:
        opened.load()
        return opened.info["exif"].removeprefix(b"Exif\0\0")


def entries(data, pointer=None):
    """Each tag's type and the bytes from its value on, in a directory of a little-endian TIFF."""
    (at,) = struct.unpack_from("<I", entries(data)[pointer][1] if pointer else data[4:])
    found = {}
    for place in range(at + 2, at + 2 + 12 * data[at], 12):
        tag, kind, count, offset = struct.unpack_from("<2H2I", data, place)
        size = count * {3: 2, 4: 4, 5: 8, 10: 8}.get(kind, 1)
        found[tag] = kind, data[offset if size > 4 else place + 8 :][:size]
    return found


@pytest.mark.parametrize("kind", CONTAINERS)
def test_vendor_raws_keep_their_exif(kind):
    tags = vendor_exif.read(CONTAINERS[kind]())
    assert {tag: tags[tag] for tag in MAIN} == MAIN | {Base.Copyright: "© 2026 山田"}
    assert tags[IFD.Exif] == {t: v for t, v in CAPTURE.items() if t != Base.BodySerialNumber}
    assert tags[IFD.GPSInfo] == POSITION


@pytest.mark.parametrize("kind", CONTAINERS)
def test_a_raw_cut_inside_its_exif_is_no_error(kind):
    assert vendor_exif.read(CONTAINERS[kind]()[:14]) == {IFD.Exif: {}, IFD.GPSInfo: {}}


def test_the_vendor_reader_takes_exif_along(dng, scene):
    tags = {Base.Make: ("s", 0, "Maker"), Base.Model: ("s", 0, "Model")}
    path = dng(rf.codes(rf.sensor(scene, "RGGB")), "RGGB", tags)
    frame = vendor.read(path, path.read_bytes()[:32], headerless=True)
    assert frame.meta.capture.exif[Base.Model] == "Model"


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("text", ["© 2026 山田".encode(), "© Müller".encode("latin-1")])
def test_text_keeps_its_bytes(tmp_path, suffix, text):
    source = tiff({Base.Copyright: text, IFD.Exif: {Base.LensModel: text}})
    isp.write(picture(vendor_exif.read(source)), path := tmp_path / f"a{suffix}")
    assert entries(stored(path))[Base.Copyright] == (2, text + b"\0")
    assert entries(stored(path), IFD.Exif)[Base.LensModel] == (2, text + b"\0")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_apex_values_are_signed(tmp_path, suffix):
    values = {Base.ShutterSpeedValue: 7, Base.BrightnessValue: -2, Base.ExposureBiasValue: 0}
    capture = {tag: IFDRational(value) for tag, value in values.items()}
    isp.write(picture({IFD.Exif: capture}), path := tmp_path / f"a{suffix}")
    found = entries(stored(path), IFD.Exif)
    for tag, value in values.items():
        assert found[tag] == (SRATIONAL, struct.pack("<2i", value, 1))


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(("space", "code"), [("srgb", 1), ("adobe-rgb", 0xFFFF)])
def test_colour_space_and_size_are_the_result_s(tmp_path, suffix, space, code):
    isp.write(picture({}, space=space), path := tmp_path / f"a{suffix}")
    found = entries(stored(path), IFD.Exif)
    tags = Base.ColorSpace, Base.ExifImageWidth, Base.ExifImageHeight
    assert [int.from_bytes(found[tag][1], "little") for tag in tags] == [code, 40, 24]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("gps", [False, True])
def test_the_position_is_written_only_on_request(tmp_path, suffix, gps):
    tags = vendor_exif.read(CONTAINERS["cr3"]())
    isp.write(picture(tags), path := tmp_path / f"a{suffix}", gps=gps)
    found = Image.Exif()
    found.load(stored(path))
    assert found[Base.Make] == MAIN[Base.Make]
    assert found.get_ifd(IFD.GPSInfo) == (POSITION if gps else {})
    assert (POSITION[GPS.GPSMapDatum].encode() in path.read_bytes()) == gps
    assert CAPTURE[Base.BodySerialNumber].encode() not in path.read_bytes()


def test_one_malformed_tag_does_not_cost_the_others():
    capture = {Base.FNumber: "wide", Base.ISOSpeedRatings: 102400, Base.Flash: 16}
    tags = exif.selected({Base.Make: "Maker", **capture}, {})
    assert tags[IFD.Exif] == {Base.ISOSpeedRatings: 102400, Base.Flash: 16}
    found = entries(exif.to_bytes(tags), IFD.Exif)
    assert found[Base.ISOSpeedRatings] == (3, b"\xff\xff")
