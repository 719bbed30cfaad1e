"""One file of a batch, and one attempt at it, here or on a worker."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from isp.batch import stamps
from isp.engine.devices import sharing_cores
from isp.errors import describe


class Item(NamedTuple):
    source: Path
    outputs: tuple[Path, ...] = ()
    number: int = 0
    """Its place in its set, for work that is seeded by it."""
    stamp: bytes = b""
    """Of the options that its outputs depend on."""

    def finished(self, *settings: Path) -> bool:
        """Whether its outputs, which are only ever whole, have its options and are up to date."""
        if not self.outputs or not all(path.is_file() for path in (self.source, *self.outputs)):
            return False
        changed = max(path.stat().st_mtime for path in (self.source, *settings) if path.is_file())
        return not any(
            path.stat().st_mtime < changed or stamps.contradicts(path, self.stamp)
            for path in self.outputs
        )

    def absolute(self) -> Item:
        outputs = tuple(path.absolute() for path in self.outputs)
        return self._replace(source=self.source.absolute(), outputs=outputs)


class Failure(NamedTuple):
    message: str


def attempt(work: Callable[[Item], Any], jobs: int, item: Item) -> Any:
    """The result or a `Failure`, of one of `jobs` that share the machine."""
    try:
        with sharing_cores(jobs):
            result = work(item)
    except Exception as error:  # whatever one file does, the others go on
        return Failure(describe(error, item.source))
    for path in item.outputs:
        stamps.put(path, item.stamp)
    return result
