"""`isp eval`: under its protocols, and on the user's own raws and truths."""

import csv
import json
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.stats import entropy
from skimage import data

import isp
import rawfiles as rf
from isp_tuning import tables
from isp_tuning.metrics.divergence import kl_divergence
from networks import grey_network

PICTURES = {"a": data.chelsea()[60:156, 100:220], "b": data.coffee()[100:244, 300:444]}
MATRIX = np.array([[1.6, -0.5, -0.1], [-0.2, 1.4, -0.2], [0, -0.6, 1.6]])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    for name in "photos", "raws", "truths":
        Path(name).mkdir()
    for name, picture in PICTURES.items():
        Image.fromarray(picture).save(f"photos/{name}.png")
    return tmp_path / "photos"


@pytest.fixture
def scored(cli):
    def run(*words):
        status, output, errors = cli("eval", *words, "--json")
        assert status == 0, errors
        return json.loads(output)["quality"]

    return run


def psnr(result, truth):
    return rf.psnr(
        *((each.clip(0, 1) * 255).round()[10:-10, 10:-10] / 255 for each in (result, truth))
    )


def write_bin(path, codes):
    Path(path).write_bytes(
        struct.pack("<HH", *codes.shape[::-1]) + codes.round().astype("<u2").tobytes()
    )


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


def test_their_method_gets_the_mosaic_as_it_is(cli, scored):
    Path("mine.py").write_text(
        "import numpy as np\n"
        "def grey(mosaic, cfa, *, gain: float = 1):\n"
        "    return gain * np.dstack([mosaic] * 3)\n"
        "def flat(mosaic, cfa):\n"
        "    return mosaic"
    )
    methods = ["mine:grey", grey_network("my net.onnx"), "Half: mine:grey gain=0.5"]
    rows = scored("photos/a.png", "--cfa", "GRBG", *(f"--method={m}" for m in methods))
    truth = PICTURES["a"] / 255
    grey = np.dstack([rf.mosaic(truth, "GRBG")] * 3)
    assert [row["method"] for row in rows] == ["mine:grey", "my net.onnx", "Half"]
    wanted = [psnr(grey * gain, truth) for gain in (1, 1, 0.5)]
    assert [row["psnr"] for row in rows] == pytest.approx(wanted, abs=0.01)
    status, _, errors = cli("eval", "photos", "--method", "mine:flat")
    assert (status, errors.count("\n"), "mine.py:flat must return" in errors) == (1, 1, True)


def test_a_method_is_scored_on_the_cfas_that_it_takes(cli):
    method = f"{grey_network('bayer.onnx')} phase=GRBG"
    _, output, errors = cli("eval", "photos", "--method", method, "--table", "csv")
    assert [row["cfa"] for row in csv.DictReader(output.splitlines())] == ["bayer"]
    assert "does not take quad, nona, qxq" in errors
    assert cli("eval", "photos", "--method", method, "--cfa", "quad")[0] == 1


@pytest.mark.parametrize(("pipeline", "suffix"), [("linear", "dng"), ("full", "raw")])
def test_synthetic_raws_are_scored_against_their_truth_or_their_pictures(
    cli, scored, pipeline, suffix
):
    cli("synth", pipeline, "photos", "-o", "raws", "--format", suffix, "--no-noise")
    methods = "--method", "lmmse", "--method", "bilinear"
    lmmse, bilinear = rows = scored("raws", "--truth", "raws", *methods)
    assert lmmse["psnr"] > max(bilinear["psnr"] + 3, 29)
    assert (lmmse["pictures"], list(lmmse["scores"])) == (2, ["quad"])
    assert scored("raws", "--truth", "photos", *methods) == rows


def test_finished_results_are_scored_as_they_are(cli, scored):
    cli("synth", "linear", "photos", "-o", "raws", "--no-noise")
    cli("run", "full", "raws", "-o", "results", "--format", "png", "--set", "demosaic.method=lmmse")
    (finished,) = scored("results", "--truth", "raws", "--pipeline", "full")
    (developed,) = scored("raws", "--truth", "raws", "--pipeline", "full", "--method", "lmmse")
    assert finished["psnr"] == pytest.approx(developed["psnr"], abs=0.02)
    Image.fromarray(PICTURES["a"] ^ 1).save("truths/a.png")
    (row,) = scored("photos/a.png", "--truth", "truths")
    assert row["psnr"] == pytest.approx(20 * np.log10(255))


def test_a_file_with_no_partner_is_named(cli):
    for name in "a", "a_2", "c":
        Image.fromarray(PICTURES["a"]).save(f"raws/{name}.png")
    status, output, errors = cli("eval", "raws", "--truth", "photos", "--json")
    assert (status, json.loads(output)["quality"][0]["pictures"]) == (1, 1)
    for words in "a_2.png: no truth has its stem", "c.png: no truth", "no partner for b.png":
        assert words in errors
    Image.fromarray(PICTURES["a"]).save("photos/a.bmp")
    assert "more than one truth" in cli("eval", "raws/a.png", "--truth", "photos")[2]
    Image.fromarray(PICTURES["b"]).save("truths/a.png")
    assert (
        "is 120x96, but its truth is 144x144" in cli("eval", "raws/a.png", "--truth", "truths")[2]
    )


