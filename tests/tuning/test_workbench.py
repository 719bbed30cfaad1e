import json
import struct
import time
from http.client import HTTPConnection
from queue import Queue
from threading import Event, Thread
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import cv2
import numpy as np
import pytest

import isp
import rawfiles as rf
from conftest import ROOT
from isp.config.registry import STAGES
from isp_tuning.tune import planning, workbench
from isp_tuning.tune.controls import controls_of
from isp_tuning.tune.server import Server
from isp_tuning.tune.workbench import Workbench

SHAPE = (288, 384)
GEOMETRY = {
    274: rf.numbers([6], "H"),
    50719: rf.numbers([6, 10]),
    50720: rf.numbers([360, 264]),
    51022: rf.opcodes((1, struct.pack(">I8d", 1, 0.93, 0.05, 0, 0, 0, 0, 0.5, 0.5))),
}


@pytest.fixture
def raw(dng):
    """With a warp, a crop and a turn between the sensor and the picture."""
    scene = cv2.resize(rf.smooth_picture((36, 48)), SHAPE[::-1], interpolation=cv2.INTER_CUBIC)
    return dng(rf.codes(rf.sensor(scene, "quad")), "quad", GEOMETRY)


def changed(bench, name, **values):
    return [(own, old | values if own == name else old) for own, old in bench.file.stages]


def in_bytes(frame):
    return (frame.pixels.clip(0, 1) * 255).round()


@pytest.mark.parametrize("pipeline", ["classical", "binned"])
def test_a_view_at_true_size_is_that_part_of_the_picture(pipeline, raw):
    bench = Workbench(raw, pipeline, overrides={"demosaic.method": "lmmse"})
    for change in {"exposure.stops": 0}, {"exposure.stops": -1}, {"demosaic.denoise": 0.1}:
        ((key, value),) = change.items()
        stages = changed(bench, key.partition(".")[0], **{key.partition(".")[2]: value})
        whole = in_bytes(
            isp.Pipeline.load(pipeline, {"demosaic.method": "lmmse"} | change).run(isp.read(raw))
        )
        for centre in (0.5, 0.5), (0, 1):
            view = bench.view(stages, (60, 40), centre, 1)
            left, top, width, height = view.box
            assert view.pixels.dtype == np.uint8
            assert (view.quality, view.size) == ("exact", whole.shape[1::-1])
            assert abs(view.pixels[..., :3] - whole[top:, left:][:height, :width]).max() <= 1


@pytest.mark.parametrize("pipeline", ["classical", "binned", "remosaic"])
def test_a_draft_looks_like_the_picture(pipeline, raw, monkeypatch):
    monkeypatch.setattr(workbench, "QUICK", 0)
    monkeypatch.setattr(workbench, "KEPT", 0)
    bench = Workbench(raw, pipeline, overrides={"demosaic.method": "lmmse"})
    for zoom in None, 0.4:
        draft, exact = (
            bench.view(bench.file.stages, (60, 60), (0.4, 0.6), zoom, quick=quick)
            for quick in (True, False)
        )
        assert draft.quality == "draft"
        if pipeline == "remosaic":  # a mosaic shows as its periods' means
            assert not draft.refinable
            assert (draft.pixels[..., :3] > 0).all()
        else:
            assert (draft.refinable, exact.quality, exact.box) == (True, "exact", draft.box)
            assert rf.psnr(draft.pixels[..., :3] / 255, exact.pixels[..., :3] / 255) > 38


def test_a_quick_view_starts_with_the_middle_and_a_slow_one_can_be_given_up(raw, monkeypatch):
    monkeypatch.setattr(workbench, "QUICK", 20**2)
    bench = Workbench(raw, "fast")
    stages, later = bench.file.stages, changed(bench, "exposure", stops=1)
    middle = bench.view(stages, (100, 60), zoom=1, quick=True)
    with pytest.raises(ZeroDivisionError):
        bench.view(stages, (100, 60), zoom=1, check=lambda: 1 / 0)
    whole = bench.view(stages, (100, 60), zoom=1)
    assert (middle.quality, middle.refinable, whole.quality) == ("middle", True, "exact")
    assert abs(middle.pixels - whole.pixels[20:40, 40:60].astype(int)).max() <= 1
    assert bench.view(later, (100, 60), zoom=1, quick=True).quality == "exact"


def test_a_slow_measurement_is_repeated_only_for_the_exact_view(raw, monkeypatch):
    monkeypatch.setattr(planning, "SLOW_SECONDS", 0)
    bench = Workbench(raw, "linear", overrides={"demosaic.method": "lmmse"})
    stages = changed(bench, "black_level", black=0)
    first, quick, exact, again = (
        bench.view(each, (40, 40), zoom=1, quick=quick)
        for each, quick in [
            (bench.file.stages, True),
            (stages, True),
            (stages, False),
            (stages, True),
        ]
    )
    assert [view.quality for view in (first, quick, again)] == ["exact", "middle", "exact"]
    assert abs(quick.pixels - exact.pixels.astype(int)).max() <= 1
    assert abs(quick.pixels - first.pixels.astype(int)).max() > 3


