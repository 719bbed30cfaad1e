"""`isp run --merge`, on bursts from `isp synth`."""

import shutil

import numpy as np
import pytest
from PIL import Image
from skimage import data

import isp
import rawfiles as rf
from isp.engine.pipeline import SHIPPED
from isp_tuning.synth.effects import Effects
from isp_tuning.synth.files import synthesise_files


@pytest.fixture(scope="module")
def raws(tmp_path_factory):
    folder = tmp_path_factory.mktemp("raws")
    Image.fromarray(data.astronaut()[60:180, 160:304]).save(folder / "face.png")
    effects = Effects(blur=0.6, shot=4e-3, read=3e-5)
    (outcome,) = synthesise_files("fast", folder / "face.png", folder, effects=effects, burst=4)
    assert not outcome.error
    return folder


@pytest.fixture
def burst(raws, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(raws / "face_burst", tmp_path / "burst")


@pytest.mark.parametrize("pipeline", sorted(path.stem for path in SHIPPED.glob("*.yaml")))
def test_every_pipeline_gives_the_first_frames_view(cli, burst, pipeline):
    status, said, errors = cli("run", pipeline, burst, "--merge", "-o", "merged.npy")
    assert status == 0, errors
    assert "CFA quad:RGGB" in said and "4 frames merged onto" in said
    alone = np.asarray(isp.Pipeline.load(pipeline).run(isp.read(burst / "0.dng")))
    merged = np.load("merged.npy")
    assert merged.shape == alone.shape and not np.array_equal(merged, alone)
    assert np.corrcoef(merged.ravel(), alone.ravel())[0, 1] > 0.95


def test_a_merged_dng_is_cleaner_and_says_so(cli, burst, raws):
    for _ in range(2):  # the second run finds the first one's result among the frames
        assert "4 frames merged" in cli("run", "remosaic", burst, "--merge")[1]
    merged, first = isp.read(burst / "0_merged_remosaic.dng"), isp.read(burst / "0.dng")
    assert merged.meta.cfa.name == "bayer"
    shot = merged.meta.noise.shot[merged.meta.cfa.tile].mean()
    assert shot == pytest.approx(first.meta.noise.shot[1] / 4, rel=0.1)
    develop, truth = isp.Pipeline.load("linear").until("demosaic"), np.load(raws / "face.truth.npy")
    after, before = (rf.psnr(np.asarray(develop.run(frame)), truth) for frame in (merged, first))
    assert after > before + 1.5


def test_one_frame_gives_the_same_as_no_merge(cli, burst):
    cli("run", "fast", burst / "1.dng", "--merge", "-o", "merged.npy")
    cli("run", "fast", burst / "1.dng", "-o", "alone.npy")
    assert np.array_equal(np.load("merged.npy"), np.load("alone.npy"))


def test_the_frames_of_one_file_merge(cli, burst):
    np.save("stack.npy", [isp.read(path) for path in sorted(burst.iterdir()) if path.is_file()])
    said = cli("run", "fast", "stack.npy", "--cfa", "quad", "--merge", "--reference", 2)[1]
    assert "stack_merged_fast.jpg" in said and "4 frames merged onto frame 2 of stack.npy" in said


@pytest.mark.parametrize("reference", ["2", "2.dng", "burst/2.dng"])
def test_the_reference_is_a_number_or_a_name(cli, burst, reference):
    assert (
        f"onto {burst / '2.dng'}"
        in cli("run", "fast", burst, "--merge", "--reference", reference)[1]
    )


def test_frame_9_comes_before_frame_10(cli, burst):
    for index in range(4):
        (burst / f"{index}.dng").rename(burst / f"frame{index + 9}.dng")
    for inputs in [burst], sorted(burst.glob("*.dng")):
        assert f"onto {burst / 'frame9.dng'}" in cli("run", "fast", *inputs, "--merge")[1]


def test_a_saved_pipeline_repeats_the_merge(cli, burst):
    options = "--save-pipeline", "used.yaml", "--dump", "steps"
    assert cli("run", "classical", burst, "--merge", "-o", "a.npy", *options)[0] == 0
    assert cli("run", "used.yaml", burst, "--merge", "-o", "b.npy")[0] == 0
    assert rf.psnr(np.load("a.npy"), np.load("b.npy")) > 45


def test_resume_notices_another_frame_or_order(cli, burst):
    def skipped(*names):
        paths = (burst / f"{name}.dng" for name in names)
        return "skipped 1" in cli("run", "fast", *paths, "--merge", "--resume", "-o", "x.jpg")[2]

    assert [skipped(0, 1), skipped(0, 1), skipped(1, 0), skipped(1, 0, 2)] == [0, 1, 0, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--merge", "-o", "burst/2.dng", "--overwrite"], "is an input"),
        (["--merge", "--reference", "4"], "from 0 to 3"),
        (["--merge", "--reference", "best"], "or sharpest"),
        (["--reference", "1"], "give --merge too"),
        (["--merge", "--sweep", "defects.find=true,false"], "before the frames are merged"),
        (["absent.dng", "--merge"], "absent.dng"),
        (["raw.dng", "--merge"], "raw.dng does not belong with"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(cli, burst, quad_dng, arguments, message):
    before = {path: path.read_bytes() for path in burst.parent.rglob("*.*") if path.is_file()}
    status, _, errors = cli("run", "remosaic", burst, *arguments)
    assert status != 0 and message in errors
    assert before == {p: p.read_bytes() for p in burst.parent.rglob("*.*") if p.is_file()}


def test_a_shorter_synthetic_burst_replaces_a_longer_one(cli, raws, tmp_path):
    for count in 3, 2:
        assert cli("synth", "fast", raws / "face.png", "-o", tmp_path, "--burst", count)[0] == 0
    assert sorted(path.name for path in tmp_path.glob("face_burst/*.dng")) == ["0.dng", "1.dng"]
    assert (tmp_path / "face_burst/0.dng").read_bytes() == (tmp_path / "face.dng").read_bytes()
