"""Reads a Raspberry Pi or libcamera tuning file as the keys of a camera file."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from scipy.interpolate import RegularGridInterpolator

from isp import colour
from isp.arrays import Floats
from isp.config.documents import Document
from isp.errors import SettingsError
from isp_tuning.calibrate.captures import rounded

# Tuning files give levels on a scale of 16 bits, whatever the sensor's.
FULL_SCALE = 65536
PI_TABLES = {192: (12, 16), 1024: (32, 32)}
NODES = 17


@dataclass
class Imported:
    values: dict[str, Any] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    """The algorithms of which nothing was taken."""


def read_tuning(path: Path, bits: int, temperature: float = 5000) -> Imported:
    """`bits` is the sensor's depth. Shading is taken for the light nearest to `temperature`."""
    try:
        content = (
            json.loads(path.read_bytes())
            if path.suffix.lower() == ".json"
            else Document.load(path).content
        )
        listed = content.get("algorithms", [content])
        algorithms = {name: values for entry in listed for name, values in entry.items()}
        imported = _Reader(algorithms, 2**bits / FULL_SCALE, temperature).read()
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from error
    except SettingsError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise SettingsError(f"{path}: not a tuning file that can be read ({error!r})") from error
    if not imported.values:
        raise SettingsError(f"{path}: it holds no black level, shading, matrix or gamma")
    return imported


class _Reader:
    def __init__(self, algorithms: dict[str, Any], scale: float, temperature: float) -> None:
        self.algorithms, self.scale, self.temperature = algorithms, scale, temperature
        self.used: set[str] = set()

    def read(self) -> Imported:
        values = {
            "black_level": self._black(),
            "shading": self._shading(),
            "tone_curve": self._curve(),
        }
        values = {
            key: rounded(value, 6 if key == "tone_curve" else 4)
            for key, value in values.items()
            if value is not None
        }
        values |= self._colour()
        return Imported(values, skipped=[name for name in self.algorithms if name not in self.used])

    def _take(self, *names: str) -> Any:
        found = [name for name in names if self.algorithms.get(name)]
        self.used.update(found[:1])
        return self.algorithms[found[0]] if found else {}

    def _nearest(self, entries: list[Any]) -> Any:
        return min(entries, key=lambda entry: abs(1 / entry["ct"] - 1 / self.temperature))

    def _black(self) -> Floats | None:
        own = self._take("rpi.black_level", "BlackLevelCorrection", "BlackLevel")
        common = own.get("black_level", own.get("blackLevel"))
        levels = [own.get(f"black_level_{c.lower()}", own.get(c, common)) for c in "RGB"]
        if "Gr" in own:
            levels[1] = (own["Gr"] + own["Gb"]) / 2
            if levels[1] < 1024:  # older Rockchip files use the ISP's own 12 bits
                levels = [16 * level for level in levels]
        return None if None in levels else np.array(levels) * self.scale

    def _shading(self) -> Floats | None:
        if own := self._take("LensShadingCorrection", "Lsc"):
            tables = self._nearest(own["sets"]) if "sets" in own else own
            if not isinstance(tables["r"], list):
                raise ValueError("its shading is a polynomial, not a table")
            green = tables.get("g") or np.add(tables["gr"], tables["gb"]) / 2
            gains = np.stack([tables["r"], green, tables["b"]], -1).astype(float)
            side = round(len(gains) ** 0.5)
            places = [_sector_edges(own.get(key), side) for key in ("y-size", "x-size")]
            return _on_nodes(gains.reshape(side, side, 3), places)
        own = self._take("rpi.alsc")
        tables = [
            self._nearest(own[key])["table"] if own.get(key) else None
            for key in ("calibrations_Cr", "calibrations_Cb")
        ]
        size = max(len(table or ()) for table in (*tables, own.get("luminance_lut")))
        if not size:
            return None
        luminance = 1 + (np.array(own.get("luminance_lut", [1] * size)) - 1) * own.get(
            "luminance_strength", 1
        )
        red, blue = (np.array(table or [1] * size) for table in tables)
        gains = np.stack([red * luminance, luminance, blue * luminance], -1).reshape(
            *PI_TABLES[size], 3
        )
        return _on_nodes(gains, [(np.arange(n) + 0.5) / n for n in PI_TABLES[size]])

    def _colour(self) -> dict[str, Any]:
        matrices = self._take("rpi.ccm", "Ccm").get("ccms")
        if not matrices:
            return {}
        balance = self._take("rpi.awb", "Awb")
        if "ct_curve" in balance:  # temperatures, each with the red and the blue of grey
            curve = np.reshape(balance["ct_curve"], (-1, 3))
        else:
            curve = np.array(
                [
                    [g["ct"], *np.reciprocal(g["gains"], dtype=float)]
                    for g in balance.get("colourGains", [])
                ]
            )
        by_light = {entry["ct"]: np.reshape(entry["ccm"], (3, 3)).tolist() for entry in matrices}
        if len(curve) < 2 or len(by_light) < 2:  # nothing to tell a frame's light by
            return {"ccm": by_light[self._nearest(matrices)["ct"]], "illuminants": None}
        curve, lights = curve[curve[:, 0].argsort()], []
        for kelvin, matrix in sorted(by_light.items()):
            red, blue = (1 / np.interp(kelvin, curve[:, 0], curve[:, i]) for i in (1, 2))
            lights.append(
                {"temperature": kelvin, "white_balance": rounded([red, 1, blue]), "ccm": matrix}
            )
        return {"illuminants": lights, "ccm": None}

    def _curve(self) -> Floats | None:
        """A gamma curve gives display values. `tone_curve` gives the light that they stand for."""
        if points := self._take("rpi.contrast").get("gamma_curve"):
            x, y = np.reshape(points, (-1, 2)).T / (FULL_SCALE - 1)
        elif gamma := self._take("GammaOutCorrection").get("gamma"):
            x = np.linspace(0, 1, 33) ** 2
            y = x ** (1 / gamma)
        else:
            return None
        return np.asarray(np.c_[x, colour.decode(y)])


def _sector_edges(half: list[float] | None, count: int) -> Floats:
    """Sector sizes are listed for one half of the frame, and mirrored."""
    edges = np.cumsum([0, *half, *half[::-1]]) if half else np.arange(count)
    return np.asarray(edges / edges[-1])


def _on_nodes(gains: Floats, places: list[Floats]) -> Floats:
    """At even nodes from edge to edge, with each colour's least gain at 1."""
    nodes = np.stack(
        np.meshgrid(*[np.linspace(0, 1, max(NODES, len(gains)))] * 2, indexing="ij"), -1
    )
    even = RegularGridInterpolator(places, gains, bounds_error=False, fill_value=None)(nodes)
    return np.asarray(even / even.min((0, 1)))
