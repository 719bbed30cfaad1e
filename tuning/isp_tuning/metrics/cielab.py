"""CIELAB and CIEDE2000, from colour-science. It is slow to import, and so is this module."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from isp import colour
from isp.arrays import Floats

# On import it warns of its optional libraries, and changes how NumPy prints.
with warnings.catch_warnings(action="ignore"), np.printoptions():
    import colour as colour_science

__all__ = ["ciede2000", "colour_science", "lab"]


def lab(linear_srgb: Floats, white: ArrayLike = colour.D50) -> Floats:
    """CIELAB of linear sRGB (..., 3), adapted to the `white` chromaticity. L* is 0 to 100."""
    xyz = linear_srgb @ colour.xyz_from("srgb", white).T
    return np.asarray(colour_science.XYZ_to_Lab(xyz, white))


def ciede2000(first: Floats, second: Floats) -> Floats:
    """The CIEDE2000 difference of CIELAB colours (..., 3), which broadcast."""
    first, second = np.broadcast_arrays(first, second)
    return np.asarray(colour_science.delta_E(first, second, method="CIE 2000"))
