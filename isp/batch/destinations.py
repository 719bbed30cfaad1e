"""Chooses where each result goes, so that none replaces an input or another result."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path

from isp.atomic import real
from isp.errors import OutputError


def destinations(inputs: Mapping[Path, Path], output: str | None, ending: str) -> list[Path]:
    """`output` is a file or a folder. There, a name is an input's subfolder, stem and `ending`."""
    place = Path(output) if output else None
    if output and place and place.suffix and not place.is_dir() and output[-1] not in ("/", os.sep):
        if len(inputs) > 1:
            raise OutputError(
                f"{len(inputs)} inputs cannot go into the one file {place}: give a folder"
            )
        return [place]
    used, paths = set(), []
    for source, subfolder in inputs.items():
        stem = (place / subfolder if place else source.parent) / source.stem
        names = (Path(f"{stem}{f'-{n}' if n > 1 else ''}{ending}") for n in count(1))
        paths.append(next(name for name in names if _spelling(name) not in used))
        used.add(_spelling(paths[-1]))
    return paths


def numbered(outputs: Mapping[Path, Path]) -> set[Path]:
    """The inputs whose outputs' names depend on their order, since they share a stem."""
    stems = {source: _spelling(output.parent / source.stem) for source, output in outputs.items()}
    counts = Counter(stems.values())
    return {source for source, stem in stems.items() if counts[stem] > 1}


def protect_inputs(inputs: Iterable[Path | None], outputs: Iterable[Path]) -> None:
    """Refuses to write over an input, however its path is spelt."""
    sources = {_identity(source) for source in inputs if source and source.exists()}
    for path in outputs:
        # Resolved first, since the system cannot follow `absent/../input` but a writer will.
        if real(path).exists() and _identity(real(path)) in sources:
            raise OutputError(f"{path} is an input, and will not be overwritten")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _spelling(path: Path) -> str:
    # Without regard to case, as on macOS and Windows.
    return str(real(path)).casefold()
