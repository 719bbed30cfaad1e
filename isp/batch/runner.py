"""The one loop over many files, which every command's batch goes through."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from isp.atomic import remove_partials
from isp.batch import cluster, local
from isp.batch.item import Attempt, Item, Outcome
from isp.batch.naming import check_distinct
from isp.batch.outputs import protect_inputs


@dataclass(frozen=True, kw_only=True)
class Batch:
    """How a batch is run. The defaults use this machine, replace nothing foreign, and are quiet."""

    jobs: int | None = None
    """Files at a time. Default: one a core, up to 4."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers then do the work."""
    resume: bool = False
    """Whether to skip the items whose outputs are finished."""
    overwrite: bool = False
    """Whether to replace files that are not isp's own untouched result of the same input."""
    progress: Callable[..., Iterable[Outcome[Any]]] = lambda outcomes, total: outcomes
    """Called as `progress(outcomes, total=count)`, like `tqdm`, to yield each outcome in turn."""
    steps: Callable[..., Iterable[Any]] = lambda steps, total: steps
    """The same for the steps within one item, such as the frames of a burst, on this machine."""
    note: Callable[[str], None] = lambda text: None
    """Takes each remark that is no failure."""

    def run[Result](
        self,
        work: Callable[[Item], Result],
        items: Sequence[Item],
        fatal: tuple[type[Exception], ...] = (),
    ) -> list[Outcome[Result]]:
        """Calls `work` on each item, and returns the outcomes in the order of the items.

        What `work` writes falls under the rule of `isp.batch.outputs`. An exception becomes its
        item's `error`, unless it is of a `fatal` class, which ends a local batch.
        """
        files = [path for item in items for path in item.outputs.files]
        inputs = {path for item in items for path in (item.source, *item.outputs.inputs)}
        protect_inputs(inputs, files)
        check_distinct(files)
        attempt = Attempt(work, self.resume, self.overwrite, fatal)
        arriving = (
            cluster.outcomes(self.scheduler, attempt, items, self.note)
            if self.scheduler
            else local.outcomes(self.jobs, attempt, items)
        )
        outcomes = {outcome.item: outcome for outcome in self.progress(arriving, total=len(items))}
        remove_partials(files)
        if self.resume:
            skipped = sum(outcome.skipped for outcome in outcomes.values())
            self.note(f"skipped {skipped} of {len(items)} files that have their results")
        return [outcomes[item] for item in items]
