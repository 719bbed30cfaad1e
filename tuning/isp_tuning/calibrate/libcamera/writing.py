"""Makes a Raspberry Pi tuning file of a camera file."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.interpolate import RegularGridInterpolator

from isp import colour
from isp.arrays import Floats
from isp.config.camera import Camera, Illuminant
from isp.errors import SettingsError, unknown
from isp.grid.region import Region
from isp.model.profile import Profile
from isp_tuning.calibrate.captures import colour_means, rounded
from isp_tuning.calibrate.libcamera import units
from isp_tuning.calibrate.libcamera.reading import DEFAULT_TEMPERATURE, TuningFile
from isp_tuning.calibrate.libcamera.units import FULL_SCALE, PI_TABLE_SHAPES

METERING_ZONES = {"bcm2835": 15, "pisp": 225}
# The ends of a white balance curve that is estimated from one light, in kelvins.
WARMEST, COLDEST = 2800, 8000
GAMMA_POINTS = 65
NO_PLACE = ("white_level", "defects", "missing", "block_gains", "exposures", "baseline_exposure")


@dataclass(frozen=True)
class Exported:
    """A tuning file that is ready to be written."""

    content: dict[str, Any]
    algorithms: list[str]
    """Those that hold the camera file's values."""
    skipped: list[str]
    """The camera file's keys for which a tuning file has no place."""
    notes: tuple[str, ...]
    """What was assumed."""

    @property
    def text(self) -> str:
        """The file as JSON, with each list of numbers on one line."""
        numbers = re.compile(r"\[\n[-+\d\s.,e]+\]")
        text = json.dumps(self.content, indent=4)
        return numbers.sub(lambda found: json.dumps(json.loads(found[0])), text) + "\n"


def pi_tuning(
    camera: Camera,
    bits: int,
    target: str | None = None,
    base: Path | None = None,
    temperature: float | None = None,
) -> Exported:
    """Return the tuning file for a camera whose codes have `bits` bits.

    `target` is `pisp` (Raspberry Pi 5, the default) or `bcm2835`. What the camera file does not
    give comes from the tuning file `base`, else from plain defaults. `temperature` is the light,
    in kelvins, of the shading and of a lone `white_balance` and `ccm`.
    """
    start = TuningFile.load(base) if base else _plain_file(target or "pisp")
    if not any(name.startswith("rpi.") for name in start.algorithms):
        raise SettingsError(f"{base}: it is not a Raspberry Pi tuning file")
    if start.target not in PI_TABLE_SHAPES or target not in (None, start.target):
        raise SettingsError(f"{base}: it is for {start.target}, not {target or 'a Raspberry Pi'}")
    kelvin = temperature or DEFAULT_TEMPERATURE
    if not colour.TEMPERATURE_RANGE[0] <= kelvin <= colour.TEMPERATURE_RANGE[1]:
        raise SettingsError(
            "the temperature must be from {} to {} K".format(*colour.TEMPERATURE_RANGE)
        )
    own: dict[str, dict[str, Any]] = {}
    black = _black(camera) * (FULL_SCALE / 2**bits)
    scale: Floats = np.ones(3)
    if black.max() >= FULL_SCALE / 2:
        raise SettingsError(f"the black level is too high for {bits} bits: check --bits")
    if camera.black_level is not None:
        levels = {f"black_level_{name}": round(level) for name, level in zip("rgb", black.tolist())}
        own["rpi.black_level"] = {"black_level": levels["black_level_g"]} | levels
    if camera.noise:
        white = (camera.white_level or 2**bits - 1) * (FULL_SCALE / 2**bits)
        own["rpi.noise"] = _noise(camera, white - black[1])
    if camera.shading:
        own["rpi.alsc"], scale = _shading(camera, PI_TABLE_SHAPES[start.target], kelvin)
    lights = _lights(camera, kelvin)
    if lights:
        own["rpi.awb"] = _white_balance(lights, scale, start.algorithms.get("rpi.awb") or {})
    matrices = {light.temperature: light.ccm for light in camera.illuminants}
    if matrices := {kelvin: camera.ccm} if camera.ccm else matrices:
        ccms = [{"ct": ct, "ccm": np.ravel(matrices[ct]).tolist()} for ct in sorted(matrices)]
        own["rpi.ccm"] = {"ccms": ccms}
    if camera.tone_curve:
        own["rpi.contrast"] = {"gamma_curve": _gamma_curve(np.array(camera.tone_curve))}
    if not own:
        raise SettingsError("the camera file holds nothing that a tuning file can: calibrate first")
    skipped = [key for key in NO_PLACE if getattr(camera, key)]
    skipped += ["white_balance"] * bool(camera.white_balance and not camera.ccm)
    notes = _assumptions(camera, lights, temperature)
    return Exported(_merged(start, own), list(own), skipped, notes)


def _plain_file(target: str) -> TuningFile:
    """What a camera needs in order to run: exposure control, grey world and the sRGB curve."""
    if target not in PI_TABLE_SHAPES:
        raise SettingsError(unknown("target", target, PI_TABLE_SHAPES))
    highlights = {"bound": "LOWER", "q_lo": 0.98, "q_hi": 1, "y_target": [0, 0.5, 1000, 0.5]}
    exposure = {
        "metering_modes": {"centre-weighted": {"weights": [1] * METERING_ZONES[target]}},
        "exposure_modes": {"normal": {"shutter": [100, 30000, 60000], "gain": [1, 2, 8]}},
        "constraint_modes": {"normal": [highlights]},
        "y_target": [0, units.MID_GREY, 1000, units.MID_GREY],
    }
    # libcamera runs them in this order. Those that stay None are left out.
    algorithms: dict[str, Any] = {
        "rpi.black_level": None,
        "rpi.noise": None,
        "rpi.sdn": {} if target == "bcm2835" else None,
        "rpi.denoise": {"sdn": {}, "cdn": {}} if target == "pisp" else None,
        "rpi.awb": {"bayes": 0},
        "rpi.agc": exposure,
        "rpi.alsc": None,
        "rpi.contrast": {"ce_enable": 0, "gamma_curve": _gamma_curve(np.array([[0.0, 0], [1, 1]]))},
        "rpi.ccm": None,
    }
    return TuningFile(target, algorithms)


