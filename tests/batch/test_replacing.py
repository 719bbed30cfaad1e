"""The rule on what may be replaced, for every command and every file that it writes."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import isp
import rawfiles as rf
from isp.atomic import PendingFile, write_whole
from isp.batch.outputs import Outputs
from isp_tuning.compare import bench
from isp_tuning.synth import files as synth_files
from isp_tuning.train import export, session
from sensors import Sensor

RUN = "run fast in/a.dng -o out/a.npy --dump out/steps --save-pipeline out/a.yaml"
SYNTH = "synth fast in/a.png -o out"
EVAL = "eval in/a.png -o out --method bilinear --cfa bayer --no-identification"
COMPARE = "compare in/a.png -o out --side lmmse --side bilinear --cfa bayer"
CALIBRATE = "calibrate black in/dark.npy --camera in/camera.yaml --plot out/plot.png"
EXPORT = "export -o out/model.onnx"
TRAIN = "train fine_tune --pictures in -o out/model.safetensors"
MEASURE = "measure flatness in/flat/a.png --plot out/plot.png"
PROBE = "probe in/a.dump -o out/a.yaml --thumbnails out/a.png"
OF_A_PHOTOGRAPH = {
    MEASURE: ["plot.png"],
    PROBE: ["a.yaml", "a.png"],
    "run fast --merge in/a.dng in/b.dng -o out": ["a_merged_fast.jpg"],
    "sequence fast in/a.dng in/b.dng -o out/clip.y4m": ["clip.y4m"],
    "sequence fast in/a.dng -o out": ["frame_000000.jpg"],
    RUN: ["a.npy", "a.yaml", "steps/02_black_level.png", "steps/stages.json"],
    "run fast in/a.dng -o out": ["a_fast.jpg"],
    "run fast in/a.dng -o out --sweep exposure.stops=0,1": ["a_fast_sweep.png"],
    SYNTH: ["a.dng", "a.truth.npy", "a.json", "a.camera.yaml"],
    EVAL: ["in/a.scores.json"],
    COMPARE: ["report.html", "results.json", "results.csv"],
}
WRITTEN = OF_A_PHOTOGRAPH | {
    CALIBRATE: ["plot.png"],
    "calibrate export out/tuning.json --camera in/camera.yaml --bits 12": ["tuning.json"],
    EXPORT: ["model.onnx"],
    TRAIN: ["model.safetensors", "model.checkpoint"],
}


def shoot(folder, seed):
    """A raw and a picture, whose names and times are the same whatever the seed."""
    Path(folder).mkdir(exist_ok=True)
    scene = rf.smooth_picture((48, 48), seed)
    rf.write_dng(Path(folder, "a.dng"), rf.codes(rf.sensor(scene, "quad")), "quad")
    rf.write_dng(Path(folder, "b.dng"), rf.codes(rf.sensor(0.9 * scene, "quad")), "quad")
    rf.codes(rf.sensor(rf.smooth_picture((48, 96), seed), "quad")).tofile(Path(folder, "a.dump"))
    Image.fromarray((scene * 255).astype(np.uint8)).save(Path(folder, "a.png"))
    Path(folder, "flat").mkdir(exist_ok=True)
    shaded = np.broadcast_to(np.linspace(200, 150 - 20 * seed, 256)[:, None], (256, 256, 3))
    Image.fromarray(shaded.astype(np.uint8)).save(Path(folder, "flat/a.png"))
    for name in "a.dng", "a.png":
        os.utime(Path(folder, name), (1e9, 1e9))


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    """Runs a command line among fresh inputs. The slow work that writes nothing is left out."""
    monkeypatch.chdir(tmp_path)
    shoot("in", 0)
    sensor = Sensor("quad", tmp_path / "in")
    sensor.shoot("dark", np.zeros(3))
    Path(sensor.camera).rename("in/camera.yaml")

    def train(recipe, device):
        for path in recipe.output, recipe.output.with_suffix(".checkpoint"), recipe.output:
            write_whole(path, os.urandom(8))

    monkeypatch.setattr(session, "run_recipe", train)
    monkeypatch.setattr(export, "export_onnx", lambda *given: write_whole(given[3], b"onnx") or {})
    monkeypatch.setattr(bench.memory, "peak_megabytes", lambda *_: 1.0)
    probed = {"mtf50": 0.5, "zone_plate_colour": 0.0}, np.zeros((8, 8, 3), np.uint8)
    monkeypatch.setattr(bench.probes, "resolution", lambda *_: probed)
    monkeypatch.setattr(bench.probes, "noise_correlation", lambda *_: {})
    return lambda line: cli(*line.split())


def contents(folder="."):
    """Every file, but for isp's records."""
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if path.parent.name != ".isp"}


def assert_refused(run, line, *words):
    before = contents()
    status, _, errors = run(line)
    assert (status, contents()) == (1, before)
    assert all(word in errors for word in words), errors


