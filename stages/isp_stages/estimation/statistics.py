"""What several stages measure on the proxy of a frame."""

from math import ceil, floor

import numpy as np

from isp.arrays import Floats
from isp.engine.plan import Plan
from isp.grid.cfa import CFA
from isp.grid.region import Grid
from isp.ops import Proxy


def quantile(values: Floats, share: float) -> float:
    """As NumPy's, which is slower than its sort and imports masked arrays."""
    ordered, place = np.sort(values, None), share * (values.size - 1)
    return float(np.interp(place % 1, [0, 1], ordered[[floor(place), ceil(place)]]))


def averaged(proxy: Proxy, cfa: CFA) -> Proxy:
    """Each period of a mosaic as one RGB pixel."""
    (height, width), (rows, columns) = cfa.period, proxy.grid
    return Proxy(cfa.averaged(proxy.pixels[..., 0]), Grid(rows[::height], columns[::width]))


def sensor_colours(plan: Plan) -> Floats:
    """Rows of RGB across the frame, as they were before any gain. None in a reverse run."""
    proxy, meta = plan.proxy(), plan.meta
    if proxy is None:
        return np.zeros((0, 3))
    proxy = Proxy(proxy.pixels / meta.gain.at(proxy.grid), proxy.grid)
    pixels = (averaged(proxy, meta.cfa) if meta.cfa else proxy).pixels
    return np.broadcast_to(pixels, (*pixels.shape[:2], 3)).reshape(-1, 3)
