"""Where the pixels are computed: in NumPy on the processor's cores, or in torch on a device."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Lock
from typing import Any

import cv2

from isp.errors import SettingsError, UnavailableError, require_extra

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
_guard, _limits, _users = Lock(), ExitStack(), 0
_jobs = ContextVar("jobs", default=1)


def cores() -> int:
    """How many cores the work in hand may use."""
    count = os.process_cpu_count() or 1
    # Twice its share, so that the cores stay busy while other jobs read, plan or have finished.
    return min(count, -(-2 * count // _jobs.get()))


@contextmanager
def sharing_cores(jobs: int) -> Iterator[None]:
    """For one of so many jobs that run at once."""
    token = _jobs.set(jobs)
    try:
        yield
    finally:
        _jobs.reset(token)


def torch_device(name: str) -> Any:
    """For `cuda`, `cuda:N` or `torch-cpu`. None for `cpu`, which needs no torch."""
    name = name.lower()
    if name == "cpu":
        return None
    kind, colon, number = name.partition(":")
    if name != "torch-cpu" and (kind != "cuda" or (colon and not number.isdecimal())):
        raise SettingsError(f"unknown device '{name}'; give cpu, cuda, cuda:N or torch-cpu")
    require_extra(f"the device {name}", "train", "torch")
    import torch

    if kind != "cuda":
        return torch.device("cpu")
    if int(number or 0) >= torch.cuda.device_count():
        raise UnavailableError(f"the device {name}: torch finds no such CUDA device")
    # cuDNN would otherwise round float32 to 10 bits, which bands a sensor's signal.
    # By the older switch: the ONNX export reads that one, and fails if the newer one differs.
    torch.backends.cudnn.allow_tf32 = False
    return torch.device(name)


@contextmanager
def own_threads() -> Iterator[None]:
    """While tiles fill the cores, BLAS and OpenCV start no threads beside them. It nests."""
    global _users
    with _guard:
        if not _users:
            _limits.enter_context(_pools().limit(limits=1, user_api="blas"))
            _limits.callback(cv2.setNumThreads, cv2.getNumThreads())
            cv2.setNumThreads(1)
        _users += 1
    try:
        yield
    finally:
        with _guard:
            _users -= 1
            if not _users:
                _limits.close()


@cache
def _pools() -> Any:
    from threadpoolctl import ThreadpoolController

    _keep_scratch_memory()
    return ThreadpoolController()


def _keep_scratch_memory() -> None:
    """Has glibc keep each worker's memory for its next tile.

    By default it may hand that to the kernel to be cleared, which can double the time of a run.
    These are the limits that it would reach by itself after freeing a large enough block.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
        mallopt(M_TRIM_THRESHOLD, 64 << 20)
