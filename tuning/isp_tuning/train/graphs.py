"""One CFA's path through a network, as an ONNX graph."""

import logging
import warnings
from copy import deepcopy
from typing import Any

import onnx
import torch
from onnxscript.optimizer import fold_constants, optimize, remove_unused_nodes
from torch import Tensor, nn

from isp.grid.cfa import CFA
from isp_stages.demosaic.unified.architecture import encoder_name
from isp_stages.demosaic.unified.encoder import Encoder
from isp_stages.demosaic.unified.layers import unpacked
from isp_stages.demosaic.unified.model import Model
from isp_stages.demosaic.unified.network import Compact
from isp_stages.demosaic.unified.weights import DIMENSIONS
from isp_tuning.train import integer_graph

OPSET = 18


class _Path(nn.Module):
    def __init__(self, source: Model, cfa: CFA, packed: bool) -> None:
        super().__init__()
        self.network, self.encoder = deepcopy(source.network).cpu(), encoder_name(cfa)
        self.packed = packed
        # Floats would have to leave the runtime's fast layout to be trimmed.
        if packed and source.int8 and isinstance(self.network, Compact):
            self.network.trims = source.shape.trims(cfa)
        own = self.network.encoders[self.encoder]
        if packed and isinstance(own, Encoder):
            own.gains_by_convolution = not source.int8
        elif isinstance(own, Encoder):
            own.unfactor()

    def forward(self, signal: Tensor, noise_sigma: Tensor) -> Any:
        rgb = self.network(signal, noise_sigma, self.encoder)
        return rgb if self.packed else unpacked(rgb)


def trace(source: Model, cfa: CFA, size: tuple[int, int] | None = None) -> onnx.ModelProto:
    """For a picture of `size`, with constants folded. Or, as a weights file holds it, for any."""
    step, radius = source.shape.step(cfa), source.shape.filter_radius(cfa)
    least = 2 * source.shape.halo() // step + 2
    rows, columns = size or ((least + 2) * step, (least + 4) * step)
    example = (
        torch.zeros(1, 1, rows + 2 * radius, columns + 2 * radius),
        torch.zeros(1, 1, rows, columns),
    )
    steps = {axis: step * torch.export.Dim(f"steps_{axis}", min=least) for axis in (2, 3)}
    with_margin = {axis: length + 2 * radius for axis, length in steps.items()}
    for name in "torch.onnx", "onnxscript", "onnx_ir":
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Path(source, cfa, packed=not size).eval(),
            example,
            input_names=["signal", "doubt"],
            output_names=["rgb"],
            opset_version=OPSET,
            dynamic_shapes=None if size else (with_margin, steps),
            optimize=False,
            verbose=False,
        )
    assert program
    model: onnx.ModelProto = program.model_proto
    if size or source.int8:
        model = optimize(model, input_size_limit=2**24, output_size_limit=2**20)
    if source.int8:
        fold_constants(model, should_fold=lambda node: node.op_type == "QuantizeLinear")
    graph = model.graph
    # A bias of zeros, made at run time, would keep a convolution off the runtime's fast path.
    zeros = {node.output[0] for node in graph.node if node.op_type == "Expand"}
    for node in graph.node:
        if node.op_type == "Conv" and node.input[-1] in zeros:
            del node.input[-1]
    if source.int8 and not size:
        integer_graph.fuse(model)
    remove_unused_nodes(model)
    graph = model.graph
    # The exporter notes source paths and stack traces everywhere.
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for part in parts:
        del part.metadata_props[:]
    del graph.value_info[:]
    return model


def for_weights_file(source: Model, cfa: CFA) -> bytes:
    """The graph of a weights file, whose tensors are handed to the runtime by name.

    In 8 bits it holds them itself, rounded already, which halves the time to start.
    """
    model, names = trace(source, cfa), set(source.network.state_dict())
    graph = model.graph
    for node in graph.node:
        node.input[:] = [name.removeprefix("network.") for name in node.input]
    for tensor in graph.initializer:
        tensor.name = tensor.name.removeprefix("network.")
        if tensor.name in names and not source.int8:
            onnx.external_data_helper.set_external_data(tensor, "weights")
            tensor.ClearField("raw_data")
    sizes = [
        axis
        for value in (*graph.input, *graph.output)
        for axis in value.type.tensor_type.shape.dim[2:]
    ]
    for axis, name in zip(sizes, (*DIMENSIONS, "half_rows", "half_columns")):
        axis.dim_param = name
    return bytes(model.SerializeToString())
