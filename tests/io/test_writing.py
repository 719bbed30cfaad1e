import io
import struct

import cv2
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


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("space", ["srgb", "display-p3"])
def test_a_colour_managed_viewer_sees_the_scene(raw, scene, suffix, space):
    isp.write(rf.develop(raw, **{"ccm.space": space}), path := raw.with_suffix(suffix), bits=8)
    with Image.open(path) as picture:
        profile = io.BytesIO(picture.info["icc_profile"])
        seen = ImageCms.profileToProfile(picture, profile, ImageCms.createProfile("sRGB"))
    rf.assert_shows(np.asarray(seen) / 255, colour.encode(scene), 0.025)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("gps", [False, True])
def test_exif_is_kept_upright_and_the_position_only_on_request(raw, suffix, gps):
    isp.write(rf.develop(raw), path := raw.with_suffix(suffix), bits=8, gps=gps)
    with Image.open(path) as picture:
        exif = picture.getexif()
        assert (exif[Base.Make], exif[Base.Orientation]) == ("Maker", 1)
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
