"""Measures of picture quality, with and without the true picture."""

from isp_tuning.metrics.blind import without_truth
from isp_tuning.metrics.scores import against_truth, inside, large_enough, psnr, ssim

__all__ = ["against_truth", "inside", "large_enough", "psnr", "ssim", "without_truth"]
