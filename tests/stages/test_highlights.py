"""Highlights in which only some channels clip."""

import numpy as np
import pytest

import isp
from isp import colour


def rebuilt(scene, gains, tile=None):
    """Balanced camera RGB, clipped as by a sensor with these white-balance gains."""
    frame = isp.Frame.from_rgb(np.minimum(scene, gains), isp.Domain.CAMERA_RGB)
    frame = isp.Frame(frame.pixels, frame.meta.replace(balance=np.array(gains, float)))
    return isp.Pipeline([{"highlights": {"clip": 1}}]).run(frame, tile=tile).pixels


def ramp(hue, stops):
    return np.broadcast_to(np.geomspace(0.2, 0.2 * 2**stops, 400)[:, None] * hue, (32, 400, 3))


@pytest.mark.parametrize("gains", [(2.1, 1, 1.7), (1.4, 1, 2.8), (1, 1.8, 5.9)])
@pytest.mark.parametrize("hue", [(1, 1, 1), (1, 0.6, 0.3), (1, 0.4, 0.2), (0.4, 0.65, 1)])
def test_a_glow_fades_to_white_without_a_ring(gains, hue):
    scene = ramp(hue, 8)
    result = rebuilt(scene, gains)[16]
    stops = np.diff(np.log2(result), axis=0) / (8 / 399)
    assert -0.5 < stops.min() < stops.max() < 4  # the scene itself rises by 1
    np.testing.assert_allclose(result[-1], max(gains), rtol=1e-4)
    unclipped = (scene[16] < np.multiply(gains, 0.9)).all(1)
    np.testing.assert_allclose(result[unclipped], scene[16][unclipped], rtol=1e-5)


def test_a_violet_glow_stays_violet_where_green_begins_to_clip():
    scene = ramp((1.5, 1, 1.5), 4)
    result = rebuilt(scene, (2.6, 1, 2.4))[16]
    just_clipped = result[abs(scene[16, :, 1] - 1.02) < 0.02]
    assert (just_clipped[:, 0] > 1.3 * just_clipped[:, 1]).all()


def test_blue_metal_stays_blue_where_only_red_clips():
    scene = ramp((0.5, 0.7, 1), 3.6)
    result = rebuilt(scene, (1, 1.8, 5.9))
    assert scene[..., 0].max() > 1.2
    assert (np.diff(result, axis=2) > 0).all()


def test_a_cloud_does_not_take_the_colour_of_leaves():
    scene = np.full((200, 200, 3), [0.5, 0.9, 0.3])
    scene[80:120, 80:120] = 1.3
    cloud = colour.encode(rebuilt(scene, (2.1, 1, 1.7))[90:110, 90:110])
    assert np.ptp(cloud, axis=2).max() < 0.02


def test_large_and_small_tiles_agree():
    """A large one is worked on in parts, and its runs of pixels start at other places."""
    scene = (
        np.linspace([0.2, 0.6, 1], [1, 0.5, 0.2], 400)[:, None] * np.linspace(0, 4, 500)[:, None]
    )
    whole, tiled = (rebuilt(scene, (2.1, 1, 1.7), tile) for tile in (1000, 64))
    np.testing.assert_allclose(tiled, whole, atol=1e-4)
