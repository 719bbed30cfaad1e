"""DNGs with the flaws and the rarer encodings that cameras and converters really write."""

import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile

import isp
import rawfiles as rf
from rawfiles import numbers, overwrite_tags, with_strips

SAMPLES = np.random.default_rng(0).integers(200, 4000, (40, 72), np.uint16)
GAIN_MAP = rf.gain_map(rf.area(0, 0, 40, 72), np.full((2, 2), 2))


def stored_counts(path):
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        return "TileByteCounts" if page.is_tiled else "StripByteCounts", page.databytecounts


@pytest.mark.parametrize("share", [0, 0.6, 1.7])
@pytest.mark.parametrize(
    "storage",
    [
        {},
        {"rowsperstrip": 16},
        {"bitspersample": 12, "rowsperstrip": 16},
        {"tile": (16, 32)},
        {"compression": 8, "rowsperstrip": 16},
        {"codec": 7},
        {"codec": 52546},
    ],
    ids=str,
)
def test_a_wrong_byte_count_is_forgiven_and_a_short_file_is_not(dng, storage, share):
    path = dng(SAMPLES, "bayer", **storage)
    name, counts = stored_counts(path)
    overwrite_tags(path, **{name: [int(count * share) for count in counts]})
    np.testing.assert_array_equal(isp.read(path), SAMPLES)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(isp.InputError, match="truncated"):
        isp.read(path)


def test_a_short_strip_is_not_filled_from_the_next(dng):
    strips = [SAMPLES[:19].tobytes(), SAMPLES[20:].tobytes()]
    with pytest.raises(isp.InputError, match="2736 bytes of 2880"):
        isp.read(with_strips(dng(SAMPLES, "bayer", rowsperstrip=20), strips))


def jpeg_strips(dng, cut, ending=b"", components=2):
    streams = [
        imagecodecs.jpeg8_encode(
            half.reshape(20, -1, components), lossless=True, predictor=1, bitspersample=16
        )
        for half in np.split(SAMPLES, 2)
    ]
    strips = [bytes(stream[:-cut]) + ending for stream in streams]
    return with_strips(dng(SAMPLES, "bayer", rowsperstrip=20), strips, Compression=7)


@pytest.mark.parametrize("components", [1, 2])
@pytest.mark.parametrize(("cut", "ending"), [(2, b""), (1, b""), (2, bytes(9))])
def test_lossless_jpeg_without_its_end_marker(dng, cut, ending, components):
    np.testing.assert_array_equal(isp.read(jpeg_strips(dng, cut, ending, components)), SAMPLES)


@pytest.mark.parametrize(("cut", "ending"), [(3, b""), (40, b""), (900, b""), (900, b"\xff\xd9")])
def test_lossless_jpeg_without_its_last_samples(dng, cut, ending):
    with pytest.raises(isp.InputError, match="truncated"):
        isp.read(jpeg_strips(dng, cut, ending))


