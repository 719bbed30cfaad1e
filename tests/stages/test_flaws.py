"""The stages that measure a sensor's and lens's flaws in the frame, on flaws made without them."""

import struct
from functools import cache

import cv2
import numpy as np
import pytest
from skimage import data

import isp
import rawfiles as rf

STAGES = ["defects", "crosstalk", "block_gains", "banding", "fringes"]
SHAPE = HEIGHT, WIDTH = 576, 768
REACH = np.hypot(*SHAPE) / 2
ROWS, COLUMNS = np.indices(SHAPE, np.float32)
Y, X = (ROWS - (HEIGHT - 1) / 2) / REACH, (COLUMNS - (WIDTH - 1) / 2) / REACH
PHASES = [isp.CFA.parse(name).shifted(1, 2) for name in (*rf.CFAS, "xtrans")]
every_cfa = pytest.mark.parametrize("cfa", PHASES, ids=str)
in_blocks = pytest.mark.parametrize("cfa", PHASES[1:4], ids=str)


@cache
def scene():
    """Camera RGB: a patchwork of photographs, each part under a light of another colour."""
    rng, photos = np.random.default_rng(0), (data.astronaut(), data.chelsea(), data.coffee())
    whole = np.zeros((HEIGHT + 100, WIDTH + 100, 3), np.float32)
    for top, left in np.ndindex(6, 8):
        y, x = rng.integers(195, size=2)
        part = (photos[rng.integers(3)][y : y + 105, x : x + 105] / 255) ** 2.2
        whole[105 * top :, 105 * left :][:105, :105] = (part + 0.03) * rng.uniform(0.2, 0.7, 3)
    return cv2.GaussianBlur(whole[:HEIGHT, :WIDTH], (0, 0), 0.6)


def noisy(signal):
    return signal + np.random.default_rng(1).normal(0, np.sqrt(1e-4 * signal + 1e-6))


def run(signal, cfa, stages=STAGES, **meta):
    return isp.Pipeline(stages).run(isp.Frame.from_mosaic(signal, cfa, **meta))


def found(result, name):
    return next(stage for stage in result.record.stages if stage.name == name)


def left(result, flawed, clean):
    """The share of the flaw's energy that is still there."""
    return np.square(np.asarray(result) - clean).sum() / np.square(flawed - clean).sum()


def leaked(cfa, leak, slant):
    """The mosaic, and one without a pattern whose colours have the same means."""
    tile = np.array(cfa.tile)
    signal, taken = (1 - 4 * leak) * rf.mosaic(scene(), cfa), (1 - 4 * leak) * cfa.masks
    for axis, place in enumerate((Y, X)):
        for side in -1, 1:
            other = np.roll(cfa.masks, side, axis)
            through = (scene() * rf.tiled(other, SHAPE)).sum(2)
            signal, taken = signal + (leak + slant * side * place) * through, taken + leak * other
    mixing = np.array([taken[tile == colour].mean(0) for colour in range(3)])
    return signal, rf.mosaic(scene() @ mixing.T, cfa)


def fringed(red, blue):
    """The scene with red and blue drawn larger by so many pixels at the corners."""
    planes = list(cv2.split(scene()))
    for colour, shift in (0, red), (2, blue):
        at = (np.float32(line - shift * place) for line, place in ((COLUMNS, X), (ROWS, Y)))
        planes[colour] = cv2.remap(planes[colour], *at, cv2.INTER_CUBIC, None, cv2.BORDER_REFLECT)
    return np.dstack(planes).clip(0)


@every_cfa
@pytest.mark.parametrize("exposure", [1, 1 / 16])
def test_a_flawless_frame_is_left_alone(cfa, exposure):
    clean = noisy(rf.mosaic(scene() * exposure, cfa)).astype(np.float32)
    result = run(clean, cfa)
    np.testing.assert_array_equal(np.asarray(result), clean)
    assert not any(stage.summary(result.meta) for stage in result.record.stages)


@in_blocks
def test_gains_that_vary_across_the_frame_are_evened_out(cfa):
    line = np.linspace(-1, 1, cfa.block)
    down, across = (line[(np.int_(i) - o) % cfa.block] for i, o in zip((ROWS, COLUMNS), cfa.offset))
    clean = noisy(rf.mosaic(scene(), cfa))
    flawed = clean * (1 + 0.07 * (down * Y + across * X) * (0.5 + X * X + Y * Y) + 0.02 * down)
    result = run(flawed, cfa)
    assert left(result, flawed, clean) < 0.07
    assert "photosites up to" in found(result, "block_gains").summary(result.meta)


