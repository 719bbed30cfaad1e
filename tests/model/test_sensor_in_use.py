"""Retagging, writing, cropping, reversing and reordering stages, each judged by its picture."""

import json

import numpy as np
import pytest
from PIL import Image

import isp
import rawfiles as rf
from isp.grid.region import Region
from isp.model.metadata import Noise
from isp_tuning.compare.inputs import Inputs

EXPOSURES = [[4, 1], [1, 4]]
BLOCK_GAINS = [[1.08, 0.92], [0.96, 1.04]]
SHADING = [[(1, 1, 1), (2, 1.5, 1.2)], [(1.3, 1.2, 1.1), (2.5, 2, 1.5)]]
CAMERA = isp.Camera(
    cfa="quad",
    exposures=EXPOSURES,
    block_gains=BLOCK_GAINS,
    missing=[(1, 2)],
    defects=[(70, 75)],
    shading=SHADING,
).over(rf.CAMERA)
QUICK = {"demosaic": {"method": "lmmse", "denoise": 0}}
# The other methods work in cells that start at the frame's corner, so a crop changes them a little.
BILINEAR = isp.Pipeline.load("linear", {"demosaic.method": "bilinear", "demosaic.denoise": 0})


def assert_same_inside(first, second):
    np.testing.assert_allclose(
        *(np.asarray(each)[16:-16, 16:-16] for each in (first, second)), atol=1e-3
    )


def falloff(shape):
    """A gain for each colour that rises across the frame, and its GainMap nodes."""
    ends = np.array([[1, 1, 1], [2, 1.5, 1.2]])
    across = (np.arange(shape[1]) + 0.5)[:, None] / shape[1]
    return ends[0] + across * (ends[1] - ends[0]), np.stack([ends, ends])


@pytest.fixture
def flawed(dng, scene):
    """A raw with every member of `CAMERA`, which its own tags do not list."""
    picture = isp.Frame.from_rgb(scene, isp.Domain.WORKING_RGB)
    raw = isp.Pipeline.load("linear").reverse(picture, CAMERA.metadata())
    codes = np.asarray(raw).round().astype(np.uint16)
    codes[1::4, 2::4], codes[70, 75] = 0, rf.WHITE
    return dng(codes, "quad")


@pytest.mark.parametrize("tagged", ["bayer:GRBG", "bayer:BGGR"])
@pytest.mark.parametrize("true", ["bayer:RGGB", "quad:RGGB"])
@pytest.mark.parametrize("maps_are_last", [True, False])
def test_black_and_gain_maps_follow_their_colours_to_another_cfa(
    dng, scene, tagged, true, maps_are_last
):
    blacks, tile = np.array([900, 200, 500]), isp.CFA.parse(tagged).tile
    (height, width, _), (gains, nodes) = scene.shape, falloff(scene.shape)
    listed = [
        rf.gain_map(rf.area(y, x, height, width, pitch=2), nodes[..., tile[y, x]])
        for y, x in np.ndindex(2, 2)
    ]
    if not maps_are_last:  # MapPolynomial, as the identity
        polynomial = b"\0\0\0\1" + np.array([0, 1], ">f8").tobytes()
        listed.append((8, rf.area(0, 0, height, width) + polynomial))
    tags = {50713: rf.numbers([2, 2], "H"), 50714: rf.numbers(blacks[tile])}
    black = rf.mosaic(np.broadcast_to(blacks, scene.shape), true)
    codes = rf.codes(rf.mosaic(rf.sensor(scene) / gains, true), black)
    path = dng(codes, tagged, tags | {51009: rf.opcodes(*listed)})
    rf.assert_shows(rf.develop(path, cfa=true), scene)


def test_a_camera_file_counts_within_the_cfa_that_the_pixels_show(dng, scene):
    path = dng(rf.codes(rf.sensor(scene, "quad")), "bayer")
    raw = isp.read(path, isp.Camera(missing=[(1, 1)]))
    meta = isp.Pipeline(["cfa_detect"]).plan(raw).meta
    assert meta.sensor.bad_sites(meta.shape).at(Region.whole(meta.shape).grid).mean() == 1 / 16


def test_split_exposures_under_a_bayer_tag(dng, scene):
    ratio = rf.tiled(EXPOSURES, scene.shape) / 4
    path = dng(rf.codes(rf.sensor(scene, "quad") * ratio), "bayer")
    camera = isp.Camera(exposures=EXPOSURES)
    rf.assert_shows(rf.develop(path, camera), scene)
    with pytest.raises(isp.IspError, match=r"The CFA is bayer.*tag.*give --cfa"):
        isp.Pipeline(["black_level", "hdr_merge"]).run(isp.read(path, camera))


def test_a_dng_keeps_what_is_pending_and_info_lists_it(cli, flawed, scene, tmp_path):
    early = isp.Pipeline.load("linear").until("black_level").run(isp.read(flawed, CAMERA))
    isp.write(early, path := tmp_path / "early.dng")
    rf.assert_shows(rf.develop(path), scene)
    assert rf.psnr(rf.develop(path), np.asarray(rf.develop(flawed, CAMERA))) > 60
    pending = ["bad pixels", "missing sites", "split exposures", "block gains", "lens shading"]
    assert json.loads(cli("info", path, "--json")[1])["corrections"] == pending


