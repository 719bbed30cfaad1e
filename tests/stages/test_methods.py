"""The demosaic stage as a plug: methods' parameters, what the stage supplies, plain functions."""

import json
import pickle

import jsonschema
import numpy as np
import pytest
import torch

import isp
import plugins
import rawfiles as rf
from isp.ops import Curve, Matrix
from isp_stages.demosaic.array_method import ArrayMethod
from isp_stages.demosaic.lmmse import lmmse
from isp_stages.demosaic.method import Method

SCENE = rf.smooth_picture((50, 71)).astype(np.float32)


def monochrome(mosaic, cfa):
    return np.dstack([mosaic] * 3)


class QuadOnly(ArrayMethod):
    cfas = ("quad",)

    def demosaic(self, mosaic, cfa):
        return monochrome(mosaic, cfa)


class SelfReliant(Method):
    denoises = fills_missing = True

    def ops(self, job):
        return [Matrix(np.ones((3, 1)))]


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    plugins.register(monkeypatch, broken="isp_absent_package:method")


def load(tmp_path, parameters):
    (path := tmp_path / "p.yaml").write_text(f"stages:\n- demosaic:\n    {parameters}")
    return isp.Pipeline.load(path)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ("method: soft\n    radius: 9", "line 4: demosaic.radius: .* less than or equal to 4"),
        ("method: soft\n    radios: 1", "line 4: .*'radios'; did you mean 'radius'"),
        ("precision: int4", "line 3: demosaic.precision"),
        ("method: lmmse\n    precision: int4", "line 4: demosaic.precision"),
        ("method: remosaic\n    bayer: sofd", "line 4: demosaic.bayer: .*did you mean 'soft'"),
        ("{method: remosaic, bayer: soft, radius: 0}", "demosaic.radius"),
        ("{method: remosaic, bayer: remosaic}", "remosaic cannot follow itself"),
        ("method: 3", "give the name of a method"),
    ],
)
def test_a_methods_parameters_are_checked_at_load(tmp_path, parameters, cause):
    with pytest.raises(isp.SettingsError, match=cause):
        load(tmp_path, parameters)


def test_a_parameter_reaches_its_method_and_is_saved(tmp_path):
    frame = isp.Frame.from_mosaic(rf.mosaic(SCENE, "quad"), "quad")
    pipeline = load(tmp_path, "{method: Remosaic, bayer: Soft, denoise: 0}")
    assert pipeline["demosaic"].radius == 0.4
    softer = pipeline.but({"demosaic.radius": "4"}).run(frame)
    assert np.asarray(softer).std() < np.asarray(pipeline.run(frame)).std()
    isp.Pipeline(softer.record.stages).save(tmp_path / "saved.yaml")
    again = pickle.loads(pickle.dumps(isp.Pipeline.load(tmp_path / "saved.yaml")))
    assert again["demosaic"].radius == 4
    np.testing.assert_array_equal(again.run(frame), softer)


def test_another_methods_parameters_have_no_effect_and_are_kept(tmp_path):
    frame = isp.Frame.from_mosaic(rf.mosaic(SCENE, "quad"), "quad")
    pipeline = load(tmp_path, "{method: lmmse, model: absent, precision: INT8, bayer: remosaic}")
    np.testing.assert_array_equal(pipeline.run(frame), load(tmp_path, "method: lmmse").run(frame))
    stage = pipeline.but({"demosaic.method": "unified"})["demosaic"]
    assert (stage.model, stage.precision) == ("absent", "int8")


def test_a_method_cannot_take_a_parameter_from_the_stage():
    with pytest.raises(isp.SettingsError, match="may not call a parameter 'noise'"):
        isp.demosaic(np.zeros((8, 8)), method=lambda mosaic, cfa, *, noise=0: None)


def test_isp_stages_lists_the_methods_and_their_parameters(cli):
    listing, demosaic, soft = (cli("stages", *name)[1] for name in ([], ["demosaic"], ["SOFT"]))
    assert "grey           Demosaics to black and white." in listing
    assert "cannot be loaded" in listing
    assert "radius: 0.4\n    (number from 0.2 to 4)" in soft
    assert soft in demosaic
    assert 'precision: "auto"' in demosaic.partition("method unified")[2]
    assert "precision" not in demosaic.partition("method unified")[0]


def test_the_schema_knows_the_methods_parameters(cli):
    schema = json.loads(cli("stages", "--schema", "pipeline")[1])
    jsonschema.validate({"stages": [{"demosaic": {"method": "soft", "radius": 1}}]}, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"stages": [{"demosaic": {"method": "soft", "radius": 9}}]}, schema)


def test_a_broken_plug_in_is_named_where_it_is_chosen():
    with pytest.raises(isp.UnavailableError, match=r"broken cannot be loaded.*isp_absent_package"):
        isp.Pipeline.load("fast", {"demosaic.method": "broken"})


