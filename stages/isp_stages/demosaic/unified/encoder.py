"""The part of the network that belongs to one CFA."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from isp.arrays import Floats
from isp.cfa import CFA
from isp_stages.demosaic import kriging
from isp_stages.demosaic.unified.architecture import Architecture, cell
from isp_stages.demosaic.unified.layers import COLOURS, DETAIL, INPUTS, Conv, layout


class Encoder(nn.Module):
    """What one CFA owns: its linear estimate, first convolution, and gains by position."""

    estimate: Tensor
    into: Tensor
    out: Tensor
    own: Tensor
    gains_by_convolution = False
    """The same values another way. ONNX Runtime leaves its fast layout to add a constant."""

    def __init__(self, shape: Architecture, cfa: CFA, int8: bool) -> None:
        super().__init__()
        width, self.cell, self.rim = shape.widths[0], cell(cfa), shape.rim(cfa)
        half = self.cell // 2
        # Beside a core in 8 bits, the whole filters of large cells would cost too much.
        self.factored = int8 and self.cell > 4
        if self.factored:
            self._add_factors(cfa)
        else:
            filters = kriging.cell_filters(cfa, self.cell, self.rim)
            self.register_buffer("estimate", self._packed(filters)[:, None])
        self.first = Conv(INPUTS, width, 3)
        self.gain_in = nn.Parameter(torch.ones(1, width, half, half))
        self.gain_out = nn.Parameter(torch.ones(1, width, half, half))

    def _add_factors(self, cfa: CFA) -> None:
        """The estimate as a few components of colour, what they add, and each site's own sample."""
        cell, side = self.cell, self.cell + 2 * self.rim
        into, out = kriging.colour_filters(cfa, cell, self.rim, 5e-4, 8)
        own = np.eye(cell * cell, dtype=np.float32).repeat(3, 0).reshape(cell, cell, 3, cell, cell)
        self.register_buffer("into", torch.tensor(into.T.reshape(-1, 1, side, side)))
        self.register_buffer("out", self._packed(out.T.reshape(cell, cell, 3, -1, 1, 1)))
        self.register_buffer("own", self._packed(own)[:, None], persistent=False)

    def _packed(self, filters: Floats) -> Tensor:
        """Ordered so that a pixel shuffle leaves the estimate at half size, in 12 channels."""
        half = self.cell // 2
        parts = torch.tensor(filters).reshape(half, 2, half, 2, 3, -1).permute(4, 1, 3, 0, 2, 5)
        return parts.reshape(-1, *filters.shape[3:])

    def linear(self, signal: Tensor) -> Tensor:
        if self.factored:
            estimate = functional.conv2d(
                functional.conv2d(signal, self.into, stride=self.cell), self.out
            )
            inside = signal[..., self.rim : -self.rim, self.rim : -self.rim]
            estimate += functional.conv2d(inside, self.own, stride=self.cell)
        else:
            estimate = functional.conv2d(signal, self.estimate, stride=self.cell)
        return functional.pixel_shuffle(estimate, self.cell // 2) if self.cell > 2 else estimate

    def detail(self, x: Tensor) -> Tensor:
        kernel = self.first.kernel
        colours = kernel[:, :COLOURS].reshape(len(kernel), 3, -1)
        colours = (colours - colours.mean(2, keepdim=True)).view(len(kernel), COLOURS, 3, 3)
        kernel = DETAIL * torch.cat([colours, kernel[:, COLOURS:]], 1)
        if self.training:  # zeros would stand as an edge far stronger than any detail
            return functional.conv2d(functional.pad(x, (1, 1, 1, 1), "replicate"), kernel)
        return functional.conv2d(x, kernel, padding=1)

    def repeated(self, gains: Tensor, x: Tensor) -> Tensor:
        """Gains by position, at the size of `x`."""
        half = self.cell // 2
        repeats = (1, 1, x.shape[-2] // half, x.shape[-1] // half)
        if not self.gains_by_convolution:
            return gains.repeat(repeats).contiguous(memory_format=layout())
        count = half * half
        # The zero keeps the runtime from folding this back into a constant.
        places = (
            torch.eye(count + -count % 16, count).view(1, -1, half, half) + 0 * x[:, :1, :1, :1]
        )
        kernel = functional.pad(gains.view(-1, count), (0, -count % 16))
        return functional.conv2d(places.repeat(repeats), kernel[..., None, None])
