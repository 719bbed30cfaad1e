"""What users stored with an earlier release still opens, and gives what it gave."""

import numpy as np
import pytest
import torch

import isp
import rawfiles as rf
from conftest import ROOT
from isp_tuning.train.recipe import Recipe

FROZEN = ROOT / "tests/frozen"
CODES = rf.codes(rf.sensor(rf.smooth_picture((24, 32)), "quad"))


def by_pipeline(path, folder):
    frame = isp.read(rf.write_dng(folder / "raw.dng", CODES, "quad"))
    return isp.Pipeline.load(path).run(frame)


def by_camera(path, folder):
    (folder / "dump.raw").write_bytes(CODES.astype("<u2").tobytes())
    return isp.Pipeline.load("classical").run(isp.read(folder / "dump.raw", path))


def by_weights(path, folder):
    return isp.demosaic(CODES / rf.WHITE, "quad", model=path, noise=(1e-3, 1e-5))


def by_rounded_weights(path, folder):
    """In both precisions and in torch, for whole filters (Quad) and factored ones (Nona)."""
    results = []
    for cfa in "quad", "nona":
        mosaic = rf.mosaic(rf.smooth_picture((18, 24)), cfa).astype(np.float32)
        options = {"model": path, "noise": (1e-3, 1e-5)}
        results += [isp.demosaic(mosaic, cfa, precision=p, **options) for p in ("int8", "float32")]
        results += [isp.demosaic(torch.tensor(mosaic), cfa, **options)]
    return np.array([np.asarray(result) for result in results])


@pytest.mark.parametrize(
    ("name", "use", "tolerance"),
    [
        ("pipeline_1.yaml", by_pipeline, 0.001),
        ("camera_1.yaml", by_camera, 0.002),
        ("weights_1.safetensors", by_weights, 1e-4),
        ("weights_1_int8.safetensors", by_rounded_weights, 1e-3),
    ],
)
def test_a_stored_file_gives_what_it_gave(name, use, tolerance, tmp_path):
    expected = np.load((FROZEN / name).with_suffix(".npy"))
    np.testing.assert_allclose(use(FROZEN / name, tmp_path), expected, atol=tolerance)


@pytest.mark.parametrize(("name", "kind"), [("pipeline_1", isp.Pipeline), ("camera_1", isp.Camera)])
def test_no_version_means_the_first_and_a_later_one_is_refused(name, kind, tmp_path):
    text, path = (FROZEN / f"{name}.yaml").read_text(), tmp_path / f"{name}.yaml"
    path.write_text(text.replace("version: 1\n", ""))
    assert kind.load(path) == kind.load(FROZEN / path.name)
    path.write_text(text.replace("version: 1\n", "version: 2\nnew_key: 1\n"))
    with pytest.raises(isp.SettingsError, match="format version 1, not 2"):
        kind.load(path)


def test_a_stored_recipe_is_one_phase_with_its_own_settings():
    (recipe,) = Recipe.load(str(FROZEN / "recipe_1.yaml"), {}).in_turn()
    assert (recipe.steps, recipe.decay, recipe.mix.noisy, recipe.reuse) == (60000, 0.9, 0.6, 1)


@pytest.mark.parametrize("name", ["full", "classical", "binned"])
def test_the_look_of_the_first_format_can_be_dropped_by_its_own_names(name, tmp_path):
    look = "sharpen", "tone", "gamma", "look", "exposure", "local_tone"
    frame = isp.read(rf.write_dng(tmp_path / "raw.dng", CODES, "quad"))
    assert isp.Pipeline.load(name).without(*look).run(frame).meta.domain is isp.Domain.WORKING_RGB
