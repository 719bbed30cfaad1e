import csv
import json
import os
import re
import shutil
import subprocess
import sys
import types
from base64 import b64decode

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from scipy import stats
from skimage import data

import isp
import rawfiles as rf
from conftest import ROOT
from isp.cli.main import main
from isp_tuning import metrics
from isp_tuning.compare import plots, probes, summary
from isp_tuning.compare.bench import common_pipeline
from isp_tuning.compare.sides import Side
from isp_tuning.evaluate.protocols import photograph

HOSTILE = "=1+1 <img src=x onerror=document.title=1>.png" if os.name == "posix" else "=1+1.png"
PHOTO = data.astronaut()[40:184, 150:294]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    pictures = (
        PHOTO,
        data.coffee()[100:244, 300:444],
        data.chelsea()[60:204, 100:244],
        data.astronaut()[330:474, 130:274],
    )
    for name, picture in zip([HOSTILE, "b.png", "c.png", "d.png"], pictures):
        Image.fromarray(picture).save(folder / name)
    return folder


@pytest.fixture(scope="module")
def out(folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    with pytest.raises(SystemExit, match="0"):
        main(["compare", str(folder), "--cfa", "qxq", "-o", str(out)])
    return out


def test_the_verdict_rests_on_a_paired_interval(out):
    results = json.loads((out / "results.json").read_text())
    direct, remosaic = np.reshape([row["psnr"] for row in results["pictures"]], (-1, 2)).T
    interval = results["sides"]["remosaic"]["difference"]["psnr"]["interval"]
    assert interval == pytest.approx(stats.ttest_rel(remosaic, direct).confidence_interval())
    assert results["verdict"][0].startswith("direct beats remosaic")
    side = results["sides"]["direct"]
    assert side["against_noise"] == sorted(side["against_noise"], reverse=True)
    assert side["peak_megabytes"] > 50
    noise = results["remosaic_noise"]
    sensor, remosaicked = (
        max(abs(noise[n]["lag_1"]), abs(noise[n]["lag_2"])) for n in list(noise)[:2]
    )
    assert sensor < 0.01 < remosaicked


def test_an_interval_across_zero_names_no_winner():
    rows = [
        {"side": side, "psnr": dB}
        for pair in [(30, 31), (32, 31.5), (28, 28.1)]
        for side, dB in zip("ab", pair)
    ]
    assert summary.verdict(summary.by_side(rows), "psnr", 3)[0].startswith("No clear winner")


def test_names_stay_text_and_the_page_needs_nothing_else(out):
    with (out / "results.csv").open(newline="") as file:
        assert next(csv.DictReader(file))["picture"] == f"'{HOSTILE}"
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "<img src=x" not in page
    assert not re.search(r"""(src|href)="(?!data:)|https?:""", re.sub(r"base64,[^\"]*", "", page))


def test_the_page_holds_both_plots_with_each_side_in_its_colour(out):
    page = (out / "report.html").read_text(encoding="utf-8")
    against_noise, against_time = (
        b64decode(data).decode() for data in re.findall(r'svg\+xml;base64,([^"]*)', page)
    )
    assert "shot noise" in against_noise
    assert "seconds a picture" in against_time
    for colour in plots.COLOURS[:2]:
        assert f"background: {colour}" in page
        assert f"stroke: {colour}" in against_noise
        assert f"stroke: {colour}" in against_time


PROBE = """<script>addEventListener("load", () => {
  const pixels = (id) => byId(id).toDataURL(), found = {};
  const set = (id, value, kind) => {
    byId(id).value = value;
    byId(id).dispatchEvent(new Event(kind));
  };
  const changes = (id, act) => { const before = pixels(id); act(); return pixels(id) !== before; };
  found.wipe = changes("wiped", () => set("wipe", 0, "input"));
  found.sides = pixels("first") !== pixels("second");
  found.errors = pixels("first-error") !== pixels("second-error");
  found.zoom = changes("second", () => set("zoom", 8, "input"));
  const drag = new PointerEvent("pointermove", { buttons: 1, movementX: 40 });
  found.synchronised = changes("second-error", () => byId("first").dispatchEvent(drag));
  const next = byId("picture").options[1].value;
  found.picture = changes("first", () => set("picture", next, "change"));
  set("right", "direct", "change");
  found.same = pixels("first") === pixels("second");
  found.title = document.title === "direct against remosaic";
  document.body.textContent = "FOUND" + JSON.stringify(found);
});</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_report_works_in_a_browser(out, tmp_path):
    page = tmp_path / "page.html"
    page.write_text((out / "report.html").read_text(encoding="utf-8") + PROBE, encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags, f"--user-data-dir={tmp_path}", "--dump-dom", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    found = json.loads(re.search(r"FOUND(\{.*?\})", dom)[1])
    assert len(found) == 8
    assert all(found.values()), found


def test_a_real_raw_has_no_truth(cli, tmp_path):
    status, output, _ = cli(
        "compare",
        ROOT / "samples/bayer.dng",
        "-o",
        tmp_path,
        "--side",
        "direct",
        "--side",
        "bilinear",
    )
    assert status == 0
    for text in (
        output,
        (tmp_path / "results.json").read_text(),
        (tmp_path / "results.csv").read_text(),
    ):
        assert "psnr" not in text.lower()
    direct, bilinear = (
        s["mean"] for s in json.loads((tmp_path / "results.json").read_text())["sides"].values()
    )
    assert direct["noise"] > 0 < bilinear["false_colour"]


@pytest.mark.parametrize(
    "spec",
    [
        "remosaic",
        "classical",
        "learned",
        "binned",
        "lmmse",
        "large",
        "demosaic.denoise=0",
        "linear",
    ],
)
def test_every_side_shows_the_same_scene_in_the_same_place(spec):
    scene = rf.smooth_picture((75, 101))
    raw = photograph(scene, isp.CFA.parse("quad").shifted(1, 1), 0, 0)
    result = Side.parse(spec, common_pipeline(False)).develop(raw)[0]
    assert rf.psnr(result / 255, isp.colour.encode(scene)) > 33


def test_no_side_falls_back(cli, folder, tmp_path):
    status, _, errors = cli("compare", folder, "-o", tmp_path, "--cfa", "RGB/GBR/BRG")
    assert (status, "no encoder" in errors) == (1, True)


@pytest.mark.parametrize("sigma", [0.6, 1.2])
def test_mtf50_of_a_gaussian(sigma):
    frequency = np.linspace(0, 1, 2000)
    response = np.exp(-2 * (np.pi * sigma * frequency) ** 2) * np.sinc(frequency)
    blurred = cv2.GaussianBlur(probes.slanted_edge(), (0, 0), sigma)
    assert probes.mtf50(blurred) == pytest.approx(frequency[np.argmax(response < 0.5)], rel=0.06)


def test_measures_without_truth_see_their_artefacts():
    cfa, rng, grey = isp.CFA.parse("quad"), np.random.default_rng(0), np.full((96, 96, 3), 120)
    grid = grey + rf.tiled([[3, -3], [-3, 3]], (96, 96))[..., None]
    noisy = grey + rng.normal(0, 4, (96, 96, 1))
    fringed = grey + (np.arange(96) % 9 == 0)[:, None] * [40, 0, -40]
    found = [
        metrics.without_truth(p.round().astype(np.uint8), cfa) for p in (grey, grid, noisy, fringed)
    ]
    assert max(found[0].values()) < 0.3
    assert found[1]["cfa_energy"] == pytest.approx(3, rel=0.05)
    assert found[2]["noise"] == pytest.approx(4, rel=0.15)
    assert found[3]["false_colour"] > 2 > 5 * found[2]["false_colour"]


def test_lpips_is_used_only_with_its_weights(monkeypatch, tmp_path):
    package = types.SimpleNamespace(LPIPS=lambda **_: lambda a, b: (a - b).abs().max())
    monkeypatch.setitem(sys.modules, "lpips", package)
    monkeypatch.setattr(metrics.scores, "find_spec", lambda name: True)
    monkeypatch.setattr(metrics.scores, "_lpips", metrics.scores._lpips.__wrapped__)
    monkeypatch.setattr(torch.hub, "get_dir", lambda: tmp_path)
    black, white = np.zeros_like(PHOTO), np.full_like(PHOTO, 255)
    assert "lpips" not in metrics.against_truth(black, white)
    (tmp_path / "checkpoints").mkdir()
    (tmp_path / "checkpoints/alexnet-owt-0.pth").touch()
    assert metrics.against_truth(black, white)["lpips"] == 2


def test_eval(cli, folder):
    protocols = [
        word for name in ("srgb", "raw", "noisy", "sensor") for word in ("--protocol", name)
    ]
    results = json.loads(
        cli("eval", folder / "b.png", "--method", "lmmse", "--cfa", "quad", *protocols, "--json")[1]
    )
    srgb, raw, noisy, sensor = (row["scores"]["quad"]["psnr"] for row in results["quality"])
    truth = np.asarray(Image.open(folder / "b.png")) / 255
    result = isp.demosaic(rf.mosaic(truth, "quad"), "quad", "lmmse", encoding="srgb")
    assert srgb == pytest.approx(
        rf.psnr((result.clip(0, 1) * 255).round()[10:-10, 10:-10] / 255, truth[10:-10, 10:-10]),
        abs=0.01,
    )
    assert noisy < raw < sensor
    assert results["identification"]["carriers"] == {"quad": {"quad": 4}}
    assert "Identification by signature" in cli("eval", folder / "b.png", "--cfa", "bayer")[1]
