"""Writes a network as a weights file."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save

from isp.atomic import write_whole
from isp_stages.demosaic.unified import weights
from isp_stages.demosaic.unified.architecture import encoder_name
from isp_stages.demosaic.unified.model import Model
from isp_tuning.train import graphs


def save_weights(model: Model, path: Path) -> None:
    learned = dict(model.network.named_parameters())
    tensors = {
        # Half precision costs a learned weight nothing, but the linear estimate its exactness.
        name: value.cpu().contiguous().numpy().astype("f2" if name in learned else "f4")
        for name, value in model.network.state_dict().items()
    }
    for form in [model.in_floats(), model] if model.int8 else [model]:
        for cfa in model.cfas:
            name = weights.GRAPHS + weights.graph_name(encoder_name(cfa), form.int8)
            tensors[name] = np.frombuffer(graphs.for_weights_file(form, cfa), np.uint8)
    cfas = list(map(str, model.cfas))
    header = weights.Header(architecture=model.shape, cfas=cfas, int8=model.int8)
    write_whole(path, save(tensors, {weights.HEADER_KEY: header.model_dump_json()}))
