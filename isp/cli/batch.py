"""Runs a batch for a command: shows its progress, and reports the files that fail."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import typer

from isp.atomic import remove_partials
from isp.batch import cluster, local
from isp.batch.destinations import numbered
from isp.batch.item import Failure, Item
from isp.cli.console import complain, note, progress


@dataclass
class Batch:
    jobs: int | None = None
    scheduler: str | None = None
    failed: list[Path] = field(default_factory=list)
    total: int = 0

    def run(self, work: Callable[[Item], Any], items: Sequence[Item]) -> Iterator[tuple[Item, Any]]:
        """Each item with its result. One that fails is reported, and joins `failed`."""
        self.total += len(items)
        outcomes = (
            cluster.outcomes(self.scheduler, work, items, note)
            if self.scheduler
            else local.outcomes(self.jobs, work, items)
        )
        for item, outcome in progress(outcomes, len(items)):
            if isinstance(outcome, Failure):
                complain(outcome.message)
                self.failed.append(item.source)
            else:
                yield item, outcome
        remove_partials(path for item in items for path in item.outputs)

    @staticmethod
    def unfinished(items: Sequence[Item], *settings: Path | None) -> list[Item]:
        """What is left to do. `settings` are the files that every output depends on."""
        unsure = numbered({i.source: i.outputs[0] for i in items})
        left = [i for i in items if i.source in unsure or not i.finished(*filter(None, settings))]
        note(f"skipping {len(items) - len(left)} of {len(items)} files that have their results")
        return left

    def conclude(self) -> None:
        """Lists the failures once more, and ends the command with the status that says so."""
        if self.failed and self.total > 1:
            names = ", ".join(map(str, self.failed))
            complain(f"{len(self.failed)} of {self.total} files failed: {names}")
        if self.failed:
            raise typer.Exit(1)
