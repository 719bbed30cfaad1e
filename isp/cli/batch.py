"""Shows a batch on the terminal: its progress, its results and the files that fail."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import typer

from isp.batch.item import Item, Outcome
from isp.batch.runner import Batch
from isp.cli.console import complain, note, progress


def terminal_batch(
    jobs: int | None = None,
    scheduler: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    show: Callable[[Item, Any], None] | None = None,
) -> Batch:
    """A batch that has a progress bar, names each failure, and passes each result to `show`."""

    def report(outcomes: Iterable[Outcome[Any]], total: int) -> Iterator[Outcome[Any]]:
        for outcome in progress(outcomes, total):
            if outcome.error:
                complain(outcome.error)
            elif show and not outcome.skipped:
                show(outcome.item, outcome.result)
            yield outcome

    return Batch(
        jobs=jobs,
        scheduler=scheduler,
        resume=resume,
        overwrite=overwrite,
        progress=report,
        steps=progress,
        note=note,
    )


def conclude(outcomes: Sequence[Outcome[Any]]) -> None:
    """If any file failed, lists those once more and ends the command with status 1."""
    failed = [str(outcome.item.source) for outcome in outcomes if outcome.error]
    if failed and len(outcomes) > 1:
        complain(f"{len(failed)} of {len(outcomes)} files failed: {', '.join(failed)}")
    if failed:
        raise typer.Exit(1)
