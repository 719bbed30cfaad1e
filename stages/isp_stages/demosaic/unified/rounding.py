"""Rounding to 8 bits as a layer: a network trains with it, and the runtime computes in integers.

Each step is learned, as in Esser et al. 2020.
"""

from typing import Any

import torch
from torch import Tensor, nn

# Seven bits of weight cannot overflow on processors without VNNI, so all give the same sums.
MOST_WEIGHT = 63


class Rounding(nn.Module):
    """Features as 256 levels."""

    def __init__(self, signed: bool) -> None:
        super().__init__()
        self.zero = 128 if signed else 0
        self.log_step = nn.Parameter(torch.zeros(1))

    def forward(self, x: Tensor) -> Tensor:
        step = self.log_step.exp()[0]
        if torch.onnx.is_in_onnx_export():
            return _as_integers(x, step, torch.tensor(self.zero, dtype=torch.uint8))
        return _rounded((x / step).clamp(-self.zero, 255 - self.zero)) * step


def rounding(int8: bool, signed: bool = True) -> nn.Module:
    return Rounding(signed) if int8 else nn.Identity()


def rounded_kernel(kernel: Tensor) -> Tensor:
    """With a step of its own for each output channel."""
    step = kernel.detach().abs().amax((1, 2, 3)) / MOST_WEIGHT + 1e-12
    if torch.onnx.is_in_onnx_export():
        return _as_integers(kernel, step, torch.zeros(len(kernel), dtype=torch.int8), axis=0)
    step = step.view(-1, 1, 1, 1)
    return _rounded(kernel / step) * step


def _rounded(x: Tensor) -> Tensor:
    """Gradients pass as if nothing were rounded."""
    return x + (x.round() - x).detach()


def _as_integers(x: Tensor, step: Tensor, zero: Tensor, **attributes: Any) -> Tensor:
    for name, dtype in ("QuantizeLinear", zero.dtype), ("DequantizeLinear", x.dtype):
        x = torch.onnx.ops.symbolic(name, (x, step, zero), attributes, dtype=dtype, shape=x.shape)
    return x
