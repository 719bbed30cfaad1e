"""Measures of a developed picture against the true one. Each takes 8-bit sRGB."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from isp import colour
from isp.arrays import Floats
from isp.engine.devices import cores, own_threads
from isp.errors import InputError
from isp.grid.region import Region
from isp_tuning.metrics.similarity import REACH as SSIM_REACH
from isp_tuning.metrics.similarity import terms as ssim_terms

BORDER = 10
SMALLEST, TILE = 48, 256
# Colour errors of a larger picture are sampled, at a stride that shares no factor with a CFA's.
SAMPLED_FROM, STRIDE = 2_000_000, 5


def large_enough(path: Path, picture: Floats) -> Floats:
    if min(picture.shape[:2]) < SMALLEST:
        raise InputError(f"{path}: too small to score, the least is {SMALLEST} pixels a side")
    return picture


def inside(picture: np.ndarray) -> np.ndarray:
    """Without the border that the demosaicking literature leaves out."""
    return picture[BORDER:-BORDER, BORDER:-BORDER]


def psnr(result: np.ndarray, truth: np.ndarray, peak: float = 255) -> float:
    """Over all three colours, and at most 100 dB."""
    (error,) = _means(_squared_errors, inside(result), inside(truth))
    return float(-10 * np.log10(max(error / peak**2, 1e-10)))


def ssim(result: np.ndarray, truth: np.ndarray, peak: float = 255) -> float:
    """As Wang et al. 2004 define it, averaged over the colours."""

    def similarity(*pair: np.ndarray) -> list[np.ndarray]:
        return [np.multiply(*ssim_terms(*(np.divide(p, peak, dtype=np.float32) for p in pair)))]

    return _means(similarity, inside(result), inside(truth), reach=SSIM_REACH)[0]


def against_truth(result: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """`false_colour` is the mean error in a* and b*."""
    scores = {"psnr": psnr(result, truth), "ssim": ssim(result, truth)}
    stride = STRIDE if result.size > 3 * SAMPLED_FROM else 1
    sampled = (inside(picture)[::stride, ::stride] for picture in (result, truth))
    scores |= zip(("ciede2000", "false_colour"), _means(_colour_errors, *sampled))
    return scores | ({"lpips": distance(result, truth)} if (distance := _lpips()) else {})


def _squared_errors(result: np.ndarray, truth: np.ndarray) -> list[np.ndarray]:
    return [np.square(np.subtract(result, truth, dtype=np.float32))]


def _colour_errors(result: np.ndarray, truth: np.ndarray) -> list[np.ndarray]:
    from isp_tuning.metrics.cielab import ciede2000  # slow to import, and PSNR needs none of it

    ours, true = lab_of_codes(result), lab_of_codes(truth)
    return [ciede2000(true, ours), np.hypot(*(ours[..., i] - true[..., i] for i in (1, 2)))]


def _means(
    maps: Callable[..., list[np.ndarray]], result: np.ndarray, truth: np.ndarray, *, reach: int = 0
) -> list[float]:
    """Of maps that lose `reach` on each side. Tile by tile, for the cache and for the cores."""
    tiles = list(Region.whole(result.shape[:2]).grown(-reach).tiles((TILE, TILE)))

    def measure(tile: Region) -> list[float]:
        parts = (tile.grown(reach).cut(picture) for picture in (result, truth))
        return [values.mean(dtype=float) for values in maps(*parts)]

    with own_threads(), ThreadPoolExecutor(cores()) as pool:
        areas = [np.prod(tile.shape) for tile in tiles]
        return list(np.average(list(pool.map(measure, tiles)), 0, areas).tolist())


def lab_of_codes(picture: np.ndarray) -> np.ndarray:
    """CIELAB of 8-bit sRGB, (..., 3)."""
    from isp_tuning.metrics.cielab import lab

    return lab(colour.decode(picture / np.float32(255)), colour.D65)


@cache
def _lpips() -> Callable[[np.ndarray, np.ndarray], float] | None:
    """Only where the package and AlexNet's weights are already there: nothing is downloaded."""
    if not find_spec("lpips"):
        return None
    import lpips
    import torch

    if not any(Path(torch.hub.get_dir(), "checkpoints").glob("alexnet-owt-*.pth")):
        return None
    network = lpips.LPIPS(net="alex", verbose=False)

    def distance(*pair: np.ndarray) -> float:
        with torch.no_grad():
            return float(network(*(torch.tensor(p).movedim(2, 0)[None] / 127.5 - 1 for p in pair)))

    return distance
