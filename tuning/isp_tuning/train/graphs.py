"""One CFA's path through a network, as an ONNX graph."""

import logging
import warnings
from copy import deepcopy
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from isp.cfa import CFA
from isp_stages.demosaic.unified.architecture import Architecture, encoder_name
from isp_stages.demosaic.unified.weights import DIMENSIONS

OPSET = 18


class _Path(nn.Module):
    def __init__(self, network: nn.Module, encoder: str) -> None:
        super().__init__()
        self.network, self.encoder = deepcopy(network).cpu(), encoder

    def forward(self, signal: Tensor, doubt: Tensor) -> Any:
        return self.network(signal, doubt, self.encoder)


def trace(
    network: nn.Module, shape: Architecture, cfa: CFA, size: tuple[int, int] | None = None
) -> onnx.ModelProto:
    """For an output of `size`, with constants folded. Or for any size, with weights as they are."""
    step, rim = shape.step(cfa), shape.rim(cfa)
    rows, columns = size or (4 * step, 6 * step)
    example = torch.zeros(1, 1, rows + 2 * rim, columns + 2 * rim), torch.zeros(1, 1, rows, columns)
    steps = {2: step * torch.export.Dim("down", min=2), 3: step * torch.export.Dim("across", min=2)}
    rimmed = {axis: length + 2 * rim for axis, length in steps.items()}
    for name in "torch.onnx", "onnxscript", "onnx_ir":
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Path(network, encoder_name(cfa)).eval(),
            example,
            input_names=["signal", "doubt"],
            output_names=["rgb"],
            opset_version=OPSET,
            dynamic_shapes=None if size else (rimmed, steps),
            optimize=bool(size),
            verbose=False,
        )
    assert program
    model: onnx.ModelProto = program.model_proto
    graph = model.graph
    # The exporter notes source paths and stack traces everywhere.
    for part in model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer:
        del part.metadata_props[:]
    del graph.value_info[:]
    return model


def without_weights(network: nn.Module, shape: Architecture, cfa: CFA) -> bytes:
    """The graph of a weights file, whose tensors are handed to the runtime by name."""
    model, names = trace(network, shape, cfa), set(network.state_dict())
    graph = model.graph
    for node in graph.node:
        node.input[:] = [name.removeprefix("network.") for name in node.input]
    for tensor in graph.initializer:
        tensor.name = tensor.name.removeprefix("network.")
        if tensor.name in names:
            onnx.external_data_helper.set_external_data(tensor, "weights")
            tensor.ClearField("raw_data")
    sizes = [
        axis
        for value in (*graph.input, *graph.output)
        for axis in value.type.tensor_type.shape.dim[2:]
    ]
    for axis, name in zip(sizes, DIMENSIONS + DIMENSIONS[2:]):
        axis.dim_param = name
    return bytes(model.SerializeToString())
