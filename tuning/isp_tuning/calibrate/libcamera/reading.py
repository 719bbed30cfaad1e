"""Reads a Raspberry Pi or libcamera tuning file as the keys of a camera file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import RegularGridInterpolator

from isp import colour
from isp.arrays import Floats, interpolate
from isp.config.documents import Document
from isp.errors import SettingsError
from isp.grid.region import Shape
from isp_tuning.calibrate.captures import rounded
from isp_tuning.calibrate.libcamera import units
from isp_tuning.calibrate.libcamera.units import FULL_SCALE, PI_TABLE_SHAPES

DEFAULT_TEMPERATURE = 5000
MALI_FULL_SCALE = 2**20
MALI_BLACK_KEYS = ("offset00", "offset01", "offset10", "offset11")
# By `meshScale`, the gains that the codes 0 and 256 stand for.
MALI_GAIN_RANGES = ((0, 2), (0, 4), (0, 8), (0, 16), (1, 2), (1, 3), (1, 5), (1, 9))
MALI_DEFAULT_MESH_SCALE = 6
MIN_NODES, POLYNOMIAL_NODES = 17, 33
# libcamera scales read noise by the gain and a camera file by its square, so several are listed.
NOISE_GAINS = (1, 2, 4, 8, 16)
MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


class TuningFile(NamedTuple):
    """A tuning file's hardware, and the settings of each algorithm, in order."""

    target: str
    algorithms: dict[str, Any]

    @classmethod
    def load(cls, path: Path) -> TuningFile:
        # libcamera parses its JSON as YAML too, so some of its files have trailing commas.
        content = Document.load(path).content
        with _reading(path):
            listed = content.get("algorithms", [content])
            algorithms = {name: values for entry in listed for name, values in entry.items()}
            return cls(str(content.get("target", "bcm2835")), algorithms)


@dataclass(frozen=True)
class Imported:
    """The result of reading a tuning file."""

    values: dict[str, Any]
    """Keys of the camera file. One that is None is to be removed."""
    skipped: list[str]
    """The algorithms, and the parts of algorithms, that were not imported."""
    notes: tuple[str, ...] = ()
    """What was assumed."""


def read_tuning(
    path: Path, bits: int, temperature: float = DEFAULT_TEMPERATURE, shape: Shape | None = None
) -> Imported:
    """Import the black level, shading, white balance curve, matrices, noise and gamma of a file.

    The black level is scaled to codes of `bits` bits. Shading is that of the light nearest to
    `temperature`, in kelvins. A polynomial needs the sensor's `shape`, or at least its ratio.
    """
    tuning = TuningFile.load(path)
    with _reading(path):
        imported = _Reader(tuning, bits, temperature, shape).read()
    if not imported.values:
        raise SettingsError(f"{path}: it holds no black level, shading, matrix, noise or gamma")
    return imported


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except MALFORMED as error:
        raise SettingsError(f"{path}: not a tuning file that can be read ({error!r})") from error


