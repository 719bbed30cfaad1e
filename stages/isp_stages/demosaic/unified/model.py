"""A network in torch with its CFAs: what is trained, and what runs on tensors."""

from copy import deepcopy
from functools import lru_cache

import torch
from torch import Tensor

from isp.errors import InputError, SettingsError
from isp.grid.cfa import CFA
from isp_stages.demosaic.unified.architecture import Architecture, cell, encoder_name
from isp_stages.demosaic.unified.layers import Conv, unpacked
from isp_stages.demosaic.unified.network import Compact
from isp_stages.demosaic.unified.paper import Paper
from isp_stages.demosaic.unified.rounding import Rounding
from isp_stages.demosaic.unified.weights import Weights


class Model:
    def __init__(self, shape: Architecture, int8: bool = False) -> None:
        if int8 and shape.kind != "compact":
            raise SettingsError("int8: only the compact architecture trains in 8 bits")
        self.shape, self.int8 = shape, int8
        self.network = Compact(shape, int8) if shape.kind == "compact" else Paper(shape)
        self.cfas: list[CFA] = []

    @classmethod
    def of(cls, stored: Weights, int8: bool | None = None) -> Model:
        """As it is stored, or else to be trained on with or without rounding to 8 bits."""
        header = stored.header
        model = cls(header.architecture, header.int8 if int8 is None else int8)
        for spec in header.cfas:
            cfa = CFA.parse(spec)
            factored = f"encoders.{encoder_name(cfa)}.into" in stored.tensors
            model.add_encoder(cfa, factored if model.int8 == header.int8 else None)
        tensors = {name: torch.from_numpy(value) for name, value in stored.tensors.items()}
        # Filters are solved, not learned, so a stored one stands whatever size this isp would give.
        for name in dict(model.network.named_buffers()).keys() & tensors.keys():
            owner, _, part = name.rpartition(".")
            setattr(model.network.get_submodule(owner), part, tensors[name].clone())
        try:
            model.network.load_state_dict(tensors, strict=model.int8 == header.int8)
        except RuntimeError as error:
            raise InputError(f"{stored.name}: its tensors do not fit its architecture") from error
        return model

    def grown(self, shape: Architecture) -> Model:
        """A model with more levels or blocks, of which the new ones add nothing as yet."""
        model = Model(shape, self.int8)
        for cfa in self.cfas:
            model.add_encoder(cfa, bool(self.network.encoders[encoder_name(cfa)].factored))
        own, tensors = self.network.state_dict(), model.network.state_dict()
        # A new level may go between the blocks of the one that was deepest.
        depth = min(len(self.shape.widths), len(shape.widths)) - 1
        level, kept = "core." + "inner." * depth, shape.blocks_down[depth]
        for index in range(kept, self.shape.blocks_down[depth]):
            old, new = f"{level}before.{index}.", f"{level}after.{index - kept}."
            if self.shape.blocks_up[depth] == 0:
                own = {name.replace(old, new): value for name, value in own.items()}
        for name, value in own.items():
            if name not in tensors or tensors[name].shape != value.shape:
                raise SettingsError(f"grow: the architecture has no place for the start's {name}")
        for name, value in tensors.items():
            if name.endswith(("mix.weight", "up.weight")):
                value.zero_()
        model.network.load_state_dict(own, strict=False)
        return model

    def in_floats(self) -> Model:
        """A copy that computes in floats what this one may compute in 8 bits."""
        model = deepcopy(self)
        model.int8 = False
        for module in list(model.network.modules()):
            if isinstance(module, Conv):
                module.int8 = False
            for name, child in module.named_children():
                if isinstance(child, Rounding):
                    setattr(module, name, torch.nn.Identity())
        return model

    def add_encoder(self, cfa: CFA, factored: bool | None = None) -> None:
        """For a pattern in the phase that it is to be trained in, unless it has one."""
        if factored is None:  # in floats too: a change of filters costs up to 0.7 dB at night
            factored = self.shape.split_first and cell(cfa) > 2
        if cfa not in self.cfas:
            self.cfas.append(cfa)
            self.network.encoders[encoder_name(cfa)] = self.network.new_encoder(cfa, factored)


def run(weights: Weights, encoder: str, signal: Tensor, noise_sigma: Tensor) -> Tensor:
    """What `runtime.run` does, for tensors, with any batch axis, and in floats throughout."""
    planes = (plane.reshape(-1, 1, *plane.shape[-3:-1]) for plane in (signal, noise_sigma))
    with torch.autocast(signal.device.type, torch.float16, enabled=signal.is_cuda):
        packed = _network(weights, signal.device)(*planes, encoder)
    return unpacked(packed).movedim(1, -1).reshape(*noise_sigma.shape[:-1], 3)


@lru_cache(4)
def _network(weights: Weights, device: torch.device) -> torch.nn.Module:
    with torch.device(device):
        return Model.of(weights).in_floats().network.to(device).eval().requires_grad_(False)
