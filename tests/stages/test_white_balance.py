"""White balance: automatic, by temperature and tint, and from a spot."""

import cv2
import numpy as np
import pytest

import isp
import rawfiles as rf
from isp import colour

LIGHTS = {2800: (1.25, 1, 2.6), 4000: (1.65, 1, 1.85), 6500: (2.15, 1, 1.4)}
CALIBRATED = isp.Camera(
    illuminants=[
        {"temperature": kelvin, "white_balance": gains, "ccm": rf.CCM.tolist()}
        for kelvin, gains in LIGHTS.items()
    ]
)
SHADES = rf.smooth_picture((192, 256))[..., :1]


def shot(scene, gains, cfa="bayer", camera=None, **meta):
    frame = isp.Frame.from_mosaic(rf.mosaic(scene / gains, cfa), cfa, **meta)
    return isp.Frame(frame.pixels, camera.override(frame.meta)) if camera else frame


def balance(frame, *before, **settings):
    plan = isp.Pipeline([*before, {"white_balance": settings}]).plan(frame)
    return np.array(plan.steps[-1].stage.gains)


def degrees(gains, true):
    a, b = 1 / np.array(gains), 1 / np.array(true)
    return np.degrees(np.arccos(min(a @ b / np.linalg.norm(a) / np.linalg.norm(b), 1)))


def room(wall):
    """A wall of one colour, and grey things before a fifth of it."""
    scene = SHADES * np.array(wall)
    scene[60:160, 40:140] = SHADES[60:160, 40:140]
    return scene


@pytest.mark.parametrize("cfa", rf.CFAS)
@pytest.mark.parametrize("gains", [LIGHTS[2800], LIGHTS[6500], (1, 1, 1)])
def test_a_large_coloured_surface_does_not_sway_the_estimate(cfa, gains):
    # Enlarged, so that a block sees one shade.
    scene = cv2.resize(room((0.8, 0.45, 0.15)), None, fx=3, fy=3)
    assert degrees(balance(shot(scene, gains, cfa)), gains) < 2.5


def test_calibrated_lights_keep_a_green_scene_green():
    lawn, true = SHADES * [0.6, 1, 0.5], LIGHTS[4000]
    assert degrees(balance(shot(lawn, true)), true) > 8
    assert degrees(balance(shot(lawn, true, camera=CALIBRATED)), true) < 4


@pytest.mark.parametrize("camera", [None, CALIBRATED])
def test_a_noisy_grey_card_comes_out_grey(camera):
    card = np.random.default_rng(0).normal(0.3, 0.01, (192, 256, 3))
    assert degrees(balance(shot(card, LIGHTS[2800], camera=camera)), LIGHTS[2800]) < 0.7


def test_colour_shading_is_corrected_before_the_estimate():
    frame = shot(SHADES / [1.3, 1, 1], LIGHTS[4000])
    shading = {"lens_shading": {"gains": [[(1.3, 1, 1)]]}}
    assert degrees(balance(frame, shading), LIGHTS[4000]) < 1


def test_clipped_parts_do_not_vote():
    frame = shot(SHADES * np.linspace(0.5, 12, 256)[:, None], LIGHTS[6500])
    clipped = isp.Frame(frame.pixels.clip(0, 1), frame.meta)
    assert degrees(balance(clipped), LIGHTS[6500]) < 1.5


@pytest.mark.parametrize("level", [0.0, 1.0])
def test_a_blank_frame_gets_daylight_or_no_gains(level):
    blank = np.full((48, 48, 3), level)
    assert (balance(shot(blank, 1)) == 1).all()
    assert LIGHTS[4000][0] < balance(shot(blank, 1, camera=CALIBRATED))[0] < LIGHTS[6500][0]


@pytest.mark.parametrize("kelvin", LIGHTS)
def test_a_calibrated_temperature_gives_its_own_gains(kelvin):
    found = balance(shot(SHADES, np.ones(3), camera=CALIBRATED), temperature=kelvin)
    np.testing.assert_allclose(found, LIGHTS[kelvin], rtol=2e-3)


def test_temperature_and_tint_by_a_dngs_matrix(quad_dng):
    frame = isp.read(quad_dng)
    # D65 lies 0.0032 above the black body of 6,504 K.
    found = balance(frame, "black_level", temperature=6504, tint=9.6)
    np.testing.assert_allclose(found, rf.GAINS, rtol=3e-3)
    stage = isp.Stage.named("white_balance", gains=found.tolist())
    assert stage.summary(frame.meta) == "light 6500 K, tint 10"
    greener = balance(frame, "black_level", tint=40)
    assert colour.temperature(frame.meta.capture.profile.white(1 / greener)) == pytest.approx(
        6504, abs=20
    )
    assert (greener[::2] > 1.05 * rf.GAINS[::2]).all()


def test_a_temperature_runs_in_reverse_too():
    stages = ["black_level", {"white_balance": {"temperature": 2800}}]
    meta = CALIBRATED.metadata("bayer", (4, 4))
    raw = isp.Pipeline(stages).reverse(isp.Frame.from_mosaic(np.full((4, 4), 0.5), "bayer"), meta)
    np.testing.assert_allclose(np.diag(np.asarray(raw))[:2], [0.5 / 1.25, 0.5 / 2.6], rtol=3e-3)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_spot_lies_where_the_picture_shows_it(dng, scene, orientation):
    tags = {274: rf.numbers(orientation, "H"), 50719: rf.numbers([30, 4])}
    path = dng(rf.codes(rf.sensor(scene, "quad")), "quad", tags | {50720: rf.numbers([144, 88])})
    plain = {"white_balance.spot": [1, 1, 8, 8], "demosaic.method": "bilinear"}
    picture = np.asarray(rf.develop(path, **plain))
    assert np.ptp(picture[4, 4]) < 0.01 < np.ptp(picture[-4, -4])


def test_a_spot_in_the_last_partial_tile():
    frame = shot(np.full((50, 53, 3), 0.4), LIGHTS[4000], "qxq")
    np.testing.assert_allclose(balance(frame, spot=[52, 49, 1, 1]), LIGHTS[4000], rtol=1e-5)


@pytest.mark.parametrize(
    ("level", "settings", "cause"),
    [
        (0.4, {"temperature": 3000}, "calibrate `illuminants`"),
        (0.4, {"tint": 5}, "calibrate `illuminants`"),
        (0.4, {"temperature": 3000, "gains": "auto"}, "gains or temperature, not both"),
        (0.4, {"spot": [40, 0, 10, 10]}, "outside the picture of 48x48"),
        (1.0, {"spot": [0, 0, 10, 10]}, "is clipped"),
        (0.0, {"spot": [0, 0, 10, 10]}, "too dark"),
    ],
)
def test_what_cannot_be_done_is_named(level, settings, cause):
    with pytest.raises(isp.SettingsError, match=cause):
        balance(shot(np.full((48, 48, 3), level), 1), **settings)
