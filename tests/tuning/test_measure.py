import json

import cv2
import numpy as np
import pytest
from scipy.special import ndtr

import isp
import rawfiles as rf
from isp import colour as colours
from isp_tuning.calibrate import black, camera_file, chart, shading
from isp_tuning.measure import colour, flatness, noise, sharpness, subject
from isp_tuning.measure.subject import Subject
from isp_tuning.metrics.cielab import lab
from sensors import READ, SHAPE, SHOT, WHITE, Sensor, board, square


def picture(linear):
    rgb = np.broadcast_to(np.atleast_3d(linear), (*linear.shape[:2], 3))
    return Subject.of(isp.Frame.from_rgb(rgb, isp.Domain.WORKING_RGB))


def save(path, linear):
    codes = (colours.encode(np.atleast_3d(linear)[..., ::-1]) * 65535).round().astype(np.uint16)
    cv2.imwrite(str(path), codes)
    return path


@pytest.fixture(autouse=True)
def in_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("blur", [0.4, 0.7, 1.5, 3, 6])
@pytest.mark.parametrize(("angle", "deviation"), [(5, 0), (-12, 0.005), (33, 0)])
def test_mtf50_of_a_gaussian_blur(blur, angle, deviation):
    scene = 0.15 + 0.45 * square(blur, angle)
    result = sharpness.measure(picture(np.random.default_rng(0).normal(scene, deviation)))
    assert sorted(edge.vertical for edge in result.edges) == [False, False, True, True]
    assert [edge.mtf50 for edge in result.edges] == pytest.approx([0.1874 / blur] * 4, rel=0.05)
    assert result.mtf50 == pytest.approx(0.1874 / blur, rel=0.02)
    assert result.mtf_nyquist == pytest.approx(np.exp(-((np.pi * blur) ** 2) / 2), abs=0.03)
    assert result.overshoot < 0.01
    assert result.edges[0].angle == pytest.approx(abs(angle), abs=0.25)


def test_overshoot_of_an_unsharp_mask():
    result = sharpness.measure(picture(0.2 + 0.4 * (2 * square(1) - square(2))))
    x = np.linspace(0, 8, 801)
    expected = (2 * ndtr(x) - ndtr(x / 2)).max() - 1
    assert (result.overshoot, result.undershoot) == pytest.approx((expected, expected), abs=0.01)


def test_an_edge_with_a_shadow_beside_it_is_not_chosen():
    shadow = np.roll(square(1), (7, 7), (0, 1))
    with pytest.raises(isp.InputError, match="no clean"):
        sharpness.measure(picture(0.1 + 0.25 * square(1) + 0.25 * shadow))


def test_sharpness_of_a_file_in_a_box(cli, tmp_path):
    path = save(tmp_path / "edge.png", 0.1 + 0.5 * square(1.2))
    status, output, _ = cli("measure", "sharpness", path, "--roi", "50,120,60,80", "--json")
    report = json.loads(output)
    assert (status, report["edges"][0]["roi"]) == (0, [50, 120, 60, 80])
    assert report["mtf50"] == pytest.approx(0.1874 / 1.2, rel=0.02)
    assert (tmp_path / "edge_sharpness.png").stat().st_size > 5000


def test_sharpness_of_a_raw_through_a_pipeline(cli, dng):
    scene = (0.1 + 0.5 * square(2))[..., None] * np.ones(3)
    path = dng(rf.codes(rf.sensor(scene, "bayer")), "bayer")
    options = ("--pipeline", "linear", "--set", "demosaic.method=lmmse", "--json")
    report = json.loads(cli("measure", "sharpness", path, *options)[1])
    assert report["mtf50"] == pytest.approx(0.1874 / 2, rel=0.05)


@pytest.mark.parametrize(
    ("angle", "box", "cause"),
    [
        (0, None, "no clean slanted edge"),
        (0, (50, 120, 60, 80), "slant it"),
        (45, (75, 75, 60, 50), "slant it|side to side"),
        (5, (140, 140, 40, 40), "no edge"),
        (5, (300, 0, 60, 60), "300"),
    ],
)
def test_an_edge_that_cannot_be_measured(angle, box, cause):
    with pytest.raises(isp.IspError, match=cause):
        sharpness.measure(picture(0.1 + 0.5 * square(1, angle)), [box] if box else [])


