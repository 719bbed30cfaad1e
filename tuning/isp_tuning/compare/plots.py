"""Lays out small line and point plots, which the report's template draws as SVG."""

from collections.abc import Sequence
from typing import Any

import numpy as np

LEFT, RIGHT, TOP, BOTTOM = 56, 440, 14, 230


def layout(
    series: Sequence[tuple[Sequence[float], Sequence[float]]],
    x_label: str,
    y_label: str,
    log_x: bool,
) -> dict[str, Any]:
    """Each series is its x and its y values. The result holds positions in the picture."""
    scale: Any = np.log10 if log_x else np.asarray
    xs, ys = np.concatenate([scale(x) for x, _ in series]), np.concatenate([y for _, y in series])
    x_ticks = np.unique(xs) if log_x else _ticks(0, xs.max())
    y_ticks = _ticks(ys.min(), ys.max())

    def across(x: Any) -> Any:
        return np.interp(x, x_ticks[[0, -1]], [LEFT, RIGHT]).round(1).tolist()

    def down(y: Any) -> Any:
        return np.interp(y, y_ticks[[0, -1]], [BOTTOM, TOP]).round(1).tolist()

    return {
        "x_label": x_label,
        "y_label": y_label,
        "x_ticks": [(across(x), f"{10**x if log_x else x:.6g}") for x in x_ticks],
        "y_ticks": [(down(y), f"{y:.6g}") for y in y_ticks],
        "lines": [list(zip(across(scale(x)), down(y))) for x, y in series],
    }


def _ticks(low: float, high: float) -> np.ndarray:
    """Round values that enclose the range."""
    rough = max(high - low, 1e-3) / 5
    step = min(s for s in 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10]) if s >= rough)
    return np.asarray(np.arange(np.floor(low / step), np.floor(high / step) + 2) * step)
