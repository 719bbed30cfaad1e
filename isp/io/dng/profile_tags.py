"""A DNG's colour tags, to a profile and a look, and back."""

import struct
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from isp import colour
from isp.arrays import Floats
from isp.errors import InputError
from isp.io.dng.tags import Tags
from isp.model.metadata import Metadata
from isp.model.profile import Calibration, Look, Profile
from isp.ops.profile import GainTable

# EXIF LightSource codes. Of two with one temperature, the first is written.
KELVINS = {17: 2850, 3: 2850, 24: 3200, 23: 5000, 20: 5500, 1: 5500, 4: 5500, 9: 5500, 18: 5500}
KELVINS |= {21: 6500, 10: 6500, 19: 6500, 22: 7500, 11: 7500, 12: 6400, 13: 5050, 14: 4150}
KELVINS |= {2: 4150, 15: 3525, 16: 2925}
ILLUMINANT_A, D65, OTHER_LIGHT = 17, 21, 255
GAIN_TABLE_HEAD = "2I4dI5f"
GAIN_TYPES = ("u1", "u2", "f2", "f4")


def read(tags: Tags, meta: Metadata, order: list[int]) -> Metadata:
    """Return `meta` with the DNG's white balance, profile, look and baseline exposure.

    `order` gives the plane of red, of green and of blue in the colour tags.
    """
    stops = sum(
        tags.numbers(name, [0])[0] for name in ("BaselineExposure", "BaselineExposureOffset")
    )
    if abs(stops) > 20:
        raise InputError(f"its BaselineExposure of {stops:g} stops exceeds the limit of 20")
    meta = meta.replace(baseline_exposure=float(stops), look=_look(tags))
    meta = meta.with_notices(
        *(f"skipped {name}" for name in ("RGBTables", "ProfileDynamicRange") if name in tags)
    )
    if meta.cfa is None and meta.channels == 1:
        return meta
    found = [
        _calibration(tags, n, order)
        for n in "123"
        if f"ColorMatrix{n}" in tags or f"ForwardMatrix{n}" in tags
    ]
    usable = [c for c in found if c.camera_from_xyz is not None or c.forward is not None]
    # Interpolating needs a temperature for each. Otherwise the first stands alone.
    if len({c.temperature for c in usable} - {0}) < len(usable):
        usable = [replace(usable[0], temperature=usable[0].temperature or 6500)]
    profile = Profile(tuple(usable), _is_set(tags, "ProfileHueSatMapEncoding")) if usable else None
    neutral: Floats | None = tags.numbers("AsShotNeutral", np.zeros(3), 3)[order]
    if "AsShotNeutral" not in tags and "AsShotWhiteXY" in tags and profile:
        neutral = profile.neutral(colour.xyz_from_xy(tags.numbers("AsShotWhiteXY", count=2)))
    elif "AsShotNeutral" not in tags and _is_output_referred(tags):  # balanced already, for D50
        neutral = profile.neutral(colour.xyz_from_xy(colour.D50)) if profile else np.ones(3)
    known = neutral is not None and neutral.min() > 1e-3 * neutral.max() > 0
    return meta.replace(profile=profile, neutral=neutral if known else None)


def _is_set(tags: Tags, name: str) -> bool:
    return tags.integers(name, (0,)) == [1]


def _is_output_referred(tags: Tags) -> bool:
    """Whether the samples are a rendered picture, of standard (1) or high (2) dynamic range."""
    return tags.integers("ColorimetricReference", (0,))[0] in (1, 2)


def _matrix(tags: Tags, name: str) -> Floats | None:
    matrix = tags.numbers(name, np.zeros(9), 9).reshape(3, 3)
    if matrix.any() and np.linalg.matrix_rank(matrix) < 3:
        raise InputError(f"its {name} is singular")
    return matrix if matrix.any() else None


def _calibration(tags: Tags, n: str, order: list[int]) -> Calibration:
    signatures = (
        tags.data(f"{part}CalibrationSignature").rstrip(b"\0") for part in ("Camera", "Profile")
    )
    unit = _matrix(tags, f"CameraCalibration{n}") if len(set(signatures)) == 1 else None
    unit = np.diag(tags.numbers("AnalogBalance", np.ones(3), 3)) @ (
        np.eye(3) if unit is None else unit
    )
    matrix, forward = _matrix(tags, f"ColorMatrix{n}"), _matrix(tags, f"ForwardMatrix{n}")
    if forward is not None:  # white must stay white, however the file rounds
        forward = (forward * (colour.xyz_from_xy(colour.D50) / forward.sum(1))[:, None])[:, order]
    return Calibration(
        _kelvin(tags, n),
        None if matrix is None else matrix[order],
        forward,
        unit[np.ix_(order, order)],
        _hue_table(tags, "ProfileHueSatMapDims", f"ProfileHueSatMapData{n}"),
    )


def _kelvin(tags: Tags, n: str) -> float:
    """0 where it is unknown."""
    (code,), data = (
        tags.integers(f"CalibrationIlluminant{n}", (0,)),
        tags.data(f"IlluminantData{n}"),
    )
    if code == OTHER_LIGHT and data[:2] == bytes(2):
        x, over_x, y, over_y = struct.unpack_from(tags.byteorder + "4I", data, 2)
        return colour.temperature(colour.xyz_from_xy((x / over_x, y / over_y)))
    return KELVINS.get(code, 0)


def _hue_table(tags: Tags, dimensions: str, name: str) -> Floats | None:
    if name not in tags:
        return None
    hues, saturations, values = [*tags.numbers(dimensions).astype(int), 1][:3]
    table = tags.numbers(name).reshape(max(values, 1), hues, -1, 3)
    if table.shape[2] == saturations - 1:  # the entries for grey may be left out
        grey = np.concatenate([table[:, :, :1, :2], np.ones_like(table[:, :, :1, 2:])], 3)
        table = np.concatenate([grey, table], 2)
    return table


