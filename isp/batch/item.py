"""One input of a batch, and the attempt at it on this machine or on a worker."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from isp.batch.outputs import Outputs
from isp.engine.devices import sharing_cores
from isp.errors import describe


class Item(NamedTuple):
    """One input, and the files that the work on it writes."""

    source: Path
    outputs: Outputs = Outputs()
    number: int = 0
    """The input's place in its set, from 0, for work that is seeded by it."""

    @property
    def output(self) -> Path:
        """The first of the output files, which is the main result."""
        return next(iter(self.outputs.files))

    def absolute(self) -> Item:
        """A copy with absolute paths, for a process that runs in another folder."""
        return self._replace(source=self.source.absolute(), outputs=self.outputs.absolute())


class Outcome[Result](NamedTuple):
    """How the work on one item ended."""

    item: Item
    result: Result | None = None
    """What the work returned, unless it failed or was skipped."""
    error: str | None = None
    """The cause of a failure, in one line that names the input."""
    skipped: bool = False
    """Whether an earlier run had finished the item."""


@dataclass(frozen=True)
class Attempt[Result]:
    """The work of a batch, with its options. It can be pickled and sent to a worker."""

    work: Callable[[Item], Result]
    resume: bool
    overwrite: bool
    fatal: tuple[type[Exception], ...]

    def __call__(self, jobs: int, item: Item) -> Outcome[Result]:
        """Does one item, as one of `jobs` that share the machine's cores."""
        try:
            # Or an unreadable input would be refused as another photograph.
            item.source.open("rb").close()
            if self.resume and item.outputs.finished():
                return Outcome(item, skipped=True)
            with sharing_cores(jobs), item.outputs.writing(self.overwrite):
                return Outcome(item, self.work(item))
        except self.fatal:
            raise
        except Exception as error:  # whatever one file does, the others go on
            return Outcome(item, error=describe(error, item.source))
