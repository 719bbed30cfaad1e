"""A batch of examples as plain tensors, so that crops from any conditions can share one."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from isp_stages.compander import Compander
from isp_stages.demosaic.unified.inputs import SRGB_SHIFT

# Weighs errors in linear light about as a rendered photograph shows them.
SHOWN = Compander(0.01)


class Batch(NamedTuple):
    """Each tensor's first axis counts the crops. The network's two inputs have planes next."""

    signal: Tensor
    noise_sigma: Tensor
    truth: Tensor
    """In sRGB, or for a raw as `rendered` gives it."""
    measured: Tensor
    """Where a crop in sRGB keeps its own samples."""
    raw: Tensor
    black: Tensor
    """Zero, as a raw's compander encodes it."""
    matrix: Tensor
    lift: Tensor

    @classmethod
    def joined(cls, batches: Iterable[Batch]) -> Batch:
        return cls(*map(torch.cat, zip(*batches)))

    def to(self, device: torch.device) -> Batch:
        return Batch(*(tensor.to(device, non_blocking=True) for tensor in self))

    def shown(self, answer: Tensor) -> Tensor:
        """The network's answer in the terms of `truth`."""
        rgb = answer.movedim(1, -1)
        # Companders differ only in scale, so one serves for every crop.
        linear = Compander(1).decode(rgb / self.black) * self.black**2
        plain = torch.where(self.measured, self.truth, rgb - SRGB_SHIFT)
        return torch.where(self.raw, rendered(linear, self.matrix, self.lift), plain)


def rendered(rgb: Tensor, matrix: Tensor, lift: Tensor) -> Tensor:
    """Camera RGB through each crop's colour matrix, with its dark side lifted."""
    # As a sum, which torch's compiler fuses with the rest, and a product of matrices it does not.
    mixed = (rgb[..., None, :] * matrix[:, None, None]).sum(-1)
    encoded: Tensor = SHOWN.encode(mixed * lift)
    return encoded
