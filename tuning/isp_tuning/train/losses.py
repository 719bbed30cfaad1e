"""Losses. Each takes two batches shaped (crops, rows, columns, 3) and gives one value a crop."""

from torch import Tensor


def log_mse(shown: Tensor, truth: Tensor) -> Tensor:
    """Minus PSNR, in effect, with a floor that keeps flat crops from ruling."""
    return ((shown - truth).square().mean((1, 2, 3)) + 2e-5).log()


BY_NAME = {"log-mse": log_mse}
