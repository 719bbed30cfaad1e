from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import isp
from conftest import ROOT
from isp.config.registry import METHODS, STAGES
from references import cases, comparison
from references.cases import CASES
from references.comparison import mismatch, stored
from references.renewal import renew


@pytest.mark.parametrize("name", CASES)
def test_the_picture_is_unchanged(name, tmp_path):
    reason = mismatch(CASES[name].render(tmp_path), stored(name))
    assert not reason, f"{reason}. If that is meant, run: python tests/renew_references.py"


@pytest.mark.parametrize("name", cases.INT8_PIPELINES)
def test_int8_stays_close_to_the_picture_in_floats(name, tmp_path):
    picture = replace(cases.PIPELINES[name], pipeline=isp.Pipeline.load(name)).render(tmp_path)
    errors = comparison.delta_e(picture, stored(f"pipeline-{name}"))
    assert 0 < errors.mean() < 1
    assert np.quantile(errors, 0.99) < 5


def test_every_pipeline_stage_and_method_has_a_picture():
    assert set(cases.PIPELINES) == {path.stem for path in ROOT.glob("pipelines/*.yaml")}
    for registry, covered in (STAGES, cases.STAGES), (METHODS, cases.METHODS):
        own = {n for n in registry.names() if registry.load(n).__module__.startswith("isp_stages.")}
        assert own == {name.partition(".")[0] for name in covered}
    assert {path.stem for path in comparison.PICTURES.iterdir()} == set(CASES)


@pytest.mark.parametrize("name", cases.STAGES)
def test_a_stage_shows_in_its_picture(name, tmp_path):
    case, stage = cases.STAGES[name], name.partition(".")[0]
    without = cases.plain() if stage in cases.PLAIN else case.pipeline.without(stage)
    picture = replace(case, pipeline=without).render(tmp_path)
    assert comparison.delta_e(picture, stored(f"stage-{name}")).mean() > 0.2


def test_renewing_replaces_only_what_changed(tmp_path, monkeypatch):
    kept, changed = stored("stage-gamma"), stored("stage-tone")
    nearly = kept.copy()
    nearly[0, 0, 0] ^= 1
    monkeypatch.setattr(comparison, "PICTURES", tmp_path)
    for name, picture in {"stage-gamma": nearly, "stage-tone": kept, "stage-gone": kept}.items():
        Image.fromarray(picture).save(tmp_path / f"{name}.png")
    renew({name: CASES[name] for name in ("stage-gamma", "stage-tone")}, tmp_path / "out/sheet.png")
    assert (stored("stage-gamma") == nearly).all()
    assert not mismatch(stored("stage-tone"), changed)
    assert stored("stage-gone") is None
    assert (tmp_path / "out/sheet.png").exists()
