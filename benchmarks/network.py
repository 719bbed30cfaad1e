"""How much of the machine's arithmetic the network uses.

The peak is that of the same runtime on one wide convolution, with a copy on each core.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

import isp
from benchmarks.frames import Frames, patchwork, shape_of
from benchmarks.timing import BY_CFA, joined, seconds
from isp.engine.devices import cores
from isp.grid.cfa import BLOCKS, CFA
from isp_stages.demosaic.unified import weights
from isp_stages.demosaic.unified.model import Model
from isp_tuning.train.cost import macs_per_pixel
from isp_tuning.train.integer_graph import DOMAIN

WIDTH, SIDE, REPEATS = 256, 48, 20


def table(frames: Frames) -> Iterator[list[str]]:
    yield [
        BY_CFA,
        "kMAC a pixel",
        "GMAC/s",
        "peak GMAC/s, float32 / int8",
        "share of the float32 peak, %",
        "of the int8 peak, %",
    ]
    mosaic, peaks = patchwork(shape_of(frames.options.large))[..., 1], (_peak(False), _peak(True))
    for name, precision in product(weights.SHIPPED, ("int8", "float32")):
        model = Model.of(weights.load(name))
        macs = np.array([macs_per_pixel(model, CFA.parse(cfa)) for cfa in BLOCKS])
        times = [
            seconds(partial(isp.demosaic, mosaic, cfa, model=name, precision=precision))
            for cfa in BLOCKS
        ]
        rates = macs * mosaic.size / times / 1e9
        shares = (
            joined(100 * rates / peaks[0]),
            joined(100 * rates / peaks[1]) * (precision == "int8"),
        )
        yield [f"{name}, {precision}", joined(macs / 1e3, 1), joined(rates), joined(peaks), *shares]


def _peak(int8: bool) -> float:
    constants = {"kernel": np.ones((WIDTH, WIDTH, 3, 3), np.int8 if int8 else np.float32)}
    node = helper.make_node("Conv", ["x", "kernel"], ["y"], pads=[1] * 4)
    x, kind = np.ones((1, WIDTH, SIDE, SIDE), np.float32), TensorProto.FLOAT
    if int8:
        constants |= {"step": np.float32(1), "zero": np.uint8(0), "even": np.int8(0)}
        operands = ["x", "step", "zero", "kernel", "step", "even", "step", "zero"]
        node = helper.make_node(
            "QLinearConv", operands, ["y"], domain=DOMAIN, pads=[1] * 4, channels_last=1
        )
        x, kind = np.ones((1, SIDE, SIDE, WIDTH), np.uint8), TensorProto.UINT8
    ends = ([helper.make_tensor_value_info(name, kind, x.shape)] for name in "xy")
    tensors = [numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items()]
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid(DOMAIN, 1)]
    model = helper.make_model(
        helper.make_graph([node], "peak", *ends, tensors), opset_imports=opsets, ir_version=9
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, count = (
        onnxruntime.InferenceSession(model.SerializeToString(), options),
        REPEATS * cores(),
    )
    with ThreadPoolExecutor(cores()) as pool:
        time = seconds(lambda: list(pool.map(partial(session.run, None), [{"x": x}] * count)))
    return count * 9 * WIDTH**2 * SIDE**2 / time / 1e9
