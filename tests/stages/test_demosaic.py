import sys

import numpy as np
import pytest
from skimage import data

import isp
import rawfiles as rf
from conftest import ROOT
from isp_stages.demosaic.unified import runtime, weights

UNNORMALISED = str(ROOT / "tests/frozen/weights_1_int8.safetensors")
ALL = [*rf.CFAS, "xtrans"]
PHOTO = data.astronaut()[30:222, 130:322] / np.float32(255)


def score(cfa, method="unified", **options):
    return rf.psnr(
        isp.demosaic(rf.mosaic(PHOTO, cfa), cfa, method, encoding="srgb", **options), PHOTO
    )


@pytest.mark.parametrize("cfa", ALL)
def test_each_method_beats_the_simpler_one(cfa):
    bilinear, lmmse, remosaic = (score(cfa, method) for method in ("bilinear", "lmmse", "remosaic"))
    base, large = (score(cfa, model=model) for model in ("base", "large"))
    assert bilinear + 2 < min(lmmse, remosaic)
    assert max(lmmse, remosaic) + 0.7 < base < large + 0.1


@pytest.mark.parametrize("method", ["unified", "lmmse", "remosaic", "bilinear"])
@pytest.mark.parametrize("cfa", ALL)
def test_flat_colours_and_measured_samples_come_back(cfa, method):
    flat = np.broadcast_to(np.float32([0.1, 0.6, 0.3]), (9, 31, 3))
    np.testing.assert_allclose(isp.demosaic(rf.mosaic(flat, cfa), cfa, method), flat, atol=1e-3)
    if method != "remosaic":
        mosaic = rf.mosaic(PHOTO, cfa)
        np.testing.assert_allclose(
            rf.mosaic(isp.demosaic(mosaic, cfa, method), cfa), mosaic, atol=1e-4
        )


@pytest.mark.parametrize("cfa", rf.CFAS)
def test_the_border_of_a_grey_ramp_has_no_colour(cfa):
    cfa = isp.CFA.parse(cfa).shifted(1, 2)
    ramp = np.add.outer(np.linspace(0.1, 0.4, 70), np.linspace(0, 0.4, 91))
    assert np.ptp(isp.demosaic(ramp, cfa, encoding="srgb"), axis=2).max() < 0.03


@pytest.mark.parametrize(("method", "gain"), [("unified", 4), ("remosaic", 3)])
@pytest.mark.parametrize("cfa", rf.CFAS)
def test_denoising(cfa, method, gain):
    truth = PHOTO**2.2 * 0.3
    clean = rf.mosaic(truth, cfa)
    noisy = clean + np.random.default_rng(0).normal(0, np.sqrt(2e-3 * clean + 2e-5))
    off, half, on = (
        rf.psnr(isp.demosaic(noisy, cfa, method, noise=(2e-3, 2e-5), denoise=s), truth)
        for s in (0, 0.5, 1)
    )
    assert off < half < on
    assert on > off + gain


@pytest.mark.parametrize("method", ["unified", "remosaic"])
@pytest.mark.parametrize("sigma", [0.002, 0.02])
@pytest.mark.parametrize("cfa", rf.CFAS)
def test_denoising_lifts_no_black(cfa, sigma, method):
    noise = np.random.default_rng(0).normal(0, sigma, (192, 192))
    result = isp.demosaic(noise + 0.001, cfa, method, noise=(0, sigma**2), balance=(2, 1, 1.5))
    assert abs(result.mean((0, 1)) - 0.001).max() < 0.15 * sigma


@pytest.mark.parametrize("cfa", rf.CFAS)
def test_missing_samples_are_filled_whatever_they_hold(cfa):
    missing = np.random.default_rng(0).random(PHOTO.shape[:2]) < 0.01
    mosaic = np.where(missing, np.nan, rf.mosaic(PHOTO, cfa))
    filled = isp.demosaic(mosaic, cfa, encoding="srgb", missing=missing)
    assert rf.psnr(filled, PHOTO) > score(cfa) - 0.6


