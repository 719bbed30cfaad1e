"""A batch on this machine's threads."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from isp.batch.item import Item, attempt
from isp.engine.devices import cores

MOST_DEFAULT_JOBS = 4


def outcomes(
    jobs: int | None, work: Callable[[Item], Any], items: Sequence[Item]
) -> Iterator[tuple[Item, Any]]:
    """Each item with its result or `Failure`, in order, with `jobs` of them in work at a time."""
    jobs = max(min(jobs or min(cores(), MOST_DEFAULT_JOBS), len(items)), 1)
    pool = ThreadPoolExecutor(jobs)
    try:
        yield from zip(items, (pool.map if jobs > 1 else map)(partial(attempt, work, jobs), items))
    finally:
        pool.shutdown(cancel_futures=True)
