"""Small ONNX files, written in ONNX's text form, that stand for a researcher's network."""

import onnx
import onnx.parser


def network(path, inputs, body):
    """Writes a graph whose result is `y`, and returns its path as text."""
    header = '<ir_version: 9, opset_import: ["": 18]>'
    text = f"{header} mine ({inputs}) => (float[?,?,?,?] y) {{ {body} }}"
    onnx.save(onnx.parser.parse_model(text), path, "protobuf")
    return str(path)


def grey_network(path, sizes=("H", "W")):
    """Gives each pixel's sample in all three colours."""
    return network(path, "float[1,1,{},{}] x".format(*sizes), "y = Concat<axis=1>(x, x, x)")
