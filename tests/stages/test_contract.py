"""What every registered stage and method promises, whoever wrote it."""

import struct

import numpy as np
import pytest
import torch

import isp
import plugins
import rawfiles as rf
from conftest import ROOT
from isp import Domain
from isp.config.registry import METHODS, STAGES
from isp.engine.pipeline import SHIPPED
from isp.grid.fields import Mesh

SHAPE = (75, 101)
EVERY_METHOD = sorted({*METHODS.names(), *plugins.SAMPLE_METHODS})
PHASES = [
    isp.CFA.parse(name).shifted(*shift)
    for name in (*rf.CFAS, "xtrans")
    for shift in [(0, 0), (1, 2), (3, 5)]
]
EVERY_PHASE = [phase for name in rf.CFAS for phase in isp.CFA.parse(name).phases()]
# So that each stage has work to do. Any other runs with its defaults.
PARAMETERS = {
    "banding": {"rows": 0.002, "columns": 0.001},
    "block_gains": {"gains": [[1.02, 0.97], [1.0, 1.01]]},
    "crop": {"box": [3, 7, 80, 60]},
    "crosstalk": {"share": 0.2, "leak": 0.03, "slant": 0.02},
    "curve": {"points": [[0, 0], [0.3, 0.4], [1, 1]]},
    "defects": {"places": [[5, 6], [40, 41], [74, 100]]},
    "demosaic": {"method": "lmmse"},
    "exposure": {"stops": 0.4},
    "fringes": {"red": 0.007, "blue": [-0.004, -0.002]},
    "hdr_merge": {"exposures": [[4, 2, 1]]},
    "hue_saturation": {"saturation": 1.3, "hue": 10},
    "lut": {"file": ROOT / "samples/warm.cube"},
    "orient": {"orientation": 6},
    "resize": {"scale": 0.6},
    "tone": {"white": 1.3},
}
WAY = [
    "black_level",
    "white_balance",
    {"demosaic": {"method": "lmmse", "denoise": 0}},
    "ccm",
    "gamma",
]


@pytest.fixture(scope="module")
def camera(tmp_path_factory):
    """The metadata of a DNG with something of each kind pending."""
    rng = np.random.default_rng(0)
    table = rng.normal([0, 1, 1], [1, 0.01, 0.01], (2, 6, 3, 3))
    tags = {
        50937: rf.numbers([6, 3, 1]),
        50938: rf.numbers(table[0], "f"),
        50981: rf.numbers([6, 3, 2]),
        50982: rf.numbers(table, "f"),
        50940: rf.numbers([0, 0, 0.3, 0.4, 1, 1], "f"),
        51022: rf.opcodes((1, struct.pack(">I8d", 1, 0.97, 0.05, 0, 0, 0.001, 0, 0.5, 0.5))),
        51041: rf.numbers([2e-4, 1e-6], "d"),
    }
    path = tmp_path_factory.mktemp("contract") / "camera.dng"
    meta = isp.read(rf.write_dng(path, np.zeros(SHAPE, np.uint16), "bayer", tags)).meta
    return meta.replace(shading=(Mesh.spanning(rng.uniform(1, 1.2, (2, 2, 3, 4, 1)), SHAPE),))


def frame_for(stage, cfa, camera):
    """A frame of the first domain that the stage takes, with noise, a hot and a blown spot."""
    signal = rf.sensor(rf.smooth_picture(SHAPE), cfa)
    signal += np.random.default_rng(1).normal(0, 0.004, SHAPE)
    signal[20, 30] = signal[45:60, 60:80] = 1
    frame = isp.Frame(rf.codes(signal)[..., None], camera.replace(cfa=cfa))
    for step in WAY:
        if frame.meta.domain in stage.takes:
            break
        frame = isp.Pipeline([step]).run(frame)
    return frame


def build(name):
    return STAGES.load(name)(**PARAMETERS.get(name, {}))


def assert_tiles_agree(pipeline, frame):
    before = frame.pixels.copy()
    whole = pipeline.run(frame, tile=1000)
    assert np.isfinite(whole.pixels).all()
    assert whole.pixels.dtype == np.float32
    assert whole.pixels.shape == (*whole.meta.shape, whole.meta.channels)
    np.testing.assert_allclose(pipeline.run(frame, tile=37).pixels, whole.pixels, atol=1e-4)
    np.testing.assert_array_equal(frame.pixels, before)


