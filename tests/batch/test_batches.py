"""Folders, wildcards, jobs, resuming, and a real Dask cluster on loopback."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from distributed import Client
from PIL import Image

import isp
import rawfiles as rf
from isp.cli.console import progress
from isp_stages.demosaic.kriging import WEIGHTS

EVAL = ["--method", "lmmse", "--cfa", "quad", "--json"]


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    """Four raws, two of one name in different subfolders, and three pictures."""
    monkeypatch.chdir(tmp_path)
    for folder in "raws/day", "raws/.cache", "photos":
        Path(folder).mkdir(parents=True)
    for seed, name in enumerate(["a.dng", "b[1].DNG", "c.dng", "day/a.dng", ".cache/x.dng"]):
        rf.write_dng(Path("raws", name), rf.codes(rf.sensor(rf.chart(seed), "quad")), "quad")
    for seed in range(3):
        picture = Image.fromarray((rf.smooth_picture((64, 72), seed) * 255).astype(np.uint8))
        picture.save(f"photos/{seed}.png")
    picture.save("raws/sidecar.png")


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    files = (path for path in files if path.parent.name != ".isp")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_a_folder_is_mirrored_and_jobs_change_nothing(cli):
    for jobs in "1", "3":
        assert cli("run", "full", "raws", "-o", jobs, "--jobs", jobs)[0] == 0
    assert set(contents("1")) == {f"{n}_full.jpg" for n in ("a", "b[1]", "c", "day/a")}
    assert contents("1") == contents("3")


@pytest.mark.parametrize(
    ("given", "stems"),
    [("raws/*.dng", ["a", "c"]), ("raws/**/a.dng", ["a", "a-2"]), ("raws/b[1].DNG", ["b[1]"])],
)
def test_wildcards(cli, given, stems):
    assert cli("run", "fast", given, "-o", "out")[0] == 0
    assert set(contents("out")) == {f"{stem}_fast.jpg" for stem in stems}


@pytest.mark.skipif(os.name != "posix", reason="links need privileges on Windows")
def test_a_linked_subfolder_is_entered_once_and_a_broken_link_is_named(cli):
    Path("disk").mkdir()
    shutil.copy("raws/a.dng", "disk/d.dng")
    links = {"far": "../disk", "far2": "../disk", "alias": "day", "day/up": "..", "top": ".."}
    for name, target in (links | {"unmounted": "../absent"}).items():
        Path("raws", name).symlink_to(target)
    status, _, errors = cli("run", "fast", "raws", "-o", "out")
    assert set(contents("out")) == {f"{n}_fast.jpg" for n in ("a", "b[1]", "c", "day/a", "far/d")}
    assert (status, "1 of 6 files failed: raws/unmounted" in errors) == (1, True)


def test_numbering_leaves_each_input_its_own_name(cli):
    shutil.copy("raws/c.dng", "raws/a-2.dng")
    output = cli("run", "fast", "raws/a.dng", "raws/day/a.dng", "raws/a-2.dng", "-o", "out")[1]
    assert re.findall(r"-> out.(\S+)", output) == ["a_fast.jpg", "a-3_fast.jpg", "a-2_fast.jpg"]


def test_failures_are_listed_and_the_rest_finish(cli, monkeypatch):
    Path("raws/c.dng").write_bytes(b"II*\0")
    read = isp.read
    monkeypatch.setattr(isp, "read", lambda p, *rest: 1 / 0 if "day" in p.parts else read(p, *rest))
    status, _, errors = cli("run", "fast", "raws", "absent.dng", "-o", "out")
    assert (status, set(contents("out"))) == (1, {"a_fast.jpg", "b[1]_fast.jpg"})
    listed = ", ".join(str(Path(name)) for name in ("raws/c.dng", "raws/day/a.dng", "absent.dng"))
    assert errors.splitlines()[3:] == [f"isp: error: 3 of 5 files failed: {listed}"]


def test_resuming_does_only_what_is_missing_whatever_the_times(cli):
    assert cli("run", "remosaic", "raws")[0] == 0
    whole = contents("raws")
    Path("raws/c_remosaic.dng").unlink()
    os.utime("raws/a_remosaic.dng", (0, 0))
    os.utime("raws/b[1].DNG", (time.time() + 60,) * 2)
    status, output, errors = cli("run", "remosaic", "raws", "--resume")
    assert (status, output.count("->"), contents("raws")) == (0, 1, whole)
    assert "skipped 3 of 4" in errors


def test_resuming_does_not_take_a_namesake_for_finished(cli):
    cli("run", "fast", "raws/c.dng", "-o", "out")
    first = contents("out")["c_fast.jpg"]
    shutil.copy2("raws/a.dng", "raws/c.cr2")
    status, output, _ = cli("run", "fast", "raws/c.*", "-o", "out", "--resume")
    assert (status, output.count("->"), "c-2_fast.jpg" in output) == (0, 1, True)
    assert contents("out")["c_fast.jpg"] == first
    assert "skipped 1 of 1" in cli("run", "fast", "raws/c.cr2", "-o", "out", "--resume")[2]


@pytest.mark.parametrize(
    "other",
    [
        ["--set", "exposure.stops=-1"],
        ["--quality", "50"],
        ["--cfa", "bayer"],
        ["--roi", "0,0,32,32"],
    ],
)
def test_resuming_with_other_options_develops_again(cli, other):
    cli("run", "fast", "raws", "-o", "out")
    assert "skipped 0 of 4" in cli("run", "fast", "raws", "-o", "out", "--resume", *other)[2]
    assert "skipped 4 of 4" in cli("run", "fast", "raws", "-o", "out", "--resume", *other)[2]
    cli("run", "fast", "raws", "-o", "fresh", *other)
    assert contents("out") == contents("fresh")


def test_a_copied_folder_of_results_is_still_known(cli):
    cli("run", "fast", "raws", "-o", "out")
    shutil.copytree("out", "copy", copy_function=shutil.copyfile)
    assert "skipped 4 of 4" in cli("run", "fast", "raws", "-o", "copy", "--resume")[2]
    other = cli("run", "fast", "raws", "-o", "copy", "--resume", "--quality", 50)
    assert (other[0], "skipped 0 of 4" in other[2]) == (0, True)


def test_resuming_notices_other_weights(cli):
    shutil.copyfile(WEIGHTS / "base.safetensors", "own.safetensors")
    command = "run", "full", "raws/c.dng", "--set", "demosaic.model=own.safetensors", "--resume"
    cli(*command)
    assert "skipped 1 of 1" in cli(*command)[2]
    shutil.copy2(WEIGHTS / "large.safetensors", "own.safetensors")
    assert "skipped 0 of 1" in cli(*command)[2]


@pytest.mark.parametrize("other", [["--seed", "1"], ["--cfa", "nona"], ["--no-noise"]])
def test_synth_does_not_resume_other_options(cli, other):
    cli("synth", "fast", "photos", "-o", "out")
    assert "wrote 3 of 3" in cli("synth", "fast", "photos", "-o", "out", "--resume", *other)[1]


def test_synth_resumes(cli):
    cli("synth", "fast", "photos/*.png", "-o", "out")
    whole = contents("out")
    Path("out/1.truth.npy").unlink()
    assert "wrote 1 of 1" in cli("synth", "fast", "photos", "-o", "out", "--resume")[1]
    assert contents("out") == whole


def test_eval_resumes_only_with_the_same_settings(cli):
    whole = cli("eval", "photos", *EVAL, "-o", "out")[1]
    Path("out/photos/1.scores.json").unlink()
    kept = Path("out/photos/0.scores.json")
    before = kept.stat().st_ino
    assert cli("eval", "photos", *EVAL, "-o", "out", "--resume")[1] == whole
    assert kept.stat().st_ino == before
    assert cli("eval", "photos", *EVAL, "--protocol", "raw", "-o", "out", "--resume")[1] != whole


def test_eval_outlives_a_bad_picture(cli):
    Path("photos/1.png").write_bytes(b"?")
    status, output, errors = cli("eval", "photos", *EVAL)
    assert (status, json.loads(output)["quality"][0]["pictures"]) == (1, 2)
    assert "1.png" in errors


def test_a_terminal_gets_a_bar(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    assert list(progress("abc", 3)) == list("abc")
    assert "3/3" in capsys.readouterr().err


def test_a_missing_extra_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "cluster extra" in cli("run", "fast", "raws", "--scheduler", "127.0.0.1:1")[2]


# Ends the worker's process halfway through writing its second picture.
DOOMED = """
import itertools, os
from isp.io import jpeg
write, count = jpeg.write, itertools.count()
def dying(path, *rest):
    if next(count) == 1:
        path.write_bytes(b"half")
        os._exit(9)
    write(path, *rest)
