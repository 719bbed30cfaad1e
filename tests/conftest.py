from pathlib import Path

import pytest

import rawfiles as rf
from isp.cli.main import main

ROOT = Path(__file__).parents[1]


@pytest.fixture
def scene():
    return rf.chart()


@pytest.fixture
def dng(tmp_path):
    """Writes a DNG into the test's folder."""
    return lambda *args, **options: rf.write_dng(tmp_path / "raw.dng", *args, **options)


@pytest.fixture
def quad_dng(dng, scene):
    return dng(rf.codes(rf.sensor(scene, "quad")), "quad")


@pytest.fixture
def cli(capsys):
    """Runs the command, and gives its exit status, output and errors."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main(list(map(str, arguments)))
        return (stopped.value.code, *capsys.readouterr())

    return run
