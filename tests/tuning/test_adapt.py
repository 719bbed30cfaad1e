"""`isp adapt`, on a sensor whose photosites' responses are bent unequally."""

import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from skimage import data

import isp
import rawfiles as rf
from isp import colour
from isp_stages.demosaic.kriging import WEIGHTS
from isp_tuning.adapt.adaptation import NEGLIGIBLE
from isp_tuning.adapt.evening import anchored, evened

BENDS = [[1.15, 0.95], [1.05, 0.85]]
SCENE = cv2.GaussianBlur(0.8 * colour.decode(data.coffee() / np.float32(255)), (0, 0), 0.8)
UNSEEN = cv2.GaussianBlur(colour.decode(data.chelsea()[60:204, 100:244] / 255), (0, 0), 0.8)
# The network is to get the flaw whole.
BARE = "stages: [black_level, {white_balance: {gains: [1, 1, 1]}}, demosaic]"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bare.yaml").write_text(BARE)


def captured(scene, cfa="quad", flawed=True):
    mosaic = rf.mosaic(scene, cfa)
    bends = rf.tiled(BENDS, mosaic.shape) if flawed else 1
    return (0.2 * (mosaic / 0.2) ** bends).astype(np.float32)


def adapt(cli, *words):
    return cli("adapt", "--pipeline", "bare.yaml", "-o", "mine.safetensors", *words)


@pytest.mark.parametrize(("cfa", "gain"), [("quad", 10), ("qxq", 8)])
def test_evening_removes_the_pattern_and_keeps_the_detail(cfa, gain):
    true, flawed = (captured(SCENE, cfa, flawed) for flawed in (False, True))
    mended, kept = (evened([mosaic], isp.CFA.parse(cfa))[0] for mosaic in (flawed, true))
    assert rf.psnr(mended, true) > rf.psnr(flawed, true) + gain
    assert rf.psnr(kept, true) > 55


def test_the_target_keeps_the_colour_and_the_clipped_samples():
    given, quad = captured(SCENE, flawed=False), isp.CFA.parse("quad")
    given[:40] = 1
    cast = rf.mosaic(np.broadcast_to([0, 0, 0.05], SCENE.shape), "quad")
    bent = given * rf.tiled(BENDS, given.shape)
    assert anchored(given + cast, given, quad, np.ones(3)) == pytest.approx(given, abs=1e-5)
    assert (anchored(bent, given, quad, np.ones(3))[:40] == 1).all()


def test_it_gains_on_another_scene_of_the_flawed_sensor(cli):
    np.save("a.npy", captured(SCENE)[1:, 3:])
    cfa = isp.CFA.parse("quad").shifted(1, 3)
    status, output, errors = adapt(cli, "a.npy", "--cfa", cfa, "--steps", 40)
    assert (status, "pattern fell" in output) == (0, True), errors
    before, after = (
        rf.psnr(isp.demosaic(captured(UNSEEN), "quad", model=m, noise=(1e-5, 0)), UNSEEN)
        for m in ("base", "mine.safetensors")
    )
    assert after > before + 1


@pytest.mark.parametrize("cfa", ["quad", "qxq"])
def test_a_flawless_sensor_keeps_the_model_even_before_a_grille_of_its_own_period(cli, cfa):
    scene = SCENE.copy()
    scene[100:180, 100:180] *= 1 + 0.3 * np.sin(np.arange(80) * np.pi / 2)[:, None]
    np.save("a.npy", captured(scene, cfa, flawed=False))
    output = adapt(cli, "a.npy", "--cfa", cfa, "--steps", 1)[1]
    assert float(re.match(r"Nothing was gained.* of (\S+) codes", output)[1]) < 255 * NEGLIGIBLE
    assert Path("mine.safetensors").read_bytes() == (WEIGHTS / "base.safetensors").read_bytes()


def test_bad_input_is_named_and_no_file_is_lost(cli):
    np.save("small.npy", captured(SCENE)[:96, :96])
    assert "too small" in adapt(cli, "small.npy", "--cfa", "quad")[2]
    assert "names no CFA" in adapt(cli, "small.npy")[2]
    for cfa in "quad", "nona":
        rf.write_dng(Path(f"{cfa}.dng"), rf.codes(captured(UNSEEN, cfa)), cfa)
    assert "different CFAs: quad and nona" in adapt(cli, "quad.dng", "nona.dng")[2]
    Path("mine.safetensors").write_text("the user's")
    assert "is not isp's output" in adapt(cli, "quad.dng")[2]
    assert "ends in .safetensors" in cli("adapt", "quad.dng", "-o", "mine.onnx")[2]
