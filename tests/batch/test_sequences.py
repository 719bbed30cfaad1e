import json

import cv2
import numpy as np
import pytest
from PIL import Image

import isp
import rawfiles as rf
from isp import colour
from isp.batch.sequences import develop_sequence
from isp.engine.steadying import Measured, steady_pipelines

SHAPE = (48, 72)
CAMERA = isp.Camera(black_level=0, white_level=65535, cfa="bayer")
PLAIN = ["black_level", {"demosaic": {"method": "bilinear", "denoise": 0}}, "ccm", "gamma"]
STEADIED = isp.Pipeline.load("fast").inserted("local_tone", after="ccm")


def recording(path, scenes):
    """One file of 16-bit Bayer frames."""
    masks = np.tile(isp.CFA.parse("bayer").masks, (50, 50, 1))
    mosaics = [(scene * masks[: len(scene), : scene.shape[1]]).sum(2) for scene in scenes]
    np.save(path, (np.array(mosaics) * 65535).round().astype(np.uint16))
    return path


def left_edge(files):
    return np.array([np.asarray(Image.open(path))[:, :8].mean((0, 1)) for path in files])


def test_a_passing_object_does_not_make_the_background_flicker(tmp_path):
    scenes = np.full((16, *SHAPE, 3), [0.03, 0.06, 0.04])
    scenes[1::2, :, 28:] = 0.16, 0.22, 0.12
    clip = recording(tmp_path / "clip.npy", scenes)

    def flicker(**how):
        result = develop_sequence(STEADIED, clip, tmp_path / "%d.png", camera=CAMERA, **how)
        return abs(np.diff(left_edge(result.files), axis=0)).max()

    assert flicker(smooth=0) > 15
    assert flicker() < 1
    assert flicker(lock=True) < 1


@pytest.mark.parametrize(("uneven", "gain"), [((0.06, 0, 0.05), 1.03), ((0, 0.06, 0), 1)])
def test_photosite_gains_are_one_value_for_the_recording(uneven, gain):
    flat = np.random.default_rng(0).normal(0.3, 0.002, (192, 192))
    pipeline = isp.Pipeline(["block_gains"])
    plans = [
        pipeline.plan(isp.Frame.from_mosaic(flat * rf.tiled([[1], [1 + more]], flat.shape), "quad"))
        for more in uneven
    ]
    steady = steady_pipelines(pipeline, list(map(Measured.of, plans)), 0)
    assert steady[0] == steady[1] == steady[2]
    assert np.max(steady[0]["block_gains"].gains) == pytest.approx(gain, abs=0.003)


def test_smoothing_follows_a_slow_change_and_a_lock_does_not(tmp_path):
    levels = np.geomspace(0.02, 0.08, 21)
    clip = recording(tmp_path / "clip.npy", levels[:, None, None, None] * np.ones((*SHAPE, 3)))
    own, smooth, locked = (
        [v["exposure.stops"] for v in result.values]
        for how in ({"smooth": 0}, {"smooth": 0.2, "fps": 10}, {"lock": True})
        if (result := develop_sequence("fast", clip, tmp_path / "a.nv12", camera=CAMERA, **how))
    )
    assert own[5] - own[15] > 0.4
    np.testing.assert_allclose(smooth[5:16], own[5:16], atol=0.03)
    np.testing.assert_allclose(locked, own[10])


@pytest.mark.parametrize(
    ("options", "codes"),
    [
        ({}, (63, 102, 240)),
        ({"matrix": "bt601"}, (81, 90, 240)),
        ({"matrix": "bt601", "full_range": True}, (76, 85, 255)),
    ],
)
def test_red_has_the_standard_s_codes_in_both_formats(options, codes, tmp_path):
    clip = recording(tmp_path / "clip.npy", np.ones((2, 25, 31, 3)) * [1, 0, 0])
    for name in "a.y4m", "a.nv12":
        given = {"camera": CAMERA, "fps": "30000/1001"} | options
        develop_sequence(isp.Pipeline(PLAIN), clip, tmp_path / name, **given)
    y, cb, cr = (bytes([code]) for code in codes)
    assert (tmp_path / "a.nv12").read_bytes() == 2 * (y * 25 * 31 + (cb + cr) * 13 * 16)
    header, _, body = (tmp_path / "a.y4m").read_bytes().partition(b"\n")
    assert header.startswith(b"YUV4MPEG2 W31 H25 F30000:1001 Ip A1:1 C420jpeg")
    assert header.endswith(b"FULL" if "full_range" in options else b"LIMITED")
    assert body == 2 * (b"FRAME\n" + y * 25 * 31 + cb * 13 * 16 + cr * 13 * 16)


