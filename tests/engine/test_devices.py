"""The path of `--device cuda`, on torch's CPU device."""

import cv2
import numpy as np
import pytest
import torch
from skimage import data

import fuzzing
import isp
import rawfiles as rf
from isp import arrays
from isp.engine.executor import Executor
from isp.grid.region import Region
from isp.ops.point import Quantise

SCENE = (data.astronaut()[30:174, 130:322] / 255) ** 2.2 * 1.4


@pytest.fixture
def busy_dng(dng):
    """With every kind of correction, a stuck sample and blown highlights."""
    codes = rf.codes(rf.sensor(SCENE, "quad"))
    codes[20, 30] = rf.WHITE
    sized = (50712, 50716, 50720, 50829, 50975, 51008)
    tags = {code: tag for code, tag in fuzzing.rich_tags().items() if code not in sized}
    tags[51022] = rf.undefined(b"\0\0\0\2" + tags[51022][2][4:])  # the two warps
    return dng(codes, "quad", tags)


@pytest.mark.parametrize(
    ("name", "precision", "least"),
    [
        ("full", "int8", 48),
        ("binned", "int8", 48),
        *((name, "float32", 80) for name in ("full", "linear", "remosaic", "classical", "fast")),
    ],
)
def test_a_device_gives_what_the_cpu_gives(busy_dng, name, precision, least):
    pipeline = isp.Pipeline.load(name, {"demosaic.precision": precision})
    frame = isp.read(busy_dng, isp.Camera(defects=[(7, 9)], missing=[(1, 1)]))
    result = pipeline.run(frame, device="torch-cpu", tile=120)
    assert isinstance(result.pixels, np.ndarray)
    assert rf.psnr(result.pixels, pipeline.run(frame).pixels) > least


@pytest.mark.parametrize("name", ["full", "classical", "fast", "binned"])
def test_pixels_stay_on_the_device(busy_dng, name, monkeypatch):
    camera = isp.Camera(defects=[(7, 9)], missing=[(1, 1)], exposures=[[2, 1], [1, 2]])
    plan = isp.Pipeline.load(name).plan(isp.read(busy_dng, camera))
    executor = Executor(arrays.upload(plan.pixels, "cpu"), [*plan.ops, Quantise(8)])
    expected, uploads, as_tensor = executor.render(), [], torch.as_tensor

    def counting(values, **options):
        if not torch.is_tensor(values):
            uploads.append(np.shape(values))
        return as_tensor(values, **options) if options else values

    # On a GPU, mixing a tensor with an array fails, and so does one made on the default device.
    monkeypatch.setattr(torch, "as_tensor", counting)
    for way_out in "numpy", "__array__", "cpu", "tolist":
        monkeypatch.setattr(torch.Tensor, way_out, None)
    with torch.device("meta"):
        result = executor.read(Region.whole(plan.meta.shape))
    assert result.equal(expected)
    assert not [shape for shape in uploads if len(shape) == 3 and min(shape[:2]) > 60]


@pytest.mark.parametrize("suffix", ["png", "tif", "jpg"])
def test_the_command_writes_from_a_device(cli, quad_dng, suffix):
    paths = [quad_dng.with_name(f"{device}.{suffix}") for device in ("cpu", "torch-cpu")]
    for path in paths:
        assert cli("run", "fast", quad_dng, "-o", path, "--device", path.stem)[0] == 0
    assert rf.psnr(*(cv2.imread(str(path)) / 255 for path in paths)) > 55


@pytest.mark.parametrize(
    ("name", "cause"), [("gpu", "give cpu, cuda"), ("cuda:99", "no such CUDA")]
)
def test_a_device_that_is_not_there(cli, quad_dng, name, cause):
    status, _, errors = cli("run", "fast", quad_dng, "--device", name)
    assert (status, errors.count("\n")) == (1, 1)
    assert cause in errors
