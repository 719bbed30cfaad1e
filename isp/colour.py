"""Colour spaces, white points and transfer curves: the little that developing a raw needs.

The tests hold these against colour-science, which is too slow to import on every run.
"""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from isp.arrays import Array, Floats, at_least, minimum, namespace, power, scaled

type Space = Literal["srgb", "display-p3", "adobe-rgb", "rec2020", "prophoto"]
type Transfer = Literal["srgb"] | float
"""The curve that encodes linear light: sRGB's, or a display gamma such as 2.2."""
type Chromaticity = tuple[float, float]


class RGBSpace(NamedTuple):
    """The definition of an RGB colour space. Chromaticities are CIE 1931 xy."""

    title: str
    primaries: tuple[Chromaticity, Chromaticity, Chromaticity]
    white: Chromaticity
    transfer: Transfer
    """The curve that pictures in this space usually have."""


D50, D65 = (0.3457, 0.3585), (0.3127, 0.3290)
SPACES: dict[Space, RGBSpace] = {
    "srgb": RGBSpace("sRGB", ((0.64, 0.33), (0.30, 0.60), (0.15, 0.06)), D65, "srgb"),
    "display-p3": RGBSpace("Display P3", ((0.68, 0.32), (0.265, 0.69), (0.15, 0.06)), D65, "srgb"),
    "adobe-rgb": RGBSpace(
        "Compatible with Adobe RGB (1998)",
        ((0.64, 0.33), (0.21, 0.71), (0.15, 0.06)),
        D65,
        563 / 256,
    ),
    # With the gamma of its reference display (BT.1886), as a finished picture is meant for one.
    "rec2020": RGBSpace("Rec. 2020", ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)), D65, 2.4),
    "prophoto": RGBSpace(
        "ProPhoto RGB", ((0.7347, 0.2653), (0.1596, 0.8404), (0.0366, 0.0001)), D50, 1.8
    ),
}
TEMPERATURE_RANGE = (1700, 15000)
"""In kelvins: the lights that `temperature` tells apart."""
TINT_PER_DUV = 3000
LUMA = np.array([[0.2126, 0.7152, 0.0722]])
"""The 1x3 matrix from RGB with Rec. 709 primaries to luminance or luma."""
BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)


def xyz_from_xy(xy: ArrayLike) -> Floats:
    """The CIE XYZ colour, with Y at 1, of an xy chromaticity."""
    x, y = np.asarray(xy, float)
    return np.array([x / y, 1, (1 - x - y) / y])


def adaptation(white: Floats, to: Floats) -> Floats:
    """The 3x3 Bradford matrix that adapts XYZ seen under `white` to `to`. Both whites are XYZ."""
    return np.linalg.solve(BRADFORD, np.diag((BRADFORD @ to) / (BRADFORD @ white)) @ BRADFORD)


def xyz_from(space: Space, white: ArrayLike = D50) -> Floats:
    """The 3x3 matrix from a linear RGB space to XYZ, adapted to the xy chromaticity `white`."""
    own = xyz_from_xy(SPACES[space].white)
    primaries = np.array([xyz_from_xy(xy) for xy in SPACES[space].primaries]).T
    scaled = primaries * np.linalg.solve(primaries, own)
    return np.asarray(adaptation(own, xyz_from_xy(white)) @ scaled)


def conversion(space: Space, to: Space) -> Floats:
    """The 3x3 matrix from one linear RGB space to another. White stays white."""
    return np.linalg.solve(xyz_from(to), xyz_from(space))


def black_body(kelvin: ArrayLike) -> Floats:
    """The xy chromaticity, (2, ...), of a black body, in Krystek's 1985 approximation."""
    t = np.asarray(kelvin, float)
    u = np.polyval([1.28641212e-7, 1.54118254e-4, 0.860117757], t)
    u /= np.polyval([7.08145163e-7, 8.42420235e-4, 1], t)
    v = np.polyval([4.20481691e-8, 4.22806245e-5, 0.317398726], t)
    v /= np.polyval([1.61456053e-7, -2.89741816e-5, 1], t)
    return np.asarray(np.array([3 * u, 2 * v]) / (2 * u - 8 * v + 4))


def temperature(white: Floats) -> float:
    """The correlated colour temperature of an XYZ colour, in kelvin, from 1,700 to 15,000."""
    kelvin = 1e6 / np.linspace(1e6 / TEMPERATURE_RANGE[0], 1e6 / TEMPERATURE_RANGE[1], 2048)
    x, y = black_body(kelvin)
    locus = np.array([4 * x, 6 * y]) / (12 * y - 2 * x + 3)
    return float(kelvin[np.square(locus.T - _uv(white)).sum(1).argmin()])


def light(kelvin: float, tint: float = 0) -> Floats:
    """The XYZ colour of a light. `tint` is 3,000 times its Duv, so a positive one is greener."""
    on_locus, greener = _locus(kelvin)
    u, v = on_locus + greener * tint / TINT_PER_DUV
    return xyz_from_xy(np.array([3 * u, 2 * v]) / (2 * u - 8 * v + 4))


def tint(white: Floats) -> float:
    """The tint of an XYZ colour, as `light` takes it."""
    on_locus, greener = _locus(temperature(white))
    return float((_uv(white) - on_locus) @ greener * TINT_PER_DUV)


def _locus(kelvin: float) -> tuple[Floats, Floats]:
    """A black body's CIE 1960 chromaticity, and the unit normal to the locus there."""
    here, cooler = (_uv(xyz_from_xy(black_body(k))) for k in (kelvin, 1.001 * kelvin))
    du, dv = cooler - here
    return here, np.array([dv, -du]) / np.hypot(du, dv)


def _uv(xyz: Floats) -> Floats:
    return np.asarray(xyz[:2] * [4, 6] / (xyz @ [1, 15, 3]))


def encode(linear: Array, transfer: Transfer = "srgb") -> Array:
    """Linear light as display values, both with white at 1. Values beyond 0 and 1 are kept."""
    xp = namespace(linear)
    if transfer != "srgb":
        return xp.sign(linear) * power(at_least(abs(linear), 1e-20), 1 / transfer)
    curved = power(at_least(linear, 0.0031308), 1 / 2.4, in_place=True)
    curved = scaled(curved, 1.055 / 12.92, -0.055 / 12.92, in_place=True)
    return scaled(minimum(curved, linear, in_place=True), 12.92, 0, in_place=True)


def decode(encoded: Array, transfer: Transfer = "srgb") -> Array:
    """Display values as linear light: the inverse of `encode`."""
    xp = namespace(encoded)
    if transfer != "srgb":
        return xp.sign(encoded) * abs(encoded) ** transfer
    curved = power((at_least(encoded, 0.04045) + 0.055) / 1.055, 2.4)
    return xp.where(encoded > 0.04045, curved, encoded / 12.92)