def test_a_region_of_a_raw_keeps_each_member_in_place(flawed, tmp_path):
    early = isp.Pipeline.load("linear").until("black_level")
    isp.write(early.run(isp.read(flawed, CAMERA), roi=(50, 47, 96, 72)), tmp_path / "part.dng")
    part, whole = BILINEAR.run(isp.read(tmp_path / "part.dng")), isp.read(flawed, CAMERA)
    assert_same_inside(part, BILINEAR.run(whole, roi=(50, 47, 96, 72)))


def test_a_comparison_crops_every_member(flawed, monkeypatch):
    monkeypatch.setattr("isp_tuning.compare.inputs.SWEEP_SIDE", 102)
    inputs = Inputs([flawed], None, CAMERA, 0)
    middle = inputs.noisier(inputs.load(flawed, None), BILINEAR, 1e-12).raw
    whole = BILINEAR.run(isp.read(flawed, CAMERA), roi=(45, 21, 102, 102))
    assert_same_inside(BILINEAR.run(middle), whole)


def test_the_reverse_of_a_default_crop_has_only_its_part_of_the_shading(dng, scene):
    gains, nodes = falloff(scene.shape)
    tags = {50719: rf.numbers([96, 48]), 50720: rf.numbers([96, 96])}
    tags[51009] = rf.opcodes(rf.gain_map(rf.area(0, 0, *scene.shape[:2]), nodes[..., 0]))
    codes = rf.codes(rf.mosaic(rf.sensor(scene) / gains[:, :1], "quad"))
    like = isp.read(dng(codes, "quad", tags)).meta
    picture = isp.Frame.from_rgb(scene[48:, 96:], isp.Domain.WORKING_RGB)
    raw = isp.Pipeline.load("linear").reverse(picture, like)
    np.testing.assert_allclose(np.asarray(raw), codes[48:, 96:], rtol=0.002)


def test_synth_describes_what_the_stages_did_and_the_camera_lacks(cli, scene, tmp_path):
    Image.fromarray((scene * 255).astype(np.uint8)).save(tmp_path / "a.png")
    (camera := tmp_path / "camera.yaml").write_text("{missing: [[1, 2]], defects: [[70, 75]]}")
    options = "--camera", camera, "--set", "black_level.black=8000", "--no-noise"
    assert cli("synth", "linear", tmp_path / "a.png", "-o", tmp_path / "out", *options)[0] == 0
    raw, described = (
        isp.read(tmp_path / "out/a.dng"),
        isp.Camera.load(tmp_path / "out/a.camera.yaml"),
    )
    assert described.black_level == raw.meta.sensor.levels.black.item() == 8000
    assert (described.missing, described.defects) == ([(1, 2)], [(70, 75)])
    codes = np.asarray(raw)
    assert codes[1::4, 2::4].max() <= 8000 < codes[::4, 2::4].min()
    assert not 0.9 < codes[70, 75] / codes[74, 79] < 1.1


def test_highlights_know_the_shading_after_a_rotation(dng, scene):
    gains, nodes = falloff(scene.shape)
    gain_map = rf.gain_map(rf.area(0, 0, *scene.shape[:2]), nodes[..., 0])
    codes = rf.codes(rf.mosaic(rf.sensor(3 * scene) / gains[:, :1], "bayer"))
    raw = isp.read(dng(codes, "bayer", {274: rf.numbers(6, "H"), 51009: rf.opcodes(gain_map)}))
    start, highlights = ["black_level", "lens_shading", "white_balance", QUICK], "highlights"
    early, late = (
        np.asarray(isp.Pipeline([*start, *end]).run(raw))
        for end in (["orient", highlights], [highlights, "orient"])
    )
    np.testing.assert_allclose(rf.centres(early), rf.centres(late), rtol=0.02)


def test_binning_merges_exposures_and_leaves_out_bad_samples(flawed, scene):
    start = ["black_level", "lens_shading", "block_gains", "bin"]
    binned = isp.Pipeline(start).run(isp.read(flawed, CAMERA))
    assert binned.meta.sensor.exposures is None
    result = isp.Pipeline(["white_balance", QUICK, "ccm", "exposure"]).run(binned)
    rf.assert_shows(np.asarray(result).repeat(2, 0).repeat(2, 1), scene)


@pytest.mark.parametrize("scale", [0.25, 0.6, 2])
def test_resizing_scales_the_noise_model_as_it_does_the_noise(scale):
    noisy = np.random.default_rng(0).normal(0.5, 0.02, (240, 240, 3)).astype(np.float32)
    frame = isp.Frame.from_rgb(noisy, isp.Domain.CAMERA_RGB)
    frame = isp.Frame(frame.pixels, frame.meta.replace(noise=Noise.of(0, 0.02**2)))
    result = isp.Stage.named("resize", scale=scale)(frame)
    assert result.meta.noise.read[0] == pytest.approx(np.asarray(result).var(), rel=0.15)
