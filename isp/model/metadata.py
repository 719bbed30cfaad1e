"""What is known about a frame's pixels. It follows them from stage to stage."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL.ExifTags import IFD, Base

from isp.arrays import Array, Floats, at_least
from isp.colour import Space, Transfer, conversion
from isp.errors import SettingsError
from isp.grid.cfa import CFA
from isp.grid.fields import Field, Mesh, Periodic, Product
from isp.grid.move import Move
from isp.grid.region import Grid, Region, Shape
from isp.model.flaws import Flaws
from isp.model.profile import Look, Profile
from isp.model.sensor import CFASource, Sensor
from isp.ops import Curve, Gain, Matrix, Op


class Domain(Enum):
    """What the pixel values mean, in the order in which a raw passes through them."""

    CODES = "sensor codes"
    MOSAIC = "a mosaic"
    """Black is 0 and white 1. A LinearRaw or monochrome frame is here too, with no CFA."""
    CAMERA_RGB = "camera RGB"
    WORKING_RGB = "linear working RGB"
    DISPLAY_RGB = "display-encoded RGB"


class Noise(NamedTuple):
    """Variance is `shot` x signal + `read`, for each colour, before any gain, with white at 1."""

    shot: Floats
    read: Floats

    @classmethod
    def of(cls, shot: ArrayLike, read: ArrayLike) -> Noise:
        return cls(np.ones(3) * np.asarray(shot), np.ones(3) * np.asarray(read))

    @property
    def negligible(self) -> bool:
        """Whether the deviation stays under 1/20,000 of white."""
        return bool((self.shot + self.read).max() < 2.5e-9)

    def scaled(self, variance: float) -> Noise:
        return Noise(self.shot * variance, self.read * variance)


class Correction(NamedTuple):
    """Something that a file asks for after demosaicking, on camera RGB without white balance."""

    build: Callable[[Shape], Op]
    opcode: bytes
    """As stored, for writing it into another DNG."""
    is_shading: bool = False


@dataclass(frozen=True, eq=False)
class CaptureInfo:
    """The camera's colour, the light, and the rendering that the file's maker intends."""

    exif: Mapping[int, Any] = field(default_factory=dict)
    neutral: Floats | None = None
    """The camera's red, green and blue response to white."""
    profile: Profile | None = None
    baseline_exposure: float = 0
    """Pending, in stops."""
    look: Look = field(default_factory=Look)
    """Pending."""
    given_gain: float | None = None
    """The sensor's gain by the camera file."""

    @property
    def neutral_or_grey(self) -> Floats:
        """`neutral`, or equal responses where it is unknown."""
        return np.ones(3) if self.neutral is None else self.neutral

    @property
    def sensor_gain(self) -> float | None:
        """The sensor's gain by the camera file or else the EXIF, where ISO 100 is 1."""
        if self.given_gain:
            return self.given_gain
        iso = np.ravel(self.exif.get(IFD.Exif, {}).get(Base.ISOSpeedRatings, 0))[0]
        return float(iso) / 100 if isinstance(iso, np.number) and iso > 0 else None


@dataclass(frozen=True, eq=False)
class Geometry:
    """The pending steps from the stored frame to an upright, undistorted picture."""

    corrections: tuple[Correction, ...] = ()
    crop: Region | None = None
    pixel_aspect: float = 1
    """A pixel's width over its height."""
    orientation: int = 1
    """As in EXIF, from 1 to 8."""
    reframed: bool = False
    """Whether the frame was cropped, turned or resized, which lens corrections cannot follow."""


@dataclass(frozen=True, eq=False)
class Encoding:
    """What has been done to the values since they were linear, with white at 1."""

    balance: Floats | None = None
    """The red, green and blue gains of the white balance."""
    exposure: float = 1
    """The gain of all colours alike."""
    space: Space = "srgb"
    """The primaries, from `ccm` on."""
    transfer: Transfer | None = None
    """The curve that encodes the values. None is linear light."""
    toned: bool = False
    """Whether a tone curve has been applied."""

    def ops_to(self, wanted: Encoding) -> list[Op]:
        """The ops that take RGB to another encoding's primaries and transfer curve."""
        if (self.transfer, self.space) == (wanted.transfer, wanted.space):
            return []
        ops: list[Op] = [Curve.transfer(self.transfer).inverse()] if self.transfer else []
        if self.space != wanted.space:
            ops.append(Matrix(conversion(self.space, wanted.space)))
        return ops + ([Curve.transfer(wanted.transfer)] if wanted.transfer else [])


