import json
import re
import sys
import types
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from skimage import data

import isp
import rawfiles as rf
from conftest import ROOT
from isp_tuning import metrics
from isp_tuning.compare import memory, probes, summary, verdict, withheld
from isp_tuning.compare.bench import common_pipeline
from isp_tuning.compare.comparison import compare_sides
from isp_tuning.compare.resampling import in_blocks
from isp_tuning.compare.sides import Side
from isp_tuning.evaluate.protocols import photograph
from isp_tuning.metrics.niqe import niqe

PHOTO = data.astronaut()[40:184, 150:294]
COFFEE = data.coffee()[100:244, 300:444]
CLASSICAL = "--side", "lmmse", "--side", "bilinear"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Without the memory and the charts, which take long and which test_report.py has."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(memory, "peak_megabytes", lambda *_: 1.0)
    charted = {"mtf50": 0.5, "zone_plate_colour": 0.0}, np.zeros((8, 8, 3), np.uint8)
    monkeypatch.setattr(probes, "resolution", lambda *_: charted)
    monkeypatch.setattr(probes, "noise_correlation", lambda *_: {})
    Image.fromarray(PHOTO).save("photo.png")
    return tmp_path


def saved_mosaic(name, cfa="quad"):
    Image.fromarray(rf.mosaic(COFFEE, cfa).astype(np.uint8)).save(name)
    return name


def results():
    return json.loads(Path("out/results.json").read_text())


def test_an_interval_across_zero_names_no_winner():
    rows = [
        {"side": side, "psnr": dB}
        for pair in [(30, 31), (32, 31.5), (28, 28.1)]
        for side, dB in zip("ab", pair)
    ]
    assert verdict.ranking(summary.by_side(rows), True, 3)[0].startswith("No clear winner")


def test_a_raw_file_has_no_truth(cli, tmp_path):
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
        assert '"psnr"' not in text
        assert not re.search(r"\breal raw|,psnr,", text)
    direct, bilinear = (
        s["mean"] for s in json.loads((tmp_path / "results.json").read_text())["sides"].values()
    )
    assert direct["noise"] > 0 < bilinear["stray_colour"]
    assert direct["withheld"] > bilinear["withheld"]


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


def test_no_side_falls_back(cli, tmp_path):
    status, _, errors = cli("compare", "photo.png", "-o", tmp_path, "--cfa", "RGB/GBR/BRG")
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
    assert max(found[0][key] for key in ("stray_colour", "cfa_energy", "noise")) < 0.3
    assert found[1]["cfa_energy"] == pytest.approx(3, rel=0.05)
    assert found[2]["noise"] == pytest.approx(4, rel=0.15)
    assert found[3]["stray_colour"] > 2 > 5 * found[2]["stray_colour"]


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


def test_a_mosaic_in_a_picture_format_is_a_raw_and_its_notices_reach_the_terminal(cli):
    status, output, _ = cli(
        "compare", saved_mosaic("a.tif"), "--cfa", "nona", "-o", "out", *CLASSICAL
    )
    assert (status, results()["inputs"]) == (0, "raws")
    assert re.search(r"Note: a.tif: the pixels show quad.*nona", output)
    assert "no noise was added" in output
    assert "names no CFA" in cli("compare", "a.tif", "-o", "other", *CLASSICAL)[2]
    for order in ["photo.png", "a.tif"], ["a.tif", "photo.png"]:
        assert "in one run" in cli("compare", *order, "--cfa", "quad", "-o", "other", *CLASSICAL)[2]


def test_a_grey_photograph_among_others_stays_a_photograph(cli):
    Image.fromarray(data.camera()[100:196, 200:296]).save("grey.png")
    output = cli("compare", "grey.png", "photo.png", "--cfa", "quad", "-o", "out", *CLASSICAL)[1]
    assert "with shot noise 0.001 and read variance 4e-06" in output
    assert "2 pictures" in output