def _merged(start: TuningFile, own: dict[str, dict[str, Any]]) -> dict[str, Any]:
    algorithms = dict(start.algorithms)
    for name, settings in own.items():
        # libcamera would prefer a `corner_strength` to the table.
        old = algorithms.get(name) or {}
        kept = {key: old[key] for key in old if key not in ("corner_strength", "asymmetry")}
        algorithms[name] = kept | settings
    listed = [{name: settings} for name, settings in algorithms.items() if settings is not None]
    return {"version": 2.0, "target": start.target, "algorithms": listed}


def _black(camera: Camera) -> Floats:
    """The mean black level of each colour, in codes."""
    meta = Camera(cfa=camera.cfa, black_level=camera.black_level, white_level=2**32).metadata()
    tile = meta.sensor.levels.black[..., 0]
    if meta.cfa is None:
        return np.full(3, tile.mean())
    return colour_means(Region.whole(meta.cfa.period).grid.repeat(tile), meta.cfa)


def _noise(camera: Camera, span: float) -> dict[str, float]:
    listed = camera.noise if isinstance(camera.noise, list) else []
    lowest = min(listed, key=lambda terms: terms.gain, default=None)
    terms: Any = lowest or camera.noise
    # libcamera takes the whole variance to grow with the gain.
    shot, read = np.array(terms.model())[:, 1] / (lowest.gain if lowest else camera.gain or 1)
    constant, slope = units.noise_to_pi(shot, read, float(span))
    return {"reference_constant": round(constant, 3), "reference_slope": round(slope, 4)}


def _shading(
    camera: Camera, shape: tuple[int, int], kelvin: float
) -> tuple[dict[str, Any], Floats]:
    """The settings, and each colour's least gain, which libcamera divides its table by."""
    nodes = np.array(camera.shading)
    nodes = np.broadcast_to(nodes, np.maximum(nodes.shape, 2))
    places = np.stack(np.meshgrid(*units.cell_centres(shape), indexing="ij"), -1)
    gains = RegularGridInterpolator([np.linspace(0, 1, n) for n in nodes.shape[:2]], nodes)(places)
    least = gains.min((0, 1))
    red, green, blue = (gains / least).reshape(-1, 3).T
    return {
        "n_iter": 0,  # no adaptive correction on top of the measured one
        "luminance_strength": 1,
        "luminance_lut": rounded(green),
        "calibrations_Cr": [{"ct": kelvin, "table": rounded(red / green)}],
        "calibrations_Cb": [{"ct": kelvin, "table": rounded(blue / green)}],
    }, least


def _lights(camera: Camera, kelvin: float) -> dict[float, Floats]:
    """The white balance by temperature. A lone light's matrix predicts it at the curve's ends."""
    lights = camera.illuminants
    if camera.ccm and camera.white_balance:
        lights = [
            Illuminant(temperature=kelvin, white_balance=camera.white_balance, ccm=camera.ccm)
        ]
    gains = {light.temperature: np.array(light.white_balance) for light in lights}
    if len(lights) == 1:
        profile = Profile((lights[0].calibration(),))
        for end in WARMEST, COLDEST:
            neutral = np.asarray(profile.neutral(colour.xyz_from_xy(colour.black_body(end))))
            gains.setdefault(end, 1 / neutral.clip(0.01))
    return dict(sorted(gains.items()))


def _white_balance(
    lights: dict[float, Floats], scale: Floats, old: dict[str, Any]
) -> dict[str, Any]:
    """`scale` is what has left the shading tables, and so must be in the gains."""
    greys = 1 / (np.array(list(lights.values())) * scale)
    curve = np.c_[list(lights), greys[:, ::2] / greys[:, 1:2]]
    low, high = min(lights), max(lights)
    return {
        "bayes": 1,
        "priors": old.get("priors") or [{"lux": 0, "prior": [low, 0, high, 0]}],
        "modes": old.get("modes") or {"auto": {"lo": low, "hi": high}},
        "ct_curve": rounded(curve.ravel(), 5),
        "sensitivity_r": 1,
        "sensitivity_b": 1,
    }


def _gamma_curve(tone_curve: Floats) -> list[int]:
    """Pairs of linear input and display output, in 16 bits."""
    top = FULL_SCALE - 1
    inputs = np.r_[np.linspace(0, 1, GAMMA_POINTS) ** 2, tone_curve[:, 0].clip(0, 1)]
    inputs = np.unique((inputs * top).round())
    outputs = colour.encode(np.interp(inputs / top, *tone_curve.T).clip(0, 1)) * top
    return list(np.c_[inputs, outputs.round()].astype(int).ravel().tolist())


def _assumptions(
    camera: Camera, lights: dict[float, Floats], temperature: float | None
) -> tuple[str, ...]:
    notes = []
    if lights and len(camera.illuminants) < 2:
        notes.append(
            "the white balance curve is estimated from one light: calibrate under two or more"
        )
    if lights and camera.ccm and not temperature:
        notes.append(f"that light is taken to be {DEFAULT_TEMPERATURE} K: give --temperature")
    if camera.noise and not (isinstance(camera.noise, list) or camera.gain):
        notes.append("the noise is taken to be that at a gain of 1: give gain in the camera file")
    return tuple(notes)
