"""The files that folders and wildcards stand for."""

import glob
from collections.abc import Collection, Iterable
from pathlib import Path

from isp.errors import InputError

VENDORS = (
    "3fr arw cr2 cr3 crw dcr erf fff iiq kdc mef mos mrw nef nrw orf pef raf rw2 rwl sr2 srf srw"
)
RAW_SUFFIXES = frozenset(f".{name}" for name in ["dng", "raw", "bin", *VENDORS.split()])
PLAIN_SUFFIXES = frozenset({".npy", ".png", ".tif", ".tiff", ".pgm"})


def find_files(places: Iterable[Path], *kinds: Collection[str]) -> dict[Path, Path]:
    """Each file, with the subfolder of its place that it lies in.

    A folder stands for its files, and its subfolders', of the first of these kinds of suffix that
    it holds. A file that is missing is kept, to fail by itself, unless all are.
    """
    found: dict[Path, Path] = {}
    for place in (match for given in places for match in _matches(given)):
        found |= _inside(place, kinds) if place.is_dir() else {place: Path()}
    if found and not any(path.exists() for path in found):
        raise InputError(f"{next(iter(found))}: no such file or folder")
    return found


def _matches(place: Path) -> list[Path]:
    # A name such as photo[1].dng is first of all itself.
    if place.exists():
        return [place]
    return sorted(map(Path, glob.glob(str(place), recursive=True))) or [place]  # noqa: PTH207


def _inside(folder: Path, kinds: tuple[Collection[str], ...]) -> dict[Path, Path]:
    within = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    visible = [path for path in within if not any(part.startswith(".") for part in path.parts)]
    for suffixes in kinds:
        if chosen := [path for path in visible if path.suffix.lower() in suffixes]:
            return {folder / path: path.parent for path in chosen}
    wanted = " ".join(sorted(suffix for suffixes in kinds for suffix in suffixes))
    raise InputError(f"{folder}: the folder holds no file that ends in {wanted}")
