"""The network in torch. Developing a raw never imports this: it runs the exported graph.

Apart from the gains, nothing has a bias, and the first convolution sums to zero over each colour.
So a flat colour comes back exactly, and the correction scales with the local contrast.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from isp.cfa import CFA
from isp_stages.demosaic import kriging
from isp_stages.demosaic.unified.architecture import Architecture, cell

# Detail and noise are about this much smaller than the signal.
DETAIL = 8
COLOURS, INPUTS = 12, 16


class Conv(nn.Module):
    """A convolution whose weight is kept as a matrix, the form that the Muon optimiser takes."""

    def __init__(self, inputs: int, outputs: int, side: int, scale: float = 1) -> None:
        super().__init__()
        self.side = side
        fan = side * side * inputs
        self.weight = nn.Parameter(torch.randn(outputs, fan) * scale / (3 * fan) ** 0.5)

    @property
    def kernel(self) -> Tensor:
        return self.weight.view(len(self.weight), self.side, self.side, -1).permute(0, 3, 1, 2)

    def forward(self, x: Tensor) -> Tensor:
        if self.side == 2:
            return functional.conv2d(x, self.kernel, stride=2)
        return functional.conv2d(x, self.kernel, padding=self.side // 2)


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.spread, self.mix = Conv(width, width, 3), Conv(width, width, 1, 0.3)

    def forward(self, x: Tensor) -> Tensor:
        return torch.add(self.mix(self.spread(x).relu_()), x)


class Level(nn.Module):
    """One resolution of the U-Net, with all the coarser ones inside it."""

    def __init__(self, shape: Architecture, depth: int = 0) -> None:
        super().__init__()
        width, self.deepest = shape.widths[depth], depth == len(shape.widths) - 1
        self.before = nn.Sequential(*(Block(width) for _ in range(shape.blocks_down[depth])))
        self.after = nn.Sequential(*(Block(width) for _ in range(shape.blocks_up[depth])))
        if not self.deepest:
            self.down = Conv(width, shape.widths[depth + 1], 2)
            self.inner = Level(shape, depth + 1)
            self.up = Conv(shape.widths[depth + 1], width, 1)

    def forward(self, x: Tensor) -> Tensor:
        x = self.before(x)
        if not self.deepest:
            x = x + functional.interpolate(self.up(self.inner(self.down(x))), scale_factor=2.0)
        return torch.as_tensor(self.after(x))


class Encoder(nn.Module):
    """What one CFA owns: its linear estimate, first convolution, and gains by position."""

    estimate: Tensor
    gains_by_convolution = False
    """The same values another way. ONNX Runtime leaves its fast layout to add a constant."""

    def __init__(self, shape: Architecture, cfa: CFA) -> None:
        super().__init__()
        width, self.cell, self.rim = shape.widths[0], cell(cfa), shape.rim(cfa)
        half = self.cell // 2
        # Ordered so that a pixel shuffle leaves the estimate at half resolution, in 12 channels.
        filters = torch.from_numpy(kriging.cell_filters(cfa, self.cell, self.rim))
        side = filters.shape[-1]
        filters = filters.view(half, 2, half, 2, 3, -1).permute(4, 1, 3, 0, 2, 5)
        self.register_buffer("estimate", filters.reshape(-1, 1, side, side))
        self.first = Conv(INPUTS, width, 3)
        self.gain_in = nn.Parameter(torch.ones(1, width, half, half))
        self.gain_out = nn.Parameter(torch.ones(1, width, half, half))

    def linear(self, signal: Tensor) -> Tensor:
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

    def gains(self, x: Tensor) -> list[Tensor]:
        """The gains by position, in and out, repeated to the size of `x`."""
        half, gains = self.cell // 2, (self.gain_in, self.gain_out)
        repeats = (1, 1, x.shape[-2] // half, x.shape[-1] // half)
        if not self.gains_by_convolution:
            layout = torch.channels_last if self.training else torch.contiguous_format
            return [g.to(x.dtype).repeat(repeats).contiguous(memory_format=layout) for g in gains]
        count = half * half
        # The zero keeps the runtime from folding this back into a constant.
        places = (
            torch.eye(count + -count % 16, count).view(1, -1, half, half) + 0 * x[:, :1, :1, :1]
        )
        places = places.repeat(repeats)
        kernels = (functional.pad(g.view(-1, count), (0, -count % 16)) for g in gains)
        return [functional.conv2d(places, kernel[..., None, None]) for kernel in kernels]


class Context(nn.Module):
    """Gains from local hue, brightness and noise: saturated colours call for other filters."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.read = Conv(INPUTS, shape.context, 1)
        self.bias = nn.Parameter(torch.zeros(shape.context))
        self.gain_in = Conv(shape.context, shape.widths[0], 1, 0.1)
        self.gain_out = Conv(shape.context, shape.widths[0], 1, 0.1)

    def forward(self, x: Tensor) -> Tensor:
        colours, doubt = self.read.kernel[:, :COLOURS], self.read.kernel[:, COLOURS:]
        # Differences between the colours are small beside their mean.
        colours = 4 * colours - 3 * colours.mean(1, keepdim=True)
        return functional.conv2d(x, torch.cat([colours, 2 * DETAIL * doubt], 1), self.bias).relu_()


class Compact(nn.Module):
    """Adds a learned correction to the least-squares estimate."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.shape, self.encoders = shape, nn.ModuleDict()
        self.context, self.core = Context(shape), Level(shape)
        self.decoder = Conv(shape.widths[0], COLOURS, 3, 0.1)

    def new_encoder(self, cfa: CFA) -> nn.Module:
        return Encoder(self.shape, cfa)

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
            x = x.contiguous(memory_format=torch.channels_last) if self.training else x
            detail = own.detail(x)
        context = self.context(x)
        gain_in, gain_out = own.gains(context)
        features = self.core(detail.to(context.dtype) * (self.context.gain_in(context) + gain_in))
        features = features * (self.context.gain_out(context) + gain_out)
        correction = functional.conv2d(features, self.decoder.kernel / DETAIL, padding=1)
        return estimate + correction
