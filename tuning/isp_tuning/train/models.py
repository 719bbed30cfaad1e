"""A network in torch, to and from its weights file."""

from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save

from isp.cfa import CFA
from isp.errors import InputError
from isp.io.atomic import write_whole
from isp_stages.demosaic.unified import weights
from isp_stages.demosaic.unified.architecture import Architecture, encoder_name
from isp_stages.demosaic.unified.network import Compact
from isp_stages.demosaic.unified.paper import Paper


class Model:
    def __init__(self, shape: Architecture) -> None:
        self.shape = shape
        self.network = Compact(shape) if shape.kind == "compact" else Paper(shape)
        self.cfas: list[CFA] = []

    def add_encoder(self, cfa: CFA) -> None:
        """For a pattern in the phase that it is to be trained in, unless it has one."""
        if cfa not in self.cfas:
            self.cfas.append(cfa)
            self.network.encoders[encoder_name(cfa)] = self.network.new_encoder(cfa)

    def save(self, path: Path) -> None:
        from isp_tuning.train import graphs  # only saving needs ONNX

        tensors = {
            # Half precision costs a learned weight nothing, but the linear estimate its exactness.
            name: value.cpu()
            .contiguous()
            .numpy()
            .astype("f4" if name.endswith("estimate") else "f2")
            for name, value in self.network.state_dict().items()
        }
        for cfa in self.cfas:
            graph = graphs.without_weights(self.network, self.shape, cfa)
            tensors[weights.GRAPHS + encoder_name(cfa)] = np.frombuffer(graph, np.uint8)
        header = weights.Header(architecture=self.shape, cfas=list(map(str, self.cfas)))
        write_whole(path, save(tensors, {weights.HEADER_KEY: header.model_dump_json()}))


def load(name: str) -> Model:
    """`base`, `large` or a path."""
    stored = weights.load(name)
    model = Model(stored.header.architecture)
    for spec in stored.header.cfas:
        model.add_encoder(CFA.parse(spec))
    try:
        model.network.load_state_dict({k: torch.from_numpy(v) for k, v in stored.tensors.items()})
    except RuntimeError as error:
        raise InputError(f"{name}: its tensors do not fit its architecture") from error
    return model
