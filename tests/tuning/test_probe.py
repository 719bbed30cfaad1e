"""`isp probe` on dumps whose layout is known."""

import json
from functools import cache

import cv2
import numpy as np
import pytest
from skimage import data

import isp
import rawfiles as rf
from isp_tuning.probe.probing import probe

HEIGHT, WIDTH = 168, 312
RANDOM = np.random.default_rng(0).bytes(1000)


@cache
def scene():
    photo = cv2.resize(data.astronaut()[:280], (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
    return (photo / 255) ** 2.2 * [0.5, 1, 0.6]


def exposed(bits, cfa="bayer", light=1.1, black=1 / 16, seed=0):
    signal = light * (rf.mosaic(scene(), cfa) if cfa else scene()[..., 1])
    noisy = np.random.default_rng(seed).normal(signal, np.sqrt(1e-4 * signal + 1e-7))
    return ((black + noisy) * 2**bits).round().clip(0, 2**bits - 1).astype(np.uint16)


def stored(codes, packing, bits, align="lsb"):
    words = {"u8": "u1", "u16le": "<u2", "u16be": ">u2"}
    if packing not in words:
        return rf.pack(codes, packing, bits)
    return (codes << (16 - bits) * (align == "msb")).astype(words[packing]).view(np.uint8)


@pytest.fixture
def dump(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(*parts):
        (tmp_path / "640x480.raw").write_bytes(b"".join(map(bytes, parts)))
        return tmp_path / "640x480.raw"

    return save


def read_best(path, frame=None):
    return np.asarray(isp.read(path, probe(path).candidates[0].camera(), "bayer", frame))


@pytest.mark.parametrize(
    ("packing", "bits", "align"),
    [
        ("u8", 8, "lsb"),
        *(("u16le", 10, "lsb"), ("u16le", 12, "msb"), ("u16le", 16, "lsb"), ("u16be", 14, "lsb")),
        *((packing, bits, "lsb") for packing in ("mipi", "lsb") for bits in (10, 12, 14)),
        *(("gige", 10, "lsb"), ("gige", 12, "lsb")),
    ],
)
def test_each_packing(dump, packing, bits, align):
    found = probe(dump(stored(exposed(bits), packing, bits, align)))
    best = found.candidates[0]
    assert (best.layout.width, best.layout.height, best.layout.offset) == (WIDTH, HEIGHT, 0)
    assert (best.layout.packing, best.layout.bits, best.layout.align) == (packing, bits, align)
    assert (best.black_level, found.frames, found.supported) == (2**bits / 16, 1, True)


def test_raspberry_pi_compression(dump):
    steps = exposed(9, light=0.3).reshape(HEIGHT, -1, 4, 2)
    first, second, third, fourth = np.moveaxis(steps.astype(int), 2, 0)
    outer = [(a - (b - 64).clip(0)).clip(0, 127) for a, b in ((first, second), (fourth, third))]
    words = 1 | np.minimum(second, third) << 2 | (third - second + 64).clip(0, 127) << 11
    path = dump((words | outer[0] << 18 | outer[1] << 25).astype("<u4"))
    layout = probe(path).candidates[0].layout
    assert (layout.width, layout.height, layout.packing) == (WIDTH, HEIGHT, "pisp_comp1")


@pytest.mark.parametrize("cfa", ["bayer:GBRG", "bayer:BGGR", "quad:GRBG", "nona", "qxq", "xtrans"])
def test_both_orders_of_the_cfa_are_offered(dump, cfa):
    found = probe(dump(stored(exposed(10, cfa), "mipi", 10)))
    true = isp.CFA.parse(cfa)
    assert {each.cfa for each in found.candidates[:2]} == {true, isp.CFA.from_tile(2 - true.tile)}
    assert "red from blue" in found.notes[0]


@pytest.mark.parametrize("packing", ["mipi", "u16le"])
@pytest.mark.parametrize(
    ("header", "padding", "trailer"),
    [
        (b"", bytes(26), b""),
        (RANDOM[:100], b"", b""),
        (bytes(32), b"", b""),
        (b"RAW1".ljust(96, b"\0"), b"", bytes(1000)),
        (b"", b"", RANDOM[:300]),
        (b"RAW1".ljust(4096, b"\0"), bytes(58), b""),
        (RANDOM[:128], b"", RANDOM[200:]),
        (b"", b"\xaa" * 16, bytes(3000)),
    ],
    ids=[
        "padding",
        "header",
        "empty header",
        "header and zeros",
        "trailer",
        "long header",
        "both",
        "zeros",
    ],
)
def test_bytes_around_the_samples(dump, packing, header, padding, trailer):
    codes = exposed(10)
    rows = [bytes(row) + padding for row in stored(codes, packing, 10)]
    np.testing.assert_array_equal(read_best(dump(header, *rows, trailer)), codes)


def test_rows_of_embedded_data_and_padding_of_noise(dump):
    codes = exposed(12)
    noise = np.random.default_rng(1).integers(0, 256, (HEIGHT, 44), np.uint8)
    embedded = RANDOM[:60].ljust(512, b"\7") * 2
    path = dump(embedded, np.hstack([stored(codes, "mipi", 12), noise]), embedded)
    np.testing.assert_array_equal(read_best(path), codes)


def test_a_shadow_along_the_top_is_no_filler(dump):
    light = np.linspace(-0.15, 1.1, HEIGHT).clip(0)[:, None]
    codes = exposed(10, light=light, black=0.065)
    np.testing.assert_array_equal(read_best(dump(stored(codes, "gige", 10))), codes)


def test_slanted_stripes_do_not_shear_the_rows(dump):
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    codes = exposed(12, light=0.6 + 0.3 * np.sin((x - y) / 3))
    np.testing.assert_array_equal(read_best(dump(codes)), codes)


@pytest.mark.parametrize("motion", [0, 12])
def test_several_frames(dump, motion):
    frames = [np.roll(exposed(10, seed=seed), seed * motion, 1) for seed in range(3)]
    path = dump(*(stored(codes, "mipi", 10) for codes in frames))
    assert probe(path).frames == 3
    np.testing.assert_array_equal(read_best(path, 2), frames[2])


@pytest.mark.parametrize("pattern", [(300, 1), (1, 500)], ids=["rows", "columns"])
def test_a_dark_frame_is_found_by_its_fixed_pattern(dump, pattern):
    rng = np.random.default_rng(0)
    codes = rng.normal(240, 2, (300, 500)) + rng.normal(0, 0.7, pattern)
    best = probe(dump(codes.round().astype("<u2"))).candidates[0]
    assert (best.layout.width, best.layout.height, best.layout.bits) == (500, 300, 12)
    assert best.cfa is None
    assert best.black_level == pytest.approx(240, abs=0.2)


def test_a_dim_monochrome_frame_leaves_cfa_and_depth_open(dump):
    found = probe(dump(exposed(12, None, light=0.5, black=168 / 4096)))
    best = found.candidates[0]
    assert (best.layout.width, best.cfa, best.black_level) == (WIDTH, None, 168)
    assert [each.layout.bits for each in found.candidates[:2]] == [12, 14]
    assert "mono" in found.notes[0]
    assert "depth" in found.notes[1]


def test_an_unknown_packing_gets_no_camera_file(dump, cli, tmp_path):
    highest_bit_first = exposed(10, light=0.4)[..., None] >> np.arange(10)[::-1] & 1
    rows = np.packbits(highest_bit_first.astype(np.uint8))
    status, _, said = cli("probe", dump(rows), "-o", "camera.yaml")
    assert (status, (tmp_path / "camera.yaml").exists()) == (1, False)
    assert "no packing that isp knows" in said


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (bytes(9000), "too few"), (np.random.default_rng(0).bytes(10**5), "no rows")],
    ids=["empty", "zeros", "noise"],
)
def test_files_without_a_picture_are_refused(dump, content, cause):
    with pytest.raises(isp.InputError, match=cause):
        probe(dump(content))


def test_a_known_format_is_refused(dng):
    with pytest.raises(isp.InputError, match="no headerless dump"):
        probe(dng(exposed(12), "bayer"))


def test_the_command_writes_what_isp_reads_and_keeps_the_users_file(dump, cli, tmp_path):
    codes = exposed(10, "quad:BGGR")
    path, camera = dump(stored(codes, "mipi", 10)), tmp_path / "camera.yaml"
    status, printed, _ = cli("probe", path, "--json", "-o", camera, "--pick", 2)
    assert (status, json.loads(printed)["candidates"][0]["width"]) == (0, WIDTH)
    frame = isp.read(path, camera)
    np.testing.assert_array_equal(frame, codes)
    assert str(frame.meta.cfa) == "quad:BGGR"
    # The orange suit is the most saturated colour, and only the second order shows it so.
    sheet = cv2.imread("640x480_probe.png").astype(int)[44:]
    redness = [(half[..., 2] - half[..., 0]).max() for half in np.array_split(sheet, 2, 1)]
    assert redness[1] > redness[0]

    assert cli("probe", path, "-o", camera)[0] == 0
    camera.write_text("cfa: quad\n")
    assert cli("probe", path, "-o", camera)[0] == 1
    assert camera.read_text() == "cfa: quad\n"
