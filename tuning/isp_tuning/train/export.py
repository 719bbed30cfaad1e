"""A self-contained ONNX file for one CFA and tile size, for phone NPUs and other runtimes."""

import logging
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import torch
from onnxruntime import quantization

from isp.atomic import write_whole
from isp.config.camera import Camera
from isp.errors import SettingsError
from isp.grid.cfa import CFA
from isp_stages.demosaic.unified import weights
from isp_stages.demosaic.unified.model import Model
from isp_tuning import charts
from isp_tuning.train import graphs, pictures
from isp_tuning.train.conditions import Conditions
from isp_tuning.train.crops import Crops
from isp_tuning.train.examples import examples
from isp_tuning.train.recipe import Mix

CALIBRATION_TILES, CALIBRATION_SIZE = 48, 96


def export_onnx(
    name: str,
    cfa: CFA,
    tile: int,
    path: Path,
    int8: bool = False,
    folders: list[Path] | None = None,
) -> dict[str, str]:
    """Writes the file, and returns the facts for using it that it also holds as metadata."""
    stored = weights.load(name)
    model = Model.of(stored) if int8 else Model.of(stored).in_floats()
    cfa = cfa.shifted(*stored.encoder_for(cfa)[1])
    shape = model.shape
    step, radius, halo = shape.step(cfa), shape.filter_radius(cfa), shape.halo()
    if tile % step or tile <= 2 * halo:
        raise SettingsError(f"--tile {tile}: {cfa} needs a multiple of {step} above {2 * halo}")
    graph = graphs.trace(model, cfa, (tile, tile))
    if int8 and not model.int8:
        graph = _quantised(graph, _calibration(cfa, radius, tile, folders or []))
    facts = {
        "cfa": f"{cfa}, from the first pixel of doubt and of rgb",
        "signal": f"1x1x{tile + 2 * radius}x{tile + 2 * radius}, the tile and a margin of {radius}",
        "doubt": f"1x1x{tile}x{tile}",
        "rgb": f"1x3x{tile}x{tile}, of which the outer {halo} pixels are to be dropped",
    }
    onnx.helper.set_model_props(graph, facts)
    write_whole(path, graph.SerializeToString())
    return facts


def _calibration(
    cfa: CFA, radius: int, tile: int, folders: list[Path]
) -> Iterator[dict[str, np.ndarray]]:
    """Inputs as in training: patchworks of crops under drawn cameras, and in sRGB."""
    if folders:
        tiles = pictures.load(folders, 0.01)[0]
    else:
        drawn = (
            charts.render(kind, seed, pictures.TILE) for seed in range(6) for kind in charts.KINDS
        )
        tiles = np.array([255 * chart for chart in drawn]).round().astype(np.uint8)
    crops, rng = Crops(tiles, Mix(charts=0)), np.random.default_rng(0)
    size = tile + 2 * radius
    across = -(-size // CALIBRATION_SIZE)
    for index in range(max(CALIBRATION_TILES // across, 6)):
        parts = torch.unflatten(crops.draw(rng, across**2, CALIBRATION_SIZE), 0, (across, across))
        picture = parts.transpose(1, 2).flatten(2, 3).flatten(0, 1)[None, :size, :size]
        how = Conditions.draw(rng, Mix(), cfa, Camera()) if index % 3 else Conditions()
        example = examples(picture, cfa, radius, how)
        yield {"signal": example.signal.numpy(), "doubt": example.noise_sigma.numpy()}


class _Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feeds: Iterator[dict[str, np.ndarray]]) -> None:
        self.feeds = feeds

    def get_next(self) -> Any:
        return next(self.feeds, None)


def _quantised(graph: onnx.ModelProto, feeds: Iterator[dict[str, np.ndarray]]) -> onnx.ModelProto:
    """The core in int8. What carries the signal itself stays in floats: 8 bits would band it."""
    nodes, outside = graph.graph.node, {"signal", "doubt"}
    # All that comes before the first gain is multiplied in.
    for node in nodes:
        if node.op_type != "Mul" and outside & set(node.input):
            outside |= set(node.output)
    kept = [node.name for node in nodes if node.output[0] in outside]
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "int8.onnx")
        logging.disable(logging.WARNING)
        try:
            quantization.quantize_static(
                onnx.shape_inference.infer_shapes(graph),
                path,
                _Reader(feeds),
                op_types_to_quantize=["Conv", "Relu"],
                nodes_to_exclude=kept,
                per_channel=True,
                activation_type=quantization.QuantType.QUInt8,
                # Seven bits of weight cannot overflow on processors without VNNI.
                reduce_range=True,
            )
        finally:
            logging.disable(logging.NOTSET)
        return onnx.load(path)
