"""A user's ONNX file or `module:function` as the demosaic method."""

import pickle
import shutil
import sys

import numpy as np
import pytest

import isp
import rawfiles as rf
from conftest import ROOT
from isp.batch.inputs import named_files
from networks import grey_network, network

SCENE = rf.smooth_picture((50, 71)).astype(np.float32)
MOSAIC = np.random.default_rng(0).random((50, 71), np.float32)
GREY = np.dstack([MOSAIC] * 3)
MODULE = """
import numpy as np
from pathlib import Path
Path("imported").touch()
def Grey(mosaic, cfa):
    return np.dstack([mosaic] * 3)
def fails(mosaic, cfa):
    return 1 / 0
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "mine.py").write_text(MODULE)
    return tmp_path


def run(method, cfa="bayer", **parameters):
    return isp.demosaic(MOSAIC, cfa, method, **{"encoding": "srgb"} | parameters)


@pytest.mark.parametrize("cfa", ["bayer:GRBG", "nona"])
def test_a_mosaic_in_srgb_goes_in_and_comes_out_as_it_is(cfa):
    calls = []
    result = run(lambda mosaic, cfa: calls.append((mosaic, cfa)) or GREY / 2, cfa)
    np.testing.assert_array_equal(calls[0][0], MOSAIC)
    assert calls[0][1] == isp.CFA.parse(cfa)
    np.testing.assert_array_equal(result, GREY / 2)
    np.testing.assert_array_equal(run(grey_network("Fixed.onnx", MOSAIC.shape), cfa), GREY)


@pytest.mark.parametrize("reference", ["mine:Grey", "mine.py:Grey"])
def test_a_function_is_found_in_the_current_folder_and_from_another(reference, monkeypatch):
    np.testing.assert_array_equal(run(reference), GREY)
    stage = isp.Stage.named("demosaic", method="remosaic", bayer=reference, denoise=0)
    assert [path.name for path in named_files(isp.Pipeline([stage]))] == ["mine.py"]
    sent = pickle.dumps(stage.portable())
    monkeypatch.chdir(ROOT)
    result = pickle.loads(sent)(isp.Frame.from_mosaic(MOSAIC, transfer="srgb"))
    np.testing.assert_array_equal(result, GREY)


@pytest.mark.parametrize(
    "parameters",
    ["method: mine:Grey", "method: remosaic, bayer: mine.py:Grey", "bayer: mine:Grey"],
)
def test_a_pipeline_file_runs_no_code(folder, parameters):
    (folder / "sent.yaml").write_text(f"stages:\n- demosaic: {{{parameters}}}")
    with pytest.raises(isp.SettingsError, match=r"sent.yaml, line 2: .*a file may not name"):
        isp.Pipeline.load("sent.yaml")
    assert not (folder / "imported").exists()


def test_isp_run_takes_both_kinds(cli, folder):
    shutil.copy(ROOT / "samples/nona.dng", folder)
    for number, method in enumerate(["mine:Grey", grey_network("grey.onnx")]):
        words = "run", "linear", "nona.dng", "--set", f"demosaic.method={method}"
        assert cli(*words, "-o", f"{number}.npy")[0] == 0
    np.testing.assert_allclose(np.load("0.npy"), np.load("1.npy"), atol=1e-5)


@pytest.mark.parametrize(
    ("sizes", "parameters"), [((32, 24), {}), (("H", "W"), {"multiple": 16, "margin": 5})]
)
def test_tiles_and_margins_leave_each_pixel_in_its_place(sizes, parameters):
    np.testing.assert_array_equal(run(grey_network("a.onnx", sizes), "quad", **parameters), GREY)


def test_a_result_may_lack_its_margin():
    path = network(
        "valid.onnx",
        "float[1,1,H,W] x",
        """starts = Constant<value_ints=[3,3]>()  ends = Constant<value_ints=[-3,-3]>()
        axes = Constant<value_ints=[2,3]>()  s = Slice(x, starts, ends, axes)
        y = Concat<axis=1>(s, s, s)""",
    )
    np.testing.assert_array_equal(run(path, margin=3), GREY)
    with pytest.raises(isp.SettingsError, match=r"valid.onnx must return .*not .*\(1, 3, 44, 65\)"):
        run(path)


def test_packed_planes_start_in_the_networks_own_phase():
    # It spreads each of its planes 1, 0 and 2 over a square: red, green and blue in GRBG.
    path = network(
        "packed.onnx",
        "float[1,4,H,W] x",
        """order = Constant<value_ints=[1,1,1,1,0,0,0,0,2,2,2,2]>()  g = Gather<axis=1>(x, order)
        y = DepthToSpace<blocksize=2, mode="CRD">(g)""",
    )
    flat = np.broadcast_to(np.float32([0.7, 0.4, 0.2]), SCENE.shape)
    for order in "RGGB", "GRBG", "BGGR":
        result = isp.demosaic(rf.mosaic(flat, order), order, path, packed=True, phase="GRBG")
        np.testing.assert_allclose(result, flat, atol=1e-5)
    with pytest.warns(UserWarning, match="takes bayer, not quad.*remosaic, then packed.onnx"):
        result = isp.demosaic(rf.mosaic(SCENE, "quad"), "quad", path, packed=True, phase="GRBG")
    assert rf.psnr(result, SCENE) > 30


def test_masks_come_as_channels_or_as_an_input():
    apart = network("apart.onnx", "float[1,1,H,W] x, float[1,3,H,W] m", "y = Mul(x, m)")
    joined = network(
        "joined.onnx",
        "float[1,4,H,W] x",
        "n = Constant<value_ints=[1,3]>()  s, m = Split<axis=1>(x, n)  y = Mul(s, m)",
    )
    sparse = run(network("sparse.onnx", "float[1,3,H,W] x", "y = Identity(x)"), "quad", sparse=True)
    colours = rf.tiled(isp.CFA.parse("quad").tile, MOSAIC.shape)
    np.testing.assert_array_equal(sparse, GREY * np.eye(3)[colours])
    for path in apart, joined:
        np.testing.assert_array_equal(run(path, "quad", masks=True), sparse)


@pytest.mark.parametrize("level", ["float[1,1,H,W] n", "float[1] n"])
def test_the_noise_level_is_in_the_light_that_the_network_works_in(level):
    body = "z = Sub(x, x)  s = Add(z, n)  y = Concat<axis=1>(s, s, s)"
    path = network("noise.onnx", f"float[1,1,H,W] x, {level}", body)
    options = {"noise_level": True, "linear": True, "balance": [1, 1, 1], "noise": (0, 0.01**2)}
    result = isp.demosaic(np.full((16, 16), 0.25), "quad", path, **options)
    np.testing.assert_allclose(result, 0.01, rtol=0.01)


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        ("mine:fails", r"mine:fails failed: ZeroDivisionError: .* \(mine.py, line 8\)"),
        ("mine:absent", "mine:absent cannot be loaded: AttributeError"),
        ("nowhere:grey", "No module named 'nowhere'"),
        ("absent.onnx", "absent.onnx is missing"),
        ("text.onnx", "text.onnx cannot be loaded"),
        ("nan.onnx", "nan.onnx returned NaN"),
        ("four.onnx", r"four.onnx takes \(1, 4, .*given \(1, 1, 50, 71\).*packed"),
    ],
)
def test_a_failure_is_one_line_that_names_the_method(folder, method, cause):
    (folder / "text.onnx").write_text("no network")
    network("nan.onnx", "float[1,1,H,W] x", "z = Sub(x, x) n = Div(z, z) y = Concat<axis=1>(n,n,n)")
    network("four.onnx", "float[1,4,H,W] x", "y = Identity(x)")
    with pytest.raises(isp.SettingsError, match=cause) as raised:
        run(method)
    assert "\\n" not in str(raised.value)
