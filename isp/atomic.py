"""Writes a file whole or not at all."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from os import fsencode, urandom
from os.path import realpath
from pathlib import Path
from zlib import crc32

from isp.errors import IspError, OutputError

_unfinished: set[Path] = set()


def real(path: Path) -> Path:
    """Where a write lands. Unlike `Path.resolve`, it does not raise at a loop of links."""
    return Path(realpath(path))


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` once the block ends well."""
    partial = None
    try:
        target = real(path)
        if target.exists() and not target.is_file():
            raise OutputError(f"cannot write {path}: it is a folder or a device")
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f"{_prefix(target)}-{urandom(6).hex()}.partial")
        _unfinished.add(partial)
        yield partial
        with suppress(OSError):  # a private file stays private
            shutil.copymode(target, partial)
        partial.replace(target)
    except IspError:
        raise
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if partial:
            _remove([partial])
            _unfinished.discard(partial)


def write_whole(path: Path, content: bytes | str) -> None:
    """Text is written as UTF-8."""
    with atomically(path) as partial:
        partial.write_bytes(
            content.encode(errors="replace") if isinstance(content, str) else content
        )


def abandon() -> None:
    """Removes what any thread has half written, for a process that is about to end."""
    _remove(list(_unfinished))


def remove_partials(targets: Iterable[Path]) -> None:
    """Removes what a killed process left of its attempts at these files."""
    wanted = {(target.parent, _prefix(target)) for target in map(real, targets)}
    for folder in {folder for folder, _ in wanted}:
        left = folder.glob(".*.partial")
        _remove(path for path in left if (folder, path.name.partition("-")[0]) in wanted)


def _prefix(target: Path) -> str:
    return f".{crc32(fsencode(target.name)):08x}"


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            path.unlink()
