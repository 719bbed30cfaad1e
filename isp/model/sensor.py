"""Everything that belongs to a place on the sensor, as one value.

Whatever moves pixels calls one of `Sensor`'s methods, so a new member is handled here alone.
"""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

import numpy as np

from isp.arrays import Floats, Indices
from isp.errors import SettingsError
from isp.grid.cfa import CFA
from isp.grid.fields import Field, Lines, Mesh, Periodic
from isp.grid.masks import SiteMask, no_places
from isp.grid.move import Move
from isp.grid.region import Shape
from isp.model.burst import Burst
from isp.ops import PointOp

type CFASource = Literal["user", "pixels", "tag"]


@dataclass(frozen=True, eq=False)
class Levels:
    """How sensor codes map to the scale of 0 to 1."""

    black: Floats = field(default_factory=lambda: np.zeros((1, 1, 1)))
    """A repeating tile of codes, shaped (rows, columns, channels)."""
    white: Floats = field(default_factory=lambda: np.ones(1))
    """The code at which the sensor clips: one, or one for each channel."""
    black_lines: Lines | None = None
    """Codes that each row and each column adds to `black`."""
    linearisation_ops: tuple[PointOp, ...] = ()
    """Ops that make the stored codes linear, before black is subtracted."""
    normalised_ops: tuple[PointOp, ...] = ()
    """Ops that the file asks for on the scale of 0 to 1."""
    black_known: bool = True
    """False where `black` is 0 only because neither the file nor the user gave one."""

    @property
    def span(self) -> Floats:
        """Codes from black to white in each channel. As in DNG, the highest black counts."""
        lines = self.black_lines
        extra = lines.rows.max() + lines.columns.max() if lines else 0
        return np.asarray(self.white - self.black.max((0, 1)) - extra)

    @property
    def has_ops(self) -> bool:
        """Whether more than black and white is needed to read the codes."""
        return bool(self.linearisation_ops or self.normalised_ops)

    @property
    def identity(self) -> bool:
        """Whether the codes already are on the scale of 0 to 1."""
        plain = not (self.has_ops or self.black_lines or self.black.any())
        return plain and bool((self.white == 1).all())

    def moved(self, move: Move) -> Levels:
        """The levels after a crop or a flip."""
        moved = Levels(
            move.tile(self.black),
            self.white,
            self.black_lines and self.black_lines.moved(move),
            tuple(op.moved(move) for op in self.linearisation_ops),
            tuple(op.moved(move) for op in self.normalised_ops),
            self.black_known,
        )
        # A crop may cut off the line with the highest black, which must not change the scale.
        return (
            replace(moved, white=self.white + self.span - moved.span) if self.black_lines else moved
        )

    def retagged(self, old: CFA, new: CFA) -> Levels:
        """The levels with whatever is given for each colour of `old` on the sites of `new`."""
        return replace(
            self,
            black=old.remap_colours(self.black, new),
            linearisation_ops=tuple(op.retagged(old, new) for op in self.linearisation_ops),
            normalised_ops=tuple(op.retagged(old, new) for op in self.normalised_ops),
        )


@dataclass(frozen=True, eq=False)
class Defects:
    """Photosites that a file or a camera file lists as bad. Each array is shaped (count, 2)."""

    places: Indices = field(default_factory=no_places)
    """Rows and columns in the frame."""
    sites: Indices = field(default_factory=no_places)
    """Rows and columns within the CFA's tile, whichever CFA that proves to be."""

    def __bool__(self) -> bool:
        return bool(len(self.places) or len(self.sites))

    def with_places(self, places: Indices | list[tuple[int, int]]) -> Defects:
        """These defects and more single ones."""
        added = np.array(places, np.intp).reshape(-1, 2)
        return replace(self, places=np.vstack([self.places, added]))

    def mask(self, cfa: CFA | None) -> SiteMask:
        """The defects as a field on a frame with this CFA."""
        tile = np.zeros((*(cfa.period if cfa else (1, 1)), 1), np.float32)
        for row, column in self.sites.tolist():
            if row >= tile.shape[0] or column >= tile.shape[1]:
                raise SettingsError(
                    f"missing: [{row}, {column}] lies outside the CFA's tile, "
                    f"which is {tile.shape[1]}x{tile.shape[0]}"
                )
            tile[row, column] = 1
        return SiteMask(self.places, tile)