@pytest.mark.parametrize("name", STAGES.names())
def test_tiled_equals_whole(name, camera):
    stage = build(name)
    on_mosaic = stage.takes[0] in (Domain.CODES, Domain.MOSAIC)
    for cfa in EVERY_PHASE if on_mosaic else PHASES[::4]:
        assert_tiles_agree(isp.Pipeline([stage]), frame_for(stage, cfa, camera))


@pytest.mark.parametrize("method", EVERY_METHOD)
@pytest.mark.parametrize("cfa", PHASES, ids=str)
def test_every_method_tiles_exactly(method, cfa, camera, monkeypatch):
    plugins.register(monkeypatch)
    stages = ["black_level", build("defects"), "lens_shading", "white_balance"]
    pipeline = isp.Pipeline([*stages, {"demosaic": {"method": method}}])
    assert_tiles_agree(pipeline, frame_for(pipeline.stages[0], cfa, camera))


@pytest.mark.parametrize("method", EVERY_METHOD)
@pytest.mark.parametrize("name", sorted(path.stem for path in SHIPPED.glob("*.yaml")))
def test_every_method_runs_in_every_shipped_pipeline(method, name, dng, monkeypatch):
    """On a grey scene, of which even a black-and-white method gives the usual picture."""
    plugins.register(monkeypatch)
    scene = rf.smooth_picture((72, 96)).mean(2, keepdims=True) * np.ones(3)
    frame = isp.read(dng(rf.codes(rf.sensor(scene, "quad")), "quad"))
    usual, result = (
        isp.Pipeline.load(name, {"demosaic.method": each}).run(frame) for each in ("lmmse", method)
    )
    assert rf.psnr(np.asarray(result), np.asarray(usual)) > 30


@pytest.mark.parametrize("name", STAGES.names())
@pytest.mark.parametrize("cfa", PHASES[1::3], ids=str)
def test_reverse_is_what_the_stage_claims(name, cfa, camera):
    stage = build(name)
    pipeline, given = isp.Pipeline([stage]), frame_for(stage, cfa, camera)
    if stage.reverses == "never":
        with pytest.raises(isp.SettingsError, match=name):
            pipeline.reverse(given, given.meta)
        return
    result = pipeline.run(given)
    pipeline = isp.Pipeline(result.record.stages)
    back = pipeline.reverse(result, given.meta)
    assert np.isfinite(back.pixels).all()
    assert back.pixels.shape == (*back.meta.shape, given.meta.channels)
    np.testing.assert_allclose(
        pipeline.reverse(result, given.meta, tile=37).pixels, back.pixels, 1e-4, 2e-3
    )
    if stage.reverses == "exactly":
        np.testing.assert_allclose(pipeline.run(back).pixels, result.pixels, 1e-4, 2e-3)


@pytest.mark.parametrize("name", STAGES.names())
@pytest.mark.parametrize("level", [0, 1])
def test_black_and_clipped_frames_stay_finite(name, level, camera):
    stage = build(name)
    frame = frame_for(stage, PHASES[3], camera)
    flat = isp.Frame(np.full(frame.pixels.shape, level, np.float32), frame.meta.replace(noise=None))
    assert np.isfinite(isp.Pipeline([stage]).run(flat).pixels).all()


@pytest.mark.parametrize("name", STAGES.names())
def test_a_batch_of_tensors_gives_what_arrays_give(name, camera):
    stage = build(name)
    frame = frame_for(stage, PHASES[4], camera)
    expected = isp.Pipeline([stage]).run(frame)
    batch = torch.from_numpy(np.stack([frame.pixels] * 2).astype(np.float32))
    result = isp.Pipeline(expected.record.stages).run(isp.Frame(batch, frame.meta))
    np.testing.assert_allclose(result.pixels[1], expected.pixels, 1e-4, 2e-3)


@pytest.mark.parametrize("name", STAGES.names())
def test_a_stage_is_documented_under_its_own_name(name):
    stage = STAGES.load(name)
    assert stage.name == name
    assert stage.__doc__
