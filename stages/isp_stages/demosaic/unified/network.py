"""The network in torch. Developing a raw never imports this: it runs the exported graph.

Apart from the gains, nothing has a bias, and the first convolution sums to zero over each colour.
So a flat colour comes back exactly, and the correction scales with the local contrast.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from isp.arrays import Floats
from isp.cfa import CFA
from isp_stages.demosaic import kriging
from isp_stages.demosaic.unified.architecture import Architecture, cell
from isp_stages.demosaic.unified.rounding import rounded_kernel, rounding

# Detail and noise are about this much smaller than the signal.
DETAIL = 8
COLOURS, INPUTS = 12, 16


def _layout() -> torch.memory_format:
    """Channels last is faster in torch, but would export as needless transposes."""
    return torch.contiguous_format if torch.onnx.is_in_onnx_export() else torch.channels_last


class Conv(nn.Module):
    """A convolution whose weight is kept as a matrix, the form that the Muon optimiser takes."""

    def __init__(
        self, inputs: int, outputs: int, side: int, scale: float = 1, int8: bool = False
    ) -> None:
        super().__init__()
        self.side, self.int8 = side, int8
        fan = side * side * inputs
        self.weight = nn.Parameter(torch.randn(outputs, fan) * scale / (3 * fan) ** 0.5)

    @property
    def kernel(self) -> Tensor:
        return self.weight.view(len(self.weight), self.side, self.side, -1).permute(0, 3, 1, 2)

    def forward(self, x: Tensor) -> Tensor:
        return self.with_kernel(x, self.kernel)

    def with_kernel(self, x: Tensor, kernel: Tensor) -> Tensor:
        kernel = rounded_kernel(kernel) if self.int8 else kernel
        if self.side == 2:
            return functional.conv2d(x, kernel, stride=2)
        return functional.conv2d(x, kernel, padding=self.side // 2)


class Block(nn.Module):
    def __init__(self, width: int, int8: bool) -> None:
        super().__init__()
        self.spread, self.mix = Conv(width, width, 3, 1, int8), Conv(width, width, 1, 0.3, int8)
        self.round_spread = rounding(int8, 5, signed=False)
        self.round_mix, self.round_sum = rounding(int8, 3), rounding(int8, 4)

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
            self.down = Conv(width, shape.widths[depth + 1], 2, 1, int8)
            self.inner = Level(shape, int8, depth + 1)
            self.up = Conv(shape.widths[depth + 1], width, 1, 1, int8)
            self.round_down, self.round_up, self.round_sum = (rounding(int8, 4) for _ in range(3))

    def forward(self, x: Tensor) -> Tensor:
        x = self.before(x)
        if not self.deepest:
            coarse = self.round_up(self.up(self.inner(self.round_down(self.down(x)))))
            # Rounding again changes nothing, but tells the runtime that integers pass through.
            x = self.round_sum(x + self.round_up(functional.interpolate(coarse, scale_factor=2.0)))
        return torch.as_tensor(self.after(x))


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
        into, out = kriging.colour_filters(cfa, cell, self.rim)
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
            return gains.repeat(repeats).contiguous(memory_format=_layout())
        count = half * half
        # The zero keeps the runtime from folding this back into a constant.
        places = (
            torch.eye(count + -count % 16, count).view(1, -1, half, half) + 0 * x[:, :1, :1, :1]
        )
        kernel = functional.pad(gains.view(-1, count), (0, -count % 16))
        return functional.conv2d(places.repeat(repeats), kernel[..., None, None])


class Context(nn.Module):
    """Gains from local hue, brightness and noise: saturated colours call for other filters."""

    def __init__(self, shape: Architecture, int8: bool) -> None:
        super().__init__()
        self.read = Conv(INPUTS, shape.context, 1)
        self.bias = nn.Parameter(torch.zeros(shape.context))
        self.gain_in = Conv(shape.context, shape.widths[0], 1, 0.1)
        self.gain_out = Conv(shape.context, shape.widths[0], 1, 0.1, int8)
        self.round_read = rounding(int8, 4, signed=False)
        self.round_own, self.round_sum = rounding(int8, 0.6), rounding(int8, 0.6)

    def forward(self, x: Tensor) -> Tensor:
        colours, doubt = self.read.kernel[:, :COLOURS], self.read.kernel[:, COLOURS:]
        # Differences between the colours are small beside their mean.
        colours = 4 * colours - 3 * colours.mean(1, keepdim=True)
        return functional.conv2d(x, torch.cat([colours, 2 * DETAIL * doubt], 1), self.bias).relu_()

    def out(self, context: Tensor, by_position: Tensor) -> Tensor:
        """The gains before the decoder."""
        own = self.round_own(self.gain_out(self.round_read(context)))
        return torch.as_tensor(self.round_sum(own + self.round_sum(by_position)))


class Compact(nn.Module):
    """Adds a learned correction to the least-squares estimate.

    With `int8`, the core and the decoder compute in 8 bits. They carry only the correction.
    """

    def __init__(self, shape: Architecture, int8: bool = False) -> None:
        super().__init__()
        self.shape, self.encoders = shape, nn.ModuleDict()
        self.context, self.core = Context(shape, int8), Level(shape, int8)
        self.decoder = Conv(shape.widths[0], COLOURS, 3, 0.1, int8)
        self.round_in, self.round_out = rounding(int8, 4), rounding(int8, 1.2)
        self.round_correction = rounding(int8, 0.22)

    def new_encoder(self, cfa: CFA) -> nn.Module:
        return Encoder(self.shape, cfa, self.decoder.int8)

    def forward(self, signal: Tensor, doubt: Tensor, encoder: str) -> Tensor:
        """RGB from a mosaic and each sample's doubt. `signal` alone has the rim around it.

        The result is still packed: a pixel shuffle by 2 makes it a picture.
        """
        own = self.encoders[encoder]
        assert isinstance(own, Encoder)
        # The signal needs float32: only what is left without its local mean may be rounded.
        with torch.autocast(signal.device.type, enabled=False):
            estimate = own.linear(signal)
            # A pixel unshuffle would export as a transpose of six axes, which NPUs refuse.
            unshuffle = torch.eye(4, device=doubt.device).view(4, 1, 2, 2)
            x = torch.cat([estimate, functional.conv2d(doubt, unshuffle, stride=2)], 1)
            x = x.contiguous(memory_format=_layout())
            detail = own.detail(x)
        context = self.context(x)
        gain_in = own.repeated(own.gain_in.to(context.dtype), estimate)
        gain_out = own.repeated(own.gain_out.to(context.dtype), estimate)
        features = detail.to(context.dtype) * (self.context.gain_in(context) + gain_in)
        features = self.core(self.round_in(features)) * self.context.out(context, gain_out)
        kernel = self.decoder.kernel / DETAIL
        if self.decoder.int8:  # the runtime's fast integer convolution takes channels by the 16
            kernel = functional.pad(kernel, (0, 0) * 3 + (0, -COLOURS % 16))
        correction = self.decoder.with_kernel(self.round_out(features), kernel)
        return torch.as_tensor(estimate + self.round_correction(correction)[:, :COLOURS])
