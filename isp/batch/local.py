"""Runs a batch on this machine's threads."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from isp.batch.item import Attempt, Item, Outcome
from isp.engine.devices import cores

MOST_DEFAULT_JOBS = 4


def outcomes[Result](
    jobs: int | None, attempt: Attempt[Result], items: Sequence[Item]
) -> Iterator[Outcome[Result]]:
    """Yields each item's outcome in order, with `jobs` items in work at a time."""
    jobs = max(min(jobs or min(cores(), MOST_DEFAULT_JOBS), len(items)), 1)
    pool = ThreadPoolExecutor(jobs)
    try:
        yield from (pool.map if jobs > 1 else map)(partial(attempt, jobs), items)
    finally:
        pool.shutdown(cancel_futures=True)
