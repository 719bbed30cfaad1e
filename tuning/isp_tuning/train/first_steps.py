"""The steps with which a network starts to round: from features that it computes in floats."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from isp_stages.demosaic.unified.model import Model
from isp_stages.demosaic.unified.rounding import Rounding

# Saturating this rarely costs about what the finer steps gain.
UNSATURATED, SAMPLES = 0.9999, 20_000


@torch.no_grad()
def measure(model: Model, exercise: Callable[[nn.Module], object]) -> None:
    """`exercise` runs a network on typical batches."""
    floats, seen = model.in_floats().network, dict[nn.Module, list[Tensor]]()

    def watch(layer: nn.Module, given: tuple[Tensor], result: Any) -> None:
        values = given[0].flatten()
        seen.setdefault(layer, []).append(values[:: len(values) // SAMPLES | 1].abs().float())

    layers = zip(model.network.modules(), floats.modules())
    pairs = [(own, twin) for own, twin in layers if isinstance(own, Rounding)]
    for _, twin in pairs:
        twin.register_forward_hook(watch)
    exercise(floats)
    for own, twin in pairs:
        limit = torch.cat(seen[twin]).quantile(UNSATURATED).clamp(1e-3)
        own.log_step.copy_((limit / (255 - own.zero)).log())