@in_blocks
@pytest.mark.parametrize("edge", [300, 520])
def test_a_screen_at_the_cfas_pitch_prints_nothing_on_the_rest(cfa, edge):
    waves = sum(np.cos(np.pi * line / cfa.block + 1) for line in (ROWS, COLUMNS))
    soft = rf.mosaic(cv2.GaussianBlur(scene(), (0, 0), 8), cfa)
    signal = noisy(soft * (1 + 0.04 * waves * (edge > COLUMNS)))
    np.testing.assert_allclose(
        np.asarray(run(signal, cfa))[:, edge + 24 :], signal[:, edge + 24 :], 1e-6
    )


@in_blocks
def test_an_imbalance_that_follows_the_scene_is_evened_out_locally(cfa):
    polarised = (np.sin(ROWS / 50) * np.sin(COLUMNS / 60) > 0.2) * 0.2
    down = np.linspace(-1, 1, cfa.block)[(np.int_(ROWS) - cfa.offset[0]) % cfa.block]
    clean = noisy(rf.mosaic(cv2.GaussianBlur(scene(), (0, 0), 3), cfa))
    flawed = clean * (1 + polarised * down)
    result = run(flawed, cfa)
    assert found(result, "block_gains").local
    assert left(result, flawed, clean) < 0.1 * cfa.block
    tiled = isp.Pipeline(result.record.stages).run(isp.Frame.from_mosaic(flawed, cfa), tile=173)
    np.testing.assert_allclose(tiled, result, atol=1e-5)


@pytest.mark.parametrize("cfa", PHASES[1:], ids=str)
def test_crosstalk_is_measured_and_undone(cfa):
    flawed, clean = leaked(cfa, 0.03, 0.024)
    noise = noisy(clean) - clean
    result = run(flawed + noise, cfa)
    stage = found(result, "crosstalk")
    assert stage.slant == pytest.approx(0.024, abs=0.005)
    if cfa.block != 2:  # an even leak leaves no pattern in Quad
        assert stage.leak == pytest.approx((0.03, 0.03), abs=0.005)
    assert left(np.asarray(result) - noise, flawed, clean) < 0.12


@every_cfa
@pytest.mark.parametrize("clip", [1, 0.9])
def test_clipped_areas_get_no_pattern(cfa, clip):
    gains = np.random.default_rng(0).uniform(0.92, 1.08, cfa.period)
    gains /= cfa.pick([gains[cfa.tile == colour].mean() for colour in range(3)])[..., 0]
    light = 0.5 + COLUMNS / WIDTH
    flawed = (light / rf.tiled(gains, SHAPE)).clip(0, clip)
    stages = [{"crosstalk": {"leak": 0.03}}, {"block_gains": {"gains": gains.tolist()}}]
    error = np.asarray(run(flawed, cfa, stages)) - light.clip(0, clip)
    assert abs(error[light > 1.1 * clip]).max() < 1e-4
    # While only some of a block's samples clip, the others tell their level.
    error = np.asarray(run(flawed, cfa, stages[1:])) - light.clip(0, clip)
    if (cfa.block or 1) > 1:
        assert error[abs(light / clip - 1) < 0.08].std() < 0.25 * gains.std()
    assert abs(error[light < 0.85 * clip]).max() < 1e-6


def test_clipped_specks_are_treated_alike_in_tiles_and_in_torch():
    frame = isp.Frame.from_mosaic((3 * rf.mosaic(scene(), PHASES[1])).clip(0, 1), PHASES[1])
    gains = {"block_gains": {"gains": [[1.05, 0.95], [0.98, 1.02]]}}
    pipeline = isp.Pipeline([{"crosstalk": {"slant": 0.03}}, gains])
    whole = pipeline.run(frame, tile=1000)
    for options in {"tile": 173}, {"device": "torch-cpu"}:
        np.testing.assert_allclose(pipeline.run(frame, **options), whole, atol=1e-4)


@every_cfa
def test_fringes_are_measured_and_undone(cfa):
    clean, flawed = (noisy(rf.mosaic(rgb, cfa)) for rgb in (scene(), fringed(1.5, -1.2)))
    result = run(flawed, cfa)
    stage = found(result, "fringes")
    assert np.sum([stage.red, stage.blue], 1) * REACH == pytest.approx([1.5, -1.2], abs=0.2)
    assert left(result, flawed, clean) < 0.3
    assert "fringes red +1." in stage.summary(result.meta)


