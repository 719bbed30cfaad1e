"""The kinds of value that camera files and stages share, each with its checks."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from isp.model.frame import MAX_PIXELS

LARGEST_GAIN_TILE = 256


def _rectangular(rows: Any) -> Any:
    try:
        if np.array(rows, float).size:
            return rows
    except ValueError:
        pass
    raise ValueError("the rows must be equally long, and not empty")


def _invertible(rows: Any) -> Any:
    if np.linalg.cond(rows) > 1e6:
        raise ValueError("the matrix is singular")
    return rows


def _rising(points: Any) -> Any:
    if len(points) < 2 or (np.diff(points, axis=0) <= [1e-9, -1e-9]).any():
        raise ValueError("give two points or more, each further on than the last and no lower")
    return points


def _small(rows: Any) -> Any:
    if max(np.shape(rows)) > LARGEST_GAIN_TILE:
        raise ValueError(f"a tile has at most {LARGEST_GAIN_TILE} rows and columns")
    return rows


def _existing_file(name: object, info: ValidationInfo) -> str:
    """The name as seen from the current folder. The context is the folder of the YAML file."""
    for path in Path(info.context or "", str(name)), Path(str(name)).expanduser():
        if path.is_file():
            return str(path)
    raise ValueError(f"{name}: no such file")


# Bounds far beyond any camera, within which float32 cannot overflow.
type Factor = Annotated[float, Field(ge=1e-4, le=1e4)]
"""A positive gain or ratio."""
type Signed = Annotated[float, Field(ge=-1e4, le=1e4)]
"""A number of either sign."""
type Variance = Annotated[float, Field(ge=0, le=1e4)]
"""A noise variance, on the scale where white is 1."""
type Code = Annotated[float, Field(ge=-(2**32), le=2**32)]
"""A level in sensor codes."""
type White = Annotated[float, Field(ge=1e-9, le=2**32)]
"""A white level in sensor codes."""
type SensorGain = Annotated[float, Field(ge=1e-4, le=1e6)]
"""A sensor's gain, where ISO 100 is 1."""
type Share = Annotated[float, Field(ge=0, le=1)]
"""A part of the whole, from 0 to 1."""
type LeakShare = Annotated[float, Field(ge=-0.1, le=0.1)]
"""The share of a photosite's light that comes through one neighbour's filter."""
type Enlargement = Annotated[float, Field(ge=-0.01, le=0.01)]
"""The share by which one colour's picture is larger than green's."""
type Position = Annotated[int, Field(ge=0, le=MAX_PIXELS)]
"""A row, column or length in pixels."""

type Gains = tuple[Factor, Factor, Factor]
"""Gains for red, green and blue."""
type Row = tuple[Signed, Signed, Signed]
"""One row of a colour matrix."""
type ColourMatrix = Annotated[tuple[Row, Row, Row], AfterValidator(_invertible)]
"""An invertible 3x3 matrix, row by row."""
type GainTile = Annotated[list[list[Factor]], AfterValidator(_rectangular), AfterValidator(_small)]
"""A gain for each photosite of a repeating tile, (rows, columns)."""
type BlockGainValues = GainTile | Annotated[list[list[GainTile]], AfterValidator(_rectangular)]
"""One tile of gains, or a grid of tiles that spans the frame."""
type ShadingGrid = Annotated[list[list[Gains]], AfterValidator(_rectangular)]
"""RGB gains on a grid that spans the frame, (rows, columns, 3)."""
type Black = Code | list[Code] | Annotated[list[list[Code]], AfterValidator(_rectangular)]
"""A black level in sensor codes: one value, a list of them, or a tile of rows."""
type Leaks = LeakShare | tuple[LeakShare, LeakShare]
"""One leak, or one for the neighbours above and below and one for those beside."""
type Enlargements = Enlargement | tuple[Enlargement, Enlargement]
"""One enlargement, or (a, b) for a + b x radius squared, with the corners at a radius of 1."""
type Place = tuple[Position, Position]
"""A photosite's row and column."""
type FileName = Annotated[str, BeforeValidator(_existing_file)]
"""A file that lies beside the YAML file that names it, or else in the current folder."""
type CurvePoints = Annotated[list[tuple[Signed, Signed]], AfterValidator(_rising)]
"""The (input, output) points of a curve that never falls."""
