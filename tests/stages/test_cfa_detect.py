"""Awkward frames for the check of a CFA tag. tests/grid/test_cfa.py has the plain ones."""

import numpy as np
import pytest

import isp
import rawfiles as rf
from isp import CFA

binned = pytest.mark.parametrize("name", ["quad", "nona", "qxq"])
SCENE = rf.smooth_picture((192, 240))


def checked(signal, tagged, source="tag", black=None):
    """The metadata after detection. `black` is the tag's tile, and is in `signal` already."""
    noisy = signal + np.random.default_rng(0).normal(0, np.sqrt(2e-5 * abs(signal) + 1e-8))
    frame = isp.Frame.from_mosaic(noisy, tagged)
    meta = frame.meta.replace(cfa_source=source, domain=isp.Domain.CODES)
    if black is not None:
        meta = isp.Camera(black_level=black).override(meta)
    return isp.Stage.named("cfa_detect").correct_metadata(isp.Frame(frame.pixels, meta))


@binned
@pytest.mark.parametrize(("top", "left"), [(0, 0), (288, 480), (840, 1320)])
def test_a_small_subject_anywhere(name, top, left):
    signal = rf.tiled([[0.0003, 0], [0, 0.0002]], (960, 1440)).copy()
    signal[top : top + 120, left : left + 120] += rf.sensor(SCENE[:120, :120], name)
    assert checked(signal, "bayer").cfa == CFA.parse(name)


@binned
def test_a_dim_frame_over_unequal_black_levels(name):
    black = np.array([[0.064, 0.060], [0.063, 0.061]])
    blocks = np.kron(black, np.ones((CFA.parse(name).block,) * 2))
    signal = rf.sensor(SCENE, name) / 60 + rf.tiled(blocks, SCENE.shape)
    assert checked(signal, "bayer", black=black.tolist()).cfa == CFA.parse(name)


@binned
@pytest.mark.parametrize("chequered", [False, True])
def test_unequal_photosites(name, chequered):
    signs = (-1) ** np.arange(CFA.parse(name).block)
    gains = rf.tiled(1 + 0.12 * np.outer(signs, signs if chequered else signs**2), SCENE.shape)
    # So pale that the gains' pattern is as strong as the CFA's.
    signal = rf.mosaic(SCENE.mean(2, keepdims=True) * [0.8, 1, 0.7], name) * gains
    assert checked(signal, "bayer").cfa == CFA.parse(name)


def test_a_pattern_that_is_too_faint_to_overrule_the_tag_is_mentioned():
    meta = checked(rf.sensor(SCENE, "quad") / 800, "bayer")
    assert meta.cfa == CFA.parse("bayer")
    assert "give --cfa quad:RGGB" in meta.notices[0]


@pytest.mark.parametrize("name", rf.CFAS)
def test_greens_on_the_wrong_diagonal(name):
    signal, name = rf.sensor(SCENE, name), CFA.parse(name).name
    with pytest.raises(isp.InputError, match=f"greens .* --cfa {name}:RGGB or {name}:BGGR"):
        checked(signal, "bayer:GRBG")
    meta = checked(signal, f"{name}:GRBG", "user")
    assert meta.cfa == CFA.parse(f"{name}:GRBG")
    assert "greens" in meta.notices[0]


def test_greens_are_doubted_where_red_equals_blue():
    signal = rf.mosaic(SCENE.mean(2, keepdims=True) * [0.5, 1, 0.5], "bayer")
    assert "greens may lie" in checked(signal, "GRBG").notices[0]
    assert not checked(signal, "RGGB").notices


@pytest.mark.parametrize("name", rf.CFAS)
def test_aliasing_in_the_bright_greens_does_not_pass_for_colour(name):
    gravel = np.random.default_rng(1).exponential(0.15, (96, 120, 1)).repeat(2, 0).repeat(2, 1)
    signal = rf.mosaic(np.roll(gravel, 1, (0, 1)) * [0.5, 1, 0.5], name)
    name = CFA.parse(name).name
    assert "greens" in checked(signal, f"{name}:GRBG", "user").notices[0]
    assert not checked(signal, name).notices


@pytest.mark.parametrize("name", ["bayer", "quad"])
@pytest.mark.parametrize(
    ("colour", "second_green"),
    [((0.5, 1, 0.5), 1.08), ((1, 0.3, 0.8), 1), ((1, 0.1, 0.02), 1), ((1, 1, 1), 1)],
    ids=["unequal greens", "grow light", "red light", "grey"],
)
def test_a_true_tag_stands_without_a_word(name, colour, second_green):
    gains = np.kron([[1, 1], [second_green, 1]], np.ones((CFA.parse(name).block,) * 2))
    signal = rf.mosaic(SCENE.mean(2, keepdims=True) * colour, name) * rf.tiled(gains, SCENE.shape)
    meta = checked(signal, name)
    assert (meta.cfa, meta.notices) == (CFA.parse(name), ())


def test_a_screen_does_not_make_bayer_quad():
    y, x = np.ogrid[:192, :240]
    screen = 1 + 0.05 * (np.cos(np.pi / 2 * (y - 0.5)) + np.cos(np.pi / 2 * (x - 0.5)))
    meta = checked(rf.sensor(SCENE, "bayer") * screen, "bayer")
    assert (meta.cfa, meta.notices) == (CFA.parse("bayer"), ())


def test_x_trans_at_the_wrong_phase_is_refused():
    cfa = CFA.parse("xtrans")
    assert not checked(rf.sensor(SCENE, cfa), cfa).notices
    with pytest.raises(isp.InputError, match="--cfa"):
        checked(rf.sensor(SCENE, cfa.shifted(1, 0)), cfa)