def test_a_control_starts_from_its_own_value_and_not_from_what_is_added_to_it(dng, scene):
    bench = Workbench(dng(rf.codes(rf.sensor(scene / 8, "bayer")), "bayer"))
    reports = dict(zip(dict(bench.file.stages), bench.report(bench.file.stages)[0]))
    assert reports["exposure"].resolved == {"stops": 0, "auto": True}
    assert reports["white_balance"].resolved["gains"] == pytest.approx(rf.GAINS, rel=1e-4)


def test_a_slider_is_fine_enough_for_its_parameter_or_is_left_out():
    sharpen, lens = (
        {control.name: control.slider for control in controls_of(isp.Stage.named(name))}
        for name in ("sharpen", "lens_profile")
    )
    assert sharpen["threshold"] == {"min": 0, "max": 0.04, "step": 1e-4}
    assert lens["focal_length"] is None


def test_a_late_change_neither_measures_nor_demosaics_again(raw):
    calls = []

    def counted(mosaic, cfa):
        calls.append(mosaic.shape)
        return cv2.merge([mosaic] * 3)

    bench = Workbench(raw, overrides={"demosaic.method": counted})
    dark, bright = (
        bench.view(changed(bench, "exposure", stops=stops), (50, 50), zoom=1) for stops in (-2, 0)
    )
    assert len(calls) == 1
    assert dark.pixels.mean() < bright.pixels.mean() - 20


def test_every_stage_s_output_can_be_shown_and_read(raw):
    bench, codes = Workbench(raw, "fast"), isp.read(raw).pixels
    stages = bench.file.stages
    for until in range(len(stages) + 1):
        assert bench.view(stages, (30, 30), until=until).pixels[..., :3].mean() > 20
        pixel = bench.pixel(stages, (0.3, 0.6), until)
        result = isp.Pipeline(isp.Pipeline.load("fast").stages[:until]).run(isp.read(raw))
        np.testing.assert_allclose(pixel.values, result.pixels[pixel.position[::-1]], 1e-3)
        assert pixel.codes == codes[pixel.photosite[::-1]].tolist()


def test_a_point_leads_back_to_its_photosite(dng):
    signal = np.full(SHAPE, 0.02)
    signal[59:64, 79:84] = 0.5
    bench = Workbench(dng(rf.codes(signal), "bayer", GEOMETRY), "linear")
    picture = bench.view(bench.file.stages, (999, 999), zoom=1).pixels[..., 1]
    y, x = (np.argwhere(picture > 150).mean(0) + 0.5) / picture.shape
    pixel = bench.pixel(bench.file.stages, (x, y))
    np.testing.assert_allclose(pixel.photosite, (81, 61), atol=1)


def test_the_picker_makes_its_spot_grey(raw):
    bench = Workbench(raw, "linear")
    gains = bench.neutral(bench.file.stages, (0.2, 0.7))
    before = bench.pixel(bench.file.stages, (0.2, 0.7)).values
    after = bench.pixel(changed(bench, "white_balance", gains=gains), (0.2, 0.7)).values
    assert np.ptp(after) / np.mean(after) < 0.06 < np.ptp(before) / np.mean(before) / 3


@pytest.mark.parametrize("name", STAGES.names())
def test_every_parameter_has_a_control_whose_ends_are_valid(name):
    stage = isp.Stage.named(name)
    controls = controls_of(stage)
    assert {control.name for control in controls} >= set(type(stage).model_fields)
    for control in controls:
        for end in ("min", "max") if control.slider else ():
            value = control.slider[end]
            assert getattr(stage.replace(**{control.name: value}), control.name) == value


@pytest.mark.parametrize(
    "text",
    [
        "# ours\rstages:\r- black_level\r- demosaic: {denoise: 0}\r- ccm\r- gamma\r",
        "# ours\nstages: [black_level, demosaic: {denoise: &no 0}, ccm, exposure: {stops: *no}]",
    ],
    ids=["old line ends", "alias"],
)
def test_a_file_in_an_unusual_style_is_saved(raw, tmp_path, text):
    (path := tmp_path / "mine.yaml").write_bytes(text.encode())
    bench = Workbench(raw, path)
    bench.file.save(changed(bench, "demosaic", method="lmmse"))
    demosaic = isp.Pipeline.load(path).stages[1]
    assert (demosaic.method, demosaic.denoise) == ("lmmse", 0)
    assert path.read_text().count("# ours") == 1