@pytest.mark.parametrize(("method", "cfa"), [("edge_aware", "nona"), ("directional", "xtrans")])
def test_a_bayer_method_gets_other_cfas_remosaicked(method, cfa):
    mosaic = rf.mosaic(SCENE, cfa)
    with pytest.warns(UserWarning, match=f"not {cfa}.*falling back to remosaic, then {method}"):
        assert rf.psnr(isp.demosaic(mosaic, cfa, method), SCENE) > 35
    with pytest.raises(isp.UnavailableError, match=f"{method} takes bayer"):
        isp.demosaic(mosaic, cfa, method, fallback=False)


def test_a_cfa_that_the_stage_cannot_supply_is_refused():
    with pytest.raises(isp.UnavailableError, match="QuadOnly takes quad, not nona"):
        isp.demosaic(np.zeros((12, 12)), "nona", QuadOnly)


def test_without_fallback_the_network_is_never_replaced():
    with pytest.raises(isp.UnavailableError, match="no encoder"):
        isp.demosaic(np.zeros((12, 12)), "RGB/GBR/BRG", fallback=False)


def test_the_stage_denoises_and_fills_unless_the_method_does():
    mosaic = np.random.default_rng(0).normal(0.5, 0.02, (48, 48))
    missing = np.zeros(mosaic.shape, bool)
    missing[20, 20] = True
    options = {"encoding": "srgb", "noise": (0, 0.02**2), "missing": missing}
    supplied = isp.demosaic(mosaic, "quad", monochrome, **options)
    assert abs(supplied[20, 20] - 0.5).max() < 0.03
    assert supplied.std() < 0.01
    untouched = isp.demosaic(mosaic, "quad", SelfReliant, **options)
    np.testing.assert_allclose(untouched[..., 0], np.where(missing, 0, mosaic), atol=1e-6)


def test_point_ops_anywhere_in_a_method_leave_later_measurements_alone(quad_dng):
    def roundabout(job):
        halve, mix = Curve(lambda x: x / 2, lambda x: x * 2), Matrix(np.eye(3)[::-1])
        return [halve, *lmmse(job), mix, mix.inverse(), halve.inverse()]

    plain, other = (
        isp.Pipeline.load("full", {"demosaic.method": method}).run(isp.read(quad_dng))
        for method in ("lmmse", roundabout)
    )
    np.testing.assert_allclose(other, plain, atol=1e-4)


@pytest.mark.parametrize("cfa", ["bayer:GBRG", "nona", "xtrans"])
def test_a_function_gets_the_whole_mosaic_once_within_0_and_1_in_standard_phase(cfa):
    calls, shifted = [], isp.CFA.parse(cfa).shifted(1, 2)

    def spy(mosaic, cfa):
        calls.append((mosaic, cfa))
        return monochrome(mosaic, cfa)

    mosaic = rf.mosaic(np.broadcast_to(np.float32([3, 0.5, -0.2]), SCENE.shape), shifted)
    stage = isp.Stage.named("demosaic", method=spy, denoise=0, balance=[1, 1, 1])
    result = isp.Pipeline([stage]).run(isp.Frame.from_mosaic(mosaic, shifted), tile=16)
    np.testing.assert_allclose(np.asarray(result)[..., 1], mosaic, atol=1e-5)
    ((given, pattern),) = calls
    assert pattern == isp.CFA.parse(shifted.name)
    assert given.dtype == np.float32
    assert not np.remainder(given.shape, pattern.period).any()
    colours = rf.tiled(pattern.tile, given.shape)
    np.testing.assert_allclose(given[colours == 0], 1, atol=1e-6)
    np.testing.assert_allclose(given[colours == 2], 0, atol=1e-6)


def test_a_function_takes_tensors_and_runs_beside_a_device():
    mosaic = rf.mosaic(SCENE, "quad").astype(np.float32)
    frame = isp.Frame.from_mosaic(mosaic, "quad")
    pipeline = isp.Pipeline([{"demosaic": {"method": "soft", "denoise": 0, "balance": [1, 1, 2]}}])
    expected = pipeline.run(frame).pixels
    batch = torch.from_numpy(np.stack([frame.pixels * 0, frame.pixels]))
    np.testing.assert_allclose(pipeline.run(isp.Frame(batch, frame.meta)).pixels[1], expected, 1e-4)
    np.testing.assert_allclose(pipeline.run(frame, device="torch-cpu").pixels, expected, 1e-4)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda mosaic, cfa: np.stack([mosaic] * 3), r"shaped \(8, 8, 3\), not .*\(3, 8, 8\)"),
        (lambda mosaic, cfa: np.zeros((8, 8, 3), np.uint8), "must return floats.*not uint8"),
        (lambda mosaic, cfa: np.full((8, 8, 3), np.nan), "returned NaN"),
        (lambda mosaic, cfa, more: None, r"give a function of \(mosaic, cfa\)"),
        (lambda mosaic: np.zeros((8, 8, 3)), "one argument is given a Job"),
    ],
)
def test_a_wrong_function_is_told_what_is_wrong(function, cause):
    with pytest.raises(isp.SettingsError, match=cause):
        isp.demosaic(np.zeros((8, 8)), method=function)
