"""A batch on a Dask cluster, whose workers see the same files under the same paths."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from isp.batch.item import Failure, Item, attempt
from isp.errors import UnavailableError, require_extra

CONNECT_SECONDS = 10


def outcomes(
    address: str, work: Callable[[Item], Any], items: Sequence[Item], note: Callable[[str], None]
) -> Iterator[tuple[Item, Any]]:
    """In the order in which they finish. The scheduler gives a lost worker's files to another."""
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
        futures = client.map(partial(_on_worker, work), [i.absolute() for i in items], pure=False)
        owners = dict(zip(futures, items))
        for future in dask.as_completed(futures, loop=client.loop):
            item = owners[future]
            try:
                yield item, future.result()
            except dask.KilledWorker:
                yield item, Failure(f"{item.source}: each worker that tried it died")
            except Exception as error:  # such as a worker without isp, or a lost scheduler
                yield item, Failure(f"{item.source}: the cluster failed ({error!r})")
            future.release()


def _on_worker(work: Callable[[Item], Any], item: Item) -> Any:
    from distributed import get_worker

    return attempt(work, get_worker().state.nthreads, item)
