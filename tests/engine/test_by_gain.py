import pickle
from importlib.metadata import EntryPoint, EntryPoints

import jsonschema
import numpy as np
import pytest

import isp
import rawfiles as rf
from conftest import ROOT
from isp import Stage
from isp.config import registry, schemas

STOPS = {"by_gain": {16: -2, 1: 0, 4: -1.5}}


@pytest.mark.parametrize(("gain", "stops"), [(0.5, 0), (1, 0), (2, -0.75), (8, -1.75), (99, -2)])
def test_a_number_is_interpolated_in_stops_of_gain(gain, stops, dng):
    path = dng(rf.codes(np.full((8, 8), 0.5)), "bayer")
    pipeline = isp.Pipeline(["black_level", {"exposure": {"stops": STOPS}}])
    frame = isp.read(path, isp.Camera(gain=gain))
    result = pipeline.run(frame)
    assert result.record.stages[1].stops == pytest.approx(stops)
    np.testing.assert_allclose(result.pixels, 0.5 * 2**stops, 1e-3)
    np.testing.assert_allclose(pipeline.reverse(result, frame.meta).pixels, frame.pixels, 1e-4)
    assert not result.record.notices


def test_the_gain_is_the_exif_s_or_unknown():
    stage = Stage.named("exposure", stops=STOPS)
    unknown = stage(isp.Frame.from_mosaic(np.ones((4, 4))))
    assert unknown.pixels.max() == 1
    assert "gain is unknown" in unknown.record.notices[0]
    iso_1600 = isp.Frame.from_mosaic(np.ones((4, 4)), exif={34665: {34855: 1600}})
    assert stage(iso_1600).pixels.max() == 0.25


def test_lists_and_maps_blend_and_words_hold():
    stage = Stage.named(
        "demosaic",
        method={"by_gain": {1: "lmmse", 4: "unified"}},
        model={"by_gain": {1: "base", 8: "large"}},
        balance={"by_gain": {1: [1, 1, 1], 4: [3, 1, 2]}},
        noise={"by_gain": {1: {"shot": 0, "read": 0}, 4: {"shot": 4, "read": 2}}},
    )
    low, high = stage.at_gain(2), stage.at_gain(8)
    assert (low.method, low.model, low.balance) == ("lmmse", "base", (2, 1, 1.5))
    assert (low.noise.shot, low.noise.read) == (2, 1)
    assert (high.method, high.model) == ("unified", "large")


def test_a_table_lasts_until_it_is_replaced(tmp_path, monkeypatch):
    pipeline = isp.Pipeline.load("fast", {"exposure.stops": STOPS}).but({"exposure.auto": False})
    pipeline.save(tmp_path / "saved.yaml")
    stage = pipeline["exposure"]
    for copy in (
        isp.Pipeline.load(tmp_path / "saved.yaml")["exposure"],
        pickle.loads(pickle.dumps(stage)),
    ):
        assert copy == stage
        assert copy.at_gain(16).stops == -2
    assert stage.replace(stops=1).at_gain(16).stops == 1
    assert repr(stage) != repr(stage.replace(stops={"by_gain": {1: 0, 4: 1}}))
    monkeypatch.chdir(ROOT / "samples")
    lut = Stage.named("lut", file={"by_gain": {1: None, 4: "warm.cube"}}).portable_with_tables()
    assert [lut.at_gain(gain).file for gain in (1, 4)] == [None, str(ROOT / "samples/warm.cube")]


@pytest.mark.parametrize(
    ("table", "cause"),
    [("{1: 0.5, 8: 99}", "sharpen.amount: .* 10"), ("{0: 1}", "positive gains"), ("[1]", "maps")],
)
def test_every_row_is_checked_at_load(table, cause, tmp_path):
    (path := tmp_path / "p.yaml").write_text(
        f"stages:\n- sharpen: {{amount: {{by_gain: {table}}}}}"
    )
    with pytest.raises(isp.SettingsError, match=f"line 2: .*{cause}"):
        isp.Pipeline.load(path)


def test_the_schema_allows_tables():
    def stages(value):
        return {"stages": [{"sharpen": {"amount": {"by_gain": {"1": value}}}}]}

    validator = jsonschema.Draft202012Validator(schemas.pipeline())
    assert validator.is_valid(stages(0.5))
    assert not validator.is_valid(stages(99))


@pytest.mark.parametrize("order", [1, -1])
def test_a_plug_in_keeps_a_name_that_a_built_in_takes(order, monkeypatch):
    values = "isp_stages.tone.curve:UserCurve", "mine:Curve"
    entries = EntryPoints(EntryPoint("curve", value, "test") for value in values[::order])
    monkeypatch.setattr(registry, "_installed", lambda: entries)
    assert registry._group.__wrapped__("test")["curve"].value == "mine:Curve"