def test_saving_keeps_the_file_s_comments_encoding_and_references(raw, tmp_path):
    (ROOT / "samples/warm.cube").copy_into(tmp_path)
    text = "# café\r\nstages: [black_level, demosaic, ccm, gamma, lut: {file: warm.cube}]\r\n"
    (path := tmp_path / "mine.yaml").write_bytes(text.encode("utf-16"))
    bench = Workbench(raw, path)
    path.write_bytes((text + "# added meanwhile\r\n").encode("utf-16"))
    stages = changed(bench, "lut", strength={"by_gain": {"1": 0.5}})
    bench.file.save(stages)
    saved = path.read_bytes().decode("utf-16")
    assert saved.startswith("# café\r\nstages: [black_level, demosaic, ccm, gamma, ")
    assert saved.endswith(
        "{file: warm.cube, strength: {by_gain: {1: 0.5}}}}]\r\n# added meanwhile\r\n"
    )
    elsewhere = Workbench(raw, path, output=tmp_path / "other/copy.yaml")
    elsewhere.file.save(elsewhere.file.stages)
    assert isp.Pipeline.load(tmp_path / "other/copy.yaml").stages == isp.Pipeline.load(path).stages


def test_saving_replaces_nobody_s_work(raw, tmp_path):
    bench = Workbench(raw, "fast")
    assert bench.file.output == tmp_path / "raw_tuned.yaml"
    bench.file.save(bench.file.stages)
    with pytest.raises(isp.OutputError, match="--pipeline"):
        Workbench(raw, "fast")
    with pytest.raises(isp.OutputError, match="is an input"):
        Workbench(raw, "fast", output=raw, overwrite=True)
    bench.file.output.write_text("stages: [black_level]")
    with pytest.raises(isp.OutputError, match="changed meanwhile"):
        bench.file.save(bench.file.stages)
    assert bench.file.output.read_text() == "stages: [black_level]"


def test_only_files_that_were_given_can_be_named(raw, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "given.cube", "other.cube", "bare":
        (ROOT / "samples/warm.cube").copy(name)
    (tmp_path / "mine.py").write_text("open('ran', 'w')")
    bench = Workbench(raw, "classical", allow=["given.cube"])
    assert bench.view(changed(bench, "lut", file="given.cube"), (9, 9)).quality == "exact"
    for name, values in [
        ("lut", {"file": "other.cube"}),
        ("lut", {"file": "bare"}),
        ("lut", {"file": {"by_gain": {1: str(tmp_path / "other.cube")}}}),
        ("demosaic", {"method": "mine:function"}),
    ]:
        with pytest.raises(isp.SettingsError, match="--allow"):
            bench.view(changed(bench, name, **values), (9, 9))
    assert not (tmp_path / "ran").exists()


def test_a_view_is_given_up_only_when_its_own_caller_hangs_up(raw, monkeypatch):
    bench, checks, done = Workbench(raw, "fast"), Queue(), Event()
    monkeypatch.setattr(bench, "view", lambda *_, check: (checks.put(check), done.wait()))
    server = Server(bench)
    (thread := Thread(target=server.run)).start()
    url = urlsplit(server.url)

    def ask():
        connection = HTTPConnection(url.netloc)
        connection.request("POST", "/api/view", '{"refine": true}', {"X-Token": url.fragment})
        return connection, checks.get(timeout=60)

    try:
        (first, check_first), (second, check_second) = ask(), ask()
        second.close()
        with pytest.raises(ConnectionAbortedError):
            for _ in range(6000):
                check_second()
                time.sleep(0.01)
        check_first()
        first.close()
    finally:
        done.set()
        server.stop()
        thread.join()


def test_the_server_answers_only_its_own_page(raw):
    bench = Workbench(raw, "fast")
    server = Server(bench)
    (thread := Thread(target=server.run)).start()
    address, _, token = server.url.partition("#")
    save = json.dumps({"stages": bench.file.stages}).encode()

    def ask(path, body=None, **headers):
        try:
            response = build_opener(ProxyHandler({})).open(Request(address + path, body, headers))
        except HTTPError as refusal:
            response = refusal
        with response:
            assert "Access-Control-Allow-Origin" not in response.headers
            return response.status, response.headers

    try:
        assert address.startswith("http://127.0.0.1:")
        assert "frame-ancestors 'none'" in ask("")[1]["Content-Security-Policy"]
        assert ask("api/save", save, Origin="http://other.invalid")[0] == 403
        assert ask("api/save", save, **{"X-Token": token[1:]})[0] == 403
        assert ask("api/save", save, Host="other.invalid", **{"X-Token": token})[0] == 400
        assert ask("static/../server.py")[0] == 404
        assert ask("api/view", b'{"window": [99999, 1]}', **{"X-Token": token})[0] == 400
        assert not bench.file.output.exists()
        assert ask("api/save", save, **{"X-Token": token})[0] == 200
        assert bench.file.output.exists()
    finally:
        server.stop()
        thread.join()
