import json

import numpy as np
import pytest

import isp
import rawfiles as rf
from isp import colour as colours
from isp_tuning.calibrate import camera_file, libcamera


def test_a_raspberry_pi_tuning_file(cli, tmp_path):
    slope = np.tile(1 + (np.arange(16) + 0.5) / 16, 12).tolist()
    lights = {3000: np.eye(3), 6000: rf.CCM}
    algorithms = {
        "rpi.black_level": {"black_level": 4096},
        "rpi.agc": {},
        "rpi.awb": {"ct_curve": [3000, 0.8, 0.4, 6000, 0.5, 0.625]},
        "rpi.alsc": {
            "luminance_lut": slope,
            "luminance_strength": 0.5,
            "calibrations_Cr": [{"ct": 3000, "table": [1] * 192}, {"ct": 5500, "table": slope}],
        },
        "rpi.ccm": {"ccms": [{"ct": ct, "ccm": m.ravel().tolist()} for ct, m in lights.items()]},
        "rpi.contrast": {"gamma_curve": [0, 0, 16384, 40000, 65535, 65535]},
    }
    for content in (
        algorithms,
        {"version": 2.0, "algorithms": [{k: v} for k, v in algorithms.items()]},
    ):
        (tmp_path / "imx.json").write_text(json.dumps(content, indent="\t"))
        output = cli(
            "calibrate",
            "import",
            tmp_path / "imx.json",
            "--camera",
            tmp_path / "c.yaml",
            "--bits",
            10,
        )[1]
        camera = isp.Camera.load(tmp_path / "c.yaml")
        assert "skipped rpi.agc" in output
        assert camera.black_level == [64] * 3
        np.testing.assert_allclose(camera.shading[0][-1], [3, 1.5, 1.5], atol=0.01)
        np.testing.assert_allclose(
            camera.metadata().capture.profile.matrix(np.array([0.5, 1, 0.625])), rf.CCM, atol=0.01
        )
        np.testing.assert_allclose(
            colours.encode(np.array(camera.tone_curve[1])[1:]), 40000 / 65535, atol=1e-4
        )


def imported(folder, text, name="sensor.yaml"):
    (path := folder / name).write_text(text)
    result = libcamera.read_tuning(path, 12)
    return isp.Camera(**{k: v for k, v in result.values.items() if v}), result.skipped


def test_json_with_a_trailing_comma(tmp_path):
    text = '{"version": 2.0, "algorithms": [{"rpi.black_level": {"black_level": 3200,}},]}'
    assert imported(tmp_path, text, "imx.json")[0].black_level == [200] * 3


def test_a_matrix_beyond_the_white_balance_curve_counts_at_its_end(tmp_path):
    lights = {3000: np.eye(3), 5792: np.eye(3), 55792: rf.CCM}
    ccms = [{"ct": ct, "ccm": matrix.ravel().tolist()} for ct, matrix in lights.items()]
    awb = {"ct_curve": [3000, 0.8, 0.4, 10792, 0.4, 0.8]}
    camera, _ = imported(tmp_path, json.dumps({"rpi.awb": awb, "rpi.ccm": {"ccms": ccms}}))
    assert [light.temperature for light in camera.illuminants] == [3000, 5792, 10792]
    assert camera.illuminants[-1].white_balance == (2.5, 1, 1.25)
    np.testing.assert_allclose(camera.illuminants[-1].ccm, 0.9 * np.eye(3) + 0.1 * rf.CCM)


