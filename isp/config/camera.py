"""The camera file: a dump's layout, overrides for a raw's tags, and calibration."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import (
    Field,
    model_validator,
)

from isp.arrays import Floats, interpolate
from isp.config.documents import CFAOrMono, Document, Settings, Version
from isp.config.layout import Layout
from isp.config.values import (
    Black,
    BlockGainValues,
    ColourMatrix,
    CurvePoints,
    Enlargements,
    Gains,
    GainTile,
    Leaks,
    LeakShare,
    Place,
    SensorGain,
    ShadingGrid,
    Share,
    Variance,
    White,
)
from isp.errors import SettingsError
from isp.grid.cfa import CFA, is_mono
from isp.grid.fields import Mesh, Periodic
from isp.grid.region import Shape
from isp.model.flaws import Leak, Magnification
from isp.model.metadata import Domain, Metadata, Noise
from isp.model.profile import Calibration, Look, Profile
from isp.model.sensor import Levels, Sensor


class NoiseTerms(Settings):
    """Variance is shot x signal + read, with white at 1. One value, or one for each colour."""

    shot: Variance | tuple[Variance, Variance, Variance]
    read: Variance | tuple[Variance, Variance, Variance]

    @classmethod
    def of(cls, noise: Noise) -> NoiseTerms:
        shot, read = np.minimum(noise, 1e4).tolist()
        return cls(shot=shot, read=read)

    def model(self) -> Noise:
        return Noise.of(self.shot, self.read)


class NoiseAtGain(NoiseTerms):
    gain: SensorGain
    """The sensor's gain, where ISO 100 is 1."""


class CrosstalkTerms(Settings):
    """The share of a photosite's light that comes through each neighbour's filter."""

    leak: Leaks = 0
    """One value, or one for the neighbours above and below and one for those beside."""
    slant: LeakShare = 0
    """At the frame's corners, so much more from the centre's side, and less from the other."""

    @classmethod
    def of(cls, leak: Leak) -> CrosstalkTerms:
        return cls(leak=(leak.down, leak.across), slant=leak.slant)

    def model(self) -> Leak:
        down, across = np.broadcast_to(self.leak, 2).tolist()
        return Leak(down, across, self.slant)


class FringeTerms(Settings):
    """The share by which the lens draws red and blue larger than green.

    Each is one value, or [a, b] for a + b x radius squared, with the corners at a radius of 1.
    """

    red: Enlargements = 0
    blue: Enlargements = 0

    @classmethod
    def of(cls, magnification: Magnification) -> FringeTerms:
        return cls(red=magnification.red, blue=magnification.blue)

    def model(self) -> Magnification:
        return Magnification(
            *(v if isinstance(v, tuple) else (v, 0) for v in (self.red, self.blue))
        )


class Illuminant(Settings):
    temperature: float = Field(ge=1700, le=15000)
    white_balance: Gains
    ccm: ColourMatrix

    def calibration(self) -> Calibration:
        return Calibration.of_light(
            self.temperature, np.array(self.white_balance), np.array(self.ccm)
        )


