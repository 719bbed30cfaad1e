import json
import re
import subprocess
import sys
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from skimage import data, metrics

import isp
import rawfiles as rf
from conftest import ROOT
from isp.engine.devices import torch_device
from isp_stages.demosaic.unified import weights
from isp_stages.demosaic.unified.architecture import Architecture
from isp_stages.demosaic.unified.model import Model
from isp_tuning.metrics import similarity as ssim
from isp_tuning.train import cost, pictures
from isp_tuning.train.recipe import SHIPPED, Recipe
from isp_tuning.train.saving import save_weights
from isp_tuning.train.trainer import Trainer

TINY = {"widths": [8, 8], "blocks_down": [1, 1], "blocks_up": [0, 0], "context": 4}
QUAD, CPU = isp.CFA.parse("quad"), torch.device("cpu")
PHOTO = data.coffee()[100:206, 200:306] / np.float32(255)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    for number, picture in enumerate([data.astronaut(), data.chelsea(), data.rocket()]):
        for tile in range(2):
            cv2.imwrite(
                str(folder / f"{number}_{tile}.png"), picture[:256, tile * 190 :][:, :256, ::-1]
            )
    return folder


@pytest.fixture
def settings(folder, tmp_path):
    return {
        "pictures": [str(folder)],
        "output": str(tmp_path / "model.safetensors"),
        "architecture": TINY,
        "cfas": ["quad"],
        "steps": 12,
        "batch": 4,
        "crop": 24,
        "mix": {"charts": 0},
    }


def test_whole_photographs_are_held_out(folder):
    train, validation = pictures.load([folder], 0.3)
    assert (len(train), len(validation)) == (4, 2)
    np.testing.assert_array_equal(validation[0][:, 190:], validation[1][:, :66])


def test_training_learns(settings):
    trainer = Trainer(
        Recipe(
            **settings
            | {
                "steps": 200,
                "learning_rate": 0.02,
                "mix": {"srgb": 0, "noisy": 1, "charts": 0, "missing": 0, "shot": [1e-3, 1e-3]},
            }
        ),
        CPU,
    )
    before = trainer.validate()["noisy"][0]
    assert list(trainer.run())[-1].validation["noisy"][0] > before + 0.3


def test_a_resumed_run_equals_an_unbroken_one(settings, tmp_path):
    unbroken = Trainer(Recipe(**settings | {"output": tmp_path / "other"}), CPU)
    list(unbroken.run())
    recipe = Recipe(**settings, validate_every=5)
    list(islice(Trainer(recipe, CPU).run(), 7))
    resumed = Trainer(recipe, CPU)
    assert next(iter(list(resumed.run()))).step == 6
    torch.testing.assert_close(
        resumed.network.state_dict(), unbroken.network.state_dict(), rtol=0, atol=0
    )
    with pytest.raises(isp.SettingsError, match="another seed"):
        next(Trainer(Recipe(**settings, seed=1), CPU).run())


def test_phases_run_in_turn_and_share_a_bound(settings, cli, tmp_path):
    phases = [{"steps": 30, "decay": 0}, {"steps": 10, "int8": True, "mix": {"srgb": 1}}]
    shape = TINY | {"normalised": True, "split_first": True}
    recipe = settings | {"phases": phases, "steps": None, "architecture": shape}
    first, second = Recipe(**recipe).in_turn()
    assert (first.steps, first.decay, first.start) == (30, 0, None)
    assert (second.mix.srgb, second.mix.charts, second.start) == (1, 0, str(first.output))
    (tmp_path / "recipe.yaml").write_text(json.dumps(recipe))
    status, printed, errors = cli("train", tmp_path / "recipe.yaml", "--steps", 8)
    assert status == 0, errors
    assert re.findall(r"^step (\d+)", printed, re.M) == ["6", "2"]
    options = {"encoding": "srgb", "precision": "int8"}
    result = isp.demosaic(rf.mosaic(PHOTO, QUAD), QUAD, model=settings["output"], **options)
    assert rf.psnr(result, PHOTO) > 26
    with pytest.raises(isp.InputError, match="unfinished"):
        isp.demosaic(rf.mosaic(PHOTO, QUAD), QUAD, model=first.output)
    # The second phase's checkpoint grew from weights that are now gone.
    assert "another start" in cli("train", tmp_path / "recipe.yaml", "--steps", 12)[2]


