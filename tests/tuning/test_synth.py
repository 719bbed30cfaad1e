import json

import cv2
import imagecodecs
import numpy as np
import pytest
from PIL import Image
from skimage import data
from torch.utils.data import DataLoader

import isp
import rawfiles as rf
from conftest import ROOT
from isp import colour
from isp_tuning.pictures.files import read_picture
from isp_tuning.synth.dataset import RawDataset
from isp_tuning.synth.effects import Effects
from isp_tuning.synth.synthesis import Synthesis

PHOTO = data.chelsea()[60:204, 100:292]
PLAIN = ["black_level", "white_balance", "demosaic", "ccm", "gamma"]
ALL_EFFECTS = (
    "--blur 0.6 --shading 1 --block-gains 0.02 --crosstalk 0.1 --row-noise 0.001 --defects 0.001"
)


def coarse_psnr(linear):
    """Of colour and brightness, with little of the demosaicker's own error."""
    return rf.psnr(cv2.GaussianBlur(np.asarray(linear) - colour.decode(PHOTO / 255), (0, 0), 4), 0)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    for name, picture in ("a", PHOTO), ("b", PHOTO[::-1]), ("c", PHOTO[:, ::-1]):
        Image.fromarray(picture).save(tmp_path / f"in/{name}.png")
    return tmp_path / "in"


@pytest.mark.parametrize("cfa", rf.CFAS)
def test_a_clean_raw_loses_only_what_the_demosaicker_loses(cli, folder, tmp_path, cfa):
    (pipeline := tmp_path / "p.yaml").write_text(json.dumps({"stages": PLAIN}))
    cli("synth", pipeline, folder / "a.png", "-o", tmp_path, "--cfa", cfa, "--no-noise")
    cli("run", pipeline, tmp_path / "a.dng", "-o", tmp_path / "back.npy")
    truth, ccm = np.load(tmp_path / "a.truth.npy"), isp.Camera.load(tmp_path / "a.camera.yaml").ccm
    np.testing.assert_allclose(colour.encode(truth @ np.transpose(ccm)), PHOTO / 255, atol=1e-4)
    alone = isp.demosaic(rf.mosaic(truth, cfa), cfa, balance=(1, 1, 1)) @ np.transpose(ccm)
    through_files = rf.psnr(np.load(tmp_path / "back.npy"), PHOTO / 255)
    assert through_files == pytest.approx(rf.psnr(colour.encode(alone), PHOTO / 255), abs=0.02)


@pytest.mark.parametrize("kind", ["dng", "raw", "npy"])
def test_each_format_develops_back_through_its_camera_file(cli, folder, tmp_path, kind):
    options = "--no-noise --shading 1.5 --block-gains 0.03 --overexpose -1 --bits 14"
    assert (
        cli(
            "synth", "linear", folder / "a.png", "-o", tmp_path, "--format", kind, *options.split()
        )[0]
        == 0
    )
    result = rf.develop(tmp_path / f"a.{kind}", tmp_path / "a.camera.yaml")
    cli("synth", "linear", folder / "a.png", "-o", tmp_path / "plain", "--no-noise")
    assert rf.psnr(result, np.asarray(rf.develop(tmp_path / "plain/a.dng"))) > 55
    assert coarse_psnr(result) > 42


def test_the_same_seed_gives_the_same_bytes(cli, folder, tmp_path):
    def made(name, *options):
        cli("synth", "full", folder, "-o", tmp_path / name, *ALL_EFFECTS.split(), *options)
        return {path.name: path.read_bytes() for path in (tmp_path / name).glob("[!.]*")}

    first = made("one", "--jobs", 1)
    assert len(first) == 12
    assert made("three", "--jobs", 3) == first
    assert made("other", "--seed", 1)["a.dng"] != first["a.dng"]
    assert json.loads(first["a.json"])["camera"] != json.loads(first["b.json"])["camera"]


def capture(picture=PHOTO, **effects):
    effects = Effects(**{"noise": False} | effects)
    return Synthesis(isp.Pipeline(PLAIN), "quad", rf.CAMERA, effects)(picture)


def test_drawn_crosstalk_and_fringes_are_undone_by_the_raws_own_camera_file():
    clean, flawed = capture(), capture(leak=0.05, fringes=0.008)
    np.testing.assert_array_equal(flawed.truth, clean.truth)
    camera = isp.Camera(**flawed.parameters["camera"])
    raw = isp.Frame(flawed.raw.pixels, camera.metadata(shape=flawed.raw.meta.shape))
    wanted = np.asarray(isp.Pipeline(["black_level"]).run(clean.raw))
    before, after = (
        np.square(np.asarray(isp.Pipeline(["black_level", *stages]).run(raw)) - wanted).mean()
        for stages in ([], ["crosstalk", "fringes"])
    )
    assert after < 0.35 * before


