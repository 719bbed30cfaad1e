"""Rewrites a graph's rounded layers as ONNX Runtime's integer operators, with the channels last.

The runtime can do this by itself, but it then transposes around every sum, and takes longer to
start.
"""

from typing import Any

import onnx
from onnx import NodeProto, helper, numpy_helper

DOMAIN = "com.microsoft"
CHANNELS_LAST, CHANNELS_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)


def fuse(model: onnx.ModelProto) -> None:
    """In place. The nodes that it replaces are left without a use."""
    fusion = _Fusion(model.graph)
    nodes = [new for node in model.graph.node for new in fusion.rewritten(node)]
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    model.opset_import.append(helper.make_opsetid(DOMAIN, 1))


class _Fusion:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.makers = {name: node for node in graph.node for name in node.output}
        self.constants = {tensor.name: tensor for tensor in graph.initializer}

    def rewritten(self, node: NodeProto) -> list[NodeProto]:
        source, result = node.input[0] if node.input else "", node.output[0]
        # Only a kernel is rounded along an axis, and it keeps its layout.
        if any(attribute.name == "axis" for attribute in node.attribute):
            return [node]
        if node.op_type == "DequantizeLinear":
            turned = _node("Transpose", [source], f"{result}_first", perm=CHANNELS_FIRST)
            return [turned, _node(node.op_type, [*turned.output, *node.input[1:]], result)]
        if node.op_type == "Pad" and (integers := self._integers(source)):
            pads = numpy_helper.to_array(self.constants[node.input[1]])
            nodes = _trimmed(integers, -int(pads[-1]), result)
            self.makers[result] = nodes[-1]
            return [*nodes[:-1], *self.rewritten(nodes[-1])]
        if node.op_type == "ReduceSum" and self.makers[source].op_type == "Pow":
            return _summed_squares(self.makers[source].input[0], result)
        if node.op_type != "QuantizeLinear":
            return [node]
        # The integers of a ReLU start at zero, so saturating does its work.
        maker = self.makers[source]
        maker = self.makers[maker.input[0]] if maker.op_type == "Relu" else maker
        given = [self._integers(name) for name in maker.input]
        operands = [name for integers in given for name in integers] + node.input[1:]
        if maker.op_type == "Conv" and all(given):
            fused = _node("QLinearConv", operands, result, domain=DOMAIN, channels_last=1)
            fused.attribute.extend(maker.attribute)
            return [fused]
        if maker.op_type in ("Add", "Mul") and all(given):
            return [_node(f"QLinear{maker.op_type}", operands, result, domain=DOMAIN)]
        if maker.op_type == "Resize" and given[0]:
            return _doubled(given[0][0], result)
        if maker.op_type == "Tile":
            return _tiled(maker, node)
        last = f"{result}_last"
        before = _divided(maker, last) if maker.op_type == "Div" else [_last(source, last)]
        return [*before, _node(node.op_type, [last, *node.input[1:]], result)]

    def _integers(self, name: str) -> list[str]:
        """The integers, step and zero that a value stands for, if it is a rounded one."""
        maker = self.makers.get(name)
        return list(maker.input) if maker and maker.op_type == "DequantizeLinear" else []


def _trimmed(integers: list[str], margin: int, result: str) -> list[NodeProto]:
    """Pixels are dropped while they are still integers, by Slice, which copies whole rows."""
    bounds = {"starts": [margin] * 2, "ends": [-margin] * 2, "axes": [1, 2]}
    names = [f"{result}_{part}" for part in bounds]
    return [
        *(_node("Constant", [], name, value_ints=v) for name, v in zip(names, bounds.values())),
        _node("Slice", [integers[0], *names], f"{result}_integers"),
        _node("DequantizeLinear", [f"{result}_integers", *integers[1:]], result),
    ]


def _doubled(source: str, result: str) -> list[NodeProto]:
    """Each pixel twice along both axes. Resize would move the channels one by one."""
    names = {part: f"{result}_{part}" for part in ("wide", "tall", "size", "factors", "shape")}
    return [
        _node("Concat", [source] * 2, names["wide"], axis=3),
        _node("Concat", [names["wide"]] * 2, names["tall"], axis=2),
        _node("Shape", [source], names["size"]),
        _node("Constant", [], names["factors"], value_ints=[1, 2, 2, 1]),
        _node("Mul", [names["size"], names["factors"]], names["shape"]),
        _node("Reshape", [names["tall"], names["shape"]], result),
    ]


def _tiled(tile: NodeProto, rounding: NodeProto) -> list[NodeProto]:
    """One period is rounded, and then repeated."""
    result = rounding.output[0]
    names = {part: f"{result}_{part}" for part in ("last", "period", "order", "repeats")}
    return [
        _last(tile.input[0], names["last"]),
        _node("QuantizeLinear", [names["last"], *rounding.input[1:]], names["period"]),
        _node("Constant", [], names["order"], value_ints=CHANNELS_LAST),
        _node("Gather", [tile.input[1], names["order"]], names["repeats"]),
        _node("Tile", [names["period"], names["repeats"]], result),
    ]


def _summed_squares(source: str, result: str) -> list[NodeProto]:
    """Over the channels, in one pass. It shares its transpose with the division that follows."""
    names = {part: f"{result}_{part}" for part in ("last", "axes", "sums")}
    return [
        _last(source, names["last"]),
        _node("Constant", [], names["axes"], value_ints=[3]),
        _node("ReduceSumSquare", [names["last"], names["axes"]], names["sums"]),
        _node("Transpose", [names["sums"]], result, perm=CHANNELS_FIRST),
    ]


def _divided(division: NodeProto, result: str) -> list[NodeProto]:
    """With the channels last, which a convolution's result takes on for nothing."""
    turned = [_last(name, f"{result}_{index}") for index, name in enumerate(division.input)]
    return [*turned, _node("Div", [node.output[0] for node in turned], result)]


def _last(source: str, result: str) -> NodeProto:
    return _node("Transpose", [source], result, perm=CHANNELS_LAST)


def _node(kind: str, inputs: list[str], output: str, **attributes: Any) -> NodeProto:
    return helper.make_node(kind, inputs, [output], **attributes)
