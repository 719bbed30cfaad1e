"""Losses. Each takes two batches shaped (crops, rows, columns, 3) and gives one value a crop."""

import torch
from torch import Tensor
from torch.nn import functional

from isp_tuning.metrics import similarity as ssim

SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001)
MS_SSIM_SHARE = 0.84


def log_mse(shown: Tensor, truth: Tensor) -> Tensor:
    """Minus PSNR, in effect, with a floor that keeps flat crops from ruling."""
    return ((shown - truth).square().mean((1, 2, 3)) + 2e-5).log()


def l1_ms_ssim(shown: Tensor, truth: Tensor) -> Tensor:
    """The published model's mix, with the share of Zhao et al. 2017. A crop holds three scales."""
    l1 = (shown - truth).abs().mean((1, 2, 3))
    similarity = torch.ones_like(l1)
    for scale, weight in enumerate(SCALE_WEIGHTS, 1):
        brightness, structure = ssim.terms(shown, truth)
        term = structure * brightness if scale == len(SCALE_WEIGHTS) else structure
        similarity = similarity * term.mean((1, 2, 3)).clamp(1e-6) ** (weight / sum(SCALE_WEIGHTS))
        shown, truth = (
            functional.avg_pool2d(x.movedim(3, 1), 2).movedim(1, 3) for x in (shown, truth)
        )
    return (1 - MS_SSIM_SHARE) * l1 + MS_SSIM_SHARE * (1 - similarity)


BY_NAME = {"log-mse": log_mse, "l1-ms-ssim": l1_ms_ssim}
