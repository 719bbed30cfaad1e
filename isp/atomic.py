"""Writes a file whole or not at all: under a hidden name first, then renamed into place."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from os import fsencode, urandom
from os.path import realpath
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from isp.errors import IspError, OutputError


class PendingFile(NamedTuple):
    """A file whose new content waits under a hidden name."""

    path: Path
    """The file's name, as the writer gave it."""
    partial: Path
    """The hidden file that holds the content."""

    def commit(self) -> None:
        """Renames the hidden file into place, with the permissions of the file it replaces."""
        target = real(self.path)
        with suppress(OSError):  # a private file stays private
            shutil.copymode(target, self.partial)
        with _naming_failures(self.path):
            self.partial.replace(target)
        _unfinished.discard(self.partial)

    def discard(self) -> None:
        """Removes the hidden file, unless it was committed."""
        _remove([self.partial])
        _unfinished.discard(self.partial)


type Receiver = Callable[[PendingFile], None]

_unfinished: set[Path] = set()
_receiver: ContextVar[Receiver] = ContextVar("receiver", default=PendingFile.commit)


def real(path: Path) -> Path:
    """The absolute path with links followed. Unlike `Path.resolve`, a loop does not raise."""
    return Path(realpath(path))


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yields a hidden path to write to, which replaces `path` if the block ends without error.

    A write that fails raises `OutputError`, with `path` and the system's cause.
    """
    target = real(path)
    pending = PendingFile(path, target.parent / f"{_prefix(target)}-{urandom(6).hex()}.partial")
    try:
        with _naming_failures(path):
            check_regular(path)
            target.parent.mkdir(parents=True, exist_ok=True)
            _unfinished.add(pending.partial)
            try:
                yield pending.partial
            except OSError as error:
                if error.errno is None and not isinstance(error, IspError):
                    _check_room(pending.partial, 1 << 20)
                raise
            _check_room(pending.partial, 1)
            _receiver.get()(pending)
    except BaseException:
        pending.discard()
        raise


@contextmanager
def intercepting(receiver: Receiver = PendingFile.commit) -> Iterator[None]:
    """Hands each file that this thread writes in the block to `receiver`, to commit or discard."""
    token = _receiver.set(receiver)
    try:
        yield
    finally:
        _receiver.reset(token)


def write_whole(path: Path, content: bytes | str) -> None:
    """Writes bytes, or text as UTF-8, to a file atomically."""
    with atomically(path) as partial:
        partial.write_bytes(
            content.encode(errors="replace") if isinstance(content, str) else content
        )


def check_regular(path: Path) -> None:
    """Raises `OutputError` if `path` exists and is no regular file, so cannot be replaced."""
    if (target := real(path)).exists() and not target.is_file():
        raise OutputError(f"cannot write {path}: it is a folder or a device")


def abandon() -> None:
    """Removes the hidden files of every thread, for a process that is about to end."""
    _remove(list(_unfinished))


def remove_partials(targets: Iterable[Path]) -> None:
    """Removes the hidden files that a killed process left while it wrote these files."""
    wanted = {(target.parent, _prefix(target)) for target in map(real, targets)}
    for folder in {folder for folder, _ in wanted}:
        left = folder.glob(".*.partial")
        _remove(path for path in left if (folder, path.name.partition("-")[0]) in wanted)


@contextmanager
def _naming_failures(path: Path) -> Iterator[None]:
    try:
        yield
    except IspError:
        raise
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror or error}") from error


def _check_room(partial: Path, count: int) -> None:
    """Raises the system's error if the file cannot grow by `count` bytes.

    On a full disk, NumPy's `tofile` gives no cause, and loses its last buffer without any error.
    """
    if partial.exists():
        with partial.open("ab") as file:
            size = file.tell()
            file.write(bytes(count))
            file.truncate(size)


def _prefix(target: Path) -> str:
    return f".{crc32(fsencode(target.name)):08x}"


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            path.unlink()
