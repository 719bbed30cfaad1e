"""The network in torch. Developing a raw never imports this: it runs the exported graph.

Apart from the gains, nothing has a bias, and the first convolution sums to zero over each colour.
So a flat colour comes back exactly, and the correction scales with the local contrast.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from isp.grid.cfa import CFA
from isp_stages.demosaic.unified.architecture import Architecture
from isp_stages.demosaic.unified.encoder import Encoder
from isp_stages.demosaic.unified.layers import COLOURS, DETAIL, INPUTS, Conv, widened
from isp_stages.demosaic.unified.rounding import rounding


class Block(nn.Module):
    def __init__(self, width: int, int8: bool) -> None:
        super().__init__()
        self.spread, self.mix = Conv(width, width, 3, 1, int8), Conv(width, width, 1, 0.3, int8)
        self.round_spread = rounding(int8, signed=False)
        self.round_mix, self.round_sum = rounding(int8), rounding(int8)

    def forward(self, x: Tensor) -> Tensor:
        mixed = self.mix(self.round_spread(self.spread(x).relu_()))
        return torch.as_tensor(self.round_sum(self.round_mix(mixed) + x))


class Level(nn.Module):
    """One resolution of the U-Net, with all the coarser ones inside it."""

    def __init__(self, shape: Architecture, int8: bool, depth: int = 0) -> None:
        super().__init__()
        width, self.deepest = shape.widths[depth], depth == len(shape.widths) - 1
        self.before = nn.Sequential(*(Block(width, int8) for _ in range(shape.blocks_down[depth])))
        self.after = nn.Sequential(*(Block(width, int8) for _ in range(shape.blocks_up[depth])))
        if not self.deepest:
            self.down = Conv(width, shape.widths[depth + 1], 2, 1, int8, stride=2)
            self.inner = Level(shape, int8, depth + 1)
            self.up = Conv(shape.widths[depth + 1], width, 1, 1, int8)
            self.round_down, self.round_up, self.round_sum = (rounding(int8) for _ in range(3))

    def forward(self, x: Tensor) -> Tensor:
        x = self.before(x)
        if not self.deepest:
            coarse = self.round_up(self.up(self.inner(self.round_down(self.down(x)))))
            # Rounding again changes nothing, but tells the runtime that integers pass through.
            x = self.round_sum(x + self.round_up(functional.interpolate(coarse, scale_factor=2.0)))
        return torch.as_tensor(self.after(x))


class Context(nn.Module):
    """Gains from local hue, brightness and noise: saturated colours call for other filters."""

    def __init__(self, shape: Architecture, int8: bool) -> None:
        super().__init__()
        self.read = Conv(INPUTS, shape.context, 1)
        self.bias = nn.Parameter(torch.zeros(shape.context))
        self.gain_in = Conv(shape.context, shape.widths[0], 1, 0.1, int8)
        self.gain_out = Conv(shape.context, shape.widths[0], 1, 0.1, int8)
        self.round_read = rounding(int8, signed=False)

    def forward(self, x: Tensor) -> Tensor:
        colours, doubt = self.read.kernel[:, :COLOURS], self.read.kernel[:, COLOURS:]
        # Differences between the colours are small beside their mean.
        colours = 4 * colours - 3 * colours.mean(1, keepdim=True)
        read = functional.conv2d(x, torch.cat([colours, 2 * DETAIL * doubt], 1), self.bias)
        return torch.as_tensor(self.round_read(read.relu_()))


class Scaling(nn.Module):
    """Multiplies features by the sum of their gains by context and by position."""

    def __init__(self, int8: bool) -> None:
        super().__init__()
        self.round_context, self.round_gains, self.round_product = (
            rounding(int8) for _ in range(3)
        )

    def forward(self, features: Tensor, by_context: Tensor, by_position: Tensor) -> Tensor:
        gains = self.round_gains(self.round_context(by_context) + self.round_gains(by_position))
        return torch.as_tensor(self.round_product(features * gains))


class Compact(nn.Module):
    """Adds a learned correction to the least-squares estimate.

    With `int8`, the core and the decoder compute in 8 bits. They carry only the correction.
    """

    def __init__(self, shape: Architecture, int8: bool = False) -> None:
        super().__init__()
        self.shape, self.encoders = shape, nn.ModuleDict()
        self.context, self.core = Context(shape, int8), Level(shape, int8)
        self.decoder = Conv(shape.widths[0], COLOURS, shape.decoder, 0.1, int8)
        self.scale_in, self.scale_out = Scaling(int8), Scaling(int8)
        self.round_detail, self.round_correction = rounding(int8), rounding(int8)
        self.round_narrow = rounding(int8 and shape.split_first)

    def new_encoder(self, cfa: CFA, factored: bool) -> nn.Module:
        return Encoder(self.shape, cfa, self.decoder.int8, factored)

    def forward(self, signal: Tensor, doubt: Tensor, encoder: str) -> Tensor:
        """RGB from a mosaic and each sample's doubt. `signal` alone has the rim around it.

        The result is still packed: `unpacked` makes it a picture.
        """
        own = self.encoders[encoder]
        assert isinstance(own, Encoder)
        # The signal needs float32: only what is left without its local mean may be rounded.
        with torch.autocast(signal.device.type, enabled=False):
            estimate, x = own.linear(signal, doubt)
            detail = own.detail(x)
        context = self.context(x)
        gain_in = own.repeated(own.gain_in.to(context.dtype), x)
        gain_out = own.repeated(own.gain_out.to(context.dtype), x)
        if self.shape.split_first:
            detail = own.widen(self.round_narrow(detail))
        features = self.round_detail(detail).to(context.dtype)
        features = self.core(self.scale_in(features, self.context.gain_in(context), gain_in))
        features = self.scale_out(features, self.context.gain_out(context), gain_out)
        kernel = self.decoder.kernel / DETAIL
        kernel = widened(kernel) if self.decoder.int8 or own.factored else kernel
        correction = self.round_correction(self.decoder.with_kernel(features, kernel))
        return torch.as_tensor(estimate + correction[:, : estimate.shape[1]])