@dataclass(frozen=True, eq=False)
class Sensor:
    """What is known of each photosite of a frame. Positions count from the frame's top left."""

    cfa: CFA | None = None
    """None for RGB and for monochrome."""
    cfa_source: CFASource = "user"
    levels: Levels = field(default_factory=Levels)
    defects: Defects = field(default_factory=Defects)
    """Pending until the `defects` stage, which turns them into `missing`."""
    missing: Field | None = None
    """1 where demosaicking is to fill in the sample."""
    block_gains: Periodic | Mesh | None = None
    """Pending gains that even out the photosites of each colour."""
    exposures: Floats | None = None
    """A repeating tile, shaped (rows, columns), of each photosite's relative exposure."""
    shading: tuple[Mesh, ...] = ()
    """Pending lens-shading gains."""
    applied_shading: tuple[Mesh, ...] = ()
    """Lens-shading gains that are in the pixels, and so have raised their noise and clip level."""
    noise_map: Mesh | None = None
    """A factor on the noise's variance, where a merge has left that uneven."""
    burst: Burst | None = None
    """How the frame was merged, if it was. It is gone once pixels are moved or resampled."""

    def bad_sites(self, shape: Shape) -> SiteMask:
        """Every sample that is not to be used, listed or missing, in a frame of `shape`."""
        return self.defects.mask(self.cfa) | SiteMask.of(self.missing, shape)

    def moved(self, move: Move, shape: Shape) -> Sensor:
        """The sensor after a crop, flip, binning or resize of a frame of `shape`."""
        defects = self.defects.mask(self.cfa).moved(move)
        missing = None
        if self.missing:
            # Binning leaves a block missing if its samples are bad in either way.
            bad = SiteMask.of(self.missing, shape) if move.block == 1 else self.bad_sites(shape)
            missing = bad.moved(move) or None
        return Sensor(
            cfa=self.cfa and CFA.from_tile(move.tile(self.cfa.tile).astype(np.intp)),
            cfa_source=self.cfa_source,
            levels=self.levels.moved(move),
            defects=Defects(defects.places, np.argwhere(defects.tile[..., 0])),
            missing=missing,
            block_gains=self.block_gains and self.block_gains.moved(move),
            exposures=None if self.exposures is None else move.tile(self.exposures),
            shading=_moved(self.shading, move),
            applied_shading=_moved(self.applied_shading, move),
            noise_map=self.noise_map and self.noise_map.moved(move),
        )

    def retagged(self, cfa: CFA, source: CFASource) -> Sensor:
        """The same photosites under another CFA.

        Black levels and shading that are given for each colour follow the colours. Whatever is
        given for single photosites stays where it is.
        """
        if self.cfa is None or self.cfa == cfa:
            return replace(self, cfa=cfa, cfa_source=source)
        follow = partial(Mesh.retagged, old=self.cfa, new=cfa)
        return replace(
            self,
            cfa=cfa,
            cfa_source=source,
            levels=self.levels.retagged(self.cfa, cfa),
            shading=tuple(map(follow, self.shading)),
            applied_shading=tuple(map(follow, self.applied_shading)),
        )

    def resampled(self, cfa: CFA | None) -> Sensor:
        """The sensor after interpolation to RGB (None), or to a mosaic with another CFA.

        No sample is one photosite's any more, so only the shading of each colour remains.
        """

        def follow(mesh: Mesh) -> Mesh:
            rgb = mesh.per_colour(self.cfa) if self.cfa else mesh
            return rgb.on_sites(cfa) if cfa else rgb

        return Sensor(
            cfa=cfa,
            cfa_source=self.cfa_source,
            levels=self.levels,
            shading=tuple(map(follow, self.shading)),
            applied_shading=tuple(map(follow, self.applied_shading)),
            noise_map=self.noise_map,
        )

    def with_pixel_count(self, shape: Shape, to: Shape) -> Sensor:
        """A like sensor of another size: tiles repeat as before, and smooth gains are stretched."""
        gains, places = self.block_gains, self.defects.places
        return replace(
            self,
            levels=replace(self.levels, black_lines=None),
            defects=replace(self.defects, places=places[(places < to).all(1)]),
            block_gains=gains.stretched(shape, to) if isinstance(gains, Mesh) else gains,
            shading=tuple(mesh.stretched(shape, to) for mesh in self.shading),
            applied_shading=tuple(mesh.stretched(shape, to) for mesh in self.applied_shading),
        )


def _moved(meshes: tuple[Mesh, ...], move: Move) -> tuple[Mesh, ...]:
    """The meshes on the new frame, without those whose area is no longer in it."""
    moved = (mesh.moved(move) for mesh in meshes)
    return tuple(mesh for mesh in moved if mesh.area is None or min(mesh.area.shape) > 0)