@pytest.mark.parametrize("cfa", rf.CFAS)
def test_the_noise_of_a_sensor(tmp_path, cfa):
    sensor = Sensor(cfa, tmp_path).calibrated(black)
    steps = np.geomspace(0.01, 0.8, 8).repeat(SHAPE[1] // 8)[:, None]
    paths = [sensor.shoot("dark", np.zeros(3)), sensor.shoot("steps", steps)]
    result = noise.measure(subject.load(paths, isp.Pipeline(subject.SENSOR_STAGES), sensor.camera))
    assert len(result.levels) > 5
    for level in result.levels:
        assert level.deviation == pytest.approx(np.sqrt(SHOT * level.signal + READ), rel=0.1)
    assert result.snr == pytest.approx(10 * np.log10(0.18**2 / (SHOT * 0.18 + READ)), abs=0.3)
    assert result.read_noise_codes == pytest.approx(np.sqrt(READ) * (WHITE - 256), rel=0.02)
    assert result.dynamic_range == pytest.approx(-np.log2(READ) / 2, abs=0.03)
    assert result.row_noise < 0.03 * result.read_noise
    assert result.fixed_pattern is None


def test_row_column_and_fixed_patterns():
    rng, shape = np.random.default_rng(0), (800, 800)
    columns, offsets = rng.normal(0, 4e-4, shape[1]), rng.normal(0, 3e-4, shape)
    gains = rng.normal(1, 0.01, shape) * np.linspace(0.9, 1.1, shape[1])
    mosaics = [
        level * gains
        + columns
        + offsets
        + rng.normal(0, 2e-4, (shape[0], 1))
        + rng.normal(0, own, shape)
        for level, own in [(0, 1e-3), (0.4, 6e-3)] * 2
    ]
    result = noise.measure([Subject.of(isp.Frame.from_mosaic(mosaic)) for mosaic in mosaics])
    found = result.row_noise, result.column_noise, result.fixed_pattern, result.prnu
    assert found == pytest.approx((2e-4, 4e-4, 5e-4, 0.01), rel=0.07)
    assert result.patterns[0].pixel == pytest.approx(np.hypot(1e-3, 3e-4), rel=0.02)


def test_noise_that_is_smooth_from_pixel_to_pixel_counts():
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 0.01, (256, 256)), (0, 0), 0.8)
    result = noise.measure([picture(0.2 + grain)])
    assert result.levels[0].deviation == pytest.approx(grain.std(), rel=0.08)
    assert result.read_noise is None


def test_stars_are_not_taken_for_read_noise():
    rng = np.random.default_rng(0)
    sky = rng.normal(0.004, 0.001, (400, 400)) + 0.1 * (rng.random((400, 400)) < 4e-4)
    result = noise.measure([picture(sky)])
    assert [level.deviation for level in result.levels] == pytest.approx(
        [0.001] * len(result.levels), rel=0.05
    )
    assert result.read_noise is None


def test_colour_against_known_errors():
    scene, corners = board(10, level=0.5)
    exact = colour.measure(picture(scene))
    assert (exact.worst, exact.saturation, exact.exposure) == pytest.approx((0, 1, -1), abs=0.01)
    grey = scene @ colours.LUMA.T
    pale = colour.measure(picture(grey + 0.7 * (scene - grey)), corners)
    assert 0.6 < pale.saturation < 0.7
    assert pale.white_error < 0.4
    tint = np.array([1.1, 1, 0.9]) / (colours.LUMA @ [1.1, 1, 0.9])
    warm = colour.measure(picture(scene * tint), corners)
    expected = chart.delta_e(chart.reference() * tint, lab(chart.reference()))
    np.testing.assert_allclose(warm.errors, expected, atol=0.05)
    assert warm.white_error == pytest.approx(expected[19:23].mean(), abs=0.05)