def test_the_look_is_not_scored_as_error():
    def psnr(**options):
        sides = compare_sides("dim.png", sides=["direct", "bilinear"], noise=0, **options)
        return np.array([side["mean"]["psnr"] for side in sides.results["sides"].values()])

    Image.fromarray(COFFEE // 2).save("dim.png")
    plain, full = psnr(), psnr(pipeline="full", overrides={"exposure.stops": 0.5})
    assert full[0] > full[1] + 3
    assert full[0] > plain[0] - 7  # brighter and sharper, so errors are larger


def test_a_blur_after_demosaicking_does_not_blur_its_own_truth():
    stages = (
        "black_level, white_balance, demosaic, {denoise: {noise: {shot: 0.1, read: 0.01}}}, ccm"
    )
    Path("soft.yaml").write_text(f"stages: [{stages}]")
    found = compare_sides("photo.png", sides=["direct", "soft.yaml"], noise=0).results
    assert found["verdict"][0].startswith("direct beats soft.yaml")
    assert "differ in more than demosaicking" in found["notices"][0]


def test_a_colour_cast_is_named():
    Path("cast.py").write_text(
        "import isp\n"
        "def blue(mosaic, cfa):\n"
        "    return isp.demosaic(mosaic, cfa, 'lmmse', encoding='srgb') * [1, 1, 1.1]"
    )
    sides = ["lmmse", "cast:blue", "bilinear"]
    found = compare_sides(saved_mosaic("a.png"), sides=sides, cfa="quad").results
    (cast,) = (text for text in found["verdict"] if "mean colour" in text and "cast:blue" in text)
    assert "cast:blue is bluer than lmmse" in cast
    lmmse, blue = map(float, re.findall(r"([\d.]+)% for", cast))
    assert blue > 5 > 1 > lmmse


def test_a_pattern_that_one_side_leaves_is_named():
    sides = {name: {"mean": {"cfa_energy": level}} for name, level in zip("abc", (9, 1.8, 2.5))}
    (sentence,) = verdict.patterns(sides)
    assert sentence.startswith("a leaves a visible pattern, of 9.0 codes against 1.8 for b")


def test_a_bayer_raw_is_sampled_again_in_blocks(cli):
    isp.write(
        photograph(
            isp.colour.decode(data.coffee()[:288, 200:488] / 255), isp.CFA.parse("GRBG"), 1e-4, 0
        ),
        "b.dng",
    )
    output = cli("compare", "b.dng", "-o", "out")[1]
    assert "b.dng: Bayer, so binned to RGB at half size and sampled again as quad" in output
    assert output.startswith("direct beats remosaic")
    assert {row["cfa"] for row in results()["pictures"]} == {"quad:RGGB"}
    assert "sampled again" not in cli("compare", "b.dng", "-o", "out", *CLASSICAL)[1]


def test_resampling_keeps_the_noise_and_registers_the_colours():
    ramp = np.add.outer(np.arange(192), 2 * np.arange(192))[..., None] * np.ones(3) / 1000
    raw = isp.Frame.from_mosaic(rf.mosaic(ramp, "GBRG"), "GBRG")
    blocks = np.asarray(in_blocks(raw, isp.CFA.parse("nona")))
    wanted = cv2.resize(ramp[..., 0], (96, 96), interpolation=cv2.INTER_AREA)
    np.testing.assert_allclose(blocks[5:-5, 5:-5], wanted[5:-5, 5:-5], atol=3e-4)
    flat = photograph(np.full((384, 384, 3), 0.3, np.float32), isp.CFA.parse("bayer"), 1e-3, 0)
    quad = in_blocks(flat, isp.CFA.parse("quad"))
    for colour in 0, 1:
        samples = np.asarray(quad)[rf.tiled(quad.meta.cfa.tile, (192, 192)) == colour]
        stated = quad.meta.noise.shot[colour] * samples.mean() + quad.meta.noise.read[colour]
        assert samples.var() == pytest.approx(stated, rel=0.2)


def test_a_synthetic_raw_is_called_so_and_scored_against_its_truth(cli):
    cli("synth", "full", "photo.png", "-o", "raws", "--format", "npy")
    output = cli("compare", "raws", "-o", "out", *CLASSICAL)[1]
    assert "These are synthetic raws" in output
    assert re.match(r"lmmse beats bilinear by .* dB in PSNR", output)


def test_neither_blur_nor_leftover_noise_wins_on_withheld_samples():
    def blurred(mosaic, cfa):
        return cv2.GaussianBlur(isp.demosaic(mosaic, cfa, encoding="srgb"), (0, 0), 1.5)

    def score(**parameters):
        pipeline = common_pipeline(False).but({f"demosaic.{k}": v for k, v in parameters.items()})
        plan = pipeline.plan(raw)
        return withheld.score(pipeline, plan, withheld.sample(plan), 0)["withheld"]

    scene = isp.colour.decode(data.coffee()[60:300, 200:440] / 255)
    raw = photograph(scene, isp.CFA.parse("quad"), 2e-3, 0)
    assert score() > max(score(method=blurred), score(denoise=0)) + 0.2


def test_niqe_rises_with_noise_and_with_blur():
    photo = data.chelsea()
    noisy = np.random.default_rng(0).normal(photo, 25).clip(0, 255).astype(np.uint8)
    clean, *spoilt = (niqe([p]) for p in (photo, noisy, cv2.GaussianBlur(photo, (0, 0), 3)))
    assert 1.5 * clean < min(spoilt)


def test_a_measure_plugs_in_and_its_agreement_is_counted(cli):
    Path("mine.py").write_text(
        "import numpy as np\n"
        "def fringes(picture):\n"
        "    return abs(np.diff(picture[..., 0] - picture[..., 1])).mean()\n"
        "def fails(picture):\n"
        "    return np.nan"
    )
    words = "compare", "photo.png", "-o", "out", *CLASSICAL, "--noise", 0, "--agreement"
    output = cli(*words, "--measure", "mine:fringes")[1]
    for key in "withheld", "mine:fringes":
        assert results()["agreement"][key] == {"agreed": 1, "trials": 1}
    assert "mine:fringes" not in " ".join(results()["verdict"])
    assert re.search(r"mine:fringes +1 of 1", output)
    assert "the measure mine:fails returned nan" in cli(*words, "--measure", "mine:fails")[2]
    assert "unknown measure" in cli(*words, "--measure", "arniqa")[2]
