"""Finds a capture's lens in the Lensfun database, and gives its corrections as ops."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from PIL.ExifTags import IFD, Base

from isp.arrays import Floats
from isp.grid.fields import Mesh
from isp.grid.region import Shape
from isp.ops import Gain, Op
from isp.ops.geometry import Warp

# Lensfun computes both corrections on a frame of this many pixels along the longer side.
NODES = 257
# In metres. Few cameras record the distance, and most calibrations are for far subjects.
FAR = 1000


def is_installed() -> bool:
    return find_spec("lensfunpy") is not None


@cache
def _database() -> Any:
    import lensfunpy

    return lensfunpy.Database()


@dataclass(frozen=True)
class Shot:
    """What the EXIF says of the optics. Numbers are 0 and names empty where it says nothing."""

    make: str
    model: str
    lens: str
    focal_length: float
    aperture: float
    equivalent_focal_length: float

    @classmethod
    def of(cls, exif: Mapping[int, Any]) -> Shot:
        own = exif.get(IFD.Exif, {})
        numbers = (Base.FocalLength, Base.FNumber, Base.FocalLengthIn35mmFilm)
        name = _text(own.get(Base.LensModel))
        return cls(
            _text(exif.get(Base.Make)),
            _text(exif.get(Base.Model)),
            name if re.search(r"[1-9]", name) else _specified(own.get(Base.LensSpecification)),
            *(_number(own.get(tag)) for tag in numbers),
        )


def _text(value: Any) -> str:
    """As Lensfun writes names: it does not find "18.0-55.0 mm"."""
    text = value.encode("ascii", "ignore").decode() if isinstance(value, str) else ""
    return re.sub(r"\.0+(?!\d)|(?<=\d) (?=mm)", "", text).strip()


def _number(value: Any) -> float:
    number = float(value) if hasattr(value, "__float__") else 0
    return number if 0 < number < 1e4 else 0


def _specified(specification: Any) -> str:
    """A name such as "18-55mm f/3.5-5.6", from the ranges of focal length and aperture."""
    values = [_number(value) for value in specification] if type(specification) is tuple else []
    if len(values) != 4 or not all(values):
        return ""
    focal, aperture = (
        "-".join(dict.fromkeys(f"{round(value, 1):g}" for value in pair))
        for pair in (values[:2], values[2:])
    )
    return f"{focal}mm f/{aperture}"


def camera(shot: Shot) -> Any:
    """Lensfun's entry for the camera, or None."""
    found = _database().find_cameras(shot.make, shot.model) if shot.make and shot.model else []
    return found[0] if found else None


def crop_factor(shot: Shot) -> float:
    """Of the frame, which in a crop mode is not the camera's. 0 where it is unknown."""
    own = float(body.crop_factor) if (body := camera(shot)) else 0
    stated = shot.equivalent_focal_length / shot.focal_length if shot.focal_length else 0
    return stated if stated > 1.15 * own else own


def lenses_named(name: str) -> list[Any]:
    """The entries with just this name: one for each size of sensor that it was measured on."""
    return [lens for lens in _database().lenses if lens.model.casefold() == name.casefold()]


def names_like(name: str) -> list[str]:
    return get_close_matches(name, {lens.model for lens in _database().lenses}, cutoff=0)


def candidates(shot: Shot) -> list[str]:
    """The names of the lenses that the shot may have been taken with."""
    if not (body := camera(shot)):
        return []
    built_in = body.mount[:1].islower()  # Lensfun's convention
    if not built_in and not shot.lens:
        return []
    lenses = _database().find_lenses(body, None, None if built_in else shot.lens)
    names = {
        lens.model: _words(lens.model)
        for lens in lenses
        if 0.97 * lens.min_focal <= shot.focal_length <= 1.03 * lens.max_focal
        or (built_in and not lens.max_focal)
        if _has_converter(lens.model) == _has_converter(shot.lens)
    }
    if built_in:
        return list(names)
    if not _words(shot.lens) - {"mm", "f"} - set(re.findall(r"[\d.]+", shot.lens)):
        # Bare numbers fit any maker's lens, and a focal length alone fits unlisted ones too.
        return list(names) if "f" in _words(shot.lens) else []
    # "IS" means the plain one, and not "IS II" or "IS STM".
    plain = [name for name, words in names.items() if all(words <= o for o in names.values())]
    return plain[:1] or list(names)


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+|[\d.]+", name.lower()))


def _has_converter(name: str) -> bool:
    return "+" in name or "with" in _words(name)


@dataclass(frozen=True)
class Optics:
    """A lens at one setting, on a frame of `shape`. An `aperture` of 0 is unknown."""

    name: str
    focal_length: float
    aperture: float
    crop_factor: float
    shape: Shape

    def vignetting(self) -> Op | None:
        """The gain that evens out the corners, if Lensfun has measured it."""
        modifier = self.aperture and self._modifier("calib_vignetting", "VIGNETTING")
        gains = np.ones((*self._nodes, 3), np.float32)
        if not modifier or not modifier.apply_color_modification(gains):
            return None
        down, across = self._spacing
        return Gain(Mesh(gains[None, None, ..., :1].clip(0.1, 16), (0, 0), (down, across)))

    def distortion(self) -> Op | None:
        """The warp that straightens lines and fills the frame, if Lensfun has measured it."""
        modifier = self._modifier("calib_distortion", "DISTORTION", "SCALE")
        if not modifier or (places := modifier.apply_geometry_distortion()) is None:
            return None
        # Lensfun's approximate arithmetic wobbles by pixels, so its radial polynomial is refitted.
        nodes = np.moveaxis(np.indices(self._nodes), 0, -1)
        centre = np.subtract(self.shape, 1) / 2
        own, drawn = (
            np.linalg.norm(each * self._spacing - centre, axis=-1).ravel() / np.hypot(*self.shape)
            for each in (nodes, places[..., ::-1])
        )
        terms = np.linalg.lstsq(own[:, None] ** np.arange(5, 0, -1), drawn)[0]
        return Warp([partial(_drawn_at, terms, self.shape)], self.shape)

    @property
    def _nodes(self) -> Shape:
        last = np.subtract(self.shape, 1)
        rows, columns = (last * (NODES - 1) / max(*last, 1)).round().clip(1).astype(int) + 1
        return int(rows), int(columns)

    @property
    def _spacing(self) -> list[float]:
        return [max(side - 1, 1) / (count - 1) for side, count in zip(self.shape, self._nodes)]

    def _modifier(self, calibration: str, *flags: str) -> Any:
        import lensfunpy

        # A calibration holds for its own sensor and smaller ones. The nearest is best.
        lenses = [
            lens
            for lens in lenses_named(self.name)
            if getattr(lens, calibration) and 0.96 * lens.crop_factor <= self.crop_factor
        ]
        if not lenses:
            return None
        lens = max(lenses, key=lambda lens: lens.crop_factor)
        modifier = lensfunpy.Modifier(lens, self.crop_factor, *self._nodes[::-1])
        modifier.initialize(
            self.focal_length,
            self.aperture,
            FAR,
            targeom=lens.type,
            pixel_format=np.float32,
            flags=sum(lensfunpy.ModifyFlags[flag] for flag in flags),
        )
        return modifier


def _drawn_at(terms: Floats, shape: Shape, y: Floats, x: Floats) -> tuple[Floats, Floats]:
    """`terms` give the stretch by the radius, which is in diagonals of the frame."""
    down, across = y - (shape[0] - 1) / 2, x - (shape[1] - 1) / 2
    share = np.polyval(terms, np.hypot(down, across) / np.hypot(*shape)) - 1
    return y + share * down, x + share * across
