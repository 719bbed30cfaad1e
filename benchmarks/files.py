"""Reading each kind of raw beside LibRaw, and writing each format."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rawpy

import isp
from benchmarks.frames import Frames
from benchmarks.storage import JPEG, JPEG_XL, TILE, store
from benchmarks.timing import seconds

STORAGE: dict[str, dict[str, Any]] = {
    "DNG, plain": {},
    "DNG, packed in 12 bits": {"bitspersample": 12},
    "DNG, deflate": {"compression": "zlib", "predictor": 2, "tile": (TILE, TILE)},
    "DNG, lossless JPEG": {"codec": JPEG},
    "DNG, JPEG XL": {"codec": JPEG_XL},
}


def table(frames: Frames) -> Iterator[list[str]]:
    yield ["ms/MP", *(f"{size:g} MP" for size in frames.sizes), f"rawpy, {frames.sizes[1]:g} MP"]
    raws = {size: frames.raw("bayer", size) for size in frames.sizes}
    for name, storage in STORAGE.items():
        row, path = [f"reading {name}"], frames.folder / "stored.dng"
        for size, raw in raws.items():
            store(raw, path, **storage)
            row.append(f"{1e3 * seconds(partial(isp.read, path)) / size:.1f}")
        try:
            yield [*row, f"{1e3 * seconds(partial(_unpack, path)) / size:.1f}"]
        except rawpy.LibRawError:
            yield [*row, "cannot"]
    yield ["reading a MIPI dump", *(_mipi(raw, size) for size, raw in raws.items()), ""]
    results = {size: isp.Pipeline.load("fast").run(isp.read(raw)) for size, raw in raws.items()}
    for suffix in "jpg", "png", "tif", "avif", "jxl", "npy":
        write = partial(isp.write, path=frames.folder / f"out.{suffix}")
        times = (1e3 * seconds(partial(write, frame)) / size for size, frame in results.items())
        yield [f"writing .{suffix}", *(f"{time:.1f}" for time in times), ""]
    write = partial(isp.write, path=frames.folder / "out.dng")
    times = (1e3 * seconds(partial(write, isp.read(raw))) / size for size, raw in raws.items())
    yield ["writing a mosaic as .dng", *(f"{time:.1f}" for time in times), ""]


def _unpack(path: Path) -> object:
    return rawpy.imread(str(path)).raw_image


def _mipi(raw: Path, megapixels: float) -> str:
    (height, width), path = isp.read(raw).meta.shape, raw.with_suffix(".raw")
    path.write_bytes(np.random.default_rng(0).bytes(height * width * 10 // 8))
    layout = {"width": width, "height": height, "bits": 10, "packing": "mipi"}
    read = partial(isp.read, path, isp.Camera(layout=layout, cfa="bayer"))
    return f"{1e3 * seconds(read) / megapixels:.1f}"
