"""Rendered targets: resolution, and what remosaicking does to noise."""

from functools import cache
from typing import Any

import numpy as np

from isp import colour
from isp.arrays import Floats
from isp.engine.pipeline import Pipeline
from isp.grid.cfa import CFA
from isp_tuning.compare.sides import Side
from isp_tuning.evaluate.protocols import photograph
from isp_tuning.synth.standard_camera import NOISY

SIZE, OVERSAMPLE, SLANT = 192, 8, np.radians(5)


def _distance(size: int, step: float) -> Floats:
    """From the slanted edge, in pixels, at the centres of `size` samples a side."""
    line = (np.arange(size) + 0.5) * step - SIZE / 2
    return np.asarray(line * np.cos(SLANT) - line[:, None] * np.sin(SLANT))


@cache
def slanted_edge() -> Floats:
    """Grey, at a contrast of 4 to 1, as square photosites see it through a perfect lens."""
    fine = np.where(_distance(SIZE * OVERSAMPLE, 1 / OVERSAMPLE) > 0, 0.6, 0.15)
    return np.asarray(fine.reshape(SIZE, OVERSAMPLE, SIZE, OVERSAMPLE, 1).mean((1, 3)) * np.ones(3))


def mtf50(edge: Floats) -> float:
    """In cycles a pixel, after ISO 12233, from a linear picture of `slanted_edge`."""
    luma, bins = (
        (edge @ colour.LUMA[0])[16:-16],
        np.floor(_distance(SIZE, 1)[16:-16] * 4).astype(int),
    )
    near = abs(bins + 0.5) < 96
    spread = np.diff(np.bincount(bins[near] + 96, luma[near]) / np.bincount(bins[near] + 96))
    response, frequency = (
        abs(np.fft.rfft(spread * np.hamming(len(spread)), 1024)),
        np.fft.rfftfreq(1024, 1 / 4),
    )
    # Binning and differencing each blur by a quarter of a pixel.
    response = response / response[0] / np.sinc(frequency / 4) ** 2
    at = int(np.argmax(response < 0.5))
    return float(np.interp(0.5, response[[at, at - 1]], frequency[[at, at - 1]]))


def zone_plate() -> Floats:
    """Grey rings whose frequency reaches 0.5 cycles a pixel at the middle of each side."""
    y, x = np.indices((2 * SIZE, 2 * SIZE)) - SIZE + 0.5
    return np.asarray(
        0.35 + 0.25 * np.cos(np.pi * (x * x + y * y) / (2 * SIZE))[..., None] * np.ones(3)
    )


def resolution(side: Side, cfa: CFA, shot: float) -> tuple[dict[str, float], np.ndarray]:
    """The side's figures, and its picture of the zone plate."""
    plain = side.until_colour()
    edges = [
        np.asarray(
            plain.pipeline.run(photograph(slanted_edge().swapaxes(0, axis), cfa, shot, 0))
        ).swapaxes(0, axis)
        for axis in (0, 1)
    ]
    rings = plain.develop(photograph(zone_plate(), cfa, shot, 0))[0]
    inside = np.hypot(*(np.indices(rings.shape[:2]) - SIZE + 0.5)) < SIZE
    figures = {
        "mtf50": float(np.mean([mtf50(edge) for edge in edges])),
        "zone_plate_colour": float(np.ptp(rings[inside], axis=1).mean()),
    }
    return figures, rings


def noise_correlation(cfa: CFA) -> dict[str, dict[str, float]]:
    """On a noisy flat field: the sensor's own mosaic, and the Bayer mosaics made from it."""
    raw = photograph(np.full((SIZE * 2, SIZE * 2, 3), 0.18, np.float32), cfa, NOISY, 0)
    found, front = {}, ["black_level", "white_balance"]
    for name, method in (
        ("sensor", None),
        ("classical remosaic", "remosaic"),
        ("learned remosaic", "unified"),
    ):
        middle: list[Any] = (
            [{"demosaic": {"method": method, "fallback": False, "denoise": 0}}, "mosaic"]
            if method
            else []
        )
        noise = np.asarray(Pipeline([*front, *middle]).run(raw)) - 0.18
        found[name] = {"deviation": float(noise.std())} | {
            f"lag_{lag}": float(
                np.mean(
                    [np.corrcoef(n[lag:].ravel(), n[:-lag].ravel())[0, 1] for n in (noise, noise.T)]
                )
            )
            for lag in (1, 2)
        }
    return found