def test_each_effect_does_its_part():
    clean = np.asarray(capture().raw) - rf.BLACK
    stuck = capture(defects=0.01)
    rows, columns, values = np.transpose(stuck.parameters["stuck"])
    assert len(rows) == round(0.01 * clean.size)
    assert (np.asarray(stuck.raw)[rows, columns] == values).all()
    shaded = (np.asarray(capture(shading=1).raw) - rf.BLACK) / clean
    assert (shaded[72, 96], shaded[0, 0]) == pytest.approx((1, 0.5), abs=0.06)
    banded = np.asarray(capture(row_noise=0.002).raw) - rf.BLACK - clean
    assert banded.mean(1).std() == pytest.approx(0.002 * rf.WHITE, rel=0.2)
    banded = np.asarray(capture(column_noise=0.002).raw) - rf.BLACK - clean
    assert banded.mean(0).std() == pytest.approx(0.002 * rf.WHITE, rel=0.2)
    leaky = np.asarray(capture(crosstalk=0.25).raw)
    assert np.diff(leaky)[:, ::2].std() / np.diff(clean)[:, ::2].std() == pytest.approx(
        0.75, abs=0.01
    )
    assert (
        np.diff(capture(blur=1).truth, axis=1).std() < 0.7 * np.diff(capture().truth, axis=1).std()
    )
    assert (
        capture(overexpose=3).raw.pixels.max()
        == rf.WHITE
        < capture(overexpose=3, clip=False).raw.pixels.max()
    )
    assert (capture(quantise=False).raw.pixels % 1).any()


def test_the_camera_of_a_real_raw(cli, folder, tmp_path):
    cli("synth", "linear", folder / "a.png", "-o", tmp_path, "--camera", ROOT / "samples/qxq.dng")
    real, made = (isp.read(path).meta for path in (ROOT / "samples/qxq.dng", tmp_path / "a.dng"))
    assert (made.cfa, made.sensor.levels.white, made.noise.shot[0]) == (
        real.cfa,
        real.sensor.levels.white,
        real.noise.shot[0],
    )
    assert coarse_psnr(rf.develop(tmp_path / "a.dng")) > 39


def test_a_stage_with_no_reverse_is_named_before_any_work(cli, folder, tmp_path):
    status, _, errors = cli("synth", "binned", folder, "-o", tmp_path / "out")
    assert status == 1
    assert "bin has no inverse" in errors
    assert not (tmp_path / "out").exists()


def test_the_dataset(folder):
    dataset = RawDataset(
        [folder], Synthesis(isp.Pipeline(PLAIN), "nona", effects=Effects(noise=False)), 48
    )
    batch = next(iter(DataLoader(dataset, batch_size=3)))
    assert (batch["mosaic"].shape, batch["truth"].shape) == ((3, 1, 48, 48), (3, 3, 48, 48))
    expected = rf.mosaic(batch["truth"][1].numpy().transpose(1, 2, 0), "nona")
    np.testing.assert_allclose(batch["mosaic"][1, 0], expected, atol=1e-4)
    assert dataset[1]["mosaic"].equal(batch["mosaic"][1])
    dataset.epoch = 1
    assert not dataset[1]["mosaic"].equal(batch["mosaic"][1])


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
def test_depth_grey_and_alpha(tmp_path, suffix, channels, kind):
    top = np.iinfo(kind).max
    codes = np.random.default_rng(0).integers(top, size=(6, 8, channels)).astype(kind)
    codes[..., 3:] = top
    codes[0, :, 3:] = 0
    cv2.imwrite(str(path := tmp_path / f"p{suffix}"), codes)
    expected = np.broadcast_to(codes[..., 2::-1] / top, (6, 8, 3)).copy()
    expected[: int(channels == 4)] = 1
    np.testing.assert_allclose(read_picture(path), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("suffix", "bits"), [(".jpg", 8), (".png", 8), (".png", 16), (".tif", 8), (".tif", 16)]
)
def test_orientation_and_icc_profile(tmp_path, scene, suffix, bits):
    stored = np.rot90(scene) @ colour.conversion("srgb", "display-p3").T
    frame = isp.Frame.from_rgb(stored, isp.Domain.WORKING_RGB)
    frame = isp.Frame(frame.pixels, frame.meta.replace(space="display-p3", orientation=6))
    isp.write(frame, path := tmp_path / f"p{suffix}", bits=bits)
    rf.assert_shows(read_picture(path), colour.encode(scene), 0.025 if bits == 8 else 0.002)


def test_a_damaged_picture_is_named_and_the_rest_finish(cli, folder, tmp_path):
    (folder / "b.png").write_bytes(imagecodecs.png_encode(PHOTO.copy())[:3000])
    status, output, errors = cli("synth", "full", folder, "-o", tmp_path / "out")
    assert (status, "2 of 3" in output, "b.png" in errors) == (1, True, True)
