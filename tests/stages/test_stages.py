"""What each stage is for. The contract that all share is in test_contract.py."""

import cv2
import numpy as np
import pytest
import torch

import isp
import rawfiles as rf
from isp import Domain
from isp.model.metadata import Noise
from isp_stages.estimation.noise import noise_of

every_cfa = pytest.mark.parametrize(
    "cfa", [isp.CFA.parse(n).shifted(1, 2) for n in rf.CFAS], ids=str
)
RAMP = np.linspace(0.02, 0.7, 360)[:, None, None] * np.ones((360, 480, 3))


def run(stages, mosaic, cfa, **meta):
    return isp.Pipeline(stages).run(isp.Frame.from_mosaic(mosaic, cfa, **meta))


def noisy(signal, shot=2e-4, read=1e-6):
    return signal + np.random.default_rng(0).normal(0, np.sqrt(shot * signal + read))


@every_cfa
def test_stuck_samples_go_and_stars_and_lines_stay(cfa):
    scene = np.full((120, 120, 3), 0.2)
    star = np.zeros((120, 120))
    star[30, 30] = 1
    star = cv2.GaussianBlur(star, (0, 0), 0.5)
    scene += (0.7 * star / star.max())[..., None]
    scene[:, 100] = 0.9
    clean = noisy(rf.mosaic(scene, cfa), 2e-5)
    stuck = clean.copy()
    stuck[60, 61], stuck[90, 20], stuck[12, 13] = 1, 0, 1
    mended = np.asarray(run(["defects"], stuck, cfa))
    np.testing.assert_allclose(mended, clean, atol=0.01)
    assert (mended != stuck.astype(np.float32)).sum() == 3


@every_cfa
def test_block_gains_are_measured_despite_edges(cfa):
    scene = np.kron(np.random.default_rng(0).uniform(0.1, 0.7, (12, 16, 3)), np.ones((37, 41, 1)))
    clean, gains = rf.mosaic(scene, cfa), np.random.default_rng(1).uniform(0.95, 1.05, cfa.period)
    for colour in range(3):
        gains[cfa.tile == colour] /= gains[cfa.tile == colour].mean()
    found = run(["block_gains"], noisy(clean * rf.tiled(gains, clean.shape), 5e-5), cfa)
    np.testing.assert_allclose(found.record.stages[0].gains * gains, 1, atol=0.005)
    assert run(["block_gains"], noisy(clean), cfa).record.stages[0].gains == [[1]]


@every_cfa
def test_a_steep_gradient_is_no_block_gain(cfa):
    ramp = np.geomspace(0.005, 0.8, 400)[None, :, None] * np.ones((360, 1, 3))
    assert run(["block_gains"], rf.mosaic(ramp, cfa), cfa).record.stages[0].gains == [[1]]


@every_cfa
def test_the_noise_model_is_estimated(cfa):
    frame = isp.Frame.from_mosaic(noisy(rf.mosaic(RAMP, cfa), 1e-3, 2e-5), cfa)
    found = noise_of(isp.Pipeline([]).plan(frame))
    for level in 0.05, 0.5:
        assert found.shot * level + found.read == pytest.approx(1e-3 * level + 2e-5, rel=0.3)


@every_cfa
def test_automatic_white_balance_sees_past_a_coloured_wall(cfa):
    scene = RAMP.copy()
    scene[:, :140] = 0.1, 0.5, 0.1
    result = run(["white_balance"], rf.mosaic(scene / rf.GAINS, cfa), cfa)
    np.testing.assert_allclose(result.record.stages[0].gains, rf.GAINS, rtol=0.03)
    assert "automatic white balance" in result.record.notices[0]


@every_cfa
@pytest.mark.parametrize("clip", [1, 0.8, (0.99, 0.93, 0.9)])
def test_blown_highlights_are_neutral(dng, scene, cfa, clip):
    scene[:48, :96] = 5
    samples = rf.codes(rf.mosaic(np.minimum(rf.sensor(scene), clip), cfa))
    result = np.asarray(rf.develop(dng(samples, cfa)))
    blown = result[8:36, 8:84]
    assert np.ptp(blown, axis=2).max() < 0.01
    assert blown.min() > 1
    rf.assert_shows(result[48:], scene[48:])


def test_a_bright_wall_is_no_highlight(dng, scene):
    scene[:48] = 0.95, 0.9, 0.75
    rf.assert_shows(rf.develop(dng(rf.codes(rf.sensor(scene, "quad")), "quad")), scene)


@every_cfa
def test_binning_leaves_bayer_with_less_noise(cfa):
    flat = rf.mosaic(np.broadcast_to([0.2, 0.5, 0.3], (241, 243, 3)), cfa)
    binned = run(["bin"], noisy(flat, 0, 1e-4), cfa, noise=Noise.of(0, 1e-4))
    expected = rf.mosaic(np.broadcast_to([0.2, 0.5, 0.3], (*binned.meta.shape, 3)), binned.meta.cfa)
    assert binned.meta.cfa.name == "bayer"
    assert (np.asarray(binned) - expected).std() == pytest.approx(0.01 / cfa.block, rel=0.05)
    assert binned.meta.noise.read[0] == pytest.approx(1e-4 / cfa.block**2)


