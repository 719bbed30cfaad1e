"""Peak memory, measured in a fresh process so that no side pays for another."""

import pickle
import subprocess
import sys
from dataclasses import replace
from math import ceil
from threading import Thread

import numpy as np
import psutil

from isp.engine.devices import cores
from isp.engine.executor import LARGEST_TILE
from isp.engine.pipeline import Pipeline
from isp.model.frame import Frame
from isp_tuning.compare.sides import Side
from isp_tuning.evaluate.truth import shown

TILES_A_CORE = 2


def peak_megabytes(side: Side, raw: Frame) -> float:
    """Of a process that develops the raw."""
    side = replace(side, pipeline=Pipeline(stage.portable() for stage in side.pipeline.stages))
    command = [sys.executable, "-P", "-m", __name__]
    done = subprocess.run(command, input=pickle.dumps((side, raw)), capture_output=True, check=True)
    return float(done.stdout.split()[-1])  # the user's method may print too


def _develop_until_steady(side: Side, raw: Frame) -> None:
    """Holds a whole result, but computes only its top: later tiles reuse the memory of those."""
    plan = side.pipeline.plan(raw)
    height, width = plan.meta.shape
    rows = min(height, LARGEST_TILE * ceil(TILES_A_CORE * cores() * LARGEST_TILE / width))
    rest = np.ones((height - rows, width, plan.meta.channels), np.uint8)
    plan.keep((0, 0, width, rows))
    shown(plan)
    del rest


if __name__ == "__main__":
    side, raw = pickle.load(sys.stdin.buffer)  # from the function above, never from a file
    work = Thread(target=_develop_until_steady, args=[side, raw])
    process, peak = psutil.Process(), 0
    work.start()
    while not peak or work.is_alive():
        peak = max(peak, process.memory_info().rss)
        work.join(0.002)
    print("", peak / 2**20)
