import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest

import isp
import rawfiles as rf
from conftest import ROOT


def test_the_main_job_needs_no_torch_and_spares_the_cameras_jpeg(tmp_path):
    shutil.copy(ROOT / "samples/photo.dng", tmp_path)
    (tmp_path / "photo.jpg").write_bytes(b"the camera's")
    banned = "import sys; sys.modules.update(dict.fromkeys(['torch', 'colour', 'onnx', 'scipy']))"
    command = [sys.executable, "-c", f"{banned}; from isp.cli.main import main; main()"]
    command += ["run", ROOT / "pipelines/full.yaml", "photo.dng"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert (
        "quad:RGGB, decided by the tag; light 6500 K, tint 10; demosaic unified (base)"
        in done.stdout
    )
    assert not done.stderr
    assert (tmp_path / "photo.jpg").read_bytes() == b"the camera's"
    developed = cv2.imread(str(tmp_path / "photo_full.jpg"))[..., ::-1]
    # The reference pictures hold the library's result. The JPEG adds only its own loss.
    expected = isp.Pipeline.load("full").run(isp.read(tmp_path / "photo.dng")).pixels.clip(0, 1)
    assert rf.psnr(developed / 255, expected) > 40


@pytest.mark.parametrize(
    ("name", "cfa"),
    [("photo", "quad"), ("chart", "quad"), *((n, n) for n in ("bayer", "nona", "qxq"))],
)
def test_info_on_the_samples(cli, name, cfa):
    status, output, _ = cli("info", ROOT / f"samples/{name}.dng", "--json")
    facts = json.loads(output)
    assert (status, facts["cfa_decided_by"], facts["cfa_in_pixels"]["name"]) == (0, "tag", cfa)
    assert facts["cfa"] in cli("info", ROOT / f"samples/{name}.dng")[1]


def test_stages(cli):
    assert "white_balance" in cli("stages")[1]
    assert 'method: "unified"\n    The name' in cli("stages", "demosaic")[1]
    assert "did you mean 'tone'" in cli("stages", "tnoe")[2]


def test_a_mosaic_is_written_as_dng(cli, quad_dng):
    assert cli("run", "remosaic", quad_dng)[0] == 0
    assert isp.read(quad_dng.with_name("raw_remosaic.dng")).meta.cfa.name == "bayer"


def test_settings_reach_the_stage(cli, quad_dng, scene):
    out = quad_dng.with_suffix(".npy")
    cli(
        "run",
        "linear",
        quad_dng,
        "-o",
        out,
        "--set",
        "exposure.stops=-1",
        "--set",
        "demosaic.method=lmmse",
    )
    rf.assert_shows(np.load(out), scene / 2)


def test_linear_space_undoes_the_encoding(cli, quad_dng):
    paths = quad_dng.with_name("encoded.npy"), quad_dng.with_name("linear.npy")
    cli("run", "fast", quad_dng, "-o", paths[0])
    cli("run", "fast", quad_dng, "-o", paths[1], "--space", "linear")
    np.testing.assert_allclose(isp.colour.encode(np.load(paths[1])), np.load(paths[0]), atol=1e-4)


def test_a_batch_outlives_a_bad_file_and_keeps_equal_stems_apart(cli, quad_dng, tmp_path):
    twin, bad = shutil.copy(quad_dng, tmp_path / "raw.tif"), tmp_path / "bad.dng"
    bad.touch()
    status, _, errors = cli("run", "fast", quad_dng, bad, twin, "-o", tmp_path / "out")
    assert status == 1
    assert "bad.dng: the file is empty" in errors
    assert {path.name for path in (tmp_path / "out").glob("[!.]*")} == {
        "raw_fast.jpg",
        "raw-2_fast.jpg",
    }


def test_an_input_is_never_overwritten(cli, quad_dng):
    before, alias = quad_dng.read_bytes(), quad_dng.with_name("alias.dng")
    alias.hardlink_to(quad_dng)
    for target in quad_dng, alias:
        assert "is an input" in cli("run", "remosaic", quad_dng, "-o", target)[2]
    assert quad_dng.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-o", "a.jpgg"], "did you mean '.jpg'"),
        (["--bits", "16"], "8 bits"),
        (["--set", "demosaic"], "stage.parameter=value"),
        (["--set", "denoise=1"], "as in demosaic.denoise"),
        (["--cfa", "qad"], "did you mean 'quad'"),
        (["--camera", "absent.yaml"], "absent.yaml"),
        (["--set", "demosaic.model=absent"], "absent"),
    ],
)
def test_a_mistake_is_one_line(cli, quad_dng, options, cause):
    status, _, errors = cli("run", "full", quad_dng, *options)
    assert (status, errors.count("\n")) == (1, 1)
    assert cause in errors
    assert list(quad_dng.parent.iterdir()) == [quad_dng]


def test_a_shipped_pipelines_path_outside_a_clone_gets_its_name(cli, quad_dng, monkeypatch):
    monkeypatch.chdir(quad_dng.parent)
    assert "give just 'full'" in cli("run", "pipelines/full.yaml", quad_dng)[2]
