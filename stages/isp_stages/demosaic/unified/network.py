"""The network in torch. Developing a raw never imports this: it runs the exported graph.

Apart from the gains, nothing has a bias, and the first convolution sums to zero over each colour.
So a flat colour comes back exactly, and the correction scales with the local contrast.
"""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from isp.grid.cfa import CFA
from isp_stages.demosaic.unified.architecture import RMS_STRIDE, Architecture
from isp_stages.demosaic.unified.encoder import Encoder
from isp_stages.demosaic.unified.layers import COLOURS, DETAIL, INPUTS, Conv, trimmed, widened
from isp_stages.demosaic.unified.rounding import rounding

# Keeps float32's own error on a flat colour from being taken for detail.
RMS_FLOOR = 1e-3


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

    def forward(self, x: Tensor, trims: tuple[int, ...]) -> Tensor:
        x = self.before(x)
        if not self.deepest:
            coarse = self.inner(self.round_down(self.down(x)), trims[1:])
            coarse = self.round_up(self.up(trimmed(coarse, trims[0] // 2 - trims[1])))
            # Rounding again changes nothing, but tells the runtime that integers pass through.
            coarse = self.round_up(functional.interpolate(coarse, scale_factor=2.0))
            x = self.round_sum(trimmed(x, trims[0]) + coarse)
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
        colours, noise_sigma = self.read.kernel[:, :COLOURS], self.read.kernel[:, COLOURS:]
        # Differences between the colours are small beside their mean.
        colours = 4 * colours - 3 * colours.mean(1, keepdim=True)
        read = functional.conv2d(x, torch.cat([colours, 2 * DETAIL * noise_sigma], 1), self.bias)
        return torch.as_tensor(self.round_read(read.relu_()))


class Scaling(nn.Module):
    """Multiplies features by the sum of their gains by context and by position."""

    def __init__(self, int8: bool) -> None:
        super().__init__()
        self.round_context, self.round_gains, self.round_product = (
            rounding(int8) for _ in range(3)
        )

    def forward(self, features: Tensor, by_context: Tensor, by_position: Tensor) -> Tensor:
        by_position = self.round_gains(by_position.to(by_context.dtype))
        gains = self.round_gains(self.round_context(by_context) + by_position)
        return torch.as_tensor(self.round_product(features * gains))


class Compact(nn.Module):
    """Adds a learned correction to the least-squares estimate.

    With `int8`, the core and the decoder compute in 8 bits. They carry only the correction.
    """

    compiled = False
    """Whether training steps go through torch's compiler."""

    def __init__(self, shape: Architecture, int8: bool = False) -> None:
        super().__init__()
        self.shape, self.encoders = shape, nn.ModuleDict()
        self.context, self.core = Context(shape, int8), Level(shape, int8)
        self.decoder = Conv(shape.widths[0], COLOURS, shape.decoder, 0.1, int8)
        self.scale_in, self.scale_out = Scaling(int8), Scaling(int8)
        self.round_detail, self.round_correction = rounding(int8), rounding(int8)
        self.round_narrow = rounding(int8 and shape.split_first)
        self.trims = (0,) * len(shape.widths)
        """As `Architecture.trims` gives them, to leave most of the halo out of the result."""

    def new_encoder(self, cfa: CFA, factored: bool) -> nn.Module:
        return Encoder(self.shape, cfa, self.decoder.int8, factored)

    def forward(self, signal: Tensor, noise_sigma: Tensor, encoder: str) -> Tensor:
        """RGB from a mosaic and each sample's noise deviation. Only `signal` has a margin.

        The result is still packed: `unpacked` makes it a picture.
        """
        own = self.encoders[encoder]
        assert isinstance(own, Encoder)
        # The signal needs float32: only what is left without its local mean may be rounded.
        with torch.autocast(signal.device.type, enabled=False):
            estimate, x = own.linear(signal, noise_sigma)
            detail = own.detail(x)
        estimate = trimmed(estimate, self.trims[0])
        gains = own.repeated(own.gain_in, x), own.repeated(own.gain_out, estimate)
        learning = self.training and torch.is_grad_enabled()
        correction = _compiled_correction() if self.compiled and learning else Compact.correction
        return estimate + correction(self, x, detail, own.widen, *gains, estimate.shape[1])

    def correction(
        self,
        x: Tensor,
        detail: Tensor,
        widen: nn.Module,
        gain_in: Tensor,
        gain_out: Tensor,
        channels: int,
    ) -> Tensor:
        """The part that is the same for every CFA, and so is compiled only once."""
        if self.shape.normalised:
            rms = local_rms(detail)
            detail = detail / rms
        context = self.context(x)
        features = self.round_detail(widen(self.round_narrow(detail))).to(context.dtype)
        features = self.scale_in(features, self.context.gain_in(context), gain_in)
        features, context = self.core(features, self.trims), trimmed(context, self.trims[0])
        features = self.scale_out(features, self.context.gain_out(context), gain_out)
        kernel = self.decoder.kernel / DETAIL
        kernel = widened(kernel) if self.decoder.int8 or channels > COLOURS else kernel
        correction: Tensor = self.round_correction(self.decoder.with_kernel(features, kernel))
        if self.shape.normalised:
            rms = trimmed(rms[..., : x.shape[-2], : x.shape[-1]], self.trims[0])
            return correction[:, :channels] * rms
        return correction[:, :channels]


@cache
def _compiled_correction() -> Callable[..., Tensor]:
    return torch.compile(Compact.correction, dynamic=False)


def local_rms(detail: Tensor) -> Tensor:
    """The RMS of all channels around each pixel, as one smooth plane."""
    power = detail.square().sum(1, keepdim=True)
    nodes = functional.avg_pool2d(
        power, 2 * RMS_STRIDE, RMS_STRIDE, RMS_STRIDE // 2, ceil_mode=True, count_include_pad=False
    )
    nodes = (nodes / detail.shape[1] + RMS_FLOOR**2).sqrt()
    rms = functional.interpolate(nodes, None, float(RMS_STRIDE), "bilinear")
    return rms[..., : detail.shape[-2], : detail.shape[-1]]
