"""The rule on what a command may replace, and the writing of a set of files under that rule.

A file may be replaced if isp wrote it, it is unchanged, and it is the same kind of result of the
same photograph. `overwrite` lifts these conditions. An input is never replaced.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from isp.atomic import PendingFile, check_regular, intercepting, real
from isp.batch import records
from isp.batch.records import Record
from isp.errors import OutputError


@dataclass(frozen=True, eq=False)
class Outputs:
    """A set of files that one piece of work writes, and what they are made from."""

    files: Mapping[Path, str] = field(default_factory=dict)
    """Each file with its kind, in words. A file replaces only one of its own kind."""
    sources: Sequence[Path] = ()
    """The photographs. A result may be replaced by one of the same photographs, or of more."""
    inputs: Sequence[Path] = ()
    """The other files that the work reads, such as the camera file."""
    settings: str = ""
    """From `records.settings_digest`. Only files with the same settings count as finished."""
    former: Mapping[Path, str] = field(default_factory=dict)
    """Files that an earlier run of this set may have had, with their kinds. One that was made from
    other sources or settings is removed, so that the set does not mix two runs."""

    def absolute(self) -> Outputs:
        """A copy with absolute paths, for a process that runs in another folder."""
        return replace(
            self,
            files={path.absolute(): kind for path, kind in self.files.items()},
            sources=[path.absolute() for path in self.sources],
            inputs=[path.absolute() for path in self.inputs],
            former={path.absolute(): kind for path, kind in self.former.items()},
        )

    def finished(self) -> bool:
        """Whether every file is there, unchanged, and made from these sources and settings."""
        if not self.files or not all(path.exists() for path in self.files):
            return False
        sources = _distinct_digests(self.sources)
        return all(
            (record := records.matching(path)) and record[1:] == (kind, sources, self.settings)
            for path, kind in self.files.items()
        )

    @contextmanager
    def writing(
        self, overwrite: bool = False, *, together: bool = True, updating: Path | None = None
    ) -> Iterator[None]:
        """Puts every file that this thread writes through `isp.atomic` in the block under the rule.

        The listed files are checked before the block runs, and every file as it goes into place.
        A refusal raises `OutputError`. A file that is not listed takes the kind of the first.

        With `together`, no file goes into place unless the whole block succeeds. Without, each does
        as soon as it is written, as a checkpoint must. `updating` is a file of the user's that the
        work is asked to edit, and that the rule leaves out.
        """
        # The sources are hashed while the work runs, unless a check needs them sooner.
        with ThreadPoolExecutor(1) as thread, ExitStack() as cleanup:
            sources = thread.submit(_distinct_digests, self.sources).result
            guard, waiting = _Guard(self, sources, overwrite, updating), []
            for path in self.files:
                guard.check(path)
            guard.stale()

            def receive(file: PendingFile) -> None:
                if together:
                    cleanup.callback(file.discard)
                    waiting.append(file)
                else:
                    guard.commit([file])

            with intercepting(receive):
                yield
            guard.commit(waiting)


def protect_inputs(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    """Raises `OutputError` if an output is one of the inputs, however its path is spelt."""
    identities = {_identity(path) for path in inputs} - {None}
    for path in outputs:
        # Resolved first, since the system cannot follow `absent/../input` but a writer will.
        if _identity(real(path)) in identities:
            raise OutputError(f"{path} is an input, and will not be overwritten")


@dataclass(frozen=True)
class _Guard:
    outputs: Outputs
    source_digests: Callable[[], list[str]]
    overwrite: bool
    updating: Path | None

    def check(self, path: Path, verb: str = "replaced") -> Record | None:
        """Raises unless the rule lets `path` go. Returns the record of what it holds now."""
        protect_inputs([*self.outputs.sources, *self.outputs.inputs], [path])
        check_regular(path)
        if not real(path).exists():
            return None
        record = records.matching(real(path))
        if not self.overwrite and (objection := self._objection(path, record)):
            raise OutputError(
                f"{path} {objection}, and is not {verb}: choose another output, or give --overwrite"
            )
        return record

    def stale(self) -> list[Path]:
        """The files of an earlier run that are to be removed. Raises if the rule forbids that."""
        outputs, stale = self.outputs, []
        for path, kind in outputs.former.items():
            if path in outputs.files or not path.is_file():
                continue
            known = records.load(path)
            current = (kind, self.source_digests(), outputs.settings)
            if known and known[0].kind == kind and known[0][1:] != current:
                untouched = self.check(path, "removed with the rest of its set")
                # Even with `overwrite`, a changed file stays, since nothing needs its name.
                stale += [path] if untouched else []
        return stale

    def commit(self, files: Sequence[PendingFile]) -> None:
        # Checked again, since the user or another run may have written while the work ran.
        stale = self.stale()
        previous = {file: self.check(file.path) for file in files if file.path != self.updating}
        # Both versions are on record before any rename, so a kill leaves no unknown file.
        for file, old in previous.items():
            content, kind = records.file_digest(file.partial), self._kind(file.path)
            new = Record(content, kind, self.source_digests(), self.outputs.settings)
            records.store(file.path, [new, old] if old and old.content != content else [new])
        for path in stale:
            records.remove(path)
        for file in files:
            file.commit()

    def _objection(self, path: Path, record: Record | None) -> str | None:
        if record is None:
            return "has changed since isp wrote it" if records.load(path) else "is not isp's output"
        if record.kind != self._kind(path):
            return f"is another kind of output ({record.kind})"
        if not set(record.sources) <= set(self.source_digests()):
            return "is the result of another photograph"
        return None

    def _kind(self, path: Path) -> str:
        kinds = {**self.outputs.former, **self.outputs.files}
        return kinds.get(path) or next(iter(self.outputs.files.values()), "")


def _distinct_digests(paths: Iterable[Path]) -> list[str]:
    return sorted(set(records.file_digests(paths)))


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError, ValueError:
        return None
    return status.st_dev, status.st_ino
