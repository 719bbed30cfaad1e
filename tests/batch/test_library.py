"""The functions behind the commands, as a tuning script calls them."""

import json

import numpy as np
import pytest
from PIL import Image

import isp
import rawfiles as rf
from isp.atomic import write_whole
from isp.batch.developing import develop_files
from isp.batch.item import Item
from isp.batch.outputs import Outputs
from isp.batch.runner import Batch
from isp_tuning.compare.comparison import compare_sides
from isp_tuning.evaluate.evaluation import evaluate_sets
from isp_tuning.synth.files import synthesise_files


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "photos").mkdir()
    Image.fromarray((rf.smooth_picture((48, 48)) * 255).astype(np.uint8)).save(folder / "a.png")
    (folder / "bad.png").write_bytes(b"?")
    return folder


def test_a_script_makes_and_develops_raws_in_silence(capsys):
    good, bad = synthesise_files("fast", "photos", "raws", camera=isp.Camera(cfa="nona"))
    assert (good.error, "bad.png" in bad.error) == (None, True)
    (outcome,) = develop_files(isp.Pipeline.load("fast"), ["raws"], "out", suffix="png")
    assert "nona" in outcome.result.summary
    assert Image.open(outcome.item.output).size == (48, 48)
    assert develop_files("fast", "raws", "out", batch=Batch(resume=True))[0].result
    assert develop_files("fast", "raws", "out", batch=Batch(resume=True))[0].skipped
    assert capsys.readouterr() == ("", "")


def test_a_scripts_own_work_falls_under_the_rule(photos, tmp_path):
    def measure(item):
        write_whole(item.output, str(size := item.source.stat().st_size))
        return size

    (tmp_path / "a").write_text("mine")
    sources = sorted(photos.iterdir())
    items = [Item(path, Outputs({tmp_path / path.stem: "size"}, [path])) for path in sources]
    refused, done = Batch(jobs=2).run(measure, items)
    assert ("not isp's output" in refused.error, done.result) == (True, 1)
    assert [item.output.read_text() for item in items] == ["mine", "1"]


def test_info_and_eval_give_what_their_commands_print(cli, quad_dng):
    facts = {"file": str(quad_dng)} | isp.info(isp.read(quad_dng))
    assert facts == json.loads(cli("info", quad_dng, "--json")[1])
    printed = json.loads(cli("eval", "photos", "--method", "lmmse", "--cfa", "quad", "--json")[1])
    evaluation = evaluate_sets("photos", methods=["lmmse"], cfas=["quad"])
    for part in "quality", "identification", "pictures":
        assert getattr(evaluation, part) == printed[part]


def test_a_picture_in_two_sets_resumes_with_each_sets_own_seed(photos):
    (photos / "0.png").write_bytes((photos / "a.png").read_bytes())
    options = {"protocols": ["noisy"], "methods": ["bilinear"], "cfas": ["bayer"]}
    first, again = (
        evaluate_sets(["photos", "photos/a.png"], "out", batch=Batch(resume=True), **options)
        for _ in range(2)
    )
    assert first.quality == again.quality
    assert [outcome.skipped for outcome in again.outcomes] == [True, True, False, True]


def test_a_comparison_needs_no_folder_and_names_no_path(photos):
    results = compare_sides(photos, sides=["lmmse", "bilinear"], cfa="bayer").results
    assert [row["side"] for row in results["pictures"]] == ["lmmse", "bilinear"]
    assert results["notices"][-1].startswith("left out bad.png: ")
    assert list(photos.parent.iterdir()) == [photos]
