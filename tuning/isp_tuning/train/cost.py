"""What a network costs."""

import torch
from torch.utils.flop_counter import FlopCounterMode

from isp.grid.cfa import CFA
from isp_stages.demosaic.unified.architecture import encoder_name
from isp_stages.demosaic.unified.model import Model


def parameters(model: Model) -> int:
    """The learned ones, of all its encoders."""
    return sum(parameter.numel() for parameter in model.network.parameters())


@torch.no_grad()
def macs_per_pixel(model: Model, cfa: CFA) -> float:
    """Multiply-accumulates of the convolutions, without the overlap of tiles."""
    side, radius = 2 * model.shape.step(cfa), model.shape.filter_radius(cfa)
    zeros = next(model.network.parameters()).new_zeros
    signal, noise_sigma = zeros(1, 1, side + 2 * radius, side + 2 * radius), zeros(1, 1, side, side)
    with FlopCounterMode(display=False) as counter:
        model.network(signal, noise_sigma, encoder_name(cfa))
    return int(counter.get_total_flops()) / 2 / side**2