def differences(rows, lag):
    return rows - np.pad(rows, ((0, 0), (lag, 0)))[:, :-lag]


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(("predictor", "lag"), [(2, 1), (34892, 2), (34893, 4)])
def test_integer_predictors(dng, predictor, lag, channels, byteorder):
    samples = SAMPLES.reshape(40, -1, channels).squeeze()
    options = {"compression": 8, "predictor": 2, "rowsperstrip": 32, "byteorder": byteorder}
    path = dng(samples, "bayer" if channels == 1 else None, **options)
    rows = differences(SAMPLES, lag * channels).astype(byteorder + "u2")
    strips = [zlib.compress(rows[:32]), zlib.compress(rows[32:])]
    np.testing.assert_array_equal(isp.read(with_strips(path, strips, Predictor=predictor)), samples)


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("bits", [16, 24, 32])
@pytest.mark.parametrize(("predictor", "lag"), [(1, 0), (3, 1), (34894, 2), (34895, 4)])
def test_floats_with_each_predictor(dng, predictor, lag, bits, channels, byteorder):
    values = (SAMPLES >> 2).astype(np.float32) / 8
    samples = values.reshape(40, -1, channels).squeeze()
    if bits == 24:  # a sign, 7 bits of exponent biased by 63, and 16 bits of fraction
        words = ((values.view(np.uint32) >> 7) - (64 << 16)).astype(">u4")
    else:
        words = values.astype(f">f{bits // 8}")
    digits = words[..., None].view(np.uint8)[..., -bits // 8 :]
    if lag:
        rows = differences(digits.transpose(0, 2, 1).reshape(40, -1), lag * channels)
    else:
        rows = digits[..., :: 1 if byteorder == ">" else -1]
    options = {"compression": 8, "predictor": 3, "rowsperstrip": 32, "byteorder": byteorder}
    path = dng(samples, "bayer" if channels == 1 else None, **options)
    strips = [zlib.compress(part.tobytes()) for part in (rows[:32], rows[32:])]
    with_strips(path, strips, Predictor=predictor, BitsPerSample=[bits] * channels)
    np.testing.assert_array_equal(isp.read(path), samples)


def with_opcodes(dng, count, data):
    return isp.read(dng(SAMPLES, "bayer", {51009: rf.undefined(count.to_bytes(4) + data)})).meta


@pytest.mark.parametrize("padding", [b"", bytes(3), bytes(40)])
@pytest.mark.parametrize("count", [1, 2, 3, 2 << 24])
def test_the_opcodes_count_and_not_their_count(dng, count, padding):
    meta = with_opcodes(dng, count, rf.opcodes(GAIN_MAP, GAIN_MAP)[2][4:] + padding)
    np.testing.assert_allclose(meta.sensor.shading[0].nodes, 4)
    assert not meta.notices


def test_half_an_opcode_is_skipped_only_if_it_is_optional(dng):
    with pytest.raises(isp.InputError, match="opcode list is truncated"):
        with_opcodes(dng, 1, rf.opcodes(GAIN_MAP)[2][4:-8])
    meta = with_opcodes(dng, 1, rf.opcodes(GAIN_MAP, optional=True)[2][4:-8])
    assert "cut short (GainMap)" in meta.notices[0]
    little_endian = struct.pack("<6I", 4, 0x01030000, 1, 8, 0, 0)
    assert "cut short" in with_opcodes(dng, 1 << 24, little_endian).notices[0]


@pytest.mark.parametrize("repeat", [None, 1, 2, [0, 0], [1, 1], [4, 4], [2, 2, 1]], ids=str)
@pytest.mark.parametrize("black", [[64], [64] * 4, [60, 61, 62, 63]], ids=str)
def test_black_levels_whose_repeat_is_malformed(dng, repeat, black):
    tags = {50713: repeat and numbers(repeat, "H"), 50714: numbers(black)}
    found = isp.read(dng(SAMPLES, "bayer", tags)).meta.sensor.levels.black
    np.testing.assert_array_equal(np.broadcast_to(found, (2, 2, 1)).ravel(), np.resize(black, 4))


def test_black_levels_that_fit_no_tile_are_refused(dng):
    with pytest.raises(isp.InputError, match="BlackLevel has 2 values"):
        isp.read(dng(SAMPLES, "bayer", {50713: numbers(1, "H"), 50714: numbers([60, 70])}))


@pytest.mark.parametrize("reference", [1, 2])
def test_an_output_referred_picture_is_not_toned_again(dng, scene, reference):
    xyz_d50 = [[0.4361, 0.3851, 0.1431], [0.2225, 0.7169, 0.0606], [0.0139, 0.0971, 0.7141]]
    dim = scene * [0.4, 0.2, 0.1]
    tags = {50721: rf.rational(np.linalg.inv(xyz_d50)), 50728: None, 50879: numbers(reference, "H")}
    pipeline = isp.Pipeline.load("full", {"demosaic.denoise": 0})
    result = pipeline.run(isp.read(dng(rf.codes(dim), None, tags)))
    rf.assert_shows(result, 1.055 * dim ** (1 / 2.4) - 0.055)
