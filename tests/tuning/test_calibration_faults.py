"""Calibration refuses or mends what would make it write wrong values."""

import json

import numpy as np
import pytest

import isp
import rawfiles as rf
from isp.engine.steadying import Measured, steady_pipelines
from isp_tuning.calibrate import black, camera_file, chart, colour, noise, shading, white
from isp_tuning.metrics.cielab import lab
from sensors import SHAPE, Sensor, board

FLAT = np.full(3, 0.7)


@pytest.fixture
def bayer(tmp_path):
    return Sensor("bayer", tmp_path).calibrated(black)


def error_of(camera):
    raw = chart.reference() @ np.linalg.inv(rf.CCM).T / rf.GAINS
    rendered = raw * camera.white_balance @ np.transpose(camera.ccm)
    return chart.delta_e(rendered, lab(chart.reference())).mean()


@pytest.mark.parametrize(
    ("part", "change", "cause"),
    [
        ("shading", {"black_level": None}, "no black level is known"),
        ("colour", {"black_level": None}, "no black level is known"),
        ("noise", {"black_level": None}, "no black level is known"),
        ("colour", {"black_level": 0}, "check black_level"),
        ("noise", {"black_level": 0}, "the black level of 0 is wrong"),
        ("shading", {"cfa": "quad"}, "show bayer"),
        ("colour", {"cfa": "GRBG"}, "greens elsewhere"),
        (
            "colour",
            {"white_level": None, "layout": {"width": SHAPE[1], "height": SHAPE[0], "bits": 16}},
            "fit in 12 bits",
        ),
    ],
)
def test_a_wrong_camera_file_is_refused_by_its_cause(cli, bayer, part, change, cause):
    captures = [bayer.shoot("lit", FLAT if part == "shading" else board()[0])]
    captures += [bayer.shoot("dark", np.zeros(3))] * (part == "noise")
    camera_file.update(bayer.camera, change)
    before = bayer.camera.read_bytes()
    status, _, errors = cli("calibrate", part, *captures, "--camera", bayer.camera)
    assert (status, cause in errors, bayer.camera.read_bytes()) == (1, True, before), errors


@pytest.mark.parametrize("pedestal", [0, 168, 256])
def test_developing_finds_a_missing_black_level(tmp_path, pedestal):
    sensor = Sensor("quad", tmp_path)
    sensor.black[:] = pedestal
    shadows = np.linspace(0.01, 0.3, SHAPE[1])[:, None]
    frame = isp.read(sensor.shoot("ramp", shadows), isp.Camera(cfa="quad", white_level=4095))
    record = isp.Pipeline(["black_level"]).plan(frame).record
    assert record.stages[0].black == pedestal
    assert "no black level is known" in record.notices[0]


def test_a_recording_keeps_one_estimate_of_its_black_level(tmp_path):
    sensor = Sensor("bayer", tmp_path)
    sensor.black[:] = 256
    shadows = np.linspace(0.01, 0.3, SHAPE[1])[:, None]
    # The middle frame has no shadows to show it.
    paths = [sensor.shoot(str(i), scene) for i, scene in enumerate([shadows, FLAT, shadows])]
    camera, pipeline = isp.Camera(cfa="bayer", white_level=4095), isp.Pipeline(["black_level"])
    frames = [Measured.of(pipeline.plan(isp.read(path, camera))) for path in paths]
    assert [frame.stages[0].black for frame in frames] == [256, 0, 256]
    assert [each.stages[0].black for each in steady_pipelines(pipeline, frames, 1)] == [256] * 3


@pytest.mark.parametrize(
    ("bits", "top", "black_level", "doubted"),
    [(16, 3000, 256, True), (12, 1023, 64, True), (12, 900, 256, False), (16, 9000, 4096, False)],
)
def test_too_many_bits_are_named(tmp_path, bits, top, black_level, doubted):
    ramp = np.linspace(black_level, 2 * top, 64 * 64).clip(0, top)
    ramp.astype("<u2").tofile(path := tmp_path / "frame.raw")
    layout = {"width": 64, "height": 64, "bits": bits}
    frame = isp.read(path, isp.Camera(layout=layout, cfa="bayer", black_level=black_level))
    assert any("its samples fit in" in notice for notice in frame.meta.notices) == doubted


def test_the_chart_tells_red_from_blue(cli, bayer):
    camera_file.update(bayer.camera, {"cfa": "BGGR"})
    bayer.calibrated(black, shading)
    errors = cli("calibrate", "colour", bayer.shoot("chart", board()[0]), "--camera", bayer.camera)[
        2
    ]
    camera = isp.Camera.load(bayer.camera)
    assert (camera.cfa, "were swapped" in errors, "stale" in errors) == ("bayer:RGGB", True, False)
    np.testing.assert_allclose(np.multiply(camera.shading[0][0], bayer.falloff[0, 0]), 1, atol=0.02)
    assert error_of(camera) < 0.5


def test_uneven_light_stays_out_of_the_matrix(bayer):
    picture, corners = board()
    light = np.exp(np.linspace(-0.6, 0.3, SHAPE[1]))[:, None]
    path = bayer.calibrated(black, shading).shoot("chart", picture * light)
    result = colour.calibrate([path], bayer.camera, corners=corners)
    (fit,) = result.fits
    # The outer patches' centres lie 300 pixels apart.
    assert fit.figures()["light_range"] == pytest.approx(np.expm1(0.9 * 300 / SHAPE[1]), abs=0.02)
    assert error_of(isp.Camera(**{k: v for k, v in result.values.items() if v})) < 0.5
    assert f"patch {chart.patch_name(fit.errors.argmax())}" in result.summary()


def test_a_step_names_those_that_it_makes_stale(cli, bayer):
    dark = bayer.shoot("dark", np.zeros(3))
    later = {"ccm": np.eye(3).tolist(), "noise": {"shot": 1e-4, "read": 1e-7}}
    camera_file.update(bayer.camera, {"black_level": 200} | later)
    for stale in ["colour", "noise"], []:  # the second run changes nothing
        _, output, errors = cli("calibrate", "black", dark, "--camera", bayer.camera, "--json")
        assert json.loads(output)["stale"] == stale
        assert errors.count("stale, since black_level changed") == len(stale)
    assert list(json.loads(output)["sites"]) == ["R", "Gr", "Gb", "B"]


def test_the_white_level_is_where_the_sensor_clips(cli, bayer):
    path = bayer.shoot("over", board(level=4)[0])
    np.save(path, np.load(path).clip(0, 3900))
    assert cli("calibrate", "white", path, "--camera", bayer.camera)[0] == 0
    assert isp.Camera.load(bayer.camera).white_level == 3900
    with pytest.raises(isp.InputError, match="overexpose"):
        white.calibrate([bayer.shoot("flat", FLAT)], bayer.camera)


def test_photosites_that_fill_up_unequally_set_the_white_level_by_the_first(bayer):
    np.save(path := bayer.folder / "over.npy", bayer.rng.normal(3800, 20, SHAPE).astype(np.uint16))
    assert 3720 < white.calibrate([path], bayer.camera).level < 3760


@pytest.mark.parametrize("with_dark", [False, True])
def test_an_extrapolated_read_noise_is_named(bayer, with_dark):
    paths = [bayer.shoot("chart", board()[0]), bayer.shoot("dark", np.zeros(3))][: 1 + with_dark]
    notes = noise.calibrate(paths, bayer.camera).notes
    assert any("add a dark frame" in each for each in notes) != with_dark