class _Reader:
    def __init__(
        self, tuning: TuningFile, bits: int, temperature: float, shape: Shape | None
    ) -> None:
        self.target, self.algorithms = tuning
        self.bits, self.temperature, self.shape = bits, temperature, shape
        self.skipped = list(self.algorithms)
        self.notes: list[str] = []

    @np.errstate(all="raise", under="ignore")
    def read(self) -> Imported:
        found = {
            "black_level": self._black_level(),
            "shading": self._pi_shading() if "rpi.alsc" in self.algorithms else self._shading(),
            "tone_curve": self._tone_curve(),
        }
        values = {
            key: rounded(value, 6 if key == "tone_curve" else 4)
            for key, value in found.items()
            if value is not None
        }
        values |= self._colour() | self._noise(np.mean(values.get("black_level", 0)))
        return Imported(values, self.skipped, tuple(self.notes))

    def _take(self, *names: str) -> Any:
        """The settings of the first of these algorithms that has any, and is not turned off."""
        for name in names:
            if (settings := self.algorithms.get(name)) and settings.get("enabled", True):
                self.skipped.remove(name)
                return settings
        return {}

    def _nearest(self, entries: list[Any]) -> Any:
        return min(entries, key=lambda entry: abs(1 / entry["ct"] - 1 / self.temperature))

    def _black_level(self) -> Floats | None:
        own = self._take("rpi.black_level", "BlackLevelCorrection", "BlackLevel")
        if any(offsets := [own.get(key, 0) for key in MALI_BLACK_KEYS]):
            return np.asarray(np.ldexp(offsets, self.bits) / MALI_FULL_SCALE)
        common = own.get("black_level", own.get("blackLevel"))
        levels = [own.get(f"black_level_{c.lower()}", own.get(c, common)) for c in "RGB"]
        if "Gr" in own:
            levels[1] = (own["Gr"] + own["Gb"]) / 2
            if levels[1] < 1024:  # older Rockchip files use the ISP's own 12 bits
                levels = [16 * level for level in levels]
        return None if None in levels else np.array(levels, float) * (2**self.bits / FULL_SCALE)

    def _shading(self) -> Floats | None:
        if not (own := self._take("LensShadingCorrection", "Lsc")):
            return None
        tables = self._nearest(own["sets"]) if "sets" in own else own
        if own.get("type") == "polynomial":
            if not self.shape:
                self.notes.append(
                    "the shading's polynomial is taken to be for a sensor of 4:3: give a layout"
                )
            red, gr, gb, blue = (
                _polynomial_gains(tables[key], self.shape or (3, 4))
                for key in ("r", "gr", "gb", "b")
            )
            return np.dstack([red, (gr + gb) / 2, blue])
        green = tables["g"] if "g" in tables else np.add(tables["gr"], tables["gb"]) / 2
        gains = np.stack([tables["r"], green, tables["b"]], -1).astype(float)
        if "g" in tables:  # Mali-C55. Rockchip's codes are proportional to the gains.
            low, high = MALI_GAIN_RANGES[own.get("meshScale", MALI_DEFAULT_MESH_SCALE)]
            gains = low + gains * ((high - low) / 256)
        side = round(len(gains) ** 0.5)
        places = [_sector_edges(own.get(key), side) for key in ("y-size", "x-size")]
        return _on_even_nodes(gains.reshape(side, side, 3), places)

    def _pi_shading(self) -> Floats | None:
        own, shape = self._take("rpi.alsc"), PI_TABLE_SHAPES[self.target]
        red, blue = (
            self._nearest(own[key])["table"] if own.get(key) else None
            for key in ("calibrations_Cr", "calibrations_Cb")
        )
        luminance = own.get("luminance_lut")
        if "corner_strength" in own:
            luminance = _radial_gains(shape, own["corner_strength"], own.get("asymmetry", 1))
        if red is blue is luminance is None:
            return None
        red, luminance, blue = (
            np.ones(shape) if table is None else np.reshape(table, shape)
            for table in (red, luminance, blue)
        )
        luminance = 1 + (luminance - 1) * own.get("luminance_strength", 1)
        gains = np.dstack([red * luminance, luminance, blue * luminance])
        return _on_even_nodes(gains, units.cell_centres(shape))

    def _colour(self) -> dict[str, Any]:
        entries = self._take("rpi.ccm", "Ccm").get("ccms")
        if not entries:
            return {}
        if any(any(entry.get("offsets", ())) for entry in entries):
            self.skipped.append("the offsets of Ccm")
        matrices = {entry["ct"]: np.reshape(entry["ccm"], (3, 3)) for entry in entries}
        curve = self._grey_curve()
        if len(curve) < 2:  # nothing to tell a frame's light by
            return {"ccm": matrices[self._nearest(entries)["ct"]].tolist(), "illuminants": None}
        kelvins, reds, blues = np.transpose(sorted(curve))
        known = sorted(matrices)
        # A light beyond the curve has no white balance to be recognised by. Its matrix still counts
        # towards the one at the curve's end.
        limits = np.clip(kelvins[[0, -1]], *colour.TEMPERATURE_RANGE)
        lights = []
        for kelvin in np.unique(np.clip([*known, *kelvins], *limits).round().astype(int)).tolist():
            grey = np.array(
                [np.interp(kelvin, kelvins, reds), 1, np.interp(kelvin, kelvins, blues)]
            )
            matrix = interpolate(kelvin, known, [matrices[each] for each in known])
            lights.append(
                {
                    "temperature": kelvin,
                    "white_balance": rounded(1 / grey),
                    "ccm": rounded(matrix, 5),
                }
            )
        return {"illuminants": lights, "ccm": None}

    def _grey_curve(self) -> Any:
        """Rows of a temperature, and the red and blue of grey under that light, over green."""
        own = self._take("rpi.awb", "rpi.nn.awb", "Awb")
        if "ct_curve" in own:
            scale = [1, own.get("sensitivity_r", 1), own.get("sensitivity_b", 1)]
            return (np.reshape(own["ct_curve"], (-1, 3)) / scale).tolist()
        return [[e["ct"], *(1 / gain for gain in e["gains"])] for e in own.get("colourGains", [])]

    def _noise(self, black: float) -> dict[str, Any]:
        if not (own := self._take("rpi.noise")):
            return {}
        span = (2**self.bits - 1 - black) * FULL_SCALE / 2**self.bits
        shot, read = units.noise_from_pi(own["reference_constant"], own["reference_slope"], span)
        return {
            "noise": [
                {"gain": g, "shot": float(f"{shot * g:.4g}"), "read": float(f"{read * g:.4g}")}
                for g in NOISE_GAINS
            ]
        }

    def _tone_curve(self) -> Floats | None:
        """A gamma curve gives display values. `tone_curve` gives the light that they stand for."""
        if points := self._take("rpi.contrast").get("gamma_curve"):
            x, y = np.reshape(points, (-1, 2)).T / (FULL_SCALE - 1)
        elif gamma := self._take("GammaOutCorrection").get("gamma"):
            x = np.linspace(0, 1, 33) ** 2
            y = x ** (1 / gamma)
        else:
            return None
        plain_srgb = len(x) > 16 and np.allclose(colour.encode(x), y, atol=1e-4)
        return None if plain_srgb else np.asarray(np.c_[x, colour.decode(y)])