def test_hybrid_evs_from_a_camera_file(dng):
    scene = PHOTO**2.2 * 0.8
    samples = rf.codes(rf.sensor(scene, "quad"))
    settings = {"demosaic.method": "unified"}
    whole = rf.psnr(rf.develop(dng(samples, "quad"), **settings), scene)
    samples[1::4, 1::4] = samples[3::4, 3::4] = 0
    camera = isp.Camera(cfa="quad", missing=[(1, 1), (3, 3)])
    assert rf.psnr(rf.develop(dng(samples, "quad"), camera, **settings), scene) > whole - 3


def test_remosaic_may_end_in_the_network():
    assert (
        score("quad", "remosaic", bayer="unified") > score("quad", "remosaic", bayer="bilinear") + 2
    )


def test_a_cfa_without_an_encoder_falls_back_unless_a_model_is_named():
    odd = "RGB/GBR/BRG"
    with pytest.warns(UserWarning, match="no encoder.*lmmse"):
        assert score(odd) == score(odd, "lmmse")
    with pytest.raises(isp.UnavailableError, match="no encoder"):
        score(odd, model="base")


def test_missing_weights_fall_back(monkeypatch, tmp_path):
    monkeypatch.setattr(weights, "WEIGHTS", tmp_path)
    with pytest.warns(UserWarning, match="missing.*remosaic"):
        assert score("quad") == score("quad", "remosaic")


def test_a_missing_runtime_falls_back(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    monkeypatch.setattr(runtime, "library", runtime.library.__wrapped__)
    with pytest.warns(UserWarning, match="ONNX Runtime.*remosaic"):
        assert score("quad") == score("quad", "remosaic")


def test_damaged_weights_are_named(tmp_path):
    (tmp_path / "bad.safetensors").write_bytes(b"not weights")
    with pytest.raises(isp.InputError, match=r"bad\.safetensors"):
        score("quad", model=tmp_path / "bad.safetensors")


@pytest.mark.parametrize(
    ("mosaic", "cause"),
    [
        (np.zeros((8, 8), np.uint16), "floats"),
        (np.zeros((8, 8, 3)), "two axes"),
        (np.full((8, 8), np.nan), "NaN"),
        (np.zeros((3, 8)), "too small"),
    ],
)
def test_bad_mosaics(mosaic, cause):
    with pytest.raises(isp.InputError, match=cause):
        isp.demosaic(mosaic, "quad")


@pytest.mark.parametrize(
    ("model", "shot", "precision"),
    [("base", 0, "int8"), (UNNORMALISED, 1e-6, "float32"), (UNNORMALISED, 1e-4, "int8")],
)
def test_8_bits_wait_for_noise_only_without_normalisation(quad_dng, model, shot, precision):
    frame = isp.read(quad_dng, isp.Camera(noise={"shot": shot, "read": 0}))
    record = isp.Pipeline.load("full", {"demosaic.model": model}).plan(frame).record
    assert isp.Pipeline(record.stages)["demosaic"].precision == precision


@pytest.mark.parametrize("cfa", ["bayer", "quad"])
@pytest.mark.parametrize("noise", [0, 2e-5])
def test_8_bits_keep_a_dark_gradient_clean(cfa, noise):
    ramp = np.linspace(0.002, 0.01, 192, dtype=np.float32)[:, None, None]
    truth = np.broadcast_to(ramp * np.float32([1, 0.8, 0.6]), (192, 192, 3))
    mosaic = rf.mosaic(truth, cfa)
    mosaic = mosaic + np.random.default_rng(0).normal(0, np.sqrt(noise * mosaic))
    floats, rounded = (
        np.asarray(isp.demosaic(mosaic, cfa, noise=(noise, 0), precision=precision))
        for precision in ("float32", "int8")
    )
    errors = [np.std((np.sqrt(rgb) - np.sqrt(truth))[16:-16]) for rgb in (floats, rounded)]
    assert errors[1] < 1.1 * errors[0] + 1e-5


@pytest.mark.parametrize("cfa", ALL)
def test_8_bits_cost_little(cfa):
    assert 0 < abs(score(cfa, precision="float32") - score(cfa, precision="int8")) < 0.2
