"""Under a kill, a full disk or an unlucky path, what was there stays."""

import errno
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image

import isp
import rawfiles as rf
from isp.atomic import write_whole

posix = pytest.mark.skipif(os.name != "posix", reason="signals and limits of POSIX")
# Each picture stalls with its file half written.
STALLING = """
import time
from isp.io import jpeg
jpeg.write = lambda path, *_: (path.write_bytes(b"half"), time.sleep(600))
"""
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (600, 600))"


def start(prelude, *arguments):
    code = f"{prelude}\nfrom isp.cli.main import script; script()"
    command = [sys.executable, "-B", "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_stopped_batch_leaves_the_old_files(cli, quad_dng, tmp_path, name):
    (tmp_path / "twin.dng").write_bytes(quad_dng.read_bytes())
    out = tmp_path / "out"
    write_whole(out / "raw_fast.jpg", b"old")
    arguments = "run", "fast", tmp_path / "*.dng", "-o", out, "--jobs", 2, "--overwrite"
    # A test run in the background would pass on that it ignores Ctrl-C.
    process = start(f"import signal; signal.signal(2, signal.SIG_DFL){STALLING}", *arguments)
    while len(list(out.iterdir())) < 3 and process.poll() is None:
        time.sleep(0.02)
    process.send_signal(number := getattr(signal, name))
    errors = process.communicate(timeout=60)[1]
    assert (out / "raw_fast.jpg").read_bytes() == b"old"
    if name == "SIGKILL":
        assert cli(*arguments)[0] == 0
        assert {path.name for path in out.iterdir()} == {".isp", "raw_fast.jpg", "twin_fast.jpg"}
    else:
        assert (process.returncode, errors) == (128 + number, "isp: stopped\n")
        assert [path.name for path in out.iterdir()] == ["raw_fast.jpg"]


@posix
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "npy", "dng"])
def test_a_full_disk_leaves_the_old_file(quad_dng, suffix):
    write_whole(target := quad_dng.parent / "out" / f"old.{suffix}", b"old")
    pipeline = "remosaic" if suffix == "dng" else "fast"
    process = start(FULL_DISK, "run", pipeline, quad_dng, "-o", target, "--overwrite")
    errors = process.communicate()[1]
    assert (process.returncode, errors.count("\n")) == (1, 1)
    assert f"cannot write {target}: {os.strerror(errno.EFBIG)}" in errors
    assert [path.read_bytes() for path in target.parent.iterdir()] == [b"old"]


@posix
@pytest.mark.parametrize(
    "spelling", ["absent/../raw.dng", "link/raw.dng", "alias.dng", "./raw.dng"]
)
def test_no_spelling_overwrites_an_input(cli, quad_dng, spelling, monkeypatch):
    monkeypatch.chdir(quad_dng.parent)
    quad_dng.with_name("link").symlink_to(".")
    quad_dng.with_name("alias.dng").symlink_to(quad_dng)
    before = quad_dng.read_bytes()
    assert "is an input" in cli("run", "remosaic", quad_dng, "-o", spelling, "--overwrite")[2]
    assert "is an input" in cli("run", "fast", quad_dng, "--save-pipeline", spelling)[2]
    assert quad_dng.read_bytes() == before


@posix
def test_an_array_that_loses_only_its_last_bytes_is_not_kept(tmp_path):
    import resource

    frame = isp.Frame.from_rgb(np.zeros((50, 50, 3), np.float32))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (frame.pixels.nbytes, limits[1]))
    try:
        with pytest.raises(isp.OutputError, match=os.strerror(errno.EFBIG)):
            isp.write(frame, tmp_path / "a.npy")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not any(tmp_path.iterdir())


@posix
def test_a_private_file_stays_private(tmp_path):
    (path := tmp_path / "camera.yaml").touch(0o600)
    write_whole(path, "cfa: quad")
    assert path.stat().st_mode & 0o777 == 0o600


def test_synth_spares_a_camera_file_that_it_would_write(cli, tmp_path):
    Image.fromarray((rf.chart() * 255).astype(np.uint8)).save(tmp_path / "a.png")
    (camera := tmp_path / "a.camera.yaml").write_text("cfa: nona")
    assert "is an input" in cli("synth", "fast", tmp_path, "-o", tmp_path, "--camera", camera)[2]
    assert camera.read_text() == "cfa: nona"
