"""Lens corrections from Lensfun, held against Lensfun's own at full size."""

import sys

import cv2
import lensfunpy
import numpy as np
import pytest
from PIL.ExifTags import IFD, Base

import isp
from isp.grid.fields import Mesh
from isp_stages.geometry import lensfun

SHAPE = (600, 900)
LENS = "Canon EF 24-105mm f/4L IS USM"
STAGES = ["black_level", {"demosaic": {"method": "bilinear", "denoise": 0}}]


def exif(make="Canon", model="Canon EOS 6D", lens="EF24-105mm f/4L IS USM", focal=24.0, **more):
    own = {Base.LensModel: lens, Base.FocalLength: focal, Base.FNumber: 4.0}
    own |= {Base[name]: value for name, value in more.items()}
    return {Base.Make: make, Base.Model: model, IFD.Exif: own}


def raw(**meta):
    y, x = np.indices(SHAPE)
    mosaic = 0.2 + 0.1 * np.sin(y / 15) * np.sin(x / 15)
    return isp.Frame.from_mosaic(mosaic, **{"exif": exif()} | meta)


def plan(frame, **parameters):
    return isp.Pipeline([*STAGES, {"lens_profile": parameters}]).plan(frame)


def summary(planned):
    return planned.record.stages[-1].summary(planned.source)


def test_the_result_is_lensfuns_own():
    before, planned = isp.Pipeline(STAGES).run(raw()).pixels, plan(raw())
    modifier = lensfunpy.Modifier(lensfun.lenses_named(LENS)[0], 1.005, *SHAPE[::-1])
    modifier.initialize(24, 4, pixel_format=np.float32, flags=-1 ^ int(lensfunpy.ModifyFlags.TCA))
    expected = before.copy()
    modifier.apply_color_modification(expected)
    expected = cv2.remap(expected, modifier.apply_geometry_distortion(), None, cv2.INTER_CUBIC)
    found = planned.develop().pixels
    assert abs(found - before).max() > 0.3
    np.testing.assert_allclose(found[3:-3, 3:-3], expected[3:-3, 3:-3], rtol=0.02)
    np.testing.assert_allclose(planned.develop(tile=97).pixels, found, atol=1e-4)
    assert summary(planned) == f"vignetting and distortion of {LENS}"


def test_a_large_frame_follows_the_published_formula():
    a, b, c = lensfun.lenses_named(LENS)[0].interpolate_distortion(24).terms
    (mapping,) = lensfun.Optics(LENS, 24, 4, 1, (4001, 6001)).distortion().mappings
    radii = np.linspace(0, 3600, 500)
    _, x = mapping(2000 + radii * 0.555, 3000 + radii * 0.832)

    def formula(scale):
        r = scale * radii / 2000
        return 2000 * r * (a * r**3 + b * r**2 + c * r + 1 - a - b - c)

    scales = np.linspace(0.95, 1.05, 10001)
    assert min(abs((x - 3000) / 0.832 - formula(scale)).max() for scale in scales) < 0.3


def test_a_blown_sky_stays_white_from_the_centre_to_the_corners():
    frame = raw(neutral=np.array([0.5, 1, 0.6]))
    frame.pixels[:300] = 1
    assert isp.Pipeline.load("fast").run(frame).pixels[:250].min() > 0.99


@pytest.mark.parametrize(
    ("tags", "names"),
    [
        (exif(), [LENS]),
        (exif(focal=147.0), []),  # behind a converter
        (exif(lens="50mm", focal=50.0), []),
        (exif(lens="EF70-200mm f/2.8L IS III USM", focal=200.0), []),
        (exif(model="Canon EOS 0"), []),
        (exif("SONY", "ILCE-7C", "FE 28-60mm F4-5.6", 37.0), ["FE 28-60mm f/4-5.6"]),
        (exif("SONY", "ILCE-7C", "----", 37.0), []),
        (exif("LG Mobile", "LG-H815", "", 4.42), ["LG G4 & compatibles"]),
        (exif(lens=b"\xff", focal=(1, 2), LensSpecification=3), []),
    ],
)
def test_the_exif_chooses_the_lens(tags, names):
    assert lensfun.candidates(lensfun.Shot.of(tags)) == names


@pytest.mark.parametrize(
    "lens",
    [{"lens": "18.0-55.0 mm f/3.5-5.6"}, {"lens": "", "LensSpecification": (18, 55, 3.5, 5.6)}],
)
def test_a_lens_in_doubt_is_left_to_the_user(lens):
    frame = raw(exif=exif("NIKON CORPORATION", "NIKON D5000", **lens))
    name = "Nikon AF-S DX Zoom-Nikkor 18-55mm f/3.5-5.6G VR"
    assert not plan(frame).steps[-1].ops
    assert name in plan(frame).record.notices[-1]
    assert plan(frame, lens=name.lower()).steps[-1].ops


def test_a_crop_mode_is_corrected_less():
    cropped = raw(exif=exif(FocalLengthIn35mmFilm=38))
    whole, part = (plan(f, distortion=False).develop().pixels[2, 2, 1] for f in (raw(), cropped))
    assert 0.21 < part < 0.7 * whole


def test_nothing_is_corrected_twice(tmp_path):
    shading = (Mesh.spanning(np.ones((1, 1, 2, 2, 1)), SHAPE),)
    assert summary(plan(raw(shading=shading))) == f"distortion of {LENS}"
    isp.write(raw(), tmp_path / "ours.dng")
    assert not plan(isp.read(tmp_path / "ours.dng")).steps[-1].ops
    assert not plan(raw(), distortion=False, vignetting=False).steps[-1].ops


def test_vignetting_comes_back_in_reverse():
    pipeline = isp.Pipeline([*STAGES, {"lens_profile": {"lens": LENS, "distortion": False}}])
    grey = isp.Frame.from_rgb(np.full((60, 90, 3), 0.5), isp.Domain.CAMERA_RGB)
    made = pipeline.reverse(grey, raw().meta)
    assert made.pixels[0, 0, 0] < 0.3
    np.testing.assert_allclose(pipeline.run(made).pixels[4:-4, 4:-4], 0.5, atol=0.01)


@pytest.mark.parametrize(
    ("tags", "lens", "message"),
    [
        (exif(), "Canon 24-105 f/4L IS USM", f"nearest are '{LENS}'"),
        ({}, LENS, "focal_length"),
        (exif(model="?"), LENS, "crop_factor"),
    ],
)
def test_what_is_missing_is_named(tags, lens, message):
    with pytest.raises(isp.SettingsError, match=message):
        plan(raw(exif=tags), lens=lens)


def test_without_the_extra_only_a_named_lens_fails(monkeypatch):
    monkeypatch.setitem(sys.modules, "lensfunpy", None)
    assert not plan(raw()).steps[-1].ops
    with pytest.raises(isp.UnavailableError, match="lens extra"):
        plan(raw(), lens=LENS)
