"""Colour filter arrays as values."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from isp.arrays import Floats, Indices
from isp.errors import SettingsError, unknown
from isp.grid.region import Region, Shape

COLOURS = "RGB"
ORDERS = ("RGGB", "GRBG", "GBRG", "BGGR")
BLOCKS = {"bayer": 1, "quad": 2, "nona": 3, "qxq": 4}
OTHER_TILES = {"xtrans": "GGRGGB/GGBGGR/BRGRBG/GGBGGR/GGRGGB/RBGBRG"}
NAMES = (*BLOCKS, *OTHER_TILES)
ALIASES = {"tetra": "quad", "hexadeca": "qxq", "x-trans": "xtrans"}
MAX_PERIOD = 16


def is_mono(spec: object) -> bool:
    """Return whether a CFA's spec says that the sensor has no colour filter."""
    return str(spec).strip().lower() in ("mono", "monochrome")


@dataclass(frozen=True)
class CFA:
    """A tile of colours that repeats from a frame's top left corner.

    >>> CFA.parse("quad:GRBG").rows
    ('GGRR', 'GGRR', 'BBGG', 'BBGG')
    >>> CFA.parse("bayer").shifted(0, 1)
    CFA('bayer:GRBG')
    """

    rows: tuple[str, ...]

    @classmethod
    def parse(cls, spec: str | CFA) -> CFA:
        """From a name (`quad`), a name and order (`quad:GRBG`), or rows (`RG/GB`)."""
        if isinstance(spec, CFA):
            return spec
        text = "".join(str(spec).split()).upper()
        if "/" in text:
            return cls._from_rows(text.split("/"))
        name, _, order = (f"BAYER:{text}" if text in ORDERS else text).partition(":")
        name = ALIASES.get(name.lower(), name.lower())
        if name in OTHER_TILES and not order:
            return cls.parse(OTHER_TILES[name])
        if name not in BLOCKS:
            raise SettingsError(unknown("CFA", spec, [*NAMES, *ALIASES]))
        if order and order not in ORDERS:
            raise SettingsError(unknown("colour order", order, ORDERS))
        return cls.blocks(BLOCKS[name], order or "RGGB")

    @staticmethod
    def is_bare_name(spec: str) -> bool:
        """Whether `spec` names a pattern without its colour order."""
        return spec.strip().lower() in (*NAMES, *ALIASES)

    @classmethod
    def blocks(cls, block: int, order: str = "RGGB", offset: Shape = (0, 0)) -> CFA:
        """Bayer in blocks. `order` starts at the block, whole or cut, that holds pixel (0, 0)."""
        rows = ["".join(colour * block for colour in pair) for pair in (order[:2], order[2:])]
        whole = cls((rows[0],) * block + (rows[1],) * block)
        return whole.shifted(-offset[0] % block, -offset[1] % block)

    @classmethod
    def from_tile(cls, tile: ArrayLike) -> CFA:
        """From colour indices (0 red, 1 green, 2 blue), reduced to the shortest period."""
        colours = np.asarray(tile)
        height, width = (
            next(n for n in range(1, size + 1) if (np.roll(colours, n, axis) == colours).all())
            for axis, size in enumerate(colours.shape)
        )
        return cls(tuple("".join(COLOURS[c] for c in row[:width]) for row in colours[:height]))

    @classmethod
    def _from_rows(cls, rows: list[str]) -> CFA:
        text = "/".join(rows)
        if len({len(row) for row in rows}) > 1:
            raise SettingsError(f"the rows of the CFA {text} differ in length")
        if max(len(rows), len(rows[0])) > MAX_PERIOD:
            raise SettingsError(f"the CFA exceeds the limit of {MAX_PERIOD} pixels a side")
        if set("".join(rows)) != set(COLOURS):
            raise SettingsError(f"the CFA {text} must hold R, G and B, and no other colour")
        return cls.from_tile(cls(tuple(rows)).tile)

    @cached_property
    def tile(self) -> Indices:
        """One period, as colour indices."""
        return np.array([[COLOURS.index(colour) for colour in row] for row in self.rows])

    @cached_property
    def masks(self) -> Floats:
        """One period, shaped (rows, columns, 3): 1 where the colour is measured."""
        return np.eye(3, dtype=np.float32)[self.tile]

    @property
    def period(self) -> Shape:
        """The rows and columns of the repeating tile, in photosites."""
        return len(self.rows), len(self.rows[0])

    def shifted(self, down: int, across: int) -> CFA:
        """The CFA of a crop that starts at this row and column."""
        y, x = down % self.period[0], across % self.period[1]
        return CFA(tuple(row[x:] + row[:x] for row in self.rows[y:] + self.rows[:y]))

    def phases(self) -> Iterator[CFA]:
        """Each different crop of this pattern."""
        return iter(dict.fromkeys(self.shifted(y, x) for y, x in np.ndindex(self.period)))

    @property
    def name(self) -> str | None:
        """The name of the pattern, whatever its phase, if it has one."""
        return _identified(self)[0]

    @property
    def block(self) -> int | None:
        """Photosites along the side of a block, where the tile is Bayer in blocks."""
        return BLOCKS.get(self.name or "")

    @property
    def origin(self) -> Shape:
        """Where the named pattern starts in its standard phase (RGGB, at a block corner)."""
        return _identified(self)[1]

    @property
    def offset(self) -> Shape:
        """The row and column of the first block corner."""
        block = self.block or 1
        return self.origin[0] % block, self.origin[1] % block

    @property
    def order(self) -> str | None:
        """The colours of the first four blocks, whole or cut."""
        block = self.block
        return "".join(self.rows[y][x] for y in (0, block) for x in (0, block)) if block else None

    def nearest_bayer(self) -> CFA:
        """The Bayer pattern that agrees with this one at the most sites."""
        grid = Region.whole((2 * self.period[0], 2 * self.period[1])).grid
        own = grid.repeat(self.tile)
        choices = [CFA.parse(order) for order in (self.order or "RGGB", *ORDERS)]
        return max(choices, key=lambda bayer: int((grid.repeat(bayer.tile) == own).sum()))

    def pick(self, per_colour: ArrayLike) -> Floats:
        """One period, shaped (rows, columns, 1), of the value for each site's colour."""
        return np.asarray(per_colour, np.float32)[self.tile][..., None]

    def averaged(self, mosaic: Floats) -> Floats:
        """Each whole period of a 2-D mosaic as one RGB pixel."""
        (height, width), weights = self.period, self.masks / self.masks.sum((0, 1))
        rows, columns = len(mosaic) // height, mosaic.shape[1] // width
        cells = mosaic[: rows * height, : columns * width].reshape(rows, height, columns, width)
        return np.tensordot(cells, weights, ((1, 3), (0, 1)))

    def remap_colours(self, tile: Any, to: CFA) -> Any:
        """A tile of values for this CFA's colours, laid on the same colours of `to`.

        The tile is shaped (rows, columns, ...). The two greens of a block pattern stay apart. A
        tile that varies within a colour belongs to photosites, and is returned as it is.
        """
        grid = Region.whole(tuple(np.lcm(self.period, tile.shape[:2]))).grid
        sites, channels = grid.repeat(tile), grid.repeat(self._channels)
        groups = [sites[channels == channel] for channel in range(channels.max() + 1)]
        if (tile == tile[:1, :1]).all() or any((group != group[0]).any() for group in groups):
            return tile
        red, green, blue, *other = (group[0] for group in groups)
        second = other[0] if other else green
        first = green if to.block else (green + second) / 2
        return np.stack([red, first, blue, second])[to._channels]

    @property
    def _channels(self) -> Indices:
        """`tile`, with 3 for the greens in the blue rows of a block pattern."""
        in_blue_row = (self.tile == 2).any(1, keepdims=True)
        return np.where((self.tile == 1) & in_blue_row, 3, self.tile) if self.block else self.tile

    def __str__(self) -> str:
        if self.block and self.offset == (0, 0):
            return f"{self.name}:{self.order}"
        return self.name if self.name and self.origin == (0, 0) else "/".join(self.rows)

    def __repr__(self) -> str:
        return f"CFA('{self}')"

    def describe(self) -> str:
        """For people: the name, order and phase."""
        if self.block and self.offset != (0, 0):
            return "{}:{}, blocks from row {}, column {}".format(
                self.name, self.order, *self.offset
            )
        return f"{self.name} ({self})" if self.name and "/" in str(self) else str(self)


def _identified(cfa: CFA) -> tuple[str | None, Shape]:
    return _named_phases().get(cfa, (None, (0, 0)))


@cache
def _named_phases() -> dict[CFA, tuple[str, Shape]]:
    """For each phase of each named pattern, the name, and where the standard phase starts."""
    phases: dict[CFA, tuple[str, Shape]] = {}
    for name in NAMES:
        named = CFA.parse(name)
        for y, x in np.ndindex(named.period):
            phases.setdefault(named.shifted(-y, -x), (name, (y, x)))
    return phases
