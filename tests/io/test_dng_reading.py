import struct

import numpy as np
import pytest
import tifffile

import isp
import rawfiles as rf
from isp import colour
from rawfiles import assert_shows, codes, develop, numbers, opcodes, rational, sensor


@pytest.mark.parametrize(
    "storage",
    [
        {},
        {"byteorder": ">", "rowsperstrip": 7},
        {"bitspersample": 14},
        {"tile": (32, 48), "compression": 8, "predictor": 2},
        {"codec": 7, "thumbnail": True},
        {"codec": 52546},
    ],
    ids=str,
)
def test_storage(dng, scene, storage):
    samples = codes(sensor(scene, "nona"))
    np.testing.assert_array_equal(isp.read(dng(samples, "nona", **storage)), samples)


def test_jpeg_xl_in_one_tile(dng, scene):
    samples = codes(sensor(scene, "quad"))[:64, :64]
    np.testing.assert_array_equal(isp.read(dng(samples, "quad", codec=52546)), samples)


@pytest.mark.parametrize("kind", [np.float16, np.float32])
def test_floats_with_nan(dng, scene, kind):
    samples = sensor(scene, "quad").astype(kind)
    samples[24, 24] = np.nan
    frame = develop(dng(samples, "quad", {50714: None, 50717: None}, compression=8, predictor=3))
    assert_shows(frame, scene)
    assert "not finite" in frame.record.notices[0]


def test_interleaving(dng, scene):
    samples = codes(sensor(scene, "bayer"))[:-1]
    stored = np.vstack([samples[i::3] for i in range(3)])
    stored = np.hstack([stored[:, i::2] for i in range(2)])
    path = dng(stored, "bayer", {50975: numbers(3, "H"), 52547: numbers(2, "H")})
    np.testing.assert_array_equal(isp.read(path), samples)


def test_lossy_linear_raw_with_a_polynomial_for_each_plane(dng, scene):
    whole = (0, 0, *scene.shape[:2])
    squares = [(8, rf.area(*whole, plane) + struct.pack(">I3d", 2, 0, 0, 1)) for plane in range(3)]
    tags = {50714: None, 50717: None, 51009: opcodes(*squares)}
    samples = (np.sqrt(sensor(scene)) * 255).round().astype(np.uint8)
    assert_shows(develop(dng(samples, None, tags, codec=34892)), scene, 0.04)


def test_monochrome(dng, scene):
    path = dng(codes(scene[..., 1]), None, {50721: None, 50728: None})
    frame = develop(path)
    assert_shows(frame, scene[..., [1, 1, 1]])
    assert not frame.record.notices


def test_levels_inside_an_odd_active_area(dng, scene):
    height, width = scene.shape[:2]
    pattern, rows, columns = (
        [[100, 130, 90], [140, 120, 110]],
        np.arange(height) / 3,
        np.arange(width) / 2,
    )
    black = rf.tiled(pattern, scene.shape) + np.add.outer(rows, columns)
    signal = sensor(scene, "quad") * (rf.WHITE - 140 - rows.max() - columns.max()) + black
    table = (np.arange(4096) / 4095) ** 2 * rf.WHITE
    stored = np.pad(np.sqrt(signal / rf.WHITE) * 4095, ((3, 2), (5, 1))).round().astype(np.uint16)
    tags = {
        50712: numbers(table.round().astype(int), "H"),
        50713: numbers([2, 3], "H"),
        50714: numbers(pattern),
        50715: rational(columns),
        50716: rational(rows),
        50829: numbers([3, 5, 3 + height, 5 + width]),
    }
    assert_shows(develop(dng(stored, "quad", tags)), scene)


STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


@pytest.mark.parametrize("orientation", STORED)
def test_orientation_with_a_default_crop(dng, scene, orientation):
    stored = STORED[orientation](scene)
    padded = np.pad(stored, ((3, 30), (41, 6), (0, 0)))
    tags = {
        274: numbers(orientation, "H"),
        50719: numbers([41, 3]),
        50720: numbers(stored.shape[1::-1]),
    }
    assert_shows(develop(dng(codes(sensor(padded, "quad")), "quad", tags)), scene)


