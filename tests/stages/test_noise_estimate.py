"""The noise model that is estimated for a frame that states none."""

import cv2
import numpy as np
import pytest

import isp
import rawfiles as rf
from isp.grid.masks import SiteMask
from isp_stages.estimation.noise import noise_of

every_cfa = pytest.mark.parametrize(
    "cfa", [isp.CFA.parse(n).shifted(1, 2) for n in rf.CFAS], ids=str
)
SHAPE = 288, 432
RAMP = np.linspace(0.02, 0.7, SHAPE[0])[:, None, None] * np.ones((*SHAPE, 1)) * [0.5, 1, 0.6]


def noisy(signal, shot, read):
    return signal + np.random.default_rng(0).normal(0, np.sqrt(shot * signal + read))


def estimate(mosaic, cfa, level, **meta):
    """The variance of red, green and blue at a level."""
    noise = noise_of(isp.Pipeline([]).plan(isp.Frame.from_mosaic(mosaic, cfa, **meta))).model()
    return noise.shot * level + noise.read


@every_cfa
def test_a_ramp(cfa):
    mosaic = noisy(rf.mosaic(RAMP, cfa), 1e-3, 2e-5)
    for level in 0.05, 0.5:
        assert estimate(mosaic, cfa, level) == pytest.approx(1e-3 * level + 2e-5, rel=0.2)


@every_cfa
def test_cloth_is_no_noise(cfa):
    y, x = np.ogrid[: SHAPE[0], : SHAPE[1]]
    cloth = RAMP * (1 + 0.25 * np.sin(1.4 * x + 0.3 * y) * np.sin(0.9 * y))[..., None]
    mosaic = noisy(rf.mosaic(cloth, cfa), 5e-5, 1e-8)
    assert estimate(mosaic, cfa, 0.2) == pytest.approx(1e-5, rel=0.35)


@every_cfa
def test_grain_is_no_noise(cfa):
    grain = cv2.GaussianBlur(np.random.default_rng(1).normal(size=SHAPE), (0, 0), 0.9)
    mosaic = noisy(rf.mosaic(RAMP * (1 + 0.1 * grain / grain.std())[..., None], cfa), 1e-4, 1e-8)
    assert estimate(mosaic, cfa, 0.2) == pytest.approx(2e-5, rel=0.5)


@every_cfa
def test_noise_that_is_clipped_at_black(cfa):
    mosaic = noisy(rf.mosaic(RAMP**3 / 4, cfa), 4e-3, 1e-4).clip(0)
    for level in 0, 0.03:
        assert estimate(mosaic, cfa, level) == pytest.approx(4e-3 * level + 1e-4, rel=0.25)


@pytest.mark.parametrize("clip", [1, 0.8])
def test_clipped_highlights_tell_nothing(clip):
    mosaic = noisy(rf.mosaic(RAMP * 3, "quad"), 1e-3, 2e-5).clip(None, clip)
    assert estimate(mosaic, "quad", 0.5) == pytest.approx(5.2e-4, rel=0.2)


def test_colours_that_the_camera_has_amplified():
    gains = np.array([2.4, 1, 1.3])
    mosaic = noisy(rf.mosaic(RAMP / 4, "bayer"), 0, 1e-5) * rf.mosaic(RAMP * 0 + gains, "bayer")
    assert estimate(mosaic, "bayer", 0.08) == pytest.approx(1e-5 * gains**2, rel=0.25)


def test_missing_samples_are_left_out():
    mosaic, tile = noisy(rf.mosaic(RAMP, "quad"), 1e-4, 1e-6), np.zeros((4, 4, 1), np.float32)
    tile[1, 1] = tile[3, 3] = mosaic[1::4, 1::4] = mosaic[3::4, 3::4] = 1
    found = estimate(mosaic, "quad", 0.2, missing=SiteMask(tile=tile))
    assert found == pytest.approx(2.1e-5, rel=0.2)


@pytest.mark.parametrize(
    "mosaic", [np.zeros((96, 96)), np.ones((96, 96)), np.full((96, 96), 0.3), np.eye(8)]
)
def test_frames_that_show_no_noise(mosaic):
    assert not estimate(mosaic, "quad", 0.5).any()
