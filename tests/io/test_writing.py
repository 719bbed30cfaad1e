import io
import struct

import cv2
import imagecodecs
import numpy as np
import pytest
import rawpy
import tifffile
from PIL import Image, ImageCms
from PIL.ExifTags import IFD, Base

import isp
import rawfiles as rf
from isp import colour

CAPTURE = {
    Base.Make: "Maker",
    IFD.Exif: {Base.ISOSpeedRatings: 400, Base.ExposureTime: 0.01},
    IFD.GPSInfo: {1: "N", 2: (48.0, 8.0, 15.0)},
}


@pytest.fixture
def raw(tmp_path, scene):
    """A Quad DNG, stored on its side, with EXIF and a position."""
    like = rf.CAMERA.metadata("quad").replace(exif=CAPTURE, orientation=6)
    stages = ["black_level", "white_balance", "demosaic", "ccm", "orient"]
    isp.write(isp.Pipeline(stages).reverse(scene, like), tmp_path / "in.dng", gps=True)
    return tmp_path / "in.dng"


@pytest.mark.parametrize(
    ("name", "bits", "kind"),
    [("a.png", 16, "u2"), ("a.tif", None, "u2"), ("a.TIFF", 32, "f4"), ("a.npy", None, "f4")],
)
def test_deep_formats_stay_linear(raw, scene, name, bits, kind):
    isp.write(rf.develop(raw), path := raw.with_name(name), bits=bits)
    readers = {".npy": np.load, ".png": lambda p: cv2.imread(str(p), -1)[..., ::-1]}
    pixels = readers.get(path.suffix, tifffile.imread)(path)
    assert pixels.dtype == kind
    rf.assert_shows(pixels / (65535 if kind == "u2" else 1), scene)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".avif"])
@pytest.mark.parametrize("space", colour.SPACES)
def test_a_colour_managed_viewer_sees_the_scene(raw, scene, suffix, space):
    isp.write(rf.develop(raw, **{"ccm.space": space}), path := raw.with_suffix(suffix), bits=8)
    with Image.open(path) as picture:
        profile = io.BytesIO(picture.info["icc_profile"])
        seen = ImageCms.profileToProfile(picture, profile, ImageCms.createProfile("sRGB"))
    rf.assert_shows(np.asarray(seen) / 255, colour.encode(scene), 0.025)


@pytest.mark.parametrize(
    ("space", "name", "gamma"),
    [
        ("adobe-rgb", "Adobe RGB (1998)", 563 / 256),
        ("rec2020", "Rec. 2020", 2.4),
        ("prophoto", "ProPhoto RGB", 1.8),
    ],
)
def test_a_wide_space_has_its_own_curve_and_a_named_profile(cli, raw, space, name, gamma):
    path = raw.with_suffix(".tif")
    assert cli("run", "fast", raw, "-o", path, "--space", space)[0] == 0
    expected = isp.Pipeline.load("fast", {"ccm.space": space}).run(isp.read(raw))
    with tifffile.TiffFile(path) as tiff:
        pixels, icc = tiff.asarray() / 65535, tiff.pages.first.iccprofile
    np.testing.assert_allclose(pixels**gamma, colour.decode(expected.pixels), atol=1e-4)
    assert name in ImageCms.getProfileDescription(io.BytesIO(icc))


@pytest.mark.parametrize(
    ("name", "bits"), [("a.avif", n) for n in (8, 10, 12)] + [("a.jxl", n) for n in (8, 16, 32)]
)
@pytest.mark.parametrize("quality", [95, 100])
def test_avif_and_jpeg_xl_hold_the_picture_upright(tmp_path, name, bits, quality):
    picture = rf.smooth_picture((40, 56))
    frame = isp.Frame.from_rgb(np.rot90(picture))
    frame = isp.Frame(frame.pixels, frame.meta.replace(orientation=6))
    isp.write(frame, tmp_path / name, bits=bits, quality=quality)
    white = 2**bits - 1 if bits < 32 else 1
    found = imagecodecs.imread(tmp_path / name) / white
    if quality == 100:
        np.testing.assert_allclose(found, picture, atol=0.501 / 2**bits + 0.5 / 4**bits + 1e-7)
    else:
        assert 40 < rf.psnr(found, picture) < 80


@pytest.mark.parametrize(("name", "bits", "expected"), [("a.avif", 10, 1023), ("a.jxl", 32, 3)])
def test_highlights_clip_in_integers_and_survive_in_floats(tmp_path, name, bits, expected):
    bright = isp.Frame.from_rgb(np.full((16, 16, 3), 3.0), isp.Domain.WORKING_RGB)
    isp.write(bright, tmp_path / name, bits=bits)
    np.testing.assert_allclose(imagecodecs.imread(tmp_path / name), expected, rtol=0.01)


@pytest.mark.parametrize("space", colour.SPACES)
def test_jpeg_xl_tells_its_decoder_the_space(raw, scene, space):
    isp.write(rf.develop(raw, **{"ccm.space": space}), path := raw.with_suffix(".jxl"), bits=8)
    data = path.read_bytes()
    seen = imagecodecs.jpegxl_decode(data, primaries="srgb", whitepoint="d65", transfer="srgb")
    rf.assert_shows(seen / 255, colour.encode(scene), 0.025)
    own = colour.encode(scene @ colour.conversion("srgb", space).T)
    rf.assert_shows(imagecodecs.jpegxl_decode(data) / 255, own, 0.025)