class Camera(Settings):
    """Whatever is given here replaces what a file's tags say."""

    version: Version = 1
    layout: Layout | None = None
    cfa: CFAOrMono | None = None
    black_level: Black | None = None
    white_level: White | None = None
    white_balance: Gains | None = None
    ccm: ColourMatrix | None = None
    illuminants: list[Illuminant] = []
    tone_curve: CurvePoints | None = None
    noise: NoiseTerms | list[NoiseAtGain] | None = None
    gain: SensorGain | None = None
    exposures: GainTile | None = None
    defects: list[Place] = []
    missing: list[Place] = []
    block_gains: BlockGainValues | None = None
    crosstalk: CrosstalkTerms | None = None
    fringes: FringeTerms | None = None
    row_noise: Share | None = None
    column_noise: Share | None = None
    stuck_share: Share | None = None
    shading: ShadingGrid | None = None
    baseline_exposure: float | None = Field(default=None, ge=-20, le=20)
    orientation: int | None = Field(default=None, ge=1, le=8)

    @model_validator(mode="after")
    def _one_source_of_colour(self) -> Self:
        if self.ccm and self.illuminants:
            raise ValueError("give ccm or illuminants, not both")
        if len({light.temperature for light in self.illuminants}) < len(self.illuminants):
            raise ValueError("two illuminants have the same temperature")
        return self

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Camera:
        """Read and check a camera file. A mistake raises `SettingsError`, with its line."""
        document = Document.load(Path(path))
        return document.validate(cls, document.content or {})

    @classmethod
    def of(cls, given: Camera | str | PathLike[str] | None) -> Camera:
        """A camera as it is, one loaded from a path, or one that says nothing."""
        return given if isinstance(given, Camera) else cls.load(given) if given else cls()

    def over(self, other: Camera) -> Camera:
        """This camera, with what it leaves open taken from another, such as a drawn one.

        Values that only make sense together are never mixed from both.
        """
        given = {key: value for key, value in self if value not in (None, [])}
        if self.ccm or self.illuminants:
            given |= {"ccm": self.ccm, "illuminants": self.illuminants}
        if self.white_level or self.layout:  # the other's black level is on another scale
            given |= {"black_level": self.black_level, "white_level": self.white_level}
        if isinstance(self.noise, list) and len(self.noise) > 1 and not self.gain:
            del given["noise"]  # without a gain, none of them can be chosen
        return other.model_copy(update=given)

    def with_one_matrix(self) -> Camera:
        """This camera with `ccm` in place of `illuminants`: their blend for its white balance."""
        if not self.illuminants:
            return self
        profile = Profile(tuple(light.calibration() for light in self.illuminants))
        ccm = profile.matrix(1 / np.array(self.white_balance or (1, 1, 1)))
        return self.model_copy(update={"ccm": tuple(map(tuple, ccm.tolist())), "illuminants": []})

    def metadata(self, cfa: str | CFA | None = None, shape: Shape = (1, 1)) -> Metadata:
        """A raw frame of this camera, as `Pipeline.reverse` wants it described."""
        white = np.array([2.0**self.layout.bits - 1 if self.layout else 1])
        blank = Metadata(
            Domain.CODES, shape, sensor=Sensor(CFA.parse("bayer"), levels=Levels(white=white))
        )
        return self.override(with_cfa(with_cfa(blank, self.cfa), cfa))

    def override(self, meta: Metadata) -> Metadata:
        """`meta`, whose CFA is settled, with this file's other values in place of its own."""
        meta = meta.replace(levels=with_levels(meta, self.black_level, self.white_level))
        if self.white_balance:
            meta = meta.replace(neutral=1 / np.array(self.white_balance))
        if self.ccm:
            meta = meta.replace(profile=Profile.of_matrices(np.array(self.ccm)))
        if self.illuminants:
            meta = meta.replace(
                profile=Profile(tuple(light.calibration() for light in self.illuminants))
            )
        if meta.cfa is None and meta.channels == 1:  # monochrome has no colour to correct
            meta = meta.replace(neutral=None, profile=None)
        if self.tone_curve:
            meta = meta.replace(look=Look(tone_curve=np.array(self.tone_curve)))
        if self.gain:
            meta = meta.replace(given_gain=self.gain)
        if self.noise:
            meta = self._with_noise(meta)
        if self.exposures:
            meta = meta.replace(exposures=np.array(self.exposures))
        if self.defects or self.missing:
            meta = self._with_defects(meta)
        if self.block_gains:
            meta = meta.replace(block_gains=block_gain_field(self.block_gains, meta.shape))
        meta = self._with_flaws(meta)
        if self.shading:
            meta = with_shading(meta, self.shading)
        if self.baseline_exposure is not None:
            meta = meta.replace(baseline_exposure=self.baseline_exposure)
        return meta.replace(orientation=self.orientation or meta.geometry.orientation)

    def _with_noise(self, meta: Metadata) -> Metadata:
        if not isinstance(self.noise, list):
            return meta.replace(noise=self.noise and self.noise.model())
        known, gain = sorted(self.noise, key=lambda terms: terms.gain), meta.capture.sensor_gain
        if gain is None and len(known) > 1:
            return meta.with_notices(
                "the frame's gain is unknown, so the calibrated noise is not used"
            )
        gain = gain or known[0].gain
        # From a calibrated gain, shot noise grows with the gain and read noise with its square.
        at_gain = [np.array(t.model()) * (gain / t.gain) ** np.array([[1], [2]]) for t in known]
        logs = np.log([terms.gain for terms in known])
        return meta.replace(noise=Noise(*interpolate(np.log(gain), logs, at_gain)))

    def _with_flaws(self, meta: Metadata) -> Metadata:
        given = {
            "crosstalk": self.crosstalk and self.crosstalk.model(),
            "fringes": self.fringes and self.fringes.model(),
            "row_noise": self.row_noise,
            "column_noise": self.column_noise,
            "stuck_share": self.stuck_share,
        }
        return meta.replace(**{key: value for key, value in given.items() if value is not None})

    def _with_defects(self, meta: Metadata) -> Metadata:
        defects = meta.sensor.defects.with_places(self.defects)
        if self.missing:
            defects = replace(defects, sites=np.array(self.missing, np.intp))
        # Under a mere tag, the pixels may yet show a larger tile, in which the sites do fit.
        if meta.sensor.cfa_source != "tag":
            defects.mask(meta.cfa)
        return meta.replace(defects=defects)


