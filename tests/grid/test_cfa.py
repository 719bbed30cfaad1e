import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import isp
import rawfiles as rf
from isp import CFA
from isp.grid.borders import mirrored
from isp.grid.cfa import NAMES
from isp.grid.region import Region

shifts = st.integers(-20, 20)
patterns = st.builds(
    lambda n, y, x: CFA.parse(n).shifted(y, x), st.sampled_from(NAMES), shifts, shifts
)
seeded = settings(derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    "spec", ["quad", "Tetra", "QUAD:rggb", " quad: RGGB", "RRGG/RRGG/GGBB/GGBB"]
)
def test_spellings(spec):
    assert CFA.parse(spec).rows == ("RRGG", "RRGG", "GGBB", "GGBB")


def test_a_repeated_tile_is_reduced():
    assert CFA.parse("RGRG/GBGB/RGRG/GBGB") == CFA.parse("bayer")


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("qaud", "did you mean 'quad'"),
        ("quad:RGBG", "order"),
        ("RG/G", "length"),
        ("RG/GW", "R, G and B"),
    ],
)
def test_bad_specs(spec, cause):
    with pytest.raises(isp.SettingsError, match=cause):
        CFA.parse(spec)


@seeded
@given(patterns, shifts, shifts)
def test_shifting_is_cropping(cfa, y, x):
    assert (cfa.shifted(y, x).tile == np.roll(cfa.tile, (-y, -x), (0, 1))).all()
    assert CFA.parse(str(cfa)) == cfa
    assert cfa.shifted(*cfa.origin) == CFA.parse(cfa.name)
    if cfa.block:
        assert CFA.blocks(cfa.block, cfa.order, cfa.offset) == cfa


@seeded
@given(patterns, st.integers(8, 40), st.integers(8, 40), st.integers(0, 50))
def test_the_border_keeps_the_pattern(cfa, height, width, margin):
    region = Region.whole((height, width)).grown(margin)
    grid = mirrored(region, (height, width), cfa.tile)
    assert (grid.repeat(cfa.tile) == region.grid.repeat(cfa.tile)).all()
    assert set(grid.rows) == set(range(height))
    assert set(grid.columns) == set(range(width))


def noisy_mosaic(cfa, seed=0):
    signal = rf.sensor(rf.smooth_picture((130, 170), seed), cfa)
    return signal + np.random.default_rng(seed).normal(0, 0.02, signal.shape)


@pytest.mark.parametrize("name", NAMES)
def test_detection_at_every_phase(name):
    for seed, cfa in enumerate(CFA.parse(name).phases()):
        found = isp.detect_cfa(noisy_mosaic(cfa, seed))
        assert (found.name, found.block, found.offset) == (name, cfa.block, cfa.offset)
        assert found.confidence > 0.9


@pytest.mark.parametrize("name", rf.CFAS)
def test_the_published_signature(name):
    tinted = rf.smooth_picture((240, 240)) * [0.2, 1, 0.7]
    assert isp.detect_cfa(rf.mosaic(tinted, name), "signature").name == name


@pytest.mark.parametrize(
    "frame",
    [
        np.zeros((96, 96)),
        np.ones((96, 96)),
        np.random.default_rng(0).normal(0.01, 0.003, (200, 200)),
        rf.smooth_picture((200, 200)).mean(2),
        rf.tiled([[0.1, 0.5, 0.9, 0.3]], (200, 200)),
        rf.tiled([[0.1, 0.1, 0.9, 0.9]], (200, 200)),
        noisy_mosaic("quad")[:20, :20],
    ],
    ids=["black", "white", "noise", "grey", "misread packing", "stripes", "tiny"],
)
def test_detection_declines(frame):
    assert isp.detect_cfa(frame) is None


@pytest.mark.parametrize(
    ("real", "tagged"),
    [("quad:GRBG", "GRBG"), ("nona:BGGR", "BGGR"), ("qxq", "RGGB"), ("GBRG", "quad:GBRG")],
)
def test_pixels_beat_the_tag_and_black_follows_the_blocks(dng, scene, real, tagged):
    black = np.array([[150, 220], [260, 330]])
    per_site = [np.kron(black, np.ones((CFA.parse(c).block,) * 2, int)) for c in (real, tagged)]
    samples = rf.codes(rf.sensor(scene, real), rf.tiled(per_site[0], scene.shape))
    tags = {50713: rf.numbers(per_site[1].shape, "H"), 50714: rf.numbers(per_site[1])}
    frame = rf.develop(dng(samples, tagged, tags))
    rf.assert_shows(frame, scene)
    assert frame.record.cfa == f"{CFA.parse(real)}, decided by the pixels"


def test_the_user_beats_the_pixels_and_is_told(quad_dng):
    record = rf.develop(quad_dng, cfa="bayer").record
    assert record.cfa == "bayer:RGGB, decided by the user"
    assert "the pixels show quad" in record.notices[0]


def test_a_bare_name_keeps_the_order_of_the_tag(dng, scene):
    path = dng(rf.codes(rf.sensor(scene, "quad:BGGR")), "BGGR")
    rf.assert_shows(rf.develop(path, cfa="quad"), scene)


def test_a_tag_with_its_greens_misplaced_is_refused(dng, scene):
    with pytest.raises(isp.InputError, match="--cfa"):
        rf.develop(dng(rf.codes(rf.sensor(scene, "quad:GRBG")), "RGGB"))


def test_black_levels_in_the_dark_are_no_pattern(dng):
    black = [[150, 220], [220, 330]]
    tags = {50713: rf.numbers([2, 2], "H"), 50714: rf.numbers(black)}
    path = dng(rf.tiled(black, (96, 96)).astype(np.uint16), "quad", tags)
    assert rf.develop(path).record.cfa == "quad:RGGB, decided by the tag"
