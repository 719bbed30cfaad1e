"""Runs a batch on a Dask cluster, whose workers see the same files under the same paths."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from isp.batch.item import Attempt, Item, Outcome
from isp.errors import UnavailableError, require_extra

CONNECT_SECONDS = 10


def outcomes[Result](
    address: str, attempt: Attempt[Result], items: Sequence[Item], note: Callable[[str], None]
) -> Iterator[Outcome[Result]]:
    """Yields each item's outcome as it arrives. A lost worker's items go to another."""
    require_extra("--scheduler", "cluster", "distributed")
    import distributed

    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    dask: Any = distributed
    try:
        client = dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise UnavailableError(f"--scheduler {address}: no scheduler answers ({error})") from error
    with client:
        if not client.nthreads():
            note(f"waiting for a worker to join {address}")
        # Each task carries its own work, so that none is lost with a worker.
        portable = [item.absolute() for item in items]
        futures = client.map(partial(_on_worker, attempt), portable, pure=False)
        owners = dict(zip(futures, items))
        for future in dask.as_completed(futures, loop=client.loop):
            item = owners[future]
            try:
                yield future.result()._replace(item=item)
            except dask.KilledWorker:
                yield Outcome(item, error=f"{item.source}: each worker that tried it died")
            except Exception as error:  # such as a worker without isp, or a lost scheduler
                yield Outcome(item, error=f"{item.source}: the cluster failed ({error!r})")
            future.release()


def _on_worker[Result](attempt: Attempt[Result], item: Item) -> Outcome[Result]:
    from distributed import get_worker

    return attempt(get_worker().state.nthreads, item)