@pytest.mark.parametrize("line", WRITTEN)
def test_a_users_file_or_an_edited_result_is_replaced_only_on_request(run, line):
    paths = [Path("out", name) for name in WRITTEN[line]]
    for path in paths:
        write_whole(path, b"mine")
        assert_refused(run, line, str(path), "is not isp's output", "--overwrite")
        path.unlink()
    write_whole(paths[-1], b"mine")
    assert run(f"{line} --overwrite")[0] == 0
    assert paths[-1].read_bytes() != b"mine"
    for path in paths:
        whole, status = path.read_bytes(), path.stat()
        path.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        assert_refused(run, line, str(path), "has changed")
        path.write_bytes(whole)
    names = contents().keys()
    assert (run(line)[0], contents().keys()) == (0, names)


@pytest.mark.parametrize("line", OF_A_PHOTOGRAPH)
def test_a_second_card_at_the_same_path_replaces_nothing(run, line):
    run(line)
    first = contents("out")
    shoot("in", 1)
    for option in ["", "--resume"][: 1 + (line not in (COMPARE, MEASURE, PROBE))]:
        assert_refused(run, f"{line} {option}", "another photograph")
    assert run(f"{line} --overwrite")[0] == 0
    assert contents("out") != first


@pytest.mark.parametrize("line", ["measure flatness in/flat/a.png", "probe in/a.dump"])
def test_a_second_cards_plot_is_numbered(run, line):
    plots = []
    for seed in 0, 1, 0, 1:
        shoot("in", seed)
        assert run(line)[0] == 0
        plots.append({path.name.split("_")[0]: path.read_bytes() for path in Path().glob("*.png")})
    assert [sorted(each) for each in plots] == [["a"], *[["a", "a-2"]] * 3]
    assert plots[0]["a"] == plots[1]["a"] != plots[1]["a-2"]


def test_a_sequence_names_the_frames_that_it_did_not_write(run):
    assert "not frames" not in run("sequence fast in -o out")[2]
    assert "frame_000001.jpg are not frames" in run("sequence fast in -o out --frames :1")[2]


def test_a_photograph_is_known_under_another_name(run):
    run("run fast in/a.dng -o out.jpg")
    Path("in/a.dng").rename("renamed.dng")
    assert run("run fast renamed.dng -o out.jpg --quality 50")[0] == 0


def test_one_refusal_does_not_stop_a_batch(run):
    shutil.copy("in/a.dng", "in/b.dng")
    write_whole(Path("out/a_fast.jpg"), b"mine")
    assert run("run fast in -o out")[0] == 1
    assert Path("out/a_fast.jpg").read_bytes() == b"mine"
    assert Image.open("out/b_fast.jpg").size == (48, 48)


def test_a_report_may_gain_pictures_but_not_lose_them(run):
    shoot("more", 1)
    assert run(COMPARE)[0] == run(f"{COMPARE} more/a.png")[0] == 0
    assert_refused(run, COMPARE, "another photograph")


def test_one_kind_of_output_does_not_replace_another(run):
    run(CALIBRATE)
    assert_refused(run, "run fast in/a.dng -o out/plot.png", "calibration plot")
    run(TRAIN)
    assert_refused(run, "export -o out/model.safetensors", "training run")


@pytest.mark.parametrize(
    "line",
    [
        "run remosaic in/a.dng -o in/a.dng",
        "run fast in/a.dng --camera in/camera.yaml --save-pipeline in/camera.yaml",
        "run own.yaml in/a.dng --save-pipeline own.yaml",
        "run full in/a.dng --set demosaic.model=m.safetensors --save-pipeline m.safetensors",
        "synth fast in/a.png -o in --camera in/a.dng",
        "compare in/a.png -o . --camera results.json",
        "calibrate black in/a.png --camera in/camera.yaml --plot in/a.png",
        "measure noise in/a.png --plot in/a.png",
        "probe in/a.dump -o in/a.dump",
        "calibrate export in/camera.yaml --camera in/camera.yaml --bits 12",
        "run remosaic --merge in/a.dng in/b.dng -o in/b.dng",
        "sequence remosaic in/a.dng in/0.dng -o in/%d.dng --frames :1",
        "tune in/a.dng --camera in/camera.yaml -o in/camera.yaml",
        "export --model m.safetensors -o m.safetensors",
        "train fine_tune --pictures in --start m.safetensors -o m.safetensors",
        "train fine_tune --pictures in -o in/a.png",
    ],
)
def test_overwrite_never_replaces_an_input(run, line):
    isp.Pipeline.load("fast").save("own.yaml")
    Path("m.safetensors").write_bytes(b"weights")
    Path("results.json").write_text("{}")
    shutil.copy("in/b.dng", "in/0.dng")
    assert_refused(run, f"{line} --overwrite", "is an input")


def test_one_path_cannot_take_two_outputs(run):
    assert_refused(run, "run fast in/a.dng -o a.npy --save-pipeline a.npy", "two outputs")


