from copy import replace

import numpy as np
import pytest

import isp
import rawfiles as rf

MAPS = [
    ("quad", [[4, 1], [1, 4]]),
    ("quad", [[4], [1]]),
    ("quad", [[4, 2], [2, 1]]),
    ("nona", [[4], [2], [1]]),
    ("qxq", [[4, 1], [1, 4]]),
]
every_map = pytest.mark.parametrize(("cfa", "exposures"), MAPS)


def develop(dng, cfa, exposures, long, short=None):
    """Each exposure sees its own scene, whose 1 is the long exposure's clip."""
    ratio = rf.tiled(exposures, long.shape) / 4
    seen = np.where(
        ratio == 1 / 4, rf.sensor(long if short is None else short, cfa), rf.sensor(long, cfa)
    )
    camera = isp.Camera(cfa=cfa, exposures=exposures, noise={"shot": 0, "read": 0})
    return np.asarray(
        rf.develop(dng(rf.codes(seen * ratio), cfa), camera, **{"demosaic.method": "unified"})
    )


@every_map
def test_two_stops_above_the_clip_come_back_with_no_grid(dng, cfa, exposures):
    ramp = np.geomspace(0.02, 3.7, 384)[None, :, None] * np.ones((48, 1, 1)) * [1, 0.95, 0.8]
    np.testing.assert_allclose(
        develop(dng, cfa, exposures, ramp)[:, 8:-8], ramp[:, 8:-8], rtol=0.02, atol=0.001
    )


@every_map
def test_a_moving_edge_shows_no_grid(dng, cfa, exposures):
    x = np.arange(192)[None, :, None] * np.ones((72, 1, 3))
    sharp, smeared = (0.1 + 0.6 * ((x - 90) / width + 0.5).clip(0, 1) for width in (4, 40))
    result = develop(dng, cfa, exposures, smeared, sharp)
    assert result.std(0).max() < 0.02
    assert rf.psnr(result, sharp) > 35


@every_map
def test_a_still_scene_keeps_its_detail(dng, cfa, exposures):
    scene = rf.smooth_picture((96, 120)) + np.random.default_rng(0).normal(0, 0.01, (96, 120, 1))
    plain = rf.develop(dng(rf.codes(rf.sensor(scene, cfa)), cfa), **{"demosaic.method": "unified"})
    assert rf.psnr(develop(dng, cfa, exposures, scene), scene) > rf.psnr(plain, scene) - 2


def test_the_reverse_makes_such_raws():
    camera = replace(rf.CAMERA, exposures=[[4, 1], [1, 4]])
    raw = isp.Pipeline.load("linear").reverse(np.full((16, 16, 3), 0.8), camera.metadata("quad"))
    greens = (np.asarray(raw)[:2, 2:4] - rf.BLACK) / (rf.WHITE - rf.BLACK)
    np.testing.assert_allclose(greens, [[0.8, 0.2], [0.2, 0.8]], 1e-4)


def test_a_colour_with_no_short_exposure_is_refused(dng, scene):
    with pytest.raises(isp.SettingsError, match="each colour"):
        develop(dng, "bayer", [[4, 1], [1, 4]], scene)