def test_avif_keeps_colour_at_full_resolution(tmp_path):
    stripes = np.tile([[0.8, 0.3, 0.3], [0.3, 0.5, 0.8]], (32, 16, 1))
    isp.write(isp.Frame.from_rgb(stripes), tmp_path / "a.avif")
    np.testing.assert_allclose(imagecodecs.imread(tmp_path / "a.avif") / 1023, stripes, atol=0.02)


@pytest.mark.parametrize("suffix", [".avif", ".jxl"])
def test_a_mosaic_is_written_as_grey(tmp_path, suffix):
    mosaic = rf.smooth_picture((40, 56))[..., 0]
    isp.write(isp.Frame.from_mosaic(mosaic), path := tmp_path / f"a{suffix}", bits=8)
    assert rf.psnr(imagecodecs.imread(path) / 255, colour.encode(mosaic)) > 40


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".avif"])
@pytest.mark.parametrize("gps", [False, True])
def test_exif_is_kept_upright_and_the_position_only_on_request(raw, suffix, gps):
    isp.write(rf.develop(raw), path := raw.with_suffix(suffix), bits=8, gps=gps)
    with Image.open(path) as picture:
        exif = picture.getexif()
        assert (exif[Base.Make], exif.get(Base.Orientation, 1)) == ("Maker", 1)
        assert exif.get_ifd(IFD.Exif)[Base.ISOSpeedRatings] == 400
        assert exif.get_ifd(IFD.GPSInfo) == (CAPTURE[IFD.GPSInfo] if gps else {})


REMOSAIC = list(isp.Pipeline.load("remosaic").stages)


@pytest.mark.parametrize(
    "stages",
    [
        REMOSAIC,
        isp.Pipeline.load("remosaic", {"demosaic.method": "remosaic"}).stages,
        REMOSAIC[:-1],
        ["black_level", "white_balance", {"exposure": {"stops": 2}}, "demosaic"],
    ],
    ids=["network", "classical", "linear raw", "with gains"],
)
def test_libraw_opens_our_dngs_with_the_right_colours(raw, scene, stages):
    isp.write(isp.Pipeline(stages).plan(isp.read(raw)), path := raw.with_name("out.dng"))
    with rawpy.imread(str(path)) as opened:
        options = {"gamma": (1, 1), "output_bps": 16, "adjust_maximum_thr": 0}
        seen = opened.postprocess(use_camera_wb=True, no_auto_bright=True, **options)
    rf.assert_shows(seen / 65535, scene, 0.01)


@pytest.mark.parametrize(
    "stages",
    [REMOSAIC, REMOSAIC[:-1], [], ["black_level", {"demosaic": {"denoise": 0}}, "mosaic"]],
    ids=["remosaic", "linear raw", "nothing", "shading pending"],
)
def test_no_correction_is_lost_or_applied_twice(dng, scene, stages):
    rng, (height, width) = np.random.default_rng(0), scene.shape[:2]
    table = rng.normal([0, 1, 1], [5, 0.05, 0.05], (2, 6, 3, 3))
    shading = rf.gain_map(rf.area(0, 0, height, width), rng.uniform(1, 1.3, (3, 3)))
    gains = struct.pack("<2I4dI5f", 2, 2, 1, 1, 0, 0, 1, 0, 1, 0, 0, 0) + struct.pack(
        "<4f", 1, 1.1, 1.2, 0.9
    )
    tags = {
        274: rf.numbers(8, "H"),
        50720: rf.numbers([144, 96]),
        50730: rf.rational(-0.5),
        50937: rf.numbers([6, 3, 1]),
        50938: rf.numbers(table[0], "f"),
        50940: rf.numbers([0, 0, 0.3, 0.4, 1, 1], "f"),
        50981: rf.numbers([6, 3, 2]),
        50982: rf.numbers(table, "f"),
        51009: rf.opcodes(shading),
        51022: rf.opcodes((3, struct.pack(">7d", 0.3, 0, 0, 0, 0, 0.5, 0.5))),
        52525: rf.undefined(gains),
    }
    source = dng(rf.codes(rf.sensor(scene, "quad")), "quad", tags)
    isp.write(isp.Pipeline(stages).plan(isp.read(source)), path := source.with_name("out.dng"))
    before, after = (isp.Pipeline.load("fast").run(isp.read(each)) for each in (source, path))
    rf.assert_shows(after, np.asarray(before), 0.01)


def test_a_failed_write_leaves_the_old_file_and_no_litter(raw):
    (path := raw.with_name("old.dng")).write_bytes(b"old")
    with pytest.raises(isp.OutputError, match="mosaic or camera RGB"):
        isp.write(rf.develop(raw), path)
    assert path.read_bytes() == b"old"
    assert sorted(raw.parent.iterdir()) == [raw, path]


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize(("bits", "channels"), [(8, 3), (16, 3), (8, 1), (16, 1)])
def test_a_picture_of_many_bands_is_stored_exactly(tmp_path, suffix, bits, channels):
    codes = np.random.default_rng(0).integers(0, 2**bits, (1111, 13, channels), f"uint{bits}")
    meta = isp.Frame.from_rgb(np.zeros((1111, 13, 3))).meta
    meta = meta if channels == 3 else meta.replace(channels=1, domain=isp.Domain.MOSAIC)
    frame = isp.Frame(codes / np.float32(2**bits - 1), meta)
    isp.write(frame, path := tmp_path / f"a{suffix}", bits=bits)
    np.testing.assert_array_equal(np.atleast_3d(imagecodecs.imread(path)), codes)