def test_default_scale_makes_pixels_square(dng, scene):
    path = dng(codes(sensor(scene[::2], "bayer")), "bayer", {50718: rational([1, 2], "2I")})
    assert_shows(develop(path), scene, 0.01)


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize("as_xy", [False, True])
def test_two_illuminants_with_calibration_and_analog_balance(dng, scene, swapped, as_xy):
    warm, xy = np.diag([1.3, 1, 0.7]) @ rf.COLOR_MATRIX + 0.05, (0.3805, 0.3768)
    share = (1 / 4000 - 1 / 6500) / (1 / 2850 - 1 / 6500)
    analog, unit = np.array([1.1, 1, 0.9]), np.diag([0.95, 1, 1.05])
    matrix = np.diag(analog) @ unit @ (share * warm + (1 - share) * rf.COLOR_MATRIX)
    matrix = matrix @ colour.xyz_from("srgb", xy)
    lights = [(warm, 17), (rf.COLOR_MATRIX, 21)][:: -1 if swapped else 1]
    tags = {50727: rational(analog, "2I"), 50728: rational(matrix.sum(1), "2I")}
    for n, (each, light) in enumerate(lights):
        tags |= {
            50721 + n: rational(each),
            50723 + n: rational(unit),
            50778 + n: numbers(light, "H"),
        }
    if as_xy:
        tags |= {50728: None, 50729: rational(xy, "2I")}
    samples = codes(rf.mosaic(scene @ matrix.T / matrix.sum(1).max(), "bayer"))
    assert_shows(develop(dng(samples, "bayer", tags)), scene)


def test_forward_matrix_and_baseline_exposure(dng, scene):
    tags = {
        50721: rational(np.eye(3)),
        50964: rational(colour.xyz_from("srgb") @ rf.CCM),
        50730: rational(2),
    }
    assert_shows(develop(dng(codes(sensor(scene / 4, "quad")), "quad", tags)), scene)


def test_a_hue_map_turns_prophoto_red_to_green(dng, scene):
    table = np.broadcast_to([120.0, 1, 1], (6, 2, 3))
    path = dng(codes(sensor(scene)), None, {50937: numbers([6, 2, 1]), 50938: numbers(table, "f")})
    into = colour.conversion("srgb", "prophoto")
    assert_shows(develop(path), np.roll(scene @ into.T, 1, 2) @ np.linalg.inv(into).T)


def looked(path):
    stages = ["black_level", "white_balance", {"demosaic": {"denoise": 0}}, "ccm", "look"]
    return isp.Pipeline(stages).run(isp.read(path))


def test_look_table_and_tone_curve(dng, scene):
    grey, x = scene[..., [1, 1, 1]], np.linspace(0, 1, 9)
    darker = np.ones((2, 4, 2, 3)) * [0, 1, 1]
    darker[1, ..., 2] = 0.5
    tags = {
        50981: numbers([4, 2, 2]),
        50982: numbers(darker, "f"),
        50940: numbers(np.c_[x, x * x], "f"),
    }
    assert_shows(looked(dng(codes(sensor(grey)), None, tags)), (grey * (1 - grey / 2)) ** 2)


@pytest.mark.parametrize("newer", [False, True])
def test_gain_table_map(dng, scene, newer):
    grey = scene[..., [1, 1, 1]]
    gains = np.array([1, 2])[None, :, None] * (1 - np.arange(4) / 8) * np.ones((2, 1, 1))
    data = struct.pack("<2I4dI5f", 2, 2, 1, 1, 0, 0, 4, 0, 0, 0, 0, 1)
    if newer:
        data += (
            struct.pack("<I3f", 1, 1, 0, 2) + (gains / 2 * 65535).round().astype("<u2").tobytes()
        )
    else:
        data += gains.astype("<f4").tobytes()
    path = dng(codes(sensor(grey)), None, {52544 if newer else 52525: rf.undefined(data)})
    across = 1 + (np.arange(grey.shape[1])[:, None] + 0.5) / grey.shape[1]
    assert_shows(looked(path), grey * across * (1 - grey / 2))


@pytest.mark.parametrize("cfa", rf.CFAS)
def test_gain_maps_follow_the_colour_blocks(dng, scene, cfa):
    height, width = scene.shape[:2]
    down, strength = (np.arange(height)[:, None, None] + 0.5) / height, np.array([1.2, 0.8, 0.4])
    maps = [
        rf.gain_map(
            rf.area(y, x, height, width, pitch=2), 1 + np.array([[0, 0], [1, 1]]) * strength[y + x]
        )
        for y, x in np.ndindex(2, 2)
    ]
    samples = codes(rf.mosaic(sensor(scene) / (1 + down * strength), cfa))
    assert_shows(develop(dng(samples, "bayer", {51009: opcodes(*maps)})), scene)