def test_opencv_decodes_the_nv12_of_a_linear_pipeline(tmp_path):
    scene = rf.smooth_picture(SHAPE)
    clip, linear = recording(tmp_path / "clip.npy", [scene] * 2), isp.Pipeline(PLAIN[:-1])
    develop_sequence(linear, clip, tmp_path / "a.nv12", camera=CAMERA, matrix="bt601")
    last = np.fromfile(tmp_path / "a.nv12", np.uint8).reshape(2, -1, SHAPE[1])[1]
    assert rf.psnr(cv2.cvtColor(last, cv2.COLOR_YUV2RGB_NV12) / 255, colour.encode(scene)) > 36


@pytest.fixture
def clip(tmp_path):
    """Twelve DNGs, numbered without padding, each brighter than the last."""
    (tmp_path / "clip").mkdir()
    for number in range(12):
        codes = rf.codes(rf.sensor(np.full((*SHAPE, 3), 0.1 + 0.02 * number), "bayer"))
        rf.write_dng(tmp_path / f"clip/{number}.dng", codes, "bayer")
    return tmp_path / "clip"


@pytest.mark.parametrize("expanded", [False, True])
def test_frames_are_in_numeric_order_and_keep_their_numbers(expanded, cli, clip):
    inputs = sorted(clip.iterdir()) if expanded else [clip]
    options = "-o", clip / "out", "--lock", "--frames", "1::2", "--json"
    status, output, _ = cli("sequence", "fast", *inputs, *options)
    result = json.loads(output)
    assert (status, result["width"], result["height"]) == (0, 72, 48)
    assert result["files"] == [str(clip / f"out/frame_{n:06}.jpg") for n in range(1, 12, 2)]
    assert (np.diff(left_edge(result["files"]), axis=0) > 3).all()
    assert "skipped 6 of 6" in cli("sequence", "fast", *inputs, *options, "--resume")[2]


def test_results_among_the_inputs_are_no_frames(clip):
    for _ in range(2):
        result = develop_sequence(isp.Pipeline(["black_level"]), clip, clip)
        assert len(result.files) == 12


def test_a_black_frame_takes_the_cfa_that_the_others_show(tmp_path, scene):
    for number in range(3):
        signal = rf.sensor(scene, "quad") * (number != 1)
        rf.write_dng(tmp_path / f"{number}.dng", rf.codes(signal), "bayer")
    result = develop_sequence(isp.Pipeline(["cfa_detect"]), tmp_path, tmp_path / "out")
    assert [isp.read(path).meta.cfa.name for path in result.files] == ["quad"] * 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-o", "a.mp4"], ".y4m or .nv12"),
        (["-o", "a.png"], "%04d.png"),
        (["-o", "a.y4m", "--fps", "0"], "frame rate"),
        (["-o", "a.y4m", "--frames", "40:"], "the recording has 12"),
        (["-o", "a.y4m", "--frames", "3"], "START:STOP"),
        (["-o", "mine.y4m"], "not isp's output"),
        (["-o", "clip/%d.dng"], "is an input"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(options, cause, cli, clip, monkeypatch):
    monkeypatch.chdir(clip.parent)
    (clip.parent / "mine.y4m").write_text("mine")
    status, _, errors = cli("sequence", "fast", clip, *options)
    assert status == 1
    assert cause in errors
    assert {path.name for path in clip.parent.iterdir()} == {"clip", "mine.y4m"}
    assert (clip.parent / "mine.y4m").read_text() == "mine"


def test_a_broken_or_odd_frame_stops_the_work(clip):
    rf.write_dng(clip / "7.dng", np.zeros((24, 24), np.uint16), "bayer")
    with pytest.raises(isp.InputError, match=r"7\.dng: gives 24x24, but the first frame 72x48"):
        develop_sequence("fast", clip, clip / "a.y4m")
    (clip / "7.dng").write_bytes(b"")
    with pytest.raises(isp.InputError, match=r"7\.dng: the file is empty"):
        develop_sequence("fast", clip, clip / "a.y4m")
    assert not (clip / "a.y4m").exists()
