import json

import cv2
import jsonschema
import numpy as np
import pytest

import isp
import rawfiles as rf
from conftest import ROOT
from isp.config.documents import Document
from isp.engine.pipeline import SHIPPED
from isp_stages.demosaic.unified import runtime, weights

PHOTO = ROOT / "samples/photo.dng"


def test_each_dumped_stage_is_what_until_gives(cli, quad_dng, tmp_path):
    cli("run", "full", quad_dng, "--dump", tmp_path / "dump")
    report = json.loads((tmp_path / "dump/stages.json").read_text())
    assert [step["stage"] for step in report] == [s.name for s in isp.Pipeline.load("full").stages]
    for name in "black_level", "demosaic", "sharpen":
        cli("run", "full", quad_dng, "--until", name, "-o", tmp_path / "until.npy")
        (path,) = (tmp_path / "dump").glob(f"*_{name}.npy")
        np.testing.assert_allclose(np.load(path), np.load(tmp_path / "until.npy"), atol=1e-5)
        assert cv2.imread(str(path.with_suffix(".png"))).std() > 10
    assert report[-1]["statistics"]["G"]["mean"] == pytest.approx(
        np.load(path)[..., 1].mean(), rel=1e-4
    )


def test_a_region_equals_the_crop_and_costs_only_itself(monkeypatch):
    pipeline, frame, sizes, run = isp.Pipeline.load("full"), isp.read(PHOTO), [], runtime.run
    whole = np.asarray(pipeline.run(frame))
    monkeypatch.setattr(runtime, "run", lambda *given: sizes.append(given[3].size) or run(*given))
    np.testing.assert_allclose(
        pipeline.run(frame, roi=(301, 77, 50, 41)), whole[77:118, 301:351], atol=1e-4
    )
    assert sum(sizes) < (72 + 2 * weights.load("base").header.architecture.halo()) ** 2


def test_a_region_of_a_mosaic_keeps_its_colours(cli, quad_dng, scene, tmp_path):
    cli("run", "remosaic", quad_dng, "--roi", "49,47,96,96", "-o", tmp_path / "part.dng")
    rf.assert_shows(rf.develop(tmp_path / "part.dng"), scene[47:143, 49:145])


def test_a_sweep_is_a_sheet_of_true_pixels(cli, tmp_path):
    roi, out = ["--roi", "100,100,200,80"], tmp_path / "sheet.png"
    cli(
        "run",
        "fast",
        PHOTO,
        *roi,
        "--sweep",
        "exposure.stops=-1,1",
        "--sweep",
        "demosaic.method=lmmse,bilinear",
        "-o",
        out,
    )
    cli(
        "run",
        "fast",
        PHOTO,
        *roi,
        "--set",
        "exposure.stops=1",
        "--set",
        "demosaic.method=bilinear",
        "-o",
        tmp_path / "last.png",
    )
    sheet, last = (cv2.imread(str(path)).astype(int) for path in (out, tmp_path / "last.png"))
    assert abs(sheet[-88:-8, -208:-8] - last).max() <= 1
    assert (sheet[8:40] > 200).any()


def test_a_saved_pipeline_repeats_the_run_exactly(cli, tmp_path):
    saved, first, second = (tmp_path / name for name in ("saved.yaml", "a.npy", "b.npy"))
    cli(
        "run",
        "full",
        PHOTO,
        "--set",
        "white_balance.gains=auto",
        "--save-pipeline",
        saved,
        "-o",
        first,
    )
    cli("run", saved, PHOTO, "-o", second)
    assert first.read_bytes() == second.read_bytes()
    assert len(isp.Pipeline.load(saved)["white_balance"].gains) == 3


def test_the_schemas_take_our_files_and_refuse_a_typo(cli):
    pipeline, camera = (
        json.loads(cli("stages", "--schema", kind)[1]) for kind in ("pipeline", "camera")
    )
    for schema, folder in (pipeline, SHIPPED), (camera, ROOT / "tuning/cameras"):
        for path in folder.glob("*.yaml"):
            jsonschema.validate(Document.load(path).content, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"stages": [{"demosaic": {"metod": "lmmse"}}]}, pipeline)


def test_pipelines_are_built_changed_and_saved_in_python(tmp_path):
    pipeline = (
        isp.Pipeline.load("fast")
        .without("look")
        .inserted(isp.Stage.named("sharpen", amount=2), after="tone")
    )
    pipeline.but({"demosaic.method": "bilinear"}).save(tmp_path / "mine.yaml")
    again = isp.Pipeline.load(tmp_path / "mine.yaml")
    assert (again.stages[-1].amount, again["demosaic"].method) == (2, "bilinear")
    assert len(again.stages) == len(pipeline.stages)


def test_a_frame_shows_as_a_picture(quad_dng, scene):
    raw = isp.read(quad_dng)
    for frame, expected in (raw, rf.sensor(scene)), (rf.develop(quad_dng), scene):
        shown = cv2.imdecode(np.frombuffer(frame._repr_png_(), np.uint8), cv2.IMREAD_COLOR_RGB)
        rf.assert_shows(shown / 255, isp.colour.encode(expected), 0.01)
