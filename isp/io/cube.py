"""Reads colour look-up tables from .cube files, as Adobe specifies and Resolve writes them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from isp.arrays import Floats
from isp.errors import InputError

MAX_BYTES = 500_000_000
MAX_SIZES = {1: 65536, 3: 256}


class Table(NamedTuple):
    """One table of a file, over evenly spaced inputs."""

    values: Floats
    """Output RGB, shaped (size, 3), or (size, size, size, 3) by blue, green and red."""
    domain: Floats
    """The least and the greatest input of each channel, shaped (2, 3)."""


def read(path: Path) -> list[Table]:
    """Return a file's tables in the order in which they apply: a 1D one, a 3D one, or both."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it exceeds the limit of {MAX_BYTES:,} bytes")
        return _tables(path.read_text("utf-8-sig", errors="replace"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"{path}: not a usable .cube file: {error}") from error


def _tables(text: str) -> list[Table]:
    keywords: dict[str, list[str]] = {}
    rows: list[list[float]] = []
    for number, line in enumerate(text.splitlines(), 1):
        words = line.partition("#")[0].split()
        if words and words[0][0].isalpha() and not rows:
            keywords[words[0].upper()] = words[1:]
        elif words:
            rows.append(_numbers(words, 3, f"line {number}"))
    sizes = {
        axes: int(_numbers(keywords[key], 1, key)[0])
        for axes in MAX_SIZES
        if (key := f"LUT_{axes}D_SIZE") in keywords
    }
    if not sizes:
        raise ValueError("it has no LUT_3D_SIZE or LUT_1D_SIZE")
    for axes, size in sizes.items():
        if not 2 <= size <= MAX_SIZES[axes]:
            raise ValueError(f"LUT_{axes}D_SIZE is {size}, not from 2 to {MAX_SIZES[axes]}")
    counts = [size**axes for axes, size in sizes.items()]
    if len(rows) != sum(counts):
        raise ValueError(f"its size calls for {sum(counts)} rows of values, but it has {len(rows)}")
    parts = np.split(np.array(rows, np.float32), counts[:-1])
    return [
        Table(part.reshape(*[size] * axes, 3), _domain(keywords, axes))
        for part, (axes, size) in zip(parts, sizes.items())
    ]


def _domain(keywords: dict[str, list[str]], axes: int) -> Floats:
    key = f"LUT_{axes}D_INPUT_RANGE"
    ends = zip(("DOMAIN_MIN", "DOMAIN_MAX"), _numbers(keywords.get(key, ["0", "1"]), 2, key))
    domain = np.array(
        [_numbers(keywords.get(end, [str(usual)] * 3), 3, end) for end, usual in ends]
    )
    if (domain[1] - domain[0] < 1e-9).any():
        raise ValueError("its least input is not below its greatest")
    return domain


def _numbers(words: list[str], count: int, place: str) -> list[float]:
    try:
        numbers = [number for number in map(float, words) if abs(number) <= 1e9]
    except ValueError:
        numbers = []
    if not count == len(numbers) == len(words):
        raise ValueError(f"{place} must hold {count} finite number{'s' * (count > 1)}")
    return numbers
