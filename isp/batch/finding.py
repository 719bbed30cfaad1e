"""Finds the files that folders and wildcards stand for."""

import glob
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from os import PathLike
from pathlib import Path

from isp.atomic import real
from isp.errors import InputError

VENDORS = (
    "3fr arw cr2 cr3 crw dcr erf fff iiq kdc mef mos mrw nef nrw orf pef raf rw2 rwl sr2 srf srw"
)
RAW_SUFFIXES = frozenset(f".{name}" for name in f"dng raw bin fits fit fts ser {VENDORS}".split())
PLAIN_SUFFIXES = frozenset({".npy", ".png", ".tif", ".tiff", ".pgm"})

type PathName = str | PathLike[str]
type Places = PathName | Iterable[PathName]
"""One or more files, folders or wildcards."""


def as_paths(places: Places) -> list[Path]:
    """One place or several, as a list of paths."""
    return [Path(places)] if isinstance(places, str | PathLike) else list(map(Path, places))


def find_files(
    places: Places, *kinds: Collection[str], leave_out: Callable[[Path], bool] = lambda _: False
) -> dict[Path, Path]:
    """Maps each file that `places` stand for to its subfolder within its place.

    `kinds` are sets of suffixes. A folder stands for its files, and its subfolders', of the first
    kind that it holds. Files for which `leave_out` is true are dropped, unless no other is left.
    A missing file or an unreadable subfolder is kept, so that it fails by name, unless all are
    missing.
    """
    found: dict[Path, Path] = {}
    for place in (match for given in as_paths(places) for match in _matches(given)):
        found |= _inside(place, kinds, leave_out) if place.is_dir() else {place: Path()}
    if not found:
        raise InputError("no input was given")
    if not any(path.exists() for path in found):
        raise InputError(f"{next(iter(found))}: no such file or folder")
    return {path: subfolder for path, subfolder in found.items() if not leave_out(path)} or found


def by_numbers(path: Path) -> list[str]:
    """A key for sorting that puts frame2 before frame10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(24), part) for part in path.parts]


def in_frame_order(files: list[Path]) -> list[Path]:
    """Numbered files by their numbers, if they came in alphabetical order, as from a wildcard."""
    stems = {re.sub(r"\d+", "", str(path)) for path in files}
    return sorted(files, key=by_numbers) if len(stems) == 1 and files == sorted(files) else files


def _matches(place: Path) -> list[Path]:
    # A name such as photo[1].dng is first of all itself.
    if place.exists():
        return [place]
    return sorted(map(Path, glob.glob(str(place), recursive=True))) or [place]  # noqa: PTH207


def _inside(
    folder: Path, kinds: tuple[Collection[str], ...], leave_out: Callable[[Path], bool]
) -> dict[Path, Path]:
    unreadable: list[Path] = []
    files = sorted(_walk(folder, unreadable))
    for candidates in [path for path in files if not leave_out(path)], files:
        for suffixes in kinds:
            if chosen := [path for path in candidates if path.suffix.lower() in suffixes]:
                return {path: path.parent.relative_to(folder) for path in chosen + unreadable}
    if unreadable:
        return dict.fromkeys(unreadable, Path())
    wanted = " ".join(sorted(suffix for suffixes in kinds for suffix in suffixes))
    raise InputError(f"{folder}: the folder holds no file that ends in {wanted}")


def _walk(root: Path, unreadable: list[Path]) -> Iterator[Path]:
    """Yields the files below `root` that are not hidden. A linked folder is entered once."""
    tops, entered = [root], {real(root)}
    for top in tops:
        for folder, subfolders, names in top.walk(on_error=lambda e: unreadable.append(_path(e))):
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            subfolders[:] = [name for name in subfolders if real(folder / name) not in entered]
            for path in (folder / name for name in sorted(names) if not name.startswith(".")):
                if path.is_file() or (path.suffix and not path.exists()):
                    yield path
                elif not path.exists():  # perhaps a link to a disk that is not mounted
                    unreadable.append(path)
                elif path.is_dir() and _is_new(real(path), real(root), entered):
                    tops.append(path)
                    entered.add(real(path))


def _is_new(target: Path, root: Path, entered: set[Path]) -> bool:
    """Whether a link leads neither into a folder that is searched already, nor above the root."""
    return not root.is_relative_to(target) and not any(map(target.is_relative_to, entered))


def _path(error: OSError) -> Path:
    return Path(error.filename)