def test_calibrated_shading_replaces_a_gain_map(dng, scene):
    wrong = rf.gain_map(rf.area(0, 0, *scene.shape[:2]), np.full((2, 2), 3.0))
    across = (np.arange(scene.shape[1]) + 0.5)[:, None] / scene.shape[1]
    dimmed = rf.mosaic(rf.sensor(scene) / (1 + across * [1, 0.5, 0.2]), "nona")
    path = dng(rf.codes(dimmed), "nona", {51009: rf.opcodes(wrong)})
    rf.assert_shows(rf.develop(path, isp.Camera(shading=[[(1, 1, 1), (2, 1.5, 1.2)]])), scene)


def rgb(stage, picture, domain=Domain.WORKING_RGB):
    return np.asarray(isp.Pipeline([stage]).run(isp.Frame.from_rgb(picture, domain)))


def test_automatic_exposure_brightens_and_never_darkens():
    assert 2 < (rgb({"exposure": {"auto": True}}, RAMP / 20) / (RAMP / 20)).mean() <= 8.01
    np.testing.assert_allclose(rgb({"exposure": {"auto": True}}, RAMP), RAMP, 1e-6)


def test_tone_keeps_order_and_hue_in_the_highlights():
    ramp = np.linspace(0, 1.5, 200)[None, :, None] * np.array([[[1, 1, 1]], [[0.2, 0.6, 1]]])
    toned = rgb({"tone": {"white": 1.5, "contrast": 0}}, ramp, Domain.DISPLAY_RGB)
    assert (np.diff(toned[0, :, 0]) > 0).all()
    np.testing.assert_allclose(toned[0, [0, -1], 0], [0, 1], atol=1e-6)
    np.testing.assert_allclose(toned[1, :, 1], toned[1, :, ::2].mean(1), atol=1e-5)


def test_local_tone_keeps_detail_and_narrows_the_range():
    texture = 1 + 0.1 * np.random.default_rng(0).standard_normal((200, 400, 1))
    picture = np.repeat([0.03, 0.8], 200)[None, :, None] * texture * np.ones(3)
    result = rgb({"local_tone": {"strength": 0.5}}, picture)
    dark, bright = result[:, :150], result[:, 250:]
    assert bright.mean() / dark.mean() < 8
    assert dark.std() / dark.mean() == pytest.approx(0.1, rel=0.1)


def test_sharpening_steepens_edges_and_leaves_faint_noise():
    edge = cv2.GaussianBlur(
        np.repeat([0.3, 0.6], 20)[None, :, None] * np.ones((20, 1, 3)), (0, 0), 1
    )
    assert (
        np.diff(rgb("sharpen", edge, Domain.DISPLAY_RGB), axis=1).max()
        > 1.1 * np.diff(edge, axis=1).max()
    )
    faint = 0.5 + np.random.default_rng(0).uniform(-0.002, 0.002, (20, 20, 3))
    np.testing.assert_allclose(rgb("sharpen", faint, Domain.DISPLAY_RGB), faint, atol=1e-6)


def test_resizing_fits_and_does_not_alias():
    stripes = rf.tiled([[0.0, 1.0]], (90, 120))[..., None] * np.ones(3)
    small = rgb({"resize": {"width": 44, "height": 100}}, stripes)
    assert small.shape == (33, 44, 3)
    np.testing.assert_allclose(small[:, 3:-3], 0.5, atol=0.01)


def test_a_crop_equals_that_part_of_the_whole(dng, scene):
    path = dng(rf.codes(rf.sensor(scene, "qxq")), "qxq", {274: rf.numbers(6, "H")})
    part = rf.develop(path, **{"crop.box": [31, 17, 50, 60]})
    np.testing.assert_allclose(part, np.asarray(rf.develop(path))[17:77, 31:81], atol=1e-5)
    with pytest.raises(isp.SettingsError, match="outside"):
        rf.develop(path, **{"crop.box": [100, 0, 100, 10]})


@every_cfa
def test_the_reverse_adds_the_stated_noise_before_any_gain(cfa):
    pipeline = isp.Pipeline([{"noise": {"shot": 1e-3, "read": 1e-4}}, "white_balance", "demosaic"])
    like = isp.Camera(white_balance=(2, 1, 2)).metadata(cfa)
    raw = np.asarray(pipeline.reverse(np.full((300, 300, 3), 0.4), like))
    red = raw[rf.tiled(cfa.tile, raw.shape) == 0]
    assert red.mean() == pytest.approx(0.2, rel=0.01)
    assert red.var() == pytest.approx(3e-4, rel=0.05)


def test_colour_and_tone_are_differentiable():
    picture = torch.full((8, 8, 3), 0.2, requires_grad=True)
    pipeline = isp.Pipeline([{"ccm": {"matrix": rf.CCM.tolist()}}, "gamma", "tone"])
    pipeline.run(isp.Frame.from_rgb(picture, Domain.CAMERA_RGB)).pixels.sum().backward()
    assert (picture.grad > 0).all()
