"""A camera's colour: matrices and tables for each calibration light (DNG 1.7, ch. 6)."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from isp import colour
from isp.arrays import Floats, interpolate
from isp.ops.profile import GainTable


@dataclass(frozen=True, eq=False)
class Calibration:
    """What is known of the camera under one light."""

    temperature: float = 6500
    camera_from_xyz: Floats | None = None
    forward: Floats | None = None
    """White-balanced camera RGB to XYZ (D50). It outranks `camera_from_xyz`."""
    unit: Floats = field(default_factory=lambda: np.eye(3))
    """The reference camera to this one, with its analog balance."""
    hue_map: Floats | None = None
    """Hue shift in degrees, saturation gain and value gain, by value, hue and saturation."""
    warmth: float | None = None
    """The log of red over blue in the camera's white under this light, where it was measured."""

    @classmethod
    def of_light(cls, kelvin: float, gains: Floats, srgb_from_camera: Floats) -> Calibration:
        """From the white balance under a light, and the matrix that follows it."""
        to_xyz = colour.xyz_from("srgb", colour.black_body(kelvin)) @ srgb_from_camera * gains
        forward, warmth = colour.xyz_from("srgb") @ srgb_from_camera, np.log(gains[2] / gains[0])
        return cls(kelvin, np.linalg.inv(to_xyz), forward, warmth=float(warmth))


@dataclass(frozen=True, eq=False)
class Look:
    """The rendering that a file's maker intends."""

    table: Floats | None = None
    table_encoded: bool = False
    tone_curve: Floats | None = None
    """Rows of input and output, in linear light."""
    gain_table: GainTable | None = None


@dataclass(frozen=True, eq=False)
class Profile:
    calibrations: tuple[Calibration, ...]
    hue_map_encoded: bool = False

    @classmethod
    def of_matrices(cls, srgb_from_camera: Floats) -> Profile:
        """From one matrix that takes white-balanced camera RGB to linear sRGB."""
        return cls((Calibration(forward=colour.xyz_from("srgb") @ srgb_from_camera),))

    def neutral(self, white: Floats) -> Floats | None:
        """The camera's response to a light of this XYZ colour, if the profile can tell."""
        matrix = self._camera_from_xyz(colour.temperature(white))
        return None if matrix is None else matrix @ white

    def white(self, neutral: Floats) -> Floats | None:
        """The inverse of `neutral`: the XYZ colour of the light, if the profile can tell."""
        kelvin, white = 5000.0, None
        # The matrix depends on the temperature and the temperature on the matrix.
        for _ in range(12 if len(self.calibrations) > 1 else 1):
            if (matrix := self._camera_from_xyz(kelvin)) is not None:
                white = np.linalg.solve(matrix, neutral)
                kelvin = colour.temperature(white)
        return white

    def temperature(self, neutral: Floats) -> float:
        """The colour temperature of the light under which the camera sees white as `neutral`."""
        measured = [
            (c.warmth, 1e6 / c.temperature) for c in self.calibrations if c.warmth is not None
        ]
        if measured:
            warmths, mireds = zip(*sorted(measured))
            return 1e6 / float(np.interp(np.log(neutral[0] / neutral[2]), warmths, mireds))
        white = self.white(neutral) if len(self.calibrations) > 1 else None
        return 5000.0 if white is None else colour.temperature(white)

    def matrix(self, neutral: Floats) -> Floats:
        """The matrix from camera RGB, balanced for `neutral`, to linear sRGB."""
        kelvin = self.temperature(neutral)
        forward = self._blend(lambda c: c.forward, kelvin)
        if forward is not None:
            reference = np.linalg.inv(self._unit(kelvin))
            to_xyz = forward @ np.diag(1 / (reference @ neutral)) @ reference
        else:
            to_xyz = np.linalg.inv(np.asarray(self._camera_from_xyz(kelvin)))
            to_xyz = colour.adaptation(to_xyz @ neutral, colour.xyz_from_xy(colour.D50)) @ to_xyz
        return np.linalg.solve(colour.xyz_from("srgb"), to_xyz * neutral)

    def hue_map(self, neutral: Floats) -> Floats | None:
        return self._blend(lambda c: c.hue_map, self.temperature(neutral))

    def at(self, kelvin: float) -> Calibration:
        """The calibrations, blended for a light of this colour temperature."""
        return Calibration(
            kelvin,
            self._blend(lambda c: c.camera_from_xyz, kelvin),
            self._blend(lambda c: c.forward, kelvin),
            self._unit(kelvin),
            self._blend(lambda c: c.hue_map, kelvin),
        )

    def _unit(self, kelvin: float) -> Floats:
        return np.asarray(self._blend(lambda c: c.unit, kelvin))

    def _camera_from_xyz(self, kelvin: float) -> Floats | None:
        matrix = self._blend(lambda c: c.camera_from_xyz, kelvin)
        return None if matrix is None else self._unit(kelvin) @ matrix

    def _blend(self, part: Callable[[Calibration], Floats | None], kelvin: float) -> Floats | None:
        """One part of the calibrations, interpolated in reciprocal temperature."""
        known = [c for c in self.calibrations if part(c) is not None]
        if not known:
            return None
        known.sort(key=lambda c: -c.temperature)
        mireds = [1e6 / c.temperature for c in known]
        return interpolate(1e6 / kelvin, mireds, np.array([part(c) for c in known]))