@pytest.mark.parametrize(("target", "side", "top"), [("pisp", 2.25, 2.25), ("bcm2835", 2.78, 1.89)])
def test_shading_given_as_corner_strength(tmp_path, target, side, top):
    content = {"target": target, "algorithms": [{"rpi.alsc": {"corner_strength": 4}}]}
    gains = np.array(imported(tmp_path, json.dumps(content))[0].shading)
    found = gains[len(gains) // 2, 0], gains[0, len(gains) // 2], gains[0, 0]
    # The law's own values, of which the edges are extrapolated from the centres of the cells.
    corner = 4 if target == "pisp" else 4.17
    np.testing.assert_allclose(np.transpose(found), [[side, top, corner]] * 3, rtol=0.04)


@pytest.mark.parametrize(
    ("scale", "gain"), [("meshScale: 4,", 1.2), ("meshScale: 1,", 2), ("", 1.5)]
)
def test_a_mali_c55_tuning_file(tmp_path, scale, gain):
    table = [64] * 1023 + [128]
    camera, _ = imported(
        tmp_path,
        "algorithms:\n"
        "  - BlackLevelCorrection:\n"
        "      {offset00: 51200, offset01: 51456, offset10: 51712, offset11: 51968}\n"
        f"  - Lsc: {{{scale} sets: [{{ct: 6500, r: {table}, g: {table}, b: {table}}}]}}\n",
    )
    assert camera.black_level == [200, 201, 202, 203]
    assert (camera.shading[0][0], camera.shading[-1][-1]) == ((1, 1, 1), (gain,) * 3)


def test_parts_that_are_not_imported_are_named(tmp_path):
    camera, skipped = imported(
        tmp_path,
        "algorithms:\n  - Agc:\n"
        "  - LensShadingCorrection: {enabled: false}\n"
        "  - Ccm: {ccms: [{ct: 5000, ccm: [1, 0, 0, 0, 1, 0, 0, 0, 1], offsets: [0, 9, 0]}]}\n",
    )
    assert camera == isp.Camera(ccm=np.eye(3).tolist())
    assert skipped == ["Agc", "LensShadingCorrection", "the offsets of Ccm"]


def test_a_libcamera_tuning_file(tmp_path):
    table = [1024] * 288 + [2048]
    (path := tmp_path / "sensor.yaml").write_text(
        "%YAML 1.1\n---\nversion: 1\nalgorithms:\n  - Awb:\n"
        "  - BlackLevelCorrection: {R: 4096, Gr: 4096, Gb: 4128, B: 4000}\n"
        "  - LensShadingCorrection:\n      sets:\n"
        f"        - {{ct: 5800, r: {table}, gr: {table}, gb: {table}, b: {table}}}\n"
        f"  - Ccm: {{ccms: [{{ct: 5000, ccm: {rf.CCM.ravel().tolist()}}}]}}\n"
    )
    values = libcamera.read_tuning(path, 12).values
    assert (values["black_level"], values["shading"][-1][-1]) == ([256, 257, 250], [2, 2, 2])
    assert values["ccm"] == rf.CCM.tolist()
    path.write_text("[1, 2]")
    with pytest.raises(isp.SettingsError, match="not a tuning file"):
        libcamera.read_tuning(path, 12)


def test_polynomial_shading_follows_the_shape_of_the_sensor(tmp_path):
    terms = {"cx": 0.5, "cy": 0.5, "k0": 1, "k1": 0.5, "k2": 0, "k3": 0, "k4": 0}
    tables = {"ct": 5000, "r": terms | {"cx": 0.25}, "gr": terms, "gb": terms, "b": terms}
    content = {"algorithms": [{"LensShadingCorrection": {"type": "polynomial", "sets": [tables]}}]}
    (path := tmp_path / "sensor.yaml").write_text(json.dumps(content))
    result = libcamera.read_tuning(path, 10, shape=(1000, 2000))
    gains = np.array(result.values["shading"])
    # The squared radius is 0.8 at the middle of a short side, and 0.2 at that of a long one.
    found = gains[[0, 16, 0, 16], [0, 0, 16, 16], 1]
    np.testing.assert_allclose(found, [2.5, 1 + 0.8 + 0.32, 1 + 0.2 + 0.02, 1], atol=1e-4)
    assert (gains[16, 8, 0], gains[0, -1, 0], result.notes) == (1, 2.5, ())
    assert "4:3" in libcamera.read_tuning(path, 10).notes[0]


def test_every_point_of_the_white_balance_curve_is_a_light(tmp_path):
    awb = {"ct_curve": [2500, 1, 0.4, 4000, 0.8, 0.5, 7000, 0.5, 0.8], "sensitivity_r": 1.05}
    ccm = {"ccms": [{"ct": 4000, "ccm": rf.CCM.ravel().tolist()}]}
    camera, _ = imported(tmp_path, json.dumps({"rpi.awb": awb, "rpi.ccm": ccm}))
    found = {light.temperature: light.white_balance for light in camera.illuminants}
    assert found == {2500: (1.05, 1, 2.5), 4000: (1.3125, 1, 2), 7000: (2.1, 1, 1.25)}


def test_the_noise_profile_gives_libcameras_deviations(tmp_path):
    noise = {"reference_constant": 20, "reference_slope": 3}
    content = {"rpi.black_level": {"black_level": 4096}, "rpi.noise": noise}
    camera, _ = imported(tmp_path, json.dumps(content))
    span = 16 * (4095 - 256)
    shot, read = camera.model_copy(update={"gain": 4, "white_level": 4095}).metadata().noise
    for level in 0, 0.18:
        deviation = np.sqrt(shot[1] * level + read[1]) * span
        assert deviation == pytest.approx(2 * (20 + 3 * np.sqrt(level * span)), rel=1e-3)
    # A frame of unknown gain is better served by the estimate from its own pixels.
    assert camera.model_copy(update={"white_level": 4095}).metadata().noise is None


def measured_camera(folder, **changes):
    y, x = np.meshgrid(*[np.linspace(-1, 1, 9)] * 2, indexing="ij")
    values = {
        "layout": {"width": 160, "height": 120, "bits": 12},
        "cfa": "quad:GRBG",
        "black_level": [255, 256, 258],
        "shading": (1 + (y * y + x * x)[..., None] * [0.4, 0.3, 0.2] + [0.1, 0, 0]).tolist(),
        "illuminants": [
            {"temperature": 2856, "white_balance": [1.3, 1, 2.4], "ccm": np.eye(3).tolist()},
            {"temperature": 6504, "white_balance": [2, 1, 1.5], "ccm": rf.CCM.tolist()},
        ],
        "noise": {"shot": 2e-4, "read": 5e-7},
        "gain": 2,
        "tone_curve": [[0, 0], [0.2, 0.3], [1, 1]],
        "defects": [[3, 4]],
    }
    camera_file.update(path := folder / "camera.yaml", values | changes)
    return path


@pytest.mark.parametrize(("target", "cells"), [("pisp", 1024), ("bcm2835", 192)])
def test_a_camera_survives_the_round_trip(cli, tmp_path, target, cells):
    path, tuning, back = measured_camera(tmp_path), tmp_path / "pi.json", tmp_path / "back.yaml"
    status, output, _ = cli("calibrate", "export", tuning, "--camera", path, "--target", target)
    assert (status, "skipped defects" in output) == (0, True)
    written = {
        k: v for each in json.loads(tuning.read_text())["algorithms"] for k, v in each.items()
    }
    assert written["rpi.black_level"]["black_level_b"] == 258 * 16
    assert len(written["rpi.alsc"]["luminance_lut"]) == cells
    assert "rpi.agc" in written

    camera_file.update(back, {"cfa": "quad:GRBG", "gain": 2})
    assert cli("calibrate", "import", tuning, "--camera", back, "--bits", 12)[0] == 0
    cameras = first, second = isp.Camera.load(path), isp.Camera.load(back)
    assert second.black_level == first.black_level
    np.testing.assert_allclose(second.metadata().noise, first.metadata().noise, rtol=1e-3)
    curve = np.interp([0.1, 0.2, 0.6], *np.transpose(second.tone_curve))
    np.testing.assert_allclose(curve, [0.15, 0.3, 0.65], atol=1e-4)
    # Shading and white balance may trade a factor, so they are held to their product.
    codes = np.full((120, 160, 1), 1000, np.uint16)
    for index in 0, 1:
        pictures = []
        for camera in cameras:
            light = camera.illuminants[index]
            assert (light.temperature, light.ccm) == (
                (2856, 6504)[index],
                first.illuminants[index].ccm,
            )
            balance = {"white_balance": {"gains": light.white_balance}}
            frame = isp.Frame(codes, camera.metadata(shape=(120, 160)))
            mosaic = np.asarray(isp.Pipeline(["black_level", "lens_shading", balance]).run(frame))
            pictures.append(mosaic / mosaic.mean())
        np.testing.assert_allclose(*pictures, rtol=0.015)


def test_one_light_is_exported_with_an_estimated_curve(cli, tmp_path):
    lone = {"white_balance": [2, 1, 1.5], "ccm": rf.CCM.tolist()}
    path = measured_camera(tmp_path, illuminants=None, shading=None, tone_curve=None, **lone)
    arguments = ("--camera", path, "--temperature", 6504, "--json")
    report = json.loads(cli("calibrate", "export", tmp_path / "pi.json", *arguments)[1])
    assert "estimated from one light" in report["notes"][0]
    values = libcamera.read_tuning(tmp_path / "pi.json", 12).values
    warm, own, cold = (light["white_balance"] for light in values["illuminants"])
    assert own == pytest.approx([2, 1, 1.5], abs=1e-3)
    assert warm[0] < own[0] < cold[0] and warm[2] > own[2] > cold[2]
    assert "tone_curve" not in values


def test_export_keeps_the_rest_of_a_base_and_replaces_only_its_own_file(cli, tmp_path):
    algorithms = [{"rpi.alsc": {"corner_strength": 2, "omega": 1.2}}, {"rpi.af": {"map": [0, 1]}}]
    text = json.dumps({"version": 2.0, "target": "bcm2835", "algorithms": algorithms})
    (base := tmp_path / "base.json").write_text(text)
    options = ("--camera", measured_camera(tmp_path))
    for _ in range(2):
        assert cli("calibrate", "export", tmp_path / "pi.json", *options, "--base", base)[0] == 0
    content = json.loads((tmp_path / "pi.json").read_text())
    shading = content["algorithms"][0]["rpi.alsc"]
    assert (content["target"], content["algorithms"][1]) == ("bcm2835", algorithms[1])
    assert (shading["omega"], "corner_strength" in shading) == (1.2, False)
    status, _, errors = cli("calibrate", "export", base, *options)
    assert (status, "is not isp's output" in errors, base.read_text()) == (1, True, text)


@pytest.mark.parametrize("own", ["", "white_balance: [2, 1, 1.5]\n"])
def test_a_white_balance_that_overrides_the_imported_curve_is_named(cli, tmp_path, own):
    awb = {"ct_curve": [3000, 0.8, 0.4, 6000, 0.5, 0.625]}
    ccm = {"ccms": [{"ct": 5000, "ccm": rf.CCM.ravel().tolist()}]}
    (tuning := tmp_path / "imx.json").write_text(json.dumps({"rpi.awb": awb, "rpi.ccm": ccm}))
    (camera := tmp_path / "c.yaml").write_text("white_level: 1023\n" + own)
    status, _, errors = cli("calibrate", "import", tuning, "--camera", camera)
    assert (status, "overrides the imported curve" in errors) == (0, bool(own))
