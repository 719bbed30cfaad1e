"""Times whole commands, DNG to JPEG, beside the converters that are installed.

python benchmarks/peers.py [MEGAPIXELS]

Peers get the frame as Bayer, the only pattern that they develop. Run it on an idle machine.
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from skimage import data

import isp
from isp.cfa import BLOCKS
from isp_tuning import tables
from isp_tuning.standard_camera import standard_camera
from isp_tuning.synth.synthesis import Synthesis

RUNS = 3
RAWPY = (
    "import cv2, rawpy, sys;"
    "cv2.imwrite(sys.argv[2], rawpy.imread(sys.argv[1]).postprocess(use_camera_wb=True)[..., ::-1])"
)


def seconds(command: list[object], output: Path) -> str:
    """The median of a few runs."""
    times = []
    for _ in range(RUNS):
        output.unlink(missing_ok=True)
        start = time.perf_counter()
        subprocess.run(list(map(str, command)), check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return f"{statistics.median(times):.2f}"


def main(megapixels: float, folder: Path) -> None:
    height = round((megapixels * 0.75e6) ** 0.5)
    picture = np.pad(data.coffee(), [(0, height), (0, 2 * height), (0, 0)], "symmetric")
    picture, out = picture[:height, : height * 4 // 3], folder / "out.jpg"
    raws = [folder / f"{cfa}.dng" for cfa in BLOCKS]
    for raw in raws:
        synthesis = Synthesis(isp.Pipeline.load("fast"), raw.stem, standard_camera(1e-4), bits=12)
        isp.write(synthesis(picture).raw, raw)
    ours = {name: [name] for name in ("full", "classical", "fast")}
    ours["full, large"] = ["full", "--set", "demosaic.model=large"]
    rows = [
        [f"isp {name}", *(seconds(["isp", "run", *how, raw, "-o", out], out) for raw in raws)]
        for name, how in ours.items()
    ]
    peers: dict[str, list[object]] = {
        "darktable": ["darktable-cli", raws[0], out, "--core", "--configdir", folder],
        "RawTherapee": ["rawtherapee-cli", "-o", out, "-d", "-c", raws[0]],
        "rawpy": [sys.executable, "-c", RAWPY, raws[0], out],
    }
    rows += [[name, seconds(how, out)] for name, how in peers.items() if shutil.which(str(how[0]))]
    tables.show(f"Seconds for {megapixels:g} MP", ["", *BLOCKS], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(float(sys.argv[1]) if sys.argv[1:] else 12, Path(scratch))
