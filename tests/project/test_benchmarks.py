import subprocess
import sys

from conftest import ROOT
from isp.config.registry import STAGES


def test_the_benchmarks_cover_every_stage_and_read_their_files():
    command = [
        sys.executable,
        "-m",
        "benchmarks",
        "stages",
        "files",
        "--small=0.01",
        "--large=0.02",
    ]
    table = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert all(f"| {name} |" in table for name in [*STAGES.names(), "reading DNG, JPEG XL"])
