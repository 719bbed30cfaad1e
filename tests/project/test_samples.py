import os
import re
import runpy
import subprocess
import sys

import numpy as np
import pytest

import isp
from conftest import ROOT


@pytest.fixture
def script(tmp_path, monkeypatch, capsys):
    def run(name):
        monkeypatch.setattr(sys, "argv", [name, str(tmp_path)])
        runpy.run_path(str(ROOT / "samples" / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_calibrate_sensor(script, tmp_path):
    assert float(re.search(r"CIEDE2000 mean ([\d.]+)", script("calibrate_sensor.py"))[1]) < 1
    assert isp.Camera.load(tmp_path / "camera.yaml").noise.shot == pytest.approx(2e-4, rel=0.1)


def test_fit_look_finds_the_camera_that_made_the_sample(script, tmp_path):
    script("fit_look.py")
    fitted, meta = (
        isp.Pipeline.load(tmp_path / "look.yaml"),
        isp.read(ROOT / "samples/photo.dng").meta,
    )
    np.testing.assert_allclose(
        fitted["ccm"].matrix, meta.capture.profile.matrix(meta.capture.neutral), atol=0.15
    )
    assert fitted["tone"].contrast == pytest.approx(0.6, abs=0.06)


def test_show_flaws_finds_each_flaw(script, tmp_path):
    lines = script("show_flaws.py").splitlines()
    words = "photosites", "crosstalk", "fringes", "rows", "stuck"
    assert all(word in line.partition(":")[2] for word, line in zip(words, lines, strict=True))
    assert (tmp_path / "flaws.png").exists()


def test_ab_methods(script):
    unified, remosaic = map(float, re.findall(r"([\d.]+) dB", script("ab_methods.py")))
    assert unified > remosaic + 1


def test_the_samples_are_what_their_script_makes(tmp_path):
    runpy.run_path(str(ROOT / "samples/make_samples.py"))["main"](tmp_path)
    made, kept = (
        np.asarray(isp.read(f / "photo.dng"), float) for f in (tmp_path, ROOT / "samples")
    )
    assert abs(made - kept).max() <= 1
    assert sum(path.stat().st_size for path in (ROOT / "samples").glob("*.dng")) < 5e6


def test_the_example_plugin_installs_and_runs(tmp_path):
    options = [
        "--quiet",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        "--target",
        tmp_path / "site",
    ]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *options, ROOT / "samples/plugin"], check=True
    )
    (tmp_path / "p.yaml").write_text(
        "stages: [black_level, {demosaic: {method: grey}}, ccm, {saturation: {amount: 2}},"
        " {exposure: {auto: true}}]"
    )
    (tmp_path / "camera.yaml").write_text("white_balance: [1, 1, 1]")
    command = [sys.executable, "-c", "from isp.cli.main import main; main()", "run", "p.yaml"]
    command += [ROOT / "samples/photo.dng", "-o", "out.npy", "--camera", "camera.yaml"]
    subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path / "site")}, check=True
    )
    result = np.load(tmp_path / "out.npy")
    assert np.ptp(result, axis=2).max() < 1e-3 < result.std()
