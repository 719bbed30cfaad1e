"""The examples in the docs run."""

import re
import shutil

import pytest
from PIL import Image
from skimage import data

import isp
from conftest import ROOT

BLOCKS = [
    pytest.param(language, code, id=f"{path.stem}-{language}")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for language, code in re.findall(r"```(python|yaml)\n(.*?)```", path.read_text("utf-8"), re.S)
]


@pytest.mark.parametrize(("language", "code"), BLOCKS)
def test_example(language, code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if language == "yaml":
        (tmp_path / "example.yaml").write_text(code)
        loaded = (isp.Pipeline if "stages:" in code else isp.Camera).load("example.yaml")
        assert loaded != isp.Camera()
        return
    shutil.copytree(ROOT / "samples", "samples")
    (tmp_path / "photos").mkdir()
    Image.fromarray(data.chelsea()).save("photos/cat.png")
    exec(code, names := {})
    assert "isp" in names
