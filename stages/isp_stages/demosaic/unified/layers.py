"""What the parts of the network are made of."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from isp_stages.demosaic.unified.rounding import rounded_kernel

# Detail and noise are about this much smaller than the signal.
DETAIL = 8
COLOURS, INPUTS = 12, 16


def layout() -> torch.memory_format:
    """Channels last is faster in torch, but would export as needless transposes."""
    return torch.contiguous_format if torch.onnx.is_in_onnx_export() else torch.channels_last


def widened(kernel: Tensor) -> Tensor:
    """For `INPUTS` outputs: the runtime's fast convolutions take channels by the 16."""
    return functional.pad(kernel, (0, 0) * (kernel.ndim - 1) + (0, INPUTS - len(kernel)))


def trimmed(x: Tensor, margin: int) -> Tensor:
    """Without its outer pixels. A slice would export as two copies."""
    return functional.pad(x, (-margin,) * 4) if margin else x


def unpacked(answer: Tensor) -> Tensor:
    """A network's answer as planes of RGB."""
    return torch.pixel_shuffle(answer[:, :COLOURS], 2)


class Conv(nn.Module):
    """A convolution whose weight is kept as a matrix, the form that the Muon optimiser takes."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        side: int,
        scale: float = 1,
        int8: bool = False,
        stride: int = 1,
    ) -> None:
        super().__init__()
        self.side, self.stride, self.int8 = side, stride, int8
        fan = side * side * inputs
        self.weight = nn.Parameter(torch.randn(outputs, fan) * scale / (3 * fan) ** 0.5)

    @property
    def kernel(self) -> Tensor:
        return self.weight.view(len(self.weight), self.side, self.side, -1).permute(0, 3, 1, 2)

    def forward(self, x: Tensor) -> Tensor:
        return self.with_kernel(x, self.kernel)

    def with_kernel(self, x: Tensor, kernel: Tensor) -> Tensor:
        kernel = rounded_kernel(kernel) if self.int8 else kernel
        return functional.conv2d(x, kernel, stride=self.stride, padding=(self.side - 1) // 2)
