import numpy as np
import pytest
import torch

import isp
import rawfiles as rf
from conftest import ROOT
from isp import Domain, Stage, colour
from isp.grid.fields import Mesh
from isp.grid.region import Region
from isp.model.metadata import Noise
from isp_tuning.metrics.cielab import colour_science

COLOURS = np.random.default_rng(0).random((20, 30, 3), np.float32)


def applied(name, rgb, domain=Domain.DISPLAY_RGB, **parameters):
    frame = isp.Frame.from_rgb(np.array(rgb, np.float32, ndmin=3), domain)
    return Stage.named(name, **parameters)(frame).pixels


def test_saturation_scales_chroma_and_keeps_luminance():
    result = applied("hue_saturation", COLOURS, Domain.WORKING_RGB, saturation=1.5)
    luma = COLOURS @ colour.LUMA.T
    np.testing.assert_allclose(result - luma, 1.5 * (COLOURS - luma), atol=1e-5)


def test_a_third_of_a_turn_takes_red_to_green():
    ((red, grey),) = applied("hue_saturation", [[1, 0, 0], [1, 1, 1]], Domain.WORKING_RGB, hue=120)
    np.testing.assert_allclose(red - red.min(), [0, 1, 0], atol=1e-5)
    assert red @ colour.LUMA[0] == pytest.approx(0.2126, abs=1e-5)
    np.testing.assert_allclose(grey, 1, atol=1e-5)


def test_hue_and_saturation_mean_the_same_in_any_space():
    stage = Stage.named("hue_saturation", saturation=0.6, hue=25)
    frame, matrix = (
        isp.Frame.from_rgb(COLOURS, Domain.WORKING_RGB),
        colour.conversion("srgb", "display-p3"),
    )
    wide = isp.Frame(np.float32(COLOURS @ matrix.T), frame.meta.replace(space="display-p3"))
    np.testing.assert_allclose(stage(wide).pixels, stage(frame).pixels @ matrix.T, atol=1e-5)


def test_a_curve_meets_its_points_and_never_overshoots():
    points = [[0.1, 0], [0.2, 0.6], [0.25, 0.62], [0.9, 0.95]]
    ramp = np.linspace(0, 1, 101)[:, None] * np.ones(3)
    red, green, _ = applied("curve", ramp, points=points, red=[[0, 0], [1, 0.5]])[0].T
    np.testing.assert_allclose(
        green[[0, 10, 20, 25, 90, 100]], [0, 0, 0.6, 0.62, 0.95, 0.95], atol=1e-3
    )
    assert (np.diff(green) >= 0).all()
    np.testing.assert_allclose(red, green / 2, atol=1e-5)
    with pytest.raises(isp.SettingsError, match=r"curve\.points: .* from 0 to 1"):
        Stage.named("curve", points=[[0, 0], [255, 255]])


def test_a_cube_gives_what_colour_science_gives(tmp_path):
    table = np.random.default_rng(1).random((7, 7, 7, 3))
    lut = colour_science.LUT3D(table, "random", [[-0.1, 0, 0], [1, 1.5, 2]])
    colour_science.write_LUT(lut, path := str(tmp_path / "random.cube"))
    # With ties between the channels, and values outside the table.
    rgb = np.concatenate(
        [COLOURS, COLOURS[..., [0, 0, 1]], COLOURS[..., [0, 0, 0]], 3 * COLOURS - 1]
    )
    expected = lut.apply(rgb, interpolator=colour_science.algebra.table_interpolation_tetrahedral)
    np.testing.assert_allclose(applied("lut", rgb, file=path), expected, atol=1e-4)
    half = applied("lut", rgb, file=path, strength=0.5)
    np.testing.assert_allclose(half, (expected + rgb) / 2, atol=1e-4)


def test_a_cube_with_a_shaper_as_resolve_and_windows_write_it(tmp_path):
    swap = [f"{b}\t{g} {r}" for b in (0, 1) for g in (0, 1) for r in (0, 1)]
    head = [
        "# made by hand",
        'TITLE "é #1"',
        "LUT_1D_SIZE 2",
        "LUT_1D_INPUT_RANGE 0 2",
        "LUT_3D_SIZE 2",
    ]
    lines = [*head, "", "0 0 0", "1.0e0 1 1  # the shaper's end", *swap, ""]
    (path := tmp_path / "swap.cube").write_text("\r\n".join(lines), "utf-8-sig")
    np.testing.assert_allclose(
        applied("lut", COLOURS, file=path), COLOURS[..., ::-1] / 2, atol=1e-6
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no LUT_3D_SIZE"),
        ("LUT_3D_SIZE 2\n0 0 0", "calls for 8 rows of values, but it has 1"),
        ("LUT_3D_SIZE 999", "from 2 to 256"),
        ("LUT_1D_SIZE 2\n0 0 0\n0,5 1 1", "line 3 must hold 3 finite numbers"),
        ("LUT_1D_SIZE 2\n0 0 0\n1 nan 1", "line 3"),
        ("LUT_1D_SIZE 2\nDOMAIN_MAX 0 1 1\n0 0 0\n1 1 1", "least input"),
    ],
)
def test_a_bad_cube_is_refused_by_its_cause(text, cause, tmp_path):
    (path := tmp_path / "bad.cube").write_text(text)
    with pytest.raises(isp.InputError, match=rf"bad\.cube: .*{cause}"):
        applied("lut", COLOURS, file=path)