jpeg.write = dying
"""


@pytest.fixture
def cluster(tmp_path):
    """The address of a scheduler, and its two workers, which run in another folder."""
    (home := tmp_path / "cluster").mkdir()
    (home / "doomed.py").write_text(DOOMED)
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    common += ["--scheduler-file", "scheduler.json"]
    worker = ["worker", "--no-nanny", "--nthreads", "1"]
    commands = [["scheduler", "--port", "0"], worker, [*worker, "--preload", "doomed.py"]]
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *command, *common], cwd=home)
        for command in commands
    ]
    try:
        while not (home / "scheduler.json").exists():
            assert processes[0].poll() is None
            time.sleep(0.1)
        with Client(scheduler_file=home / "scheduler.json", set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_that_loses_a_worker_gives_what_a_local_run_gives(cli, cluster):
    address, workers = cluster
    for number in range(12):
        shutil.copy("raws/a.dng", f"raws/copy{number}.dng")
    Path("raws/empty.dng").touch()
    shutil.copy(WEIGHTS / "base.safetensors", "mine.safetensors")
    commands = {
        "run": ["full", "raws", "--set", "demosaic.model=mine.safetensors"],
        "synth": ["full", "photos"],
        "eval": ["photos", "--method", "mine.safetensors", *EVAL],
    }
    for name, arguments in commands.items():
        local = cli(name, *arguments, "-o", f"local/{name}")
        remote = cli(name, *arguments, "-o", f"remote/{name}", "--scheduler", address)
        assert local[0] == remote[0] == (name == "run"), remote[2]
    assert remote[1] == local[1]
    assert [worker.poll() for worker in workers] == [None, 9]
    assert contents("remote") == contents("local")
    assert len(contents("local")) == 16 + 3 * 4 + 3
