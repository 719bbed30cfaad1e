"""Names the outputs of a batch, so that no two inputs share one."""

import os
from collections.abc import Container, Iterable, Sequence
from itertools import count, takewhile
from pathlib import Path

from isp.atomic import real
from isp.batch import records
from isp.errors import OutputError


def names_file(output: str | os.PathLike[str]) -> bool:
    """Whether `-o` names a file: it has a suffix, no closing slash, and is no existing folder."""
    path = Path(output)
    return bool(path.suffix) and not path.is_dir() and os.fspath(output)[-1] not in ("/", os.sep)


def output_paths(places: Sequence[tuple[Path, Path]], ending: str) -> list[Path]:
    """For each pair of an input and a folder, the path `<folder>/<input's stem><ending>`.

    Inputs that would share a path are numbered, as `<stem>-2<ending>`. Each keeps the name that
    already holds its result, so adding or leaving out an input moves no other.
    """
    stems = [folder / source.stem for source, folder in places]
    namesakes: dict[str, list[int]] = {}
    for index, stem in enumerate(stems):
        namesakes.setdefault(_spelling(_numbered(stem, 1, ending)), []).append(index)
    paths: dict[int, Path] = {}
    for indices in namesakes.values():
        numbers = _numbers(stems[indices[0]], ending, len(indices), reserved=namesakes)
        unnamed = []
        for index in indices:
            names = {_numbered(stems[index], number, ending): number for number in numbers}
            if len(names) > 1 and (own := _own_result(places[index][0], names)):
                paths[index] = own
                numbers.remove(names[own])
            else:
                unnamed.append(index)
        paths |= {i: _numbered(stems[i], number, ending) for i, number in zip(unnamed, numbers)}
    return [paths[index] for index in range(len(places))]


def plot_path(sources: Sequence[Path], ending: str, overwrite: bool = False) -> Path:
    """The default path of a plot, `<first source's stem><ending>` in the current folder.

    It is numbered where that name holds another file, since a plot that nobody asked for by name
    should not fail a command.
    """
    digests = set(records.file_digests(sources))

    def is_free(path: Path) -> bool:
        record = records.matching(path)
        return set(record.sources) <= digests if record else not path.exists()

    names = (_numbered(Path(sources[0].stem), number, ending) for number in count(1))
    return next(path for path in names if overwrite or is_free(path))


def check_distinct(outputs: Iterable[Path]) -> None:
    """Raises `OutputError` if two outputs are the same file."""
    seen = set()
    for path in outputs:
        if (spelling := _spelling(path)) in seen:
            raise OutputError(f"{path} is named for two outputs")
        seen.add(spelling)


def _numbers(stem: Path, ending: str, least: int, reserved: Container[str]) -> list[int]:
    """The first `least` numbers that a stem may take, and any after them that are in use."""
    free = (n for n in count(1) if n == 1 or _spelling(_numbered(stem, n, ending)) not in reserved)
    numbers = [next(free) for _ in range(least)]
    return [*numbers, *takewhile(lambda n: _numbered(stem, n, ending).exists(), free)]


def _own_result(source: Path, candidates: Iterable[Path]) -> Path | None:
    known = {path: found[0] for path in candidates if (found := records.load(path))}
    digest = records.file_digests([source]) if known else []
    return next((path for path, record in known.items() if record.sources == digest), None)


def _numbered(stem: Path, number: int, ending: str) -> Path:
    return Path(f"{stem}{f'-{number}' if number > 1 else ''}{ending}")


def _spelling(path: Path) -> str:
    # Without regard to case, as on macOS and Windows.
    return str(real(path)).casefold()