def test_a_cube_is_found_beside_its_pipeline_and_reverses(tmp_path):
    (tmp_path / "p.yaml").write_text("stages:\n  - lut: {file: warm.cube}\n")
    with pytest.raises(isp.SettingsError, match=r"line 2: lut\.file: warm\.cube: no such file"):
        isp.Pipeline.load(tmp_path / "p.yaml")
    (ROOT / "samples/warm.cube").copy_into(tmp_path)
    pipeline, frame = isp.Pipeline.load(tmp_path / "p.yaml"), isp.Frame.from_rgb(COLOURS)
    result = pipeline.run(frame)
    assert abs(result.pixels - COLOURS).max() > 0.03
    np.testing.assert_allclose(pipeline.reverse(result, frame.meta).pixels, COLOURS, atol=2e-3)
    tensor = torch.tensor(COLOURS, requires_grad=True)
    pipeline.run(isp.Frame.from_rgb(tensor)).pixels.sum().backward()
    assert tensor.grad.mean() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("separate_maps", [False, True])
def test_shading_is_weakened_in_brightness_and_in_colour_apart(separate_maps):
    sites = np.array([[6, 4], [4, 2]], float)[..., None, None, None]
    parts = (
        [sites**mask for mask in np.eye(4).reshape(4, *sites.shape)] if separate_maps else [sites]
    )
    meshes = tuple(Mesh.spanning(part, (4, 4)) for part in parts)
    frame = isp.Frame.from_mosaic(np.ones((4, 4)), shading=meshes)
    for parameters, expected in [
        ({"strength": 0.5}, [[3, 2], [2, 1]]),
        ({"colour_strength": 0}, [[4, 4], [4, 4]]),
        ({"strength": 0, "colour_strength": 0}, [[1, 1], [1, 1]]),
    ]:
        result = Stage.named("lens_shading", **parameters)(frame)
        np.testing.assert_allclose(np.asarray(result)[:2, :2], expected, 1e-5)
        grid = Region.whole((4, 4)).grid
        np.testing.assert_allclose(result.meta.gain.at(grid), result.pixels, 1e-5)


def noisy_grey(signal=0.1, shot=2e-3, **meta):
    noise = np.sqrt(shot * signal) * np.random.default_rng(0).standard_normal((144, 144))
    return isp.Frame.from_mosaic(signal + noise, neutral=np.ones(3), **meta)


@pytest.mark.parametrize("way", ["unified", "lmmse", "denoise"])
def test_luma_and_chroma_are_denoised_apart(way):
    def deviations(luma, chroma):
        stages = [{"demosaic": {"method": way, "denoise": luma, "chroma_denoise": chroma}}]
        if way == "denoise":
            stages = [
                {"demosaic": {"method": "lmmse", "denoise": 0}},
                {"denoise": {"strength": luma, "chroma_strength": chroma}},
            ]
        rgb = isp.Pipeline(stages).run(noisy_grey(noise=Noise.of(2e-3, 0))).pixels
        return np.array([rgb.mean(2).std(), (rgb[..., 0] - rgb[..., 2]).std()])

    luma, chroma = deviations(0, 1) / deviations(0, 0)
    assert luma > 0.9
    assert chroma < 0.5
    luma, chroma = deviations(1, 0) / deviations(0, 0)
    assert luma < 0.7
    assert chroma > 0.9


@pytest.mark.parametrize("known", [{"noise": Noise.of(2e-3, 0)}, {}], ids=["model", "estimate"])
def test_sharpening_spares_noise_but_not_an_edge(known):
    frame = noisy_grey(np.where(np.arange(144) < 120, 0.05, 0.7), **known)
    plain = isp.Pipeline([{"demosaic": {"method": "lmmse", "denoise": 0}}, "ccm", "gamma"])
    before, spared, blind = (
        isp.Pipeline([*plain.stages, {"sharpen": parameters}]).run(frame).pixels[..., 1]
        for parameters in ({"amount": 0}, {}, {"noise_threshold": 0})
    )
    assert spared[:, :100].std() < 1.02 * before[:, :100].std() < 0.85 * blind[:, :100].std()
    assert np.diff((spared - before)[:, 119:121]).mean() > 0.03


def test_a_shipped_pipeline_takes_the_look_from_the_command_line(cli, dng, scene, tmp_path):
    raw = dng(rf.codes(rf.sensor(scene, "bayer")), "bayer")
    settings = ["hue_saturation.saturation=0", "curve.points=[[0, 0.2], [1, 0.8]]"]
    options = [word for setting in settings for word in ("--set", setting)]
    assert cli("run", "classical", raw, "-o", tmp_path / "out.npy", *options)[0] == 0
    result = np.load(tmp_path / "out.npy")
    assert np.ptp(result, axis=2).max() < 1e-4
    assert 0.19 < result.min() < result.max() < 0.85