@every_cfa
def test_the_reverses_make_these_flaws(cfa):
    clean = rf.mosaic(scene(), cfa)
    like = isp.Frame.from_mosaic(clean, cfa).meta
    lens = isp.Pipeline([{"fringes": {"red": 1.5 / REACH, "blue": -1.2 / REACH}}])
    flawed = rf.mosaic(fringed(1.5, -1.2), cfa)
    made = lens.reverse(isp.Frame.from_mosaic(clean, cfa), like)
    assert left(made, clean, flawed) < 0.45
    made = isp.Pipeline(["demosaic", *lens.stages]).reverse(scene(), like)
    assert left(made, clean, flawed) < 0.01
    if cfa.block != 1:
        flawed, clean = leaked(cfa, 0.03, 0.024)
        sensor = isp.Pipeline([{"crosstalk": {"leak": 0.03, "slant": 0.024}}])
        assert left(sensor.reverse(isp.Frame.from_mosaic(clean, cfa), like), clean, flawed) < 0.1


@every_cfa
def test_rows_and_columns_are_evened_out(cfa):
    rng, clean = np.random.default_rng(2), noisy(rf.mosaic(scene() / 16, cfa))
    flawed = clean + rng.normal(0, 6e-4, (HEIGHT, 1)) + rng.normal(0, 4e-4, WIDTH)
    result = run(flawed, cfa)
    stage = found(result, "banding")
    assert (stage.rows, stage.columns) == pytest.approx((6e-4, 4e-4), rel=0.25)
    assert left(result, flawed, clean) < 0.3
    np.testing.assert_array_equal(run(flawed, cfa, result.record.stages), result)


def test_row_offsets_follow_the_shading():
    clean = noisy(rf.mosaic(scene() / 16, "quad"))
    flawed = clean + np.random.default_rng(2).normal(0, 6e-4, (HEIGHT, 1))
    shading = {"lens_shading": {"gains": [[[1, 1, 1], [4, 3, 2]]]}}
    shaded = [np.asarray(run(signal, "quad", [shading])) for signal in (flawed, clean)]
    assert left(run(flawed, "quad", [shading, "banding"]), *shaded) < 0.25


def test_blinds_and_a_horizon_are_no_row_noise():
    stripes = 0.1 + 0.02 * np.random.default_rng(2).uniform(-1, 1, (HEIGHT, 1)) + 0 * X
    for signal in stripes, 0.01 + 0.002 * (ROWS > 270) + 0.001 * (ROWS % 2):
        assert found(run(noisy(signal / 4), "bayer"), "banding").rows == 0


@every_cfa
def test_stuck_samples_and_pairs_are_found_in_noisy_texture(cfa):
    rng, clean = np.random.default_rng(3), noisy(rf.mosaic(scene(), cfa))
    flawed, (y, x) = clean.copy(), rng.integers(np.subtract(SHAPE, 1), size=(200, 2)).T
    flawed[y, x] = values = rng.choice([0, 0.5, 1], 200)
    flawed[y[::3], x[::3] + 1] = values[::3]
    result = run(flawed, cfa)
    assert left(result, flawed, clean) < 0.07
    assert found(result, "defects").share == pytest.approx(6e-4, rel=0.5)


@every_cfa
def test_stuck_samples_are_found_at_the_edges(cfa):
    clean = noisy(rf.mosaic(cv2.GaussianBlur(scene()[:200, :230], (0, 0), 25), cfa))
    flawed, depth = clean.copy(), np.arange(8)
    for edge in depth, -1 - depth:
        flawed[edge, 30 + 20 * depth] = flawed[30 + 20 * depth, edge] = 1
    flawed[0, 0] = flawed[-1, -1] = flawed[1, -2] = 1
    np.testing.assert_allclose(run(flawed, cfa, ["defects"]), clean, atol=0.04)


@every_cfa
def test_stars_stay_where_hot_samples_are_common(cfa):
    sky = np.zeros(SHAPE)
    sky[20::40, 20::41] = np.random.default_rng(4).uniform(0.1, 1.2, (14, 19))
    sky[20::80, 21::41] = sky[20::80, 20::41]  # between two photosites
    clean = noisy(0.02 + cv2.GaussianBlur(sky, (0, 0), 0.5))
    flawed = clean.copy()
    flawed[::40, ::41] += 0.3
    np.testing.assert_allclose(run(flawed, cfa, ["defects"]), clean, atol=0.015)


