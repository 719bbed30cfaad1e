from copy import replace

import numpy as np
import pytest

import isp
import rawfiles as rf
from isp_tuning.calibrate import black, camera_file, chart, colour, noise, shading
from isp_tuning.metrics.cielab import lab
from sensors import HOT, READ, SHAPE, SHOT, Sensor, board


@pytest.fixture
def quad(tmp_path):
    return Sensor("quad", tmp_path)


@pytest.mark.parametrize(("cfa", "angle"), list(zip(rf.CFAS, [0, 180, 90, 25])))
def test_a_sensor_is_recovered_from_three_captures(cli, tmp_path, cfa, angle):
    sensor = Sensor(cfa, tmp_path)
    scenes = {"dark": np.zeros(3), "flat": np.full(3, 0.7), "chart": board(angle)[0]}
    dark, flat, picture = (sensor.shoot(*each) for each in scenes.items())
    steps = {
        "black": [dark, sensor.shoot("dark2", np.zeros(3))],
        "shading": [flat],
        "colour": [picture],
        "noise": [dark, flat, picture],
    }
    for part, paths in steps.items():
        status, _, errors = cli("calibrate", part, *paths, "--camera", sensor.camera)
        assert status == 0, errors
        assert (tmp_path / f"camera_{part}.png").stat().st_size > 5000
    found = isp.Camera.load(sensor.camera)
    np.testing.assert_allclose(found.black_level, sensor.black, atol=0.1)
    assert list(map(list, found.defects)) == HOT

    grey = isp.Frame(
        np.full((*SHAPE, 1), 0.25, np.float32),
        found.metadata(shape=SHAPE).replace(domain=isp.Domain.MOSAIC),
    )
    shading_gains, block_gains = (
        4 * np.asarray(isp.Stage.named(name)(grey)) for name in ("lens_shading", "block_gains")
    )
    np.testing.assert_allclose(shading_gains * rf.mosaic(sensor.falloff, cfa), 1, atol=0.01)
    np.testing.assert_allclose(block_gains * sensor.response, 1, atol=0.01)

    raw = chart.reference() @ np.linalg.inv(rf.CCM).T / rf.GAINS
    rendered = raw * found.white_balance @ np.transpose(found.ccm)
    assert chart.delta_e(rendered, lab(chart.reference())).mean() < 0.5
    np.testing.assert_allclose(np.sum(found.ccm, 1), 1)
    assert (found.noise.shot, found.noise.read) == pytest.approx((SHOT, READ), rel=0.1)
    for line in (
        "# My sensor",
        f"cfa: {cfa}  # from the data sheet",
        "# a guess",
        "# Checked twice.\nwhite_level",
        "orientation: 3",
    ):
        assert line in sensor.camera.read_text()


def test_corners_in_any_order_and_a_mirrored_chart(quad):
    picture, corners = board(10)
    path = quad.calibrated(black, shading).shoot("chart", picture[:, ::-1])
    corners[:, 0] = SHAPE[1] - 1 - corners[:, 0]
    (fit,) = colour.calibrate([path], quad.camera, corners=corners[[2, 0, 3, 1]]).fits
    assert fit.errors.mean() < fit.left_out.mean() < 0.5


def test_matrices_are_interpolated_by_temperature(quad):
    warm, warm_gains = (
        rf.CCM + np.array([[0.2, -0.2, 0], [0, 0, 0], [-0.1, -0.3, 0.4]]),
        [1.3, 1, 2.4],
    )
    quad.calibrated(black, shading)
    paths = [
        quad.shoot("chart_d65", board()[0]),
        quad.shoot("chart 2800K", board()[0], warm, warm_gains),
    ]
    camera_file.update(quad.camera, colour.calibrate(paths, quad.camera).values)
    profile = isp.read(paths[0], quad.camera).meta.capture.profile
    cold, between, hot = (
        profile.matrix(1 / np.array(gains)) for gains in (rf.GAINS, [1.6, 1, 1.9], warm_gains)
    )
    np.testing.assert_allclose([cold, hot], [rf.CCM, warm], atol=0.03)
    assert cold[2, 2] + 0.1 < between[2, 2] < hot[2, 2] - 0.1
    with pytest.raises(isp.InputError, match="--temperature"):
        colour.calibrate([quad.shoot("chart", board()[0])], quad.camera)


def test_noise_for_each_gain_steers_the_frames_of_that_gain(quad):
    quad.calibrated(black)
    for gain in 1, 4:
        paths = [
            quad.shoot(f"n{i}", np.full(3, level), gain=gain) for i, level in enumerate([0, 0.6])
        ]
        camera_file.update(quad.camera, noise.calibrate(paths, quad.camera, [gain]).values)
    camera = isp.Camera.load(quad.camera)
    assert "gain is unknown" in isp.read(paths[0], camera).meta.notices[0]
    found = isp.read(paths[0], replace(camera, gain=2)).meta.noise
    assert (found.shot[0], found.read[0]) == pytest.approx((2 * SHOT, 4 * READ), rel=0.1)


@pytest.mark.parametrize(
    ("part", "scene", "cause"),
    [
        ("black", np.full(3, 0.3), "not a dark frame"),
        ("shading", np.full(3, 1.5), "clipped"),
        ("shading", np.full(3, 0.01), "too dark"),
        ("shading", board()[0] + 0.1, "not a flat field"),
        ("colour", np.full(3, 0.4), "no ColorChecker"),
        ("colour", board(level=1.7)[0], "clipped"),
        ("colour", board(level=0.01)[0], "too dark"),
        ("noise", np.zeros(3), "too dark"),
        ("noise", np.full(3, 9), "clipped"),
    ],
)
def test_a_bad_capture_is_named_and_changes_nothing(cli, quad, part, scene, cause):
    before = quad.calibrated(black).camera.read_bytes()
    status, _, errors = cli("calibrate", part, quad.shoot("bad", scene), "--camera", quad.camera)
    assert (status, "bad.npy" in errors, cause in errors) == (1, True, True), errors
    assert quad.camera.read_bytes() == before


@pytest.mark.parametrize(
    "text",
    [
        '{"cfa": "quad", "ccm": [[1,0,0],[0,1,0],[0,0,1]]}',
        "\ufeff---\r\ncfa: quad # ours\r\n",
        "cfa: quad",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_camera_files_in_any_style_are_updated(tmp_path, text, encoding):
    (path := tmp_path / "camera.yaml").write_bytes(text.encode(encoding))
    camera_file.update(path, {"black_level": [[1.5, 2], [3, 4]], "ccm": None, "defects": []})
    assert isp.Camera.load(path) == isp.Camera(cfa="quad", black_level=[[1.5, 2], [3, 4]])