def _look(tags: Tags) -> Look:
    curve = tags.numbers("ProfileToneCurve").reshape(-1, 2)
    if (np.diff(curve[:, 0]) <= 1e-9).any() or (abs(curve) > 1e4).any():
        raise InputError("the inputs of its ProfileToneCurve do not rise, or its values are absurd")
    if len(curve) < 2 and _is_output_referred(tags):
        curve = np.array([[0.0, 0.0], [1.0, 1.0]])  # a curve of its own turns the default look off
    return Look(
        _hue_table(tags, "ProfileLookTableDims", "ProfileLookTableData"),
        _is_set(tags, "ProfileLookTableEncoding"),
        curve if len(curve) > 1 else None,
        _gain_table(tags),
    )


def _gain_table(tags: Tags) -> GainTable | None:
    newer = "ProfileGainTableMap2" in tags
    data = tags.data("ProfileGainTableMap2" if newer else "ProfileGainTableMap")
    if not data:
        return None
    head = struct.Struct(tags.byteorder + GAIN_TABLE_HEAD + "I3f" * newer)
    rows, columns, down, across, top, left, levels, *rest = head.unpack_from(data)
    kind, gamma, least, most = rest[5:] or (3, 1, 1, 1)
    stored = np.frombuffer(
        data, tags.byteorder + GAIN_TYPES[kind], rows * columns * levels, head.size
    )
    gains = stored.astype(np.float32).reshape(rows, columns, levels)
    if stored.dtype.kind == "u":
        gains = least + gains * ((most - least) / np.iinfo(stored.dtype).max)
    values = np.abs([*gains.flat, down, across, top, left, *rest[:5], gamma])
    if not gains.size or not (values < 1e4).all() or rows * levels > 32000 or gamma <= 0:
        raise InputError("its ProfileGainTableMap is empty, too large, or holds absurd values")
    return GainTable(
        gains, (top, left), (max(down, 1e-6), max(across, 1e-6)), np.array(rest[:5]), gamma
    )


def write(meta: Metadata) -> dict[str, Any]:
    """The tags that `read` turns back into the same colour."""
    profile = meta.capture.profile or Profile.of_matrices(np.eye(3))
    neutral = (
        np.ones(3)
        if meta.capture.neutral is None
        else meta.capture.neutral / meta.capture.neutral.max()
    )
    tags: dict[str, Any] = {"AsShotNeutral": None if meta.capture.neutral is None else neutral}
    for n, each in enumerate(_stored_lights(profile, neutral), 1):
        matrix = each.camera_from_xyz
        if matrix is None:  # required, and all that some converters read
            from_xyz = np.linalg.inv(colour.xyz_from("srgb", colour.D65) @ profile.matrix(neutral))
            matrix = np.linalg.solve(each.unit, np.diag(neutral) @ from_xyz)
        tags |= _light_tags(str(n), each.temperature) | {
            f"ColorMatrix{n}": matrix,
            f"ForwardMatrix{n}": each.forward,
            f"CameraCalibration{n}": each.unit if (each.unit != np.eye(3)).any() else None,
        }
        tags |= _hue_tags("ProfileHueSatMap", str(n), each.hue_map, profile.hue_map_encoded)
    look = meta.capture.look
    tags |= _hue_tags("ProfileLookTable", "", look.table, look.table_encoded)
    tags["ProfileToneCurve"] = look.tone_curve
    if table := look.gain_table:
        rows, columns, levels = table.gains.shape
        head = (rows, columns, *table.spacing, *table.origin, levels, *table.weights)
        newer = struct.pack("<I3f", 3, table.gamma, 1, 1) * (table.gamma != 1)
        data = (
            struct.pack("<" + GAIN_TABLE_HEAD, *head) + newer + table.gains.astype("<f4").tobytes()
        )
        tags["ProfileGainTableMap2" if newer else "ProfileGainTableMap"] = data
    return tags


def _stored_lights(profile: Profile, neutral: Floats) -> Sequence[Calibration]:
    """A camera file's lights become illuminants A and D65, whose blend is exact for `neutral`.

    It may have any number at any temperature, and most readers know only two standard ones.
    """
    if all(light.warmth is None for light in profile.calibrations):
        return profile.calibrations
    shot = profile.at(kelvin := profile.temperature(neutral))
    pair = [profile.at(KELVINS[code]) for code in (ILLUMINANT_A, D65)]
    blend = Profile(tuple(pair)).at(kelvin)
    return [
        replace(
            light,
            **{
                part: getattr(light, part) + getattr(shot, part) - getattr(blend, part)
                for part in ("camera_from_xyz", "forward")
            },
        )
        for light in pair
    ]


def _light_tags(n: str, kelvin: float) -> dict[str, Any]:
    code = next((code for code, own in KELVINS.items() if own == kelvin), OTHER_LIGHT)
    tags: dict[str, Any] = {f"CalibrationIlluminant{n}": code}
    if code == OTHER_LIGHT:
        x, y = (round(share * 10**6) for share in colour.black_body(kelvin))
        tags[f"IlluminantData{n}"] = struct.pack("<H4I", 0, x, 10**6, y, 10**6)
    return tags


def _hue_tags(name: str, n: str, table: Floats | None, encoded: bool) -> dict[str, Any]:
    if table is None:
        return {}
    dimensions = np.roll(table.shape[:3], -1)
    return {f"{name}Dims": dimensions, f"{name}Data{n}": table, f"{name}Encoding": int(encoded)}
