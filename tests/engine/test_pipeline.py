import numpy as np
import pytest

import isp
import rawfiles as rf
from conftest import ROOT
from isp.engine.pipeline import SHIPPED

CLEAN = """stages:
- black_level
- noise: {shot: 0.001}
- demosaic: {method: lmmse}
- mosaic: {cfa: quad}
"""


def load(tmp_path, text):
    (tmp_path / "p.yaml").write_bytes(text.encode())
    return isp.Pipeline.load(tmp_path / "p.yaml")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("0.001", "1e-3"),
        CLEAN.replace("lmmse", "LMMSE"),
        CLEAN.replace("black_level", "black_level:"),
        CLEAN.replace("black_level", "black_level: {}"),
        "version: 1\n" + CLEAN,
    ],
)
def test_yaml_as_people_type_it(tmp_path, text):
    assert load(tmp_path, text) == load(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("demosaic", "demosiac"), "line 4.*did you mean 'demosaic'"),
        (CLEAN.replace("method", "metod"), "line 4.*'metod'; did you mean 'method'"),
        (CLEAN.replace("lmmse", "lmse"), "line 4.*did you mean 'lmmse'"),
        (CLEAN.replace("0.001", "-1"), "line 3: noise.shot.*greater"),
        (CLEAN.replace("0.001", "1, shot: 2"), 'line 3.*duplicate key "shot"'),
        ("stages:\n- black_level\n- ccm\n- demosaic", "line 3: ccm takes camera RGB.*later"),
        ("stages:\n- demosaic:\n  method: lmmse", "line 2.*indented"),
        ("version: 2\nstages: []", "line 1.*version"),
        ("- demosaic", "a map"),
        ("version:\xa01\nstages: []", "no-break spaces"),
        ("stages: [!!python/object/apply:os.getcwd []]", "a stage is"),
        ("a: &a [*a, *a]", "limit"),
    ],
)
def test_mistakes_get_their_line(tmp_path, text, message):
    with pytest.raises(isp.SettingsError, match=rf"p\.yaml.*({message})"):
        load(tmp_path, text)


def test_overrides_are_checked():
    with pytest.raises(isp.SettingsError, match="did you mean 'demosaic'"):
        isp.Pipeline.load("full", {"demosiac.method": "lmmse"})
    with pytest.raises(isp.SettingsError, match=r"demosaic\.denoise"):
        isp.Pipeline.load("full", {"demosaic.denoise": 2})


def test_codes_need_black_level(quad_dng):
    with pytest.raises(isp.SettingsError, match="black_level"):
        isp.Pipeline(["demosaic"]).run(isp.read(quad_dng))


@pytest.mark.parametrize("name", sorted(path.stem for path in SHIPPED.glob("*.yaml")))
@pytest.mark.parametrize("shape", [(8, 8), (9, 31), (25, 385)])
@pytest.mark.parametrize("level", [0, 0.18, 4])
def test_small_and_flat_frames_come_out_flat_and_grey(dng, name, shape, level):
    path = dng(rf.codes(rf.sensor(np.full((*shape, 3), level), "qxq")), "qxq")
    pipeline = isp.Pipeline.load(name)
    result = pipeline.run(isp.read(path))
    assert np.isfinite(result.pixels).all()
    if result.meta.channels == 3:
        # A clipped raw stays at the sensor's white, for another editor to rebuild.
        gains = result.meta.colour_gains if pipeline.gives_raw and level > 1 else 1
        assert np.ptp(result.pixels / gains) < 0.01


@pytest.mark.parametrize("cfa", rf.CFAS)
def test_the_whole_way_back_and_forth(cfa):
    stages = ["black_level", "white_balance", {"demosaic": {"denoise": 0}}, "ccm", "gamma"]
    pipeline, picture = (
        isp.Pipeline([*stages, {"tone": {"white": 1}}]),
        rf.smooth_picture((96, 120)),
    )
    assert rf.psnr(pipeline.run(pipeline.reverse(picture, rf.CAMERA.metadata(cfa))), picture) > 38


def test_the_example_cameras_load():
    paths = list(ROOT.glob("tuning/cameras/*.yaml"))
    assert {isp.Camera.load(path).metadata().cfa.name for path in paths} == {"quad"}
