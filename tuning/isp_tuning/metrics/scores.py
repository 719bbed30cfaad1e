"""Measures of a developed picture. Each takes 8-bit sRGB."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np

from isp import colour
from isp.arrays import Floats
from isp.engine.devices import cores, own_threads
from isp.errors import InputError
from isp.grid.cfa import CFA
from isp.grid.region import Region
from isp_tuning.metrics.similarity import REACH as SSIM_REACH
from isp_tuning.metrics.similarity import terms as ssim_terms

BORDER = 10
SMALLEST, TILE = 48, 256


def large_enough(path: Path, picture: Floats) -> Floats:
    if min(picture.shape[:2]) < SMALLEST:
        raise InputError(f"{path}: too small to score, the least is {SMALLEST} pixels a side")
    return picture


def inside(picture: np.ndarray) -> np.ndarray:
    """Without the border that the demosaicking literature leaves out."""
    return picture[BORDER:-BORDER, BORDER:-BORDER]


def psnr(result: np.ndarray, truth: np.ndarray, peak: float = 255) -> float:
    """Over all three colours, and at most 100 dB."""
    (error,) = _means(lambda a, b: [np.square(a.astype(float) - b)], result, truth)
    return float(-10 * np.log10(max(error / peak**2, 1e-10)))


def ssim(result: np.ndarray, truth: np.ndarray, peak: float = 255) -> float:
    """As Wang et al. 2004 define it, averaged over the colours."""

    def similarity(*pair: np.ndarray) -> list[np.ndarray]:
        return [np.multiply(*ssim_terms(*((part / peak).astype(np.float32) for part in pair)))]

    return _means(similarity, result, truth, SSIM_REACH)[0]


def against_truth(result: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """`false_colour` is the mean error in a* and b*."""
    scores = {"psnr": psnr(result, truth), "ssim": ssim(result, truth)}
    scores |= zip(("ciede2000", "false_colour"), _means(_colour_errors, result, truth))
    return scores | ({"lpips": distance(result, truth)} if (distance := _lpips()) else {})


def _colour_errors(result: np.ndarray, truth: np.ndarray) -> list[np.ndarray]:
    from isp_tuning.metrics.cielab import ciede2000  # slow to import, and PSNR needs none of it

    ours, true = _lab(result), _lab(truth)
    return [ciede2000(true, ours), np.hypot(*(ours[..., i] - true[..., i] for i in (1, 2)))]


def _means(
    maps: Callable[..., list[np.ndarray]], result: np.ndarray, truth: np.ndarray, reach: int = 0
) -> list[float]:
    """Of maps that lose `reach` on each side. Tile by tile, for the cache and for the cores."""
    result, truth = inside(result), inside(truth)
    tiles = list(Region.whole(result.shape[:2]).grown(-reach).tiles((TILE, TILE)))

    def measure(tile: Region) -> list[float]:
        parts = (tile.grown(reach).cut(picture) for picture in (result, truth))
        return [values.mean(dtype=float) for values in maps(*parts)]

    with own_threads(), ThreadPoolExecutor(cores()) as pool:
        areas = [np.prod(tile.shape) for tile in tiles]
        return list(np.average(list(pool.map(measure, tiles)), 0, areas).tolist())


def without_truth(result: np.ndarray, cfa: CFA) -> dict[str, float]:
    """Lower is better in each, though a blurred picture scores well too.

    `false_colour` is stray a* and b* in neutral parts. `cfa_energy` is the deviation, in 8-bit
    codes, of what repeats with the CFA's period. `noise` is a deviation in the same codes.
    """
    parts = [part.cut(result) for part in Region.whole(result.shape[:2]).tiles((240, 240))]
    parts = [part for part in parts if part.shape == parts[0].shape]
    parts = parts[:: max(len(parts) // 48, 1)]
    strays, weights = np.sum([_stray_colour(part) for part in parts], 0)
    return {
        "false_colour": float(strays / max(weights, 1e-9)),
        "cfa_energy": float(np.mean([_periodic(part, cfa) for part in parts])),
        "noise": float(np.median([_noise(part) for part in parts])),
    }


def _lab(picture: np.ndarray) -> np.ndarray:
    from isp_tuning.metrics.cielab import lab

    return lab(colour.decode(picture / np.float32(255)), colour.D65)


def _stray_colour(part: np.ndarray) -> tuple[float, float]:
    """A weighted sum, and its weight. Real colour edges pass a median, or lie amid colour."""
    chroma = _lab(part)[..., 1:]
    codes = (chroma * 2 + 128).round().clip(0, 255).astype(np.uint8)
    usual = (np.dstack([cv2.medianBlur(plane, 15) for plane in cv2.split(codes)]) - 128.0) / 2
    neutral = np.exp(-cv2.dilate(np.square(usual).sum(2), np.ones((9, 9))) / 200)
    return float((np.linalg.norm(chroma - usual, axis=2) * neutral).sum()), float(neutral.sum())


def _periodic(part: np.ndarray, cfa: CFA) -> float:
    side = int(np.lcm(*cfa.period))
    values = part.astype(np.float32)
    values = (values - cv2.blur(values, (side, side)))[
        : len(part) // side * side, : part.shape[1] // side * side
    ]
    return float(values.reshape(len(values) // side, side, -1, side, 3).mean((0, 2)).std())


def _noise(part: np.ndarray) -> float:
    """The deviation from the local mean in the quietest tenth of the squares."""
    values = part.astype(np.float32)
    energy = np.square(values - cv2.GaussianBlur(values, (0, 0), 2)).mean(2)
    return float(np.sqrt(np.quantile(cv2.blur(energy, (12, 12)), 0.1).clip(0)))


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
