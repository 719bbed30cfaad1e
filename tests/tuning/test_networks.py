import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from skimage import data

import isp
import rawfiles as rf
from conftest import ROOT
from isp_stages.demosaic.unified import runtime, weights
from isp_stages.demosaic.unified.architecture import Architecture
from isp_stages.demosaic.unified.layers import trimmed, unpacked
from isp_stages.demosaic.unified.model import Model
from isp_tuning.train import cost
from isp_tuning.train.conditions import Conditions
from isp_tuning.train.examples import examples
from isp_tuning.train.recipe import Recipe

TINY = {"widths": [8, 8], "blocks_down": [1, 1], "blocks_up": [0, 0], "context": 4}
LOCAL_RMS = {"Pow", "ReduceSum", "AveragePool", "Sqrt", "Div", "Slice"}
IN_FLOATS = str(ROOT / "tests/frozen/weights_1.safetensors")
QUAD = isp.CFA.parse("quad")
PHOTO = data.coffee()[100:206, 200:306] / np.float32(255)


def test_a_grown_model_starts_with_the_same_answers():
    small = Model(Architecture(**TINY | {"blocks_down": [1, 2]}))
    small.add_encoder(QUAD)
    deeper = {"widths": [8, 8, 16], "blocks_down": [1, 1, 1], "blocks_up": [1, 2, 0]}
    grown = small.grown(Architecture(**TINY | deeper))
    example = examples(
        torch.tensor(PHOTO)[None], QUAD, small.shape.filter_radius(QUAD), Conditions()
    )
    given = example.signal, example.noise_sigma, "quad"
    assert cost.parameters(grown) > cost.parameters(small)
    torch.testing.assert_close(grown.network(*given), small.network(*given))
    with pytest.raises(isp.SettingsError, match="no place for"):
        grown.grown(small.shape)


@pytest.mark.parametrize("split_first", [False, True])
def test_the_halo_covers_all_that_a_pixel_depends_on(split_first):
    deep = {"widths": [8, 8, 8], "blocks_down": [1, 1, 2], "blocks_up": [2, 1, 0]}
    shape = Architecture(**deep, split_first=split_first, normalised=True)
    model, radius, halo = Model(shape), shape.filter_radius(QUAD), shape.halo()
    model.add_encoder(QUAD)
    signal = torch.rand(1, 1, *[160 + 2 * radius] * 2)
    noise_sigma = torch.rand(1, 1, 160, 160, requires_grad=True)
    rgb, edge = unpacked(model.network(signal, noise_sigma, "quad")), 16
    rgb[..., edge + halo : -edge - halo, edge + halo : -edge - halo].sum().backward()
    used = noise_sigma.grad[0, 0].nonzero()
    assert 0 <= min(used.min() - edge, 159 - edge - used.max()) <= 8


@pytest.mark.parametrize("cfa", ["bayer", "nona", "qxq"])
@pytest.mark.parametrize(("decoder", "up"), [(1, [1, 1, 0]), (3, [2, 2, 0]), (3, [0, 3, 1])])
def test_trimming_changes_nothing_inside_the_halo(cfa, decoder, up):
    deep = {"widths": [8, 8, 8], "blocks_down": [1, 1, 2], "blocks_up": up}
    shape, cfa = Architecture(**deep, decoder=decoder, normalised=True), isp.CFA.parse(cfa)
    model, halo, side = Model(shape), shape.halo(), 168
    model.add_encoder(cfa)
    for gains in model.network.encoders[cfa.name].parameters():
        gains.data.normal_()
    signal = torch.rand(1, 1, *[side + 2 * shape.filter_radius(cfa)] * 2)
    given = signal, torch.rand(1, 1, side, side), cfa.name
    whole = unpacked(model.network(*given))
    model.network.trims = shape.trims(cfa)
    part = unpacked(model.network(*given))
    rest = halo - (side - part.shape[-1]) // 2
    assert rest < halo / 3
    torch.testing.assert_close(trimmed(part, rest), trimmed(whole, halo))


@pytest.mark.parametrize(("name", "most"), [("base", 15e3), ("large", 150e3)])
def test_shipped_models_match_their_recipes_and_budgets(name, most):
    model = Model.of(weights.load(name))
    assert not any(b".py" in graph for graph in weights.load(name).graphs.values())
    assert model.shape == Recipe.load(name, {}).architecture
    assert max(cost.macs_per_pixel(model, cfa) for cfa in model.cfas) < most
    assert sum(path.stat().st_size for path in weights.WEIGHTS.iterdir()) < 12e6


def example_and_answer(name, int8, photo=PHOTO):
    model = Model.of(weights.load(name))
    example = examples(
        torch.tensor(photo)[None], QUAD, model.shape.filter_radius(QUAD), Conditions()
    )
    with torch.no_grad():
        packed = (model if int8 else model.in_floats()).network.eval()(
            example.signal, example.noise_sigma, "quad"
        )
    return example, unpacked(packed).numpy()


# In 8 bits, one value that rounds the other way draws the rounding errors around it anew.
@pytest.mark.parametrize(("int8", "least"), [(True, 53), (False, 100)])
@pytest.mark.parametrize("name", weights.SHIPPED)
def test_the_runtime_gives_what_torch_gives(name, int8, least):
    example, expected = example_and_answer(
        name, int8, data.coffee()[:202, 200:402] / np.float32(255)
    )
    planes = (tensor[0, 0, ..., None].numpy() for tensor in (example.signal, example.noise_sigma))
    result = runtime.run(weights.load(name), "quad", *planes, int8)
    trim = (expected.shape[-1] - len(result)) // 2
    inside = np.s_[8:-8, 8:-8]  # the trimmed layers pad with zeros
    expected = trimmed(torch.tensor(expected[0]), trim).permute(1, 2, 0).numpy()
    assert rf.psnr(result[inside], expected[inside]) > least


@pytest.mark.parametrize(
    ("name", "precision", "least", "extra"),
    [
        ("base", "fp32", 90, LOCAL_RMS),
        ("base", "int8", 53, {"QuantizeLinear", "DequantizeLinear", *LOCAL_RMS}),
        ("large", "int8", 53, {"QuantizeLinear", "DequantizeLinear", *LOCAL_RMS}),
        (IN_FLOATS, "fp32", 90, set()),
        (IN_FLOATS, "int8", 42, {"QuantizeLinear", "DequantizeLinear"}),
    ],
    ids=["base", "base in 8 bits", "large in 8 bits", "floats", "floats calibrated"],
)
def test_export(cli, tmp_path, name, precision, least, extra):
    path = tmp_path / "model.onnx"
    assert (
        cli("export", "-o", path, "--model", name, "--tile", 96, "--precision", precision)[0] == 0
    )
    plain = {"Add", "Concat", "Conv", "DepthToSpace", "Mul", "Relu", "Resize", "Tile"}
    assert {node.op_type for node in onnx.load(path).graph.node} - plain == extra
    example, expected = example_and_answer(name, precision == "int8")
    feeds = {"signal": example.signal.numpy(), "doubt": example.noise_sigma.numpy()}
    assert rf.psnr(onnxruntime.InferenceSession(path).run(None, feeds)[0], expected) > least
    mosaic = rf.mosaic(PHOTO, QUAD)[1:, 3:]
    given = {"cfa": QUAD.shifted(1, 3), "noise": (1e-3, 0), "balance": [1, 1, 1]}
    as_a_method = isp.demosaic(mosaic, method=str(path), **given)
    assert rf.psnr(as_a_method, isp.demosaic(mosaic, model=name, **given)) > 36