@dataclass(frozen=True, eq=False)
class Metadata:
    """The description of a frame, in parts by subject.

    A stage that applies a pending correction takes it out, so that none is applied twice.
    """

    domain: Domain
    shape: Shape
    """Rows and columns."""
    channels: int = 1
    sensor: Sensor = field(default_factory=Sensor)
    capture: CaptureInfo = field(default_factory=CaptureInfo)
    geometry: Geometry = field(default_factory=Geometry)
    encoding: Encoding = field(default_factory=Encoding)
    noise: Noise | None = None
    notices: tuple[str, ...] = ()
    """What the reader skipped or assumed."""
    flaws: Flaws = field(default_factory=Flaws)

    def replace(self, **changes: Any) -> Metadata:
        """A copy with other values. A field of one of the parts is named directly.

        >>> Metadata(Domain.CODES, (4, 4)).replace(orientation=6).geometry.orientation
        6
        """
        for name in [name for name in changes if name in _PART_OF]:
            part = _PART_OF[name]
            before = changes.get(part) or getattr(self, part)
            changes[part] = replace(before, **{name: changes.pop(name)})
        return replace(self, **changes)

    def with_notices(self, *notices: str) -> Metadata:
        """A copy with more notices for the user."""
        return self.replace(notices=self.notices + notices)

    @property
    def cfa(self) -> CFA | None:
        """The sensor's CFA. None for RGB and for monochrome."""
        return self.sensor.cfa

    @property
    def colour_gains(self) -> Floats:
        """The gain so far of red, green and blue, without shading."""
        balance = self.encoding.balance
        return (np.ones(3) if balance is None else balance) * self.encoding.exposure

    @property
    def gain(self) -> Field:
        """The gain so far at each position. It is also where the white level now lies."""
        return Product([self.per_colour(self.colour_gains), *self.sensor.applied_shading])

    def per_colour(self, values: ArrayLike) -> Periodic:
        """A field that gives each sample the red, green or blue value, by its colour."""
        return Periodic.of_colours(np.asarray(values)[: 3 if self.cfa else self.channels], self.cfa)

    def variance(self, pixels: Array, grid: Grid) -> Array:
        """The noise variance of linear `pixels` that lie at `grid`, in their shape."""
        noise, gain = self.noise or Noise.of(0, 0), self.colour_gains
        shot, read = (
            self.per_colour(term).at(grid, pixels) for term in np.multiply(noise, [gain, gain**2])
        )
        if self.sensor.noise_map:
            factor = self.sensor.noise_map.at(grid, pixels)
            shot, read = shot * factor, read * factor
        if not self.sensor.applied_shading:
            return shot * at_least(pixels, 0) + read
        shading = Product(self.sensor.applied_shading).at(grid, pixels)
        return (shot * at_least(pixels, 0) + read * shading) * shading

    def as_rgb(self) -> Metadata:
        """The metadata after demosaicking."""
        return self.replace(channels=3, sensor=self.sensor.resampled(None))

    def as_mosaic(self, cfa: CFA) -> Metadata:
        """The metadata after RGB, or another mosaic, is resampled onto this CFA."""
        return self.replace(channels=1, sensor=self.sensor.resampled(cfa))

    def retagged(self, cfa: CFA, source: CFASource) -> Metadata:
        """The metadata of the same samples, read under another CFA."""
        return self.replace(sensor=self.sensor.retagged(cfa, source))

    def moved(self, move: Move) -> Metadata:
        """The metadata after a crop, flip, binning or resize."""
        crop = self.geometry.crop and move.region(self.geometry.crop)
        return self.replace(
            shape=move.shape,
            sensor=self.sensor.moved(move, self.shape),
            crop=crop if crop and min(crop.shape) else None,
            pixel_aspect=self.geometry.pixel_aspect ** (-1 if move.transposed else 1),
            reframed=True,
        )

    def cropped(self, region: Region) -> Metadata:
        """The metadata of one region, which takes the place of any pending crop."""
        return self.moved(Move.crop(region)).replace(crop=None)

    def as_whole_frame(self, region: Region) -> Metadata:
        """The metadata of a camera whose frame is only this region, with nothing yet moved.

        Vignetting and the gain table are cut to it. A warp cannot be, and spans the new frame.
        """
        shading, others = self.sensor.shading, []
        for correction in self.geometry.corrections:
            op = correction.build(self.shape)
            if isinstance(op, Gain) and isinstance(mesh := op.field, Mesh):
                shading += (mesh.on_sites(self.cfa) if self.cfa else mesh,)
            else:
                others.append(correction)
        look = self.capture.look
        table = look.gain_table and look.gain_table.cropped(region, self.shape)
        return (
            self.replace(shading=shading, corrections=tuple(others))
            .cropped(region)
            .replace(look=replace(look, gain_table=table), reframed=self.geometry.reframed)
        )

    def resized(self, shape: Shape) -> Metadata:
        """The metadata of a like camera with another number of pixels, none of them cropped off."""
        sensor = self.sensor
        if shape != self.shape:
            sensor = sensor.with_pixel_count(self.shape, shape)
        return self.replace(shape=shape, sensor=sensor, crop=None, pixel_aspect=1, notices=())

    def check_in_place(self, stage: str) -> None:
        """Refuse to run a stage whose values cannot follow a crop, turn or resize."""
        if self.geometry.reframed:
            raise SettingsError(f"{stage} must come before crop, resize and orient")

    def describe_cfa(self) -> str:
        """The CFA and what decided it, for people."""
        if self.sensor.burst:
            return self.sensor.burst.cfa
        if self.cfa is None:
            return "none (monochrome)" if self.channels == 1 else "none (already RGB)"
        return f"{self.cfa.describe()}, decided by the {self.sensor.cfa_source}"


_PARTS = {
    "sensor": Sensor,
    "flaws": Flaws,
    "capture": CaptureInfo,
    "geometry": Geometry,
    "encoding": Encoding,
}
_PART_OF = {each.name: part for part, kind in _PARTS.items() for each in fields(kind)}
