"""Writes a network as a weights file."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save

from isp.atomic import write_whole
from isp.errors import OutputError
from isp_stages.demosaic.unified import weights
from isp_stages.demosaic.unified.architecture import encoder_name
from isp_stages.demosaic.unified.model import Model
from isp_tuning.train import graphs


def save_weights(model: Model, path: Path, runnable: bool = True) -> None:
    """Unless it is to be `runnable` it gets no graphs, and serves only to train on from."""
    learned = dict(model.network.named_parameters())
    tensors = {
        # Half precision costs a learned weight nothing, but the linear estimate its exactness.
        name: value.cpu().contiguous().numpy().astype("f2" if name in learned else "f4")
        for name, value in model.network.state_dict().items()
    }
    cfas = list(map(str, model.cfas))
    header = weights.Header(architecture=model.shape, cfas=cfas, int8=model.int8)
    metadata = {weights.HEADER_KEY: header.model_dump_json()}
    # The tensors come first, so that an export that fails loses no training.
    write_whole(path, save(tensors, metadata))
    if runnable:
        try:
            tensors |= _graphs(model)
        except Exception as error:  # the exporter's exceptions share no other base
            cause = f"{type(error).__name__}: {str(error).strip().partition('\n')[0]}"
            raise OutputError(
                f"{path} holds the weights, but their export to ONNX failed ({cause}). "
                "Run the same command again to repeat only the export"
            ) from error
        write_whole(path, save(tensors, metadata))


def _graphs(model: Model) -> dict[str, np.ndarray]:
    return {
        weights.GRAPHS + weights.graph_name(encoder_name(cfa), form.int8): np.frombuffer(
            graphs.for_weights_file(form, cfa), np.uint8
        )
        for form in ([model.in_floats(), model] if model.int8 else [model])
        for cfa in model.cfas
    }