def _polynomial_gains(terms: Any, shape: Shape) -> Floats:
    """An even polynomial of the radius, which is 1 at the farthest corner, as in DNG."""
    centre, line = np.array([terms["cy"], terms["cx"]]), np.linspace(0, 1, POLYNOMIAL_NODES)
    y, x = ((line - at) * size for at, size in zip(centre, shape))
    radius_squared = np.add.outer(y**2, x**2)
    factors = [1, *(terms[f"k{n}"] for n in range(5))]
    gains = np.polynomial.polynomial.polyval(radius_squared / radius_squared.max(), factors)
    return np.asarray(gains.clip(1, 4))  # the hardware's range


def _radial_gains(shape: tuple[int, int], corner_strength: float, asymmetry: float) -> Floats:
    """Raspberry Pi's table for the cos^4 law. `asymmetry` scales horizontal distances."""
    y, x = (np.arange(n) + 0.5 - n / 2 for n in shape)
    radius_squared = np.add.outer(y**2, (x * asymmetry) ** 2)
    radius_squared /= np.prod(shape) / 4 * (1 + asymmetry**2)
    return np.asarray((1 + (np.sqrt(corner_strength) - 1) * radius_squared) ** 2)


def _sector_edges(half: list[float] | None, count: int) -> Floats:
    """Sector sizes are listed for one half of the frame, and mirrored."""
    edges = np.cumsum([0, *half, *half[::-1]]) if half else np.arange(count)
    return np.asarray(edges / edges[-1])


def _on_even_nodes(gains: Floats, places: list[Floats]) -> Floats:
    """Resample gains at `places` (shares of each side) to even nodes, with each least gain at 1."""
    nodes = np.stack(
        np.meshgrid(*[np.linspace(0, 1, max(MIN_NODES, len(gains)))] * 2, indexing="ij"), -1
    )
    even = RegularGridInterpolator(places, gains, bounds_error=False, fill_value=None)(nodes)
    return np.asarray(even / even.min((0, 1)))
