"""Automatic exposure of dark scenes."""

import numpy as np
import pytest

import isp
import rawfiles as rf

TEXTURE = 0.5 + rf.smooth_picture((320, 480))


def stops(scene):
    frame = isp.Frame.from_rgb(scene, isp.Domain.WORKING_RGB)
    return isp.Pipeline([{"exposure": {"auto": True}}]).plan(frame).steps[0].stage.stops


def lit(ground, side, light):
    scene = TEXTURE * ground
    scene[100 : 100 + side, 200 : 200 + side] = light
    return scene


@pytest.mark.parametrize("side", [12, 24, 48])
@pytest.mark.parametrize("level", [0.1, 0.5])
def test_a_small_subject_on_a_dark_ground_becomes_bright_but_not_white(side, level):
    assert 0.45 <= level * 2 ** stops(lit(level / 1000, side, level)) < 0.8


def test_a_night_with_lamps_stays_dark():
    assert stops(TEXTURE * 0.008) > 2.9
    assert 0.5 < stops(lit(0.008, 12, 1)) < 1.5


def test_glints_do_not_keep_a_dull_day_dark():
    assert stops(lit(0.03, 6, 1)) == pytest.approx(stops(TEXTURE * 0.03), abs=0.05)


def test_exposure_changes_smoothly_as_a_light_grows():
    found = [stops(lit(0.005, 24, light)) for light in np.geomspace(0.01, 2, 60)]
    assert abs(np.diff(found)).max() < 0.35


@pytest.mark.parametrize("level", [-0.01, 0.0, 1e9])
def test_frames_with_nothing_to_meter(level):
    assert 0 <= stops(np.full((8, 8, 3), level)) <= 3
