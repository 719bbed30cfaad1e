"""What is known about a frame's pixels. It follows them from stage to stage."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL.ExifTags import IFD, Base

from isp.arrays import Array, Floats, Indices, at_least
from isp.colour import Space, Transfer
from isp.errors import SettingsError
from isp.grid.cfa import CFA
from isp.grid.fields import Field, Lines, Mesh, Periodic, Product
from isp.grid.region import Grid, Region, Shape
from isp.model.profile import Look, Profile
from isp.ops import Op

type CFASource = Literal["user", "pixels", "tag"]


class Domain(Enum):
    """What the pixel values mean, in the order in which a raw passes through them."""

    CODES = "sensor codes"
    MOSAIC = "a mosaic"
    """Black is 0 and white 1. A LinearRaw or monochrome frame is here too, with no CFA."""
    CAMERA_RGB = "camera RGB"
    WORKING_RGB = "linear working RGB"
    DISPLAY_RGB = "display-encoded RGB"


@dataclass(frozen=True, eq=False)
class Levels:
    """How sensor codes map to the scale of 0 to 1."""

    black: Floats = field(default_factory=lambda: np.zeros((1, 1, 1)))
    """A tile, shaped (rows, columns, channels)."""
    white: Floats = field(default_factory=lambda: np.ones(1))
    black_lines: Lines | None = None
    linearisation_ops: tuple[Op, ...] = ()
    """Ops that make the stored codes linear."""
    normalised_ops: tuple[Op, ...] = ()
    """Ops that the file asks for on the scale of 0 to 1."""

    @property
    def span(self) -> Floats:
        """Codes from black to white in each channel. As in DNG, the highest black counts."""
        lines = self.black_lines
        extra = lines.rows.max() + lines.columns.max() if lines else 0
        return np.asarray(self.white - self.black.max((0, 1)) - extra)

    @property
    def identity(self) -> bool:
        plain = not (
            self.linearisation_ops or self.normalised_ops or self.black_lines or self.black.any()
        )
        return plain and bool((self.white == 1).all())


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


class Defects(NamedTuple):
    """Samples that are known to be bad."""

    places: Indices = np.zeros((0, 2), np.intp)
    """Rows of (row, column)."""
    tile: Floats | None = None
    """1 at the sites that are missing from every period."""


@dataclass(frozen=True, eq=False)
class Metadata:
    """A stage that applies a pending correction takes it out, so that none is applied twice."""

    domain: Domain
    shape: Shape
    channels: int = 1
    cfa: CFA | None = None
    cfa_source: CFASource = "user"

    # The camera and the capture.
    neutral: Floats | None = None
    """The camera's response to white."""
    profile: Profile | None = None
    noise: Noise | None = None
    exif: Mapping[int, Any] = field(default_factory=dict)
    notices: tuple[str, ...] = ()
    """What the reader skipped or assumed."""

    # Pending corrections.
    levels: Levels = field(default_factory=Levels)
    defects: Defects = field(default_factory=Defects)
    missing: Field | None = None
    """1 where a sample is to be filled in."""
    block_gains: Floats | None = None
    """A tile of gains that even out the photosites of each colour, or a grid of such tiles."""
    exposures: Floats | None = None
    """A tile of each photosite's relative exposure."""
    shading: tuple[Mesh, ...] = ()
    corrections: tuple[Correction, ...] = ()
    baseline_exposure: float = 0
    look: Look = field(default_factory=Look)
    crop: Region | None = None
    pixel_aspect: float = 1
    orientation: int = 1

    # What has been done.
    balance: Floats | None = None
    """The white-balance gains applied."""
    exposure: float = 1
    applied_shading: tuple[Mesh, ...] = ()
    space: Space = "srgb"
    transfer: Transfer | None = None
    """The curve that encodes the values. None is linear light."""
    toned: bool = False
    reframed: bool = False
    """Whether pixels have moved, so that positions on the sensor no longer apply."""

    def replace(self, **changes: Any) -> Metadata:
        return replace(self, **changes)

    def with_notices(self, *notices: str) -> Metadata:
        return self.replace(notices=self.notices + notices)

    @property
    def sensor_gain(self) -> float | None:
        """From the EXIF, where ISO 100 is 1."""
        iso = np.ravel(self.exif.get(IFD.Exif, {}).get(Base.ISOSpeedRatings, 0))[0]
        return float(iso) / 100 if isinstance(iso, np.number) and iso > 0 else None

    @property
    def colour_gains(self) -> Floats:
        """The gain so far of each colour, without shading."""
        return (np.ones(3) if self.balance is None else self.balance) * self.exposure

    @property
    def gain(self) -> Field:
        """The gain so far at each position. It is also where the white level now lies."""
        return Product([self.per_colour(self.colour_gains), *self.applied_shading])

    def per_colour(self, values: ArrayLike) -> Periodic:
        """A field that gives each sample the value for its colour."""
        return Periodic.of_colours(np.asarray(values)[: 3 if self.cfa else self.channels], self.cfa)

    def variance(self, pixels: Array, grid: Grid) -> Array:
        """The noise variance of samples at these levels and places."""
        noise, gain = self.noise or Noise.of(0, 0), self.colour_gains
        shot, read = (
            self.per_colour(term).at(grid, pixels) for term in np.multiply(noise, [gain, gain**2])
        )
        if not self.applied_shading:
            return shot * at_least(pixels, 0) + read
        shading = Product(self.applied_shading).at(grid, pixels)
        return (shot * at_least(pixels, 0) + read * shading) * shading

    def as_rgb(self) -> Metadata:
        """Of the same frame with all three colours at each pixel."""
        shading, applied_shading = (
            tuple(mesh.per_colour(self.cfa) if self.cfa else mesh for mesh in meshes)
            for meshes in (self.shading, self.applied_shading)
        )
        sites_gone = self.replace(cfa=None, missing=None, defects=Defects(), block_gains=None)
        return sites_gone.replace(channels=3, shading=shading, applied_shading=applied_shading)

    def retagged(self, cfa: CFA, source: CFASource) -> Metadata:
        """With another CFA. Black levels and gain maps given for each colour follow its blocks."""
        if self.cfa is None:
            return self.replace(cfa=cfa, cfa_source=source)
        return self.replace(
            cfa=cfa,
            cfa_source=source,
            levels=replace(self.levels, black=self.cfa.remap_blocks(self.levels.black, cfa)),
            shading=tuple(
                replace(m, nodes=self.cfa.remap_blocks(m.nodes, cfa)) for m in self.shading
            ),
        )

    def resized(self, shape: Shape) -> Metadata:
        """Of the same camera with another number of pixels, all of which show."""
        if shape == self.shape:
            return self.replace(crop=None, pixel_aspect=1, notices=())
        return self.replace(
            shape=shape,
            shading=tuple(mesh.stretched(self.shape, shape) for mesh in self.shading),
            levels=replace(self.levels, black_lines=None),
            defects=Defects(tile=self.defects.tile),
        ).resized(shape)

    def moved(self, shape: Shape) -> Metadata:
        """Of the frame after a crop, turn or change of size."""
        return self.replace(shape=shape, crop=None, applied_shading=(), reframed=True)

    def check_in_place(self, stage: str) -> None:
        """For a stage whose values belong to positions on the sensor."""
        if self.reframed:
            raise SettingsError(f"{stage} must come before crop, resize and orient")

    def describe_cfa(self) -> str:
        if self.cfa is None:
            return "none (monochrome)" if self.channels == 1 else "none (already RGB)"
        return f"{self.cfa.describe()}, decided by the {self.cfa_source}"