def test_a_mosaic_with_no_colour_information_is_scored_as_under_srgb(cli, scored):
    for name, picture in PICTURES.items():
        Image.fromarray(rf.mosaic(picture, "quad").astype(np.uint8)).save(f"raws/{name}.png")
    options = "--cfa", "quad", "--method", "lmmse"
    paired, made = scored("raws", "--truth", "photos", *options), scored("photos", *options)
    assert paired[0]["psnr"] == pytest.approx(made[0]["psnr"], abs=0.01)
    assert "names no CFA" in cli("eval", "raws", "--truth", "photos")[2]


def test_mipi_2022(cli, scored):
    linear = isp.colour.decode(PICTURES["b"] / 255) @ np.linalg.inv(MATRIX).T / [2, 1, 1.5]
    codes = 64 + 959 * linear
    write_bin("raws/scene_0db.bin", rf.mosaic(codes, "quad"))
    write_bin("truths/scene.bin", rf.mosaic(codes, "bayer"))
    numbers = {f"ccm_{y}{x}": v for (y, x), v in np.ndenumerate(MATRIX)} | {
        "r_gain": 2,
        "b_gain": 1.5,
    }
    description = "".join(f"<{key}>{value}</{key}>" for key, value in numbers.items())
    Path("raws/scene.xml").write_text(f"<info>{description}</info>")
    developed = np.asarray(isp.Pipeline.load("linear").run(isp.read("raws/scene_0db.bin")))
    assert psnr(isp.colour.encode(developed), PICTURES["b"] / 255) > 28
    good, poor = scored("raws", "--truth", "truths", "--method", "base", "--method", "bilinear")
    assert good["psnr"] > poor["psnr"] + 3
    assert good["bayer_psnr"] > poor["bayer_psnr"] + 3
    assert 0 < good["kld"] < poor["kld"]
    write_bin("scene.bin", rf.mosaic(codes, "bayer").round() - 1)
    (finished,) = scored("scene.bin", "--truth", "truths")
    assert finished["bayer_psnr"] == pytest.approx(20 * np.log10(959), abs=0.1)
    Path("raws/scene.xml").write_text("<info><r_gain>2</r_gain></info>")
    assert "scene.xml beside it has no number for b_gain" in cli("info", "raws/scene_0db.bin")[2]


def test_mipi_2024(scored):
    codes = rf.mosaic(PICTURES["b"] / 255 * 1023, "quad")
    codes[1::4, 1::4] = codes[3::4, 3::4] = 0
    write_bin("raws/b.bin", codes)
    (row,) = scored("raws", "--truth", "photos", "--method", "lmmse")
    (whole,) = scored("photos/b.png", "--cfa", "quad", "--method", "lmmse")
    assert whole["psnr"] > row["psnr"] > whole["psnr"] - 2
    developed = np.asarray(isp.Pipeline.load("linear").run(isp.read("raws/b.bin")))
    assert psnr(isp.colour.encode(developed), PICTURES["b"] / 255) > 28


def test_the_divergence_is_the_symmetric_one_of_each_site():
    rng = np.random.default_rng(0)
    mosaics = [
        rng.choice([100, 101, 900], (64, 64), p=p) for p in ([0.5, 0.3, 0.2], [0.2, 0.2, 0.6])
    ]
    wanted = []
    for y, x in np.ndindex(2, 2):
        p, q = (np.unique_counts(mosaic[y::2, x::2]).counts for mosaic in mosaics)
        wanted.append((entropy(p, q) + entropy(q, p)) / 2)
    assert kl_divergence(*mosaics, 1023) == pytest.approx(np.mean(wanted))


def test_tables_hold_the_scores_and_keep_names_as_text(cli, scored):
    words = "photos", "--cfa", "quad", "--method", "@50%_a|b: lmmse", "--no-identification"
    (row,) = scored(*words)
    found = {form: cli("eval", *words, "--table", form)[1] for form in ("csv", "markdown", "latex")}
    (line,) = csv.DictReader(found["csv"].splitlines())
    assert (line["method"], float(line["psnr"])) == ("'@50%_a|b", row["psnr"])
    assert rf"| @50%\_a\|b | 2 | {row['psnr']:.2f} |" in found["markdown"]
    assert rf"& @50\%\_a\textbar{{}}b & 2 & {row['psnr']:.2f} &" in found["latex"]
    assert r"\textbackslash{}input\{x\}" in tables.as_latex([r"\input{x}"], [])
