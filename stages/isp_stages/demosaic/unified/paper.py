"""The architecture of Kumar and Yenneti (2026), for comparison. No weights are shipped for it.

The paper gives neither the depth of its U-Net nor its widths. The recipe chooses them.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

from isp.grid.cfa import CFA
from isp_stages.demosaic.unified.architecture import Architecture


def _stack(kind: type[nn.Conv2d] | type[nn.ConvTranspose2d], widths: list[int]) -> nn.Sequential:
    layers = nn.Sequential()
    for inputs, outputs in pairwise(widths):
        layer = kind(inputs, outputs, 3, padding=1)
        nn.init.xavier_uniform_(layer.weight)
        layers.extend([layer, nn.ReLU()])
    return layers


class Paper(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        # With the layer that doubles the size, a decoding block has five transposed convolutions.
        widths, self.width = shape.widths, shape.widths[0]
        self.encoders = nn.ModuleDict()
        self.down = nn.ModuleList(
            _stack(nn.Conv2d, [before] + [width] * 4 * blocks)
            for before, width, blocks in zip([self.width, *widths], widths, shape.blocks_down)
        )
        self.grow = nn.ModuleList(nn.ConvTranspose2d(b, a, 2, 2) for a, b in pairwise(widths))
        self.up = nn.ModuleList(
            _stack(nn.ConvTranspose2d, [2 * width] + [width] * 4 * blocks)
            for width, blocks in zip(widths[:-1], shape.blocks_up)
        )
        self.decoder = _stack(nn.Conv2d, [self.width] * 4 + [3])[:-1]

    def new_encoder(self, cfa: CFA, factored: bool) -> nn.Module:
        return _stack(nn.Conv2d, [1] + [self.width] * 8)

    def forward(self, signal: Tensor, noise_sigma: Tensor, encoder: str) -> Tensor:
        # It takes no noise input, and its sigmoid spans 0 to 1, where sRGB lies once shifted back.
        shift = (signal.amax((1, 2, 3), keepdim=True) <= 0).to(signal.dtype)
        x, skips = self.encoders[encoder](signal + shift), []
        for depth, block in enumerate(self.down):
            x = block(torch.max_pool2d(x, 2) if depth else x)
            skips.append(x)
        for grow, block, skip in reversed(list(zip(self.grow, self.up, skips))):
            x = block(torch.cat([grow(x).relu(), skip], 1))
        return torch.pixel_unshuffle(
            torch.sigmoid(self.decoder(x).float()) - shift + 0 * noise_sigma, 2
        )
