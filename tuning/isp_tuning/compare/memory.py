"""Peak memory, measured in a fresh process so that no side pays for another."""

import pickle
import subprocess
import sys
from dataclasses import replace
from threading import Thread

import psutil

from isp.engine.pipeline import Pipeline
from isp.model.frame import Frame
from isp_tuning.compare.sides import Side


def peak_megabytes(side: Side, raw: Frame) -> float:
    """Of a process that develops the raw."""
    side = replace(side, pipeline=Pipeline(stage.portable() for stage in side.pipeline.stages))
    command = [sys.executable, "-P", "-m", __name__]
    done = subprocess.run(command, input=pickle.dumps((side, raw)), capture_output=True, check=True)
    return float(done.stdout.split()[-1])  # the user's method may print too


if __name__ == "__main__":
    side, raw = pickle.load(sys.stdin.buffer)  # from the function above, never from a file
    work, process, peak = Thread(target=side.develop, args=[raw]), psutil.Process(), 0
    work.start()
    while not peak or work.is_alive():
        peak = max(peak, process.memory_info().rss)
        work.join(0.002)
    print("", peak / 2**20)