@pytest.mark.parametrize("cfa", ["bayer", "nona"])
def test_flatness_before_and_after_calibration(cli, tmp_path, cfa):
    sensor = Sensor(cfa, tmp_path).calibrated(black, shading)
    command = ("measure", "flatness", sensor.shoot("flat", np.full(3, 0.6)), "--json")
    before = json.loads(cli(*command, "--camera", sensor.camera)[1])
    corner = sensor.falloff[10, 10]
    assert before["falloff"] == pytest.approx(1 - corner[1], abs=0.02)
    assert before["red_shading"] == pytest.approx(1 - corner[0] / corner[1], abs=0.01)
    assert before["blue_shading"] == pytest.approx(corner[2] / corner[1] - 1, abs=0.01)
    height, width = sensor.cfa.period
    sites = sensor.response.reshape(-1, height, SHAPE[1] // width, width).mean((0, 2))
    assert before["block_imbalance"] == pytest.approx(abs(sites - 1).max(), abs=0.002)
    after = json.loads(cli(*command, "--camera", sensor.camera, "--until", "block_gains")[1])
    assert max(after["falloff"], after["red_shading"], after["blue_shading"]) < 0.02
    assert after["local_block_imbalance"] < 0.006


def test_a_grid_left_in_a_picture():
    result = flatness.measure(picture(0.4 * rf.tiled([[1.02, 1], [1, 0.98]], (192, 192))))
    assert (result.block_imbalance, result.falloff) == pytest.approx((0.02, 0), abs=1e-3)


@pytest.mark.parametrize(
    ("kind", "scene", "cause"),
    [
        ("flatness", board()[0], "not a flat field"),
        ("flatness", np.ones((128, 128)), "clipped"),
        ("noise", np.full((128, 128), 0.3), "no flat part that shows noise"),
        ("colour", np.full((128, 128), 0.3), "no ColorChecker"),
        ("sharpness", np.full((128, 128), 0.3), "no clean slanted edge"),
    ],
)
def test_the_wrong_picture_is_named(cli, tmp_path, kind, scene, cause):
    status, _, errors = cli("measure", kind, save(tmp_path / "bad.png", scene))
    assert (status, "bad.png" in errors, cause in errors) == (1, True, True), errors


@pytest.mark.parametrize(
    ("limits", "status", "said"),
    [
        ("noise: {snr: {min: 29, max: 31}}", 0, "pass: snr"),
        ("noise: {snr: {min: 31}}\ncolour: {mean: {max: 2}}", 1, "FAIL: snr"),
        ("noise: {prnu: {max: 0.01}}", 1, "FAIL: prnu is not measured"),
        ("noise:\n  snr: {min: 3}\n  snrr: {min: 3}", 1, "line 3: unknown figure 'snrr'"),
        ("noise: {snr: 30}", 1, "say which end"),
        ("colour: {mean: {max: 2}}", 1, "no limits under 'noise'"),
    ],
)
def test_limits(cli, tmp_path, limits, status, said):
    path = save(
        tmp_path / "grey.png", np.random.default_rng(0).normal(0.18, 0.18 / 10**1.5, (96, 96))
    )
    (tmp_path / "limits.yaml").write_text(limits)
    found, output, errors = cli("measure", "noise", path, "--limits", "limits.yaml")
    assert (found, said in output + errors) == (status, True), output + errors


def test_frames_share_the_settings_of_the_brightest(tmp_path):
    sensor = Sensor("bayer", tmp_path).calibrated(black)
    camera_file.update(sensor.camera, {"white_balance": rf.GAINS.tolist()})
    paths = [sensor.shoot(name, np.full(3, level)) for name, level in {"a": 0.05, "b": 0.1}.items()]
    stages = [
        "black_level",
        {"demosaic": {"method": "bilinear"}},
        "ccm",
        {"exposure": {"auto": True}},
    ]
    dim, bright = subject.load(paths, isp.Pipeline(stages), sensor.camera)
    assert bright.pixels.mean() / dim.pixels.mean() == pytest.approx(2, rel=0.01)


def test_a_mosaic_is_not_measured_with_a_wrong_black(cli, tmp_path):
    sensor = Sensor("bayer", tmp_path)
    sensor.black[:] = 256
    camera_file.update(sensor.camera, {"black_level": None})
    dark, options = sensor.shoot("dark", np.zeros(3)), ["--camera", sensor.camera, "--json"]
    status, _, errors = cli("measure", "noise", dark, *options)
    assert (status, "no black level is known" in errors) == (1, True)
    # The flat field is the brightest, and only the ramp shows the black.
    ramp = sensor.shoot("ramp", np.linspace(0.01, 0.3, SHAPE[1])[:, None])
    for more in [ramp, sensor.shoot("flat", np.full(3, 0.7))], ["--set", "black_level.black=256"]:
        found = json.loads(cli("measure", "noise", dark, *more, *options)[1])
        assert found["read_noise_codes"] == pytest.approx(READ**0.5 * (WHITE - 256), rel=0.03)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_linear_leaves_a_picture_with_a_profile_to_that(tmp_path, suffix):
    grey = isp.Frame.from_rgb(np.full((16, 16, 3), 0.18), isp.Domain.WORKING_RGB)
    isp.write(grey, tagged := tmp_path / f"tagged{suffix}", bits=16)
    cv2.imwrite(plain := f"plain{suffix}", np.full((16, 16, 3), 0.18 * 65535, np.uint16))
    for each in subject.load([tagged, plain], linear=True):
        assert each.pixels.mean() == pytest.approx(0.18, abs=1e-3)
