"""The examples and the commands in the docs run."""

import json
import re
import shlex
import shutil

import numpy as np
import pytest
from PIL import Image
from skimage import data

import isp
from conftest import ROOT
from isp_stages.demosaic.unified import weights
from isp_stages.demosaic.unified.architecture import encoder_name
from isp_tuning.measure import limits
from isp_tuning.measure.sharpness import Sharpness
from isp_tuning.train import graphs
from networks import grey_network
from sensors import SHAPE, Sensor, board, square

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# A line with a word in capitals is a synopsis.
COMMANDS = {
    page.stem: commands
    for page in PAGES
    if (commands := re.findall(r"^isp ((?!.*\b[A-Z]{4,})[a-z].*)", page.read_text("utf-8"), re.M))
}
BLOCKS = [
    pytest.param(language, code, id=f"{path.stem}-{language}")
    for path in PAGES
    for language, code in re.findall(r"```(python|yaml)\n(.*?)```", path.read_text("utf-8"), re.S)
]


@pytest.mark.parametrize(("language", "code"), BLOCKS)
def test_example(language, code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if language == "yaml":
        (tmp_path / "example.yaml").write_text(code)
        if "{max:" in code:
            assert limits.load("example.yaml", Sharpness)
            return
        loaded = (isp.Pipeline if "stages:" in code else isp.Camera).load("example.yaml")
        assert loaded != isp.Camera()
        return
    shutil.copytree(ROOT / "samples", "samples")
    (tmp_path / "photos").mkdir()
    Image.fromarray(data.chelsea()).save("photos/cat.png")
    exec(code, names := {})
    assert "isp" in names


def readers_folder(folder):
    """The files that the docs suppose."""
    shutil.copytree(ROOT / "samples", folder / "samples")
    shutil.copytree(ROOT / "samples", folder / "shoot", ignore=lambda *_: ["plugin", "chart.dng"])
    shutil.copy(ROOT / "samples/photo.dng", folder)
    (folder / "clip").mkdir()
    for number in range(3):
        shutil.copy(ROOT / "samples/bayer.dng", folder / f"clip/{number}.dng")
    for name in "photos", "kodak", "mcmaster":
        (folder / name).mkdir()
        for number, picture in enumerate([data.chelsea(), data.coffee()][: 1 + (name == "photos")]):
            side = 256 if name == "photos" else 96
            Image.fromarray(picture[:side, :side]).save(folder / name / f"{number}.png")
    grey_network(folder / "mine.onnx")
    sensor = Sensor("quad", folder)
    scenes = {"dark": np.zeros(3), "flat": np.full(3, 0.7), "chart": board()[0]}
    for name, scene in (scenes | dict.fromkeys(["scene", "frame"], scenes["chart"])).items():
        np.load(sensor.shoot(name, scene)).astype("<u2").tofile(folder / f"{name}.raw")
    layout = {"width": SHAPE[1], "height": SHAPE[0], "bits": 12}
    (folder / "sensor.yaml").write_text(f"layout: {layout}\ncfa: quad\nblack_level: 256\n")
    Image.fromarray((80 + 120 * square(1)).astype(np.uint8)).save(folder / "edge.png")
    (folder / "limits.yaml").write_text("sharpness: {mtf50: {min: 0.12}}")
    tuning = {"algorithms": [{"rpi.black_level": {"black_level": 4096}}]}
    (folder / "imx477.json").write_text(json.dumps(tuning))


def shipped_graph(model, cfa, export=graphs.for_weights_file):
    """Exporting all of `base` takes minutes, and test_training.py tests the export."""
    name = weights.graph_name(encoder_name(cfa), model.int8)
    return weights.load("base").graphs.get(name) or export(model, cfa)


@pytest.mark.parametrize("page", COMMANDS)
def test_commands(page, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(graphs, "for_weights_file", shipped_graph)
    readers_folder(tmp_path)
    monkeypatch.chdir(tmp_path)
    for line in COMMANDS[page]:
        words = shlex.split(line, comments=True)
        if "--scheduler" in words:  # test_batches.py starts a cluster
            words = words[: words.index("--scheduler")]
        words = ["torch-cpu" if word == "cuda" else word for word in words]
        if words[0] == "probe" and "-o" in words:  # it starts a camera file, and replaces none
            (tmp_path / words[words.index("-o") + 1]).unlink(missing_ok=True)
        status, _, errors = cli(*words, *(["--steps", 2] if words[0] in ("train", "adapt") else []))
        assert status == 0, f"isp {line}: {errors}"
