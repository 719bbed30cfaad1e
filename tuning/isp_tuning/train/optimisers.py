"""Muon for the core's matrices, and Adam for the rest."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from isp_tuning.train.cuda_graphs import new_stream, side_by_side
from isp_tuning.train.recipe import Recipe


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class _InFloat32(TorchFunctionMode):
    """Muon works in bfloat16, which a processor without it emulates ten times as slowly."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        named = {k: torch.float32 if v is torch.bfloat16 else v for k, v in (kwargs or {}).items()}
        return func(*args, **named)


class Optimisers:
    def __init__(self, network: nn.Module, recipe: Recipe, device: torch.device) -> None:
        core: list[nn.Parameter] = []
        rest: list[nn.Parameter] = []
        for name, parameter in network.named_parameters():
            parameter.requires_grad_(recipe.train == "all" or name.startswith("encoders."))
            if parameter.requires_grad:
                matrix = name.startswith("core.") and parameter.ndim == 2
                (core if matrix and recipe.optimiser == "muon" else rest).append(parameter)
        rate, decay, cuda = recipe.learning_rate, recipe.weight_decay, device.type == "cuda"
        # One for each matrix, so that a GPU can run them all at once.
        self.parts: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(rest, rate, (0.9, 0.99), weight_decay=0, fused=True, capturable=cuda),
            *(torch.optim.Muon([p], rate, decay, adjust_lr_fn="match_rms_adamw") for p in core),
        ]
        self.rate = rate
        self.precision = nullcontext() if has_bfloat16(device) else _InFloat32()
        self.streams = [new_stream() for _ in self.parts if cuda]
        self.share = torch.zeros((), device=device)
        """Of the learning rate, for the next step."""

    def step(self) -> None:
        steps = [partial(self._step, part) for part in self.parts]
        if self.streams:
            side_by_side(steps, self.streams)
        else:
            for step in steps:
                step()

    @torch.no_grad()
    def _step(self, optimiser: torch.optim.Optimizer) -> None:
        """A whole step, cut back to its share: a CUDA graph would freeze a changing rate."""
        group = optimiser.param_groups[0]
        group["lr"] = self.rate  # a checkpoint brings its own
        learning = [p for p in group["params"] if p.grad is not None]
        before, back = [p.clone() for p in learning], 1 - self.share
        with self.precision:
            optimiser.step()
        for parameter, old in zip(learning, before):
            parameter.lerp_(old, back)
