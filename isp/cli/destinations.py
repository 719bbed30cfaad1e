"""Chooses where each result goes, so that none replaces an input or another result."""

import os
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from isp.errors import OutputError


def destinations(inputs: list[Path], output: str | None, ending: str) -> list[Path]:
    """`output` is a file or a folder. In a folder, a name is an input's stem and `ending`."""
    place = Path(output) if output else None
    if output and place and place.suffix and not place.is_dir() and output[-1] not in ("/", os.sep):
        if len(inputs) > 1:
            raise OutputError(
                f"{len(inputs)} inputs cannot go into the one file {place}: give a folder"
            )
        paths = [place]
    else:
        paths = _distinct([(place or source.parent) / source.stem for source in inputs], ending)
    spare(inputs, paths)
    return paths


def spare(inputs: list[Path], outputs: Iterable[Path]) -> None:
    """Refuses to write over an input, however its path is spelt."""
    sources = {_identity(source) for source in inputs if source.exists()}
    for path in outputs:
        if path.exists() and _identity(path) in sources:
            raise OutputError(f"{path} is an input, and will not be overwritten")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _distinct(stems: list[Path], ending: str) -> list[Path]:
    # Without regard to case, as on macOS and Windows.
    used, paths = set(), []
    for stem in stems:
        names = (Path(f"{stem}{f'-{n}' if n > 1 else ''}{ending}") for n in count(1))
        paths.append(next(name for name in names if str(name.resolve()).casefold() not in used))
        used.add(str(paths[-1].resolve()).casefold())
    return paths