def test_list_one_counts_from_the_stored_corner(dng, scene):
    height, width = scene.shape[:2]
    stored = np.pad(codes(sensor(scene, "bayer")), ((3, 0), (5, 0))) // 2
    stored[3 + 24, 5 + 24] = stored[3 + 70 : 3 + 72, 5 + 70 : 5 + 72] = 3000
    stored[3 + 120, 5 + 120] = 7
    doubling = struct.pack(">I", 8192) + (2 * np.arange(8192)).astype(">u2").tobytes()
    listed = struct.pack(">9I", 0, 1, 1, 27, 29, 73, 75, 75, 77)
    first = opcodes(
        (4, struct.pack(">2I", 7, 0)), (5, listed), (7, rf.area(0, 0, *stored.shape) + doubling)
    )
    tags = {51008: first, 50829: numbers([3, 5, 3 + height, 5 + width])}
    assert_shows(develop(dng(stored, "bayer", tags), **{"defects.find": False}), scene)


def test_deltas_and_scales_per_line(dng, scene):
    height, width = scene.shape[:2]
    deltas, scales = np.linspace(-0.01, 0, height), np.linspace(1, 2, width)
    pairs = [
        (
            number,
            rf.area(0, 0, height, width) + struct.pack(">I", len(v)) + v.astype(">f4").tobytes(),
        )
        for number, v in [(10, deltas), (13, scales)]
    ]
    samples = codes(sensor(scene, "bayer") / scales - deltas[:, None])
    assert_shows(develop(dng(samples, "bayer", {51009: opcodes(*pairs)})), scene)


def radius_squared(shape):
    y, x = np.indices(shape[:2]) - (np.array(shape[:2])[:, None, None] - 1) / 2
    return (y * y + x * x) / (y * y + x * x).max(), y, x


@pytest.mark.parametrize("tag", [51009, 51022])
def test_vignetting(dng, scene, tag):
    r2 = radius_squared(scene.shape)[0]
    samples = codes(sensor(scene, "quad") / (1 + 0.5 * r2 + 0.3 * r2**2))
    vignette = 3, struct.pack(">7d", 0.5, 0.3, 0, 0, 0, 0.5, 0.5)
    assert_shows(develop(dng(samples, "quad", {tag: opcodes(vignette)})), scene)


def test_each_plane_is_warped_by_its_own_terms(dng):
    r2, y, x = radius_squared((120, 160))
    terms = [(0.9, 0.05), (0.92, 0.04), (0.95, -0.03)]
    body = struct.pack(">I20d", 3, *(v for k in terms for v in (*k, 0, 0, 0, 0)), 0.5, 0.5)
    ramp = (0.4 + x / 300 + y / 500)[..., None] * np.ones(3)
    frame = isp.read(dng(codes(ramp), None, {51022: opcodes((1, body))}))
    stages = ["black_level", {"demosaic": {"denoise": 0}}, "lens_profile"]
    expected = np.stack([0.4 + (x / 300 + y / 500) * (a + b * r2) for a, b in terms], -1)
    np.testing.assert_allclose(isp.Pipeline(stages).run(frame), expected, atol=5e-4)


def test_an_unknown_opcode_is_named(dng, scene):
    samples = codes(sensor(scene, "bayer"))
    skipped = develop(dng(samples, "bayer", {51022: opcodes((14, b""), optional=True)}))
    assert skipped.record.notices == ("skipped the optional opcode WarpRectilinear2",)
    with pytest.raises(isp.InputError, match="number 99"):
        isp.read(dng(samples, "bayer", {51022: opcodes((99, b""))}))


@pytest.mark.parametrize(
    ("tile", "name"), [([3, 4, 5, 1], "CMYG"), ([0, 1, 6, 2], "RGBW"), ([0, 5, 5, 2], "RYYB")]
)
def test_other_filters_are_refused_by_name(dng, tile, name):
    with pytest.raises(isp.InputError, match=name):
        isp.read(dng(np.zeros((8, 8), np.uint16), "bayer", {33422: numbers(tile, "B")}))


@pytest.mark.parametrize(
    "storage", [{}, {"codec": 7, "thumbnail": True}, {"codec": 52546}], ids=str
)
def test_a_file_cut_anywhere_is_refused(dng, scene, storage):
    path = dng(codes(sensor(scene, "quad")), "quad", **storage)
    data = path.read_bytes()
    for size in [*range(4, 900, 37), len(data) // 2, len(data) - 3]:
        path.write_bytes(data[:size])
        with pytest.raises(isp.InputError, match=r"raw\.dng.*(truncated|incomplete)"):
            isp.read(path)


def test_an_absurd_size_is_refused_before_allocating(quad_dng):
    with tifffile.TiffFile(quad_dng, mode="r+b") as tiff:
        for name in "ImageWidth", "ImageLength":
            tiff.pages.first.tags[name].overwrite(900_000)
    with pytest.raises(isp.InputError, match="limit"):
        isp.read(quad_dng)


def test_a_quad_tiff_without_the_dng_version_is_not_left_to_libraw(dng, scene):
    assert_shows(develop(dng(codes(sensor(scene, "quad")), "quad", {50706: None})), scene)
