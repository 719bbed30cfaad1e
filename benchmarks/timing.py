"""Clocks for calls and for processes."""

import statistics
import subprocess
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import psutil

MOST_RUNS, ENOUGH_SECONDS = 5, 2.5
BY_CFA = "Bayer / Quad / Nona / QxQ"


def seconds(work: Callable[[], object]) -> float:
    """The median of a few runs. The first only warms up, unless it is long."""
    times: list[float] = []
    while len(times) <= MOST_RUNS and sum(times) < ENOUGH_SECONDS * min(max(len(times), 1), 2):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:] or times)


class Command:
    """Calling it runs a process. `peak` is then its memory in MB."""

    def __init__(self, *words: object, replaces: Path | None = None) -> None:
        self.words, self.replaces, self.peak = list(map(str, words)), replaces, 0.0

    def __call__(self) -> None:
        if self.replaces:  # some converters would pick another name
            self.replaces.unlink(missing_ok=True)
        process = subprocess.Popen(self.words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        watched = not self.peak  # only the first run, since watching takes time
        while watched and process.poll() is None:
            with suppress(psutil.Error):
                self.peak = max(self.peak, psutil.Process(process.pid).memory_info().rss / 2**20)
            time.sleep(0.005)
        if status := process.wait():
            raise subprocess.CalledProcessError(status, self.words)


def joined(values: Iterable[float], digits: int = 0) -> str:
    return " / ".join(f"{value:.{digits}f}" for value in values)
