"""The part of the network that belongs to one CFA."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from isp.arrays import Floats
from isp.grid.cfa import CFA
from isp_stages.demosaic import kriging
from isp_stages.demosaic.unified.architecture import Architecture, cell
from isp_stages.demosaic.unified.layers import COLOURS, DETAIL, INPUTS, Conv, layout, widened


class Encoder(nn.Module):
    """What one CFA owns: its linear estimate, first convolution, and gains by position."""

    estimate: Tensor
    into: Tensor
    out: Tensor
    gains_by_convolution = False
    """The same values another way. ONNX Runtime leaves its fast layout to add a constant."""

    def __init__(self, shape: Architecture, cfa: CFA, int8: bool, factored: bool) -> None:
        super().__init__()
        width, self.cell, self.radius = shape.widths[0], cell(cfa), shape.filter_radius(cfa)
        half = self.cell // 2
        self.factored = factored
        if self.factored:
            self._add_factors(cfa)
        else:
            filters = kriging.cell_filters(cfa, self.cell, self.radius)
            self.register_buffer("estimate", self._packed(filters)[:, None])
        self.first = Conv(INPUTS, INPUTS, 2) if shape.split_first else Conv(INPUTS, width, 3)
        self.widen = Conv(INPUTS, width, 2, 1.7, int8) if shape.split_first else nn.Identity()
        self.gain_in = nn.Parameter(torch.ones(1, width, half, half))
        self.gain_out = nn.Parameter(torch.ones(1, width, half, half))

    def _add_factors(self, cfa: CFA) -> None:
        """A few components of colour, and what they add to each site's own sample."""
        cell, side = self.cell, self.cell + 2 * self.radius
        into, out = kriging.colour_filters(cfa, cell, self.radius, 5e-4, 8)
        self.register_buffer("into", torch.tensor(into.T.reshape(-1, 1, side, side)))
        self.register_buffer("out", self._packed(out.T.reshape(cell, cell, 3, -1, 1, 1)))

    def _packed(self, filters: Floats) -> Tensor:
        """Ordered so that a pixel shuffle leaves the estimate at half size, in 12 channels."""
        half = self.cell // 2
        parts = torch.tensor(filters).reshape(half, 2, half, 2, 3, -1).permute(4, 1, 3, 0, 2, 5)
        return parts.reshape(-1, *filters.shape[3:])

    def unfactor(self) -> None:
        """The same estimate by one convolution, which costs more but which any NPU takes."""
        if self.factored:
            cell, radius = self.cell, self.radius
            own = (
                np.eye(cell * cell, dtype=np.float32)
                .repeat(3, 0)
                .reshape(cell, cell, 3, cell, cell)
            )
            filters = torch.tensordot(self.out[..., 0, 0], self.into, 1)
            own_filters = functional.pad(self._packed(own)[:, None], (radius,) * 4)
            self.register_buffer("estimate", filters + own_filters)
            self.factored = False

    def linear(self, signal: Tensor, noise_sigma: Tensor) -> tuple[Tensor, Tensor]:
        """At half size: the estimate, whose channels may go on, and the estimate with the noise."""
        # A pixel unshuffle would export as a transpose of six axes, which NPUs refuse.
        unshuffle = torch.eye(4, device=noise_sigma.device).view(4, 1, 2, 2)
        if not self.factored:
            estimate = functional.conv2d(signal, self.estimate, stride=self.cell)
            if self.cell > 2:
                estimate = functional.pixel_shuffle(estimate, self.cell // 2)
            x = torch.cat([estimate, functional.conv2d(noise_sigma, unshuffle, stride=2)], 1)
            return estimate, x.contiguous(memory_format=layout())
        planes = torch.cat(
            [signal[..., self.radius : -self.radius, self.radius : -self.radius], noise_sigma], 1
        )
        of_signal = widened(unshuffle.repeat(3, 1, 1, 1))
        of_noise = functional.pad(unshuffle, (0, 0) * 3 + (COLOURS, 0))
        own = functional.conv2d(planes, torch.cat([of_signal, of_noise], 1), stride=2)
        x = (own.permute(0, 2, 3, 1) + self._differences(signal)).permute(0, 3, 1, 2)
        return x, x

    def _differences(self, signal: Tensor) -> Tensor:
        """With the channels last, where each line of a cell is a product and needs no shuffle."""
        half = self.cell // 2
        components = functional.conv2d(signal, self.into, stride=self.cell).permute(0, 2, 3, 1)
        _, rows, columns, count = components.shape
        out = widened(self.out.view(COLOURS, half, half, count)).permute(1, 3, 2, 0).flatten(2)
        lines = components.reshape(-1, 1, columns, count) @ out
        return lines.reshape(-1, rows * half, columns * half, INPUTS)

    def detail(self, x: Tensor) -> Tensor:
        kernel = self.first.kernel
        colours = kernel[:, :COLOURS].reshape(len(kernel), 3, -1)
        colours = (colours - colours.mean(2, keepdim=True)).view_as(kernel[:, :COLOURS])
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
