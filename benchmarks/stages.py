"""Each stage alone, from a whole frame to a whole frame, and at the end of a pipeline."""

import struct
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import isp
from benchmarks.frames import Frames
from benchmarks.timing import BY_CFA, Command, joined, seconds
from isp.config.registry import STAGES
from isp.grid.cfa import BLOCKS
from isp.grid.region import Region
from isp.io.dng.opcode_ops import BUILDERS, Canvas
from isp.model.metadata import Correction
from isp.model.profile import Look

PARAMETERS = {
    "banding": {"rows": 4e-4},
    "crop": {"box": [8, 8, 50, 50]},
    "crosstalk": {"leak": 0.03, "slant": 0.02},
    "curve": {"points": [[0, 0], [0.3, 0.4], [1, 1]]},
    "denoise": {"noise": {"shot": 1e-3, "read": 1e-6}},
    "exposure": {"auto": True, "stops": 0.5},
    "fringes": {"red": 4e-4, "blue": -3e-4},
    "hue_saturation": {"saturation": 1.2},
    "lens_shading": {"gains": np.full((17, 17, 3), 1.1).tolist()},
    "lut": {"file": Path(__file__).parents[1] / "samples/warm.cube"},
    "orient": {"orientation": 6},
    "resize": {"scale": 0.5},
}
EXPOSURES = {1: [[1]], 2: [[4, 1], [1, 4]], 3: [[4, 2, 1]], 4: [[4, 1], [1, 4]]}
WAY = [
    "black_level",
    "white_balance",
    {"demosaic": {"method": "lmmse", "denoise": 0}},
    "ccm",
    "gamma",
]
# Distortion and colour fringes.
WARP = struct.pack(
    ">I20d", 3, *(v for k in (0.998, 1, 1.002) for v in (k, -0.03, 0, 0, 0, 0)), 0.5, 0.5
)
LOOK = Look(
    np.tile([2.0, 1.05, 1], (8, 36, 8, 1)), tone_curve=np.array([[0, 0], [0.3, 0.4], [1, 1]])
)


def table(frames: Frames) -> Iterator[list[str]]:
    yield [f"ms/MP, {BY_CFA} on mosaics", *(f"{size:g} MP" for size in frames.sizes)]
    for name in STAGES.names():
        mosaics = STAGES.load(name).takes[-1] in (isp.Domain.CODES, isp.Domain.MOSAIC)
        cfas = list(BLOCKS) if mosaics else ["quad"]
        yield [
            name,
            *(joined((_time(frames, name, cfa, size) for cfa in cfas), 1) for size in frames.sizes),
        ]


def of_processes(frames: Frames) -> Iterator[list[str]]:
    yield ["`isp run` on Quad, up to", *(f"{size:g} MP, s" for size in frames.sizes)]
    for name in STAGES.names():
        yield [name, *(f"{_in_a_process(frames, name, size):.2f}" for size in frames.sizes)]


def _time(frames: Frames, name: str, cfa: str, megapixels: float) -> float:
    (*way, stage), frame = _ending_in(name, cfa).stages, isp.read(frames.raw(cfa, megapixels))
    warp = BUILDERS["WarpRectilinear"](WARP, Canvas(Region.whole(frame.meta.shape), 3))
    meta = frame.meta.replace(look=LOOK, corrections=(Correction(lambda _: warp, b""),))
    frame = isp.Frame(frame.pixels, meta)
    for step in way:
        frame = step(frame)
    return 1e3 * seconds(partial(stage, frame)) / megapixels


def _in_a_process(frames: Frames, name: str, megapixels: float) -> float:
    _ending_in(name, "quad").save(path := frames.folder / "stage.yaml")
    raw, result = frames.raw("quad", megapixels), path.with_suffix(".npy")
    return seconds(Command("isp", "run", path, raw, "-o", result))


def _ending_in(name: str, cfa: str) -> isp.Pipeline:
    """The shortest way from sensor codes through a stage."""
    given = (
        {"exposures": EXPOSURES[BLOCKS[cfa]]} if name == "hdr_merge" else PARAMETERS.get(name, {})
    )
    stage, way = isp.Stage.named(name, **given), isp.Pipeline(WAY).stages
    domains = [isp.Domain.CODES, *(step.gives for step in way)]
    return isp.Pipeline(
        [*way[: domains.index(stage.takes[-1 if name == "exposure" else 0])], stage]
    )