def with_cfa(meta: Metadata, spec: str | CFA | None) -> Metadata:
    """`meta` with the user's CFA. A bare name such as `quad` keeps the tag's colour order."""
    if spec is None:
        return meta
    if meta.channels != 1:
        raise SettingsError("a CFA was given, but the frame is already RGB")
    if is_mono(spec):
        return meta.replace(cfa=None, cfa_source="user")
    cfa, tagged = CFA.parse(spec), meta.cfa
    if tagged and isinstance(spec, str) and CFA.is_bare_name(spec):
        if cfa.name == tagged.name:
            cfa = tagged
        elif cfa.block and tagged.order:
            cfa = CFA.blocks(cfa.block, tagged.order)
    return meta.retagged(cfa, "user")


def with_levels(meta: Metadata, black: Black | None, white: float | None) -> Levels:
    """The frame's levels with the given ones in their place."""
    levels = meta.sensor.levels
    if black is not None:
        levels = replace(levels, black=_black_tile(black, meta), black_lines=None, black_known=True)
    if white is not None:
        levels = replace(levels, white=np.array([white]))
    if (levels.span <= 0).any():
        low, high = levels.black.max(), levels.white.min()
        raise SettingsError(f"the black level {low:g} is not below the white level {high:g}")
    return levels


def with_shading(meta: Metadata, grid: ShadingGrid) -> Metadata:
    """`meta` with a grid of RGB gains in place of the file's own shading corrections."""
    mesh = Mesh.spanning(
        np.array(grid)[None, None, ..., : 3 if meta.cfa else meta.channels], meta.shape
    )
    others = tuple(c for c in meta.geometry.corrections if not c.is_shading)
    return meta.replace(
        shading=(mesh.on_sites(meta.cfa) if meta.cfa else mesh,), corrections=others
    )


def block_gain_field(gains: BlockGainValues, shape: Shape) -> Periodic | Mesh:
    """A tile of gains, or a grid of tiles from edge to edge, as a field on a frame of `shape`."""
    tile = np.array(gains)[..., None]
    return Mesh.spanning(tile.transpose(2, 3, 0, 1, 4), shape) if tile.ndim > 3 else Periodic(tile)


def block_gain_values(gains: Periodic | Mesh) -> BlockGainValues:
    """The inverse of `block_gain_field`: a field's tile, or its grid of tiles, as lists."""
    tiles = gains.nodes.transpose(2, 3, 0, 1, 4) if isinstance(gains, Mesh) else gains.tile
    return list(tiles[..., 0].tolist())


def _black_tile(black: Black, meta: Metadata) -> Floats:
    values = np.array(black, float)
    if values.ndim == 1 and values.size == 3:
        return meta.per_colour(values).tile
    if values.ndim == 1 and values.size not in (1, 4):
        raise SettingsError(
            "a black level is one value, R, G and B, four blocks, or rows of a tile"
        )
    tile = values.reshape(2, 2) if values.shape == (4,) else np.atleast_2d(values)
    if meta.cfa and meta.cfa.order and tile.shape == (2, 2):
        tile = CFA.parse(meta.cfa.order).remap_colours(tile, meta.cfa)
    return tile[..., None]