def test_stuck_samples_are_found_among_missing_sites(dng):
    clean = noisy(rf.mosaic(cv2.GaussianBlur(scene(), (0, 0), 4), "quad"))[:200, :200]
    clean[1::4, 1::4] = clean[3::4, 3::4] = 0
    flawed, camera = clean.copy(), isp.Camera(missing=[[1, 1], [3, 3]])
    flawed[10::14, 10::13] = 1
    result = isp.Pipeline(["black_level", "defects"]).run(
        isp.read(dng(rf.codes(flawed), "quad"), camera)
    )
    assert left(result, flawed, clean) < 0.01


def test_a_camera_file_overrules_the_frame(dng):
    flawed = noisy(leaked(isp.CFA.parse("nona"), 0.03, 0.024)[0])
    path, pipeline = dng(rf.codes(flawed), "nona"), isp.Pipeline(["black_level", *STAGES])
    camera = isp.Camera(
        crosstalk={"leak": 0.01}, fringes={"blue": 1e-3}, row_noise=1e-4, stuck_share=0.002
    )
    stages = isp.Pipeline(pipeline.plan(isp.read(path, camera)).record.stages)
    assert (stages["crosstalk"].leak, stages["crosstalk"].slant) == ((0.01, 0.01), 0)
    assert (stages["fringes"].red, stages["fringes"].blue) == ((0, 0), (1e-3, 0))
    assert (stages["banding"].rows, stages["defects"].share) == (1e-4, 0.002)
    # Gains from a flat field hold the leak's pattern already.
    plan = pipeline.plan(isp.read(path, isp.Camera(block_gains=[[1.0]])))
    assert found(plan, "crosstalk").leak == (0, 0)


def test_crosstalk_and_fringes_are_calibrated(cli, tmp_path):
    cfa, camera = isp.CFA.parse("nona"), tmp_path / "camera.yaml"
    camera.write_text("block_gains: [[1.0]]")
    signals = {
        "crosstalk": leaked(cfa, 0.03, 0.024)[0],
        "fringes": rf.mosaic(fringed(1.5, -1.2), cfa),
        "flawless": rf.mosaic(scene(), cfa),
    }
    paths = {
        name: rf.write_dng(tmp_path / f"{name}.dng", rf.codes(noisy(signal)), cfa)
        for name, signal in signals.items()
    }
    for part in "fringes", "crosstalk":
        before = camera.read_text()
        status, _, errors = cli("calibrate", part, paths["flawless"], "--camera", camera)
        assert (status, camera.read_text()) == (1, before)
        assert f"flawless.dng: it shows no {part}" in errors
        status, _, errors = cli(
            "calibrate", part, paths[part], paths["flawless"], "--camera", camera
        )
        assert status == 0
        assert f"flawless.dng: it shows no {part}" in errors
    assert "shading is now stale" in errors
    flaws = isp.Camera.load(camera).metadata().flaws
    assert flaws.crosstalk == pytest.approx((0.03, 0.03, 0.024), abs=0.005)
    assert np.sum(flaws.fringes, 1) * REACH == pytest.approx([1.5, -1.2], abs=0.2)


def test_fringes_that_a_dng_corrects_are_not_corrected_twice(dng):
    planes = (term for scale in (1.003, 1, 0.997) for term in (scale, 0, 0, 0, 0, 0))
    warp = rf.opcodes((1, struct.pack(">I20d", 3, *planes, 0.5, 0.5)))
    codes = rf.codes(rf.mosaic(fringed(1.5, -1.2), "bayer"))
    pipeline = isp.Pipeline(["black_level", "fringes"])
    assert np.any(found(pipeline.plan(isp.read(dng(codes, "bayer"))), "fringes").red)
    assert not np.any(
        found(pipeline.plan(isp.read(dng(codes, "bayer", {51022: warp}))), "fringes").red
    )


def test_missing_samples_are_not_spread(dng):
    clean, results = rf.mosaic(scene(), "quad")[:96, :96], []
    stages = ["black_level", "defects", {"crosstalk": {"slant": 0.03}}, {"fringes": {"red": 0.01}}]
    missing = rf.tiled(np.diag([0, 1, 0, 1]), clean.shape) > 0
    for held in 0, 1:
        path = dng(rf.codes(np.where(missing, held, clean)), "quad")
        results.append(
            isp.Pipeline(stages).run(isp.read(path, isp.Camera(missing=[[1, 1], [3, 3]])))
        )
    np.testing.assert_allclose(*(np.asarray(each)[~missing] for each in results), atol=1e-4)