def test_the_export_works_after_cuda_is_chosen(settings, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    assert torch_device("cuda").type == "cuda"
    assert torch.backends.cudnn.conv.fp32_precision != "tf32"
    model = Model(Architecture(**TINY))
    model.add_encoder(QUAD)
    save_weights(model, Path(settings["output"]))
    assert weights.load(settings["output"]).graphs.keys() == {"quad"}


def test_a_failed_export_keeps_the_weights(settings, monkeypatch):
    trainer = Trainer(Recipe(**settings), CPU)
    monkeypatch.setattr(torch.onnx, "export", lambda *_, **__: 1 / 0)
    with pytest.raises(isp.IspError, match=r"holds the weights.*ZeroDivisionError"):
        save_weights(trainer.model, trainer.recipe.output)
    kept = Model.of(weights.load(settings["output"])).network.state_dict()
    torch.testing.assert_close(kept, trainer.network.state_dict(), atol=1e-3, rtol=1e-3)


def test_minutes_bound_a_run(settings):
    reports = list(Trainer(Recipe(**settings | {"steps": None, "minutes": 1e-9}), CPU).run())
    assert reports[-1][:2] == (1, 1)


def test_two_processes_train_a_usable_model_without_the_file_codecs(settings, tmp_path):
    (tmp_path / "recipe.yaml").write_text(json.dumps(settings))
    (tmp_path / "train.py").write_text(
        "import sys\n"
        "sys.modules.update(dict.fromkeys(['rawpy', 'imagecodecs', 'colour']))\n"
        "from isp.cli.main import main\n"
        "main(['train', 'recipe.yaml', '--device', 'cpu'])\n"
    )
    launch = [
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    done = subprocess.run(
        [sys.executable, *launch, "train.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("step 12") == 1
    result = isp.demosaic(rf.mosaic(PHOTO, QUAD), QUAD, model=settings["output"], encoding="srgb")
    assert rf.psnr(result, PHOTO) > 26


def test_a_new_encoder_changes_nothing_else(settings):
    odd = "RGB/GBR/BRG"
    trainer = Trainer(
        Recipe(**settings | {"start": "base", "cfas": [odd], "train": "encoders"}), CPU
    )
    before = {name: value.clone() for name, value in trainer.network.state_dict().items()}
    list(trainer.run())
    changed = {
        name
        for name, value in trainer.network.state_dict().items()
        if not value.equal(before[name])
    }
    assert changed == {
        f"encoders.RGB_GBR_BRG.{part}"
        for part in ("first.weight", "widen.weight", "gain_in", "gain_out")
    }


def test_fine_tuning_takes_the_camera_file(settings, tmp_path):
    (tmp_path / "camera.yaml").write_text(
        "{cfa: 'nona:BGGR', missing: [[0, 0]], noise: {shot: 0.01, read: 0}}"
    )
    given = {key: settings[key] for key in ("pictures", "output", "steps", "batch", "crop")}
    trainer = Trainer(Recipe.load("fine_tune", given | {"camera": tmp_path / "camera.yaml"}), CPU)
    assert trainer.cfas == [isp.CFA.parse("nona")]
    assert list(trainer.run())[-1].validation["srgb"][0] > 30


def test_the_published_architecture_trains_and_runs(settings):
    paper = Recipe.load("paper", {})
    model = Model(paper.architecture)
    for name in rf.CFAS:
        model.add_encoder(isp.CFA.parse(name))
    assert cost.parameters(model) == pytest.approx(14.78e6, rel=0.01)
    small = {"architecture": TINY | {"kind": "paper", "blocks_up": [1, 0]}, "steps": 3}
    trainer = Trainer(Recipe.load("paper", settings | small), CPU)
    list(trainer.run())
    save_weights(trainer.model, trainer.recipe.output)
    frame = isp.Frame.from_mosaic(rf.mosaic(PHOTO, QUAD), QUAD, transfer="srgb")
    pipeline = isp.Pipeline([{"demosaic": {"model": settings["output"], "denoise": 0}}])
    np.testing.assert_allclose(pipeline.run(frame, tile=60), pipeline.run(frame), atol=1e-5)


def test_ssim_agrees_with_scikit_image():
    noisy = PHOTO + np.random.default_rng(0).normal(0, 0.05, PHOTO.shape).astype(np.float32)
    brightness, structure = ssim.terms(torch.tensor(PHOTO)[None], torch.tensor(noisy)[None])
    options = {
        "gaussian_weights": True,
        "use_sample_covariance": False,
        "data_range": 1,
        "channel_axis": 2,
    }
    expected = metrics.structural_similarity(PHOTO, noisy, **options)
    assert float((brightness * structure).mean()) == pytest.approx(expected, abs=1e-3)


def test_every_shipped_recipe_loads():
    assert all(Recipe.load(path.stem, {}).output for path in SHIPPED.glob("*.yaml"))


def test_a_float_model_goes_on_in_8_bits(settings):
    start = str(ROOT / "tests/frozen/weights_1.safetensors")
    trainer = Trainer(
        Recipe(**settings | {"start": start, "int8": True, "learning_rate": 1e-5}), CPU
    )
    list(trainer.run())
    save_weights(trainer.model, trainer.recipe.output)
    assert b"QLinearConv" in weights.load(settings["output"]).graphs["quad.int8"]
    results = (
        isp.demosaic(rf.mosaic(PHOTO, QUAD), QUAD, model=model, encoding="srgb", precision="int8")
        for model in (start, settings["output"])
    )
    assert rf.psnr(*results) > 50
