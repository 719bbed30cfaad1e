"""Runs a weights file's graph on ONNX Runtime."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from threading import Lock
from typing import Any

import cv2
import numpy as np

from isp.errors import InputError, UnavailableError
from isp_stages.demosaic.unified.weights import DIMENSIONS, Weights

_building = Lock()


@cache
def library() -> Any:
    try:
        import onnxruntime
    except ImportError as error:
        raise UnavailableError(f"ONNX Runtime cannot be loaded ({error})") from error
    onnxruntime.disable_telemetry_events()
    # One pool of memory for all sessions, where each would otherwise keep its own.
    arena = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    memory = onnxruntime.OrtMemoryInfo("Cpu", arena, 0, onnxruntime.OrtMemType.DEFAULT)
    onnxruntime.create_and_register_allocator(memory, onnxruntime.OrtArenaCfg({}))
    return onnxruntime


def run(
    weights: Weights, encoder: str, signal: np.ndarray, noise_sigma: np.ndarray, int8: bool = False
) -> np.ndarray:
    """RGB, from one picture's signal and noise_sigma, each with one channel. It is thread-safe.

    The result may lack a part of the halo, the same on every side.
    """
    # Only with fixed sizes do floats keep the runtime's fast memory layout from layer to layer.
    sizes = () if int8 else (*signal.shape[:2], *noise_sigma.shape[:2])
    with _building:
        session = _session(weights, encoder, int8, sizes)
    feeds = {"signal": signal, "doubt": noise_sigma}
    feeds = {name: np.ascontiguousarray(plane[None, None, ..., 0]) for name, plane in feeds.items()}
    with _blaming(weights):
        packed = session.run(None, feeds)[0][0, :12]
        return _unpacked(packed.reshape(6, 2, -1), packed.shape[1])


def _unpacked(pairs: np.ndarray, rows: int) -> np.ndarray:
    """A pixel shuffle many times faster than the runtime's, by the merges that are vectorised."""
    lines = cv2.merge([pairs[:, 0], pairs[:, 1]], np.empty((6, pairs.shape[2], 2), np.float32))
    lines = lines.reshape(3, 2, rows, -1)
    rgb = np.empty((2 * rows, lines.shape[3], 3), np.float32)
    for y in 0, 1:
        cv2.merge(list(lines[:, y]), rgb[y::2])
    return rgb


@lru_cache(32)
def _session(weights: Weights, encoder: str, int8: bool, sizes: tuple[int, ...]) -> Any:
    ort, graph = library(), weights.graph(encoder, int8)
    options = ort.SessionOptions()
    # The executor runs a tile on each core, which is faster than all cores on one tile.
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    # A run takes its memory as one block. Taken layer by layer from the common pool, it would come
    # from another core's cache, which costs a quarter more where the cores share none.
    # Floats gain nothing by it, and `large` would need up to half as much memory again.
    options.enable_mem_pattern = int8
    options.add_session_config_entry("session.use_env_allocators", "1")
    for name, size in zip(DIMENSIONS, sizes):
        options.add_free_dimension_override_by_name(name, size)
    tensors = {} if int8 else weights.tensors_of(encoder)
    values = [ort.OrtValue.ortvalue_from_numpy(tensor) for tensor in tensors.values()]
    with _blaming(weights):
        options.add_external_initializers(list(tensors), values)
        return ort.InferenceSession(
            graph,
            options,
            ["CPUExecutionProvider"],
            # These would move a transpose from where it is free to where it is not.
            disabled_optimizers={
                "TransposeOptimizer",
                "TransposeOptimizer_CPUExecutionProvider",
                "QDQPropagationTransformer",
            },
        )


@contextmanager
def _blaming(weights: Weights) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the runtime's exceptions share no other base
        raise InputError(f"the model {weights.name} cannot be run: {error}") from error