@pytest.mark.parametrize(
    "line",
    [
        "run remosaic in",
        "run remosaic in -o in/bayer",
        "run remosaic in/*.dng",
        "run remosaic plain --camera in/camera.yaml",
        "run fast plain --camera in/camera.yaml --format png",
        "calibrate black plain --camera plain/camera.yaml",
    ],
)
def test_a_command_does_not_take_its_own_results_for_inputs(run, line):
    Path("plain").mkdir()
    for name in "dark.npy", "camera.yaml":
        shutil.copy(f"in/{name}", "plain")
    assert run(line)[0] == 0
    names = contents().keys()
    assert (run(line)[0], contents().keys()) == (0, names)


def test_a_result_is_an_input_when_it_stands_alone(run):
    run("run remosaic in -o out")
    assert run("run remosaic out/a_remosaic.dng")[0] == run("run fast out")[0] == 0
    assert Path("out/a_remosaic_remosaic_fast.jpg").exists()


def test_a_dump_folder_holds_one_run_and_the_users_files(run):
    run("run classical in/a.dng -o a.jpg --dump steps")
    run("run fast in/a.dng -o steps/01_result.png")
    Path("steps/02_notes.png").write_bytes(b"mine")
    for folder in "steps", "fresh":
        assert run(f"run fast in/a.dng -o a.jpg --dump {folder}")[0] == 0
    used, fresh = ({path.name for path in contents(folder)} for folder in ("steps", "fresh"))
    assert used ^ fresh == {"01_result.png", "02_notes.png"}


def test_an_edited_file_of_an_earlier_dump_is_never_removed(run):
    run("run classical in/a.dng -o a.jpg --dump steps")
    (edited,) = Path("steps").glob("*_sharpen.png")
    edited.write_bytes(b"mine")
    assert_refused(run, "run fast in/a.dng -o a.jpg --dump steps", edited.name)
    assert run("run fast in/a.dng -o a.jpg --dump steps --overwrite")[0] == 0
    assert list(Path("steps").glob("*_sharpen.*")) == [edited]


def test_a_raw_in_another_format_goes_with_its_ground_truth(run):
    run(SYNTH)
    run(f"{SYNTH} --format npy")
    assert Path("out/a.dng").exists()
    assert run(f"{SYNTH} --format npy --seed 1")[0] == 0
    assert not Path("out/a.dng").exists()


@pytest.mark.parametrize("line", [RUN, SYNTH])
def test_resuming_completes_a_set(run, line):
    run(line)
    for name in WRITTEN[line]:
        Path("out", name).unlink()
        assert "skipped 0 of 1" in run(f"{line} --resume")[2]
        assert Path("out", name).exists()
    assert "skipped 1 of 1" in run(f"{line} --resume")[2]


def test_a_set_that_fails_halfway_leaves_the_old_set(run, monkeypatch):
    run(SYNTH)
    monkeypatch.setattr(synth_files, "dump", lambda _: 1 / 0)  # the last of the four files
    assert_refused(run, f"{SYNTH} --seed 1", "ZeroDivisionError")


def test_a_set_that_is_cut_off_between_renames_is_made_again(run, monkeypatch):
    run(SYNTH)
    whole, commit = contents(), PendingFile.commit
    with monkeypatch.context() as patch:
        patch.setattr(PendingFile, "commit", lambda f: commit(f) if "dng" in f.path.name else 1 / 0)
        run(f"{SYNTH} --seed 1")
    assert contents() != whole
    assert (run(f"{SYNTH} --resume")[0], contents()) == (0, whole)


def test_a_damaged_record_protects_its_file(run):
    run(SYNTH)
    for text in "", "{}", "[1]", '[{"content": 1}]':
        for record in Path("out/.isp").iterdir():
            record.write_text(text)
        assert_refused(run, SYNTH, "is not isp's output")


@pytest.mark.parametrize("together", [True, False])
def test_a_file_that_appears_during_the_work_or_was_not_listed_is_kept(tmp_path, together):
    for name in "listed", "unlisted":
        outputs, path = Outputs({tmp_path / "listed": "test"}), tmp_path / name
        with pytest.raises(isp.OutputError, match=name), outputs.writing(together=together):
            path.write_bytes(b"mine")
            write_whole(path, b"isp's")
        assert contents(tmp_path) == {path: b"mine"}
        path.unlink()


def test_the_files_of_every_phase_are_checked_before_training_starts(run):
    Path("r.yaml").write_text("{output: m.safetensors, phases: [{steps: 1}, {steps: 1}]}")
    for name in "m_phase1.safetensors", "m_phase1.checkpoint":
        Path(name).write_bytes(b"mine")
        assert_refused(run, "train r.yaml", name)
        Path(name).unlink()


def test_a_checkpoint_outlives_a_failed_run(run, monkeypatch):
    monkeypatch.setattr(session, "run_recipe", lambda r, _: write_whole(r.output, b"1") or 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run(TRAIN)
    assert Path("out/model.safetensors").read_bytes() == b"1"
