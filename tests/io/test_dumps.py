"""Headerless dumps, and the raw that a Raspberry Pi appends to a JPEG."""

import numpy as np
import pytest

import isp
import rawfiles as rf

FRAMES = np.random.default_rng(0).integers(1, 1024, (3, 10, 24), np.uint16)
WORDS = {"width": 24, "height": 10, "bits": 10}


@pytest.fixture
def dump(tmp_path):
    def read(data, frame=None, **layout):
        (tmp_path / "dump.raw").write_bytes(bytes(data))
        camera = isp.Camera(layout=layout, cfa="bayer")
        return np.asarray(isp.read(tmp_path / "dump.raw", camera, frame=frame))

    return read


@pytest.mark.parametrize(
    ("row", "expected", "layout"),
    [
        ("01 02 03 ff", [1, 2, 3, 255], {"bits": 8}),
        ("0100 0002 ff03 1000", [1, 512, 1023, 16], {"bits": 10, "packing": "u16le"}),
        ("0001 0200 03ff 0010", [1, 512, 1023, 16], {"bits": 10, "packing": "u16be"}),
        ("4000 0080 c0ff 0004", [1, 512, 1023, 16], {"bits": 10, "align": "msb"}),
        ("00 80 ff 04 b9", [1, 514, 1023, 18], {"bits": 10, "packing": "mipi"}),
        ("ab 12 3c 00 ff f1", [0xABC, 0x123, 0x001, 0xFFF], {"bits": 12, "packing": "mipi"}),
        ("ff 00 80 12 7f 30 aa", [0x3FFF, 0x0001, 0x2023, 0x04AA], {"bits": 14, "packing": "mipi"}),
        ("01 00 f8 3f 04", [1, 512, 1023, 16], {"bits": 10, "packing": "lsb"}),
        ("bc 3a 12 01 f0 ff", [0xABC, 0x123, 0x001, 0xFFF], {"bits": 12, "packing": "lsb"}),
        ("ff 7f 00 30 02 aa 12", [0x3FFF, 0x0001, 0x2023, 0x04AA], {"bits": 14, "packing": "lsb"}),
        ("00 21 80 ff 03 04", [1, 514, 1023, 16], {"bits": 10, "packing": "gige"}),
        ("ab 3c 12 00 f1 ff", [0xABC, 0x123, 0x001, 0xFFF], {"bits": 12, "packing": "gige"}),
    ],
)
def test_literal_bytes(dump, row, expected, layout):
    row = bytes.fromhex(row)
    for data in b"head" + (row + b"..") * 2, b"head" + row + b".." + row:
        found = dump(data, width=4, height=2, offset=4, stride=len(row) + 2, **layout)
        assert found.tolist() == [expected] * 2


def fine(scale, base, difference, first, last):
    return scale | base << 2 | difference << 11 | first << 18 | last << 25


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        (fine(0, 10, 67, 5, 7), [16 * 5, 16 * 10, 16 * 13, 16 * 7]),
        (fine(0, 318, 60, 64, 0), [32 * 162, 32 * 162, 16 * 318, 16 * 254]),
        (fine(1, 100, 64, 64, 127), [64 * 100, 64 * 100, 64 * 100, 64 * 163]),
        (fine(2, 460, 6, 1, 70), [128 * 385, 128 * 460, 128 * 390, 128 * 396]),
        (3 | (5 | (176 * 2 + 93) << 4) << 2 | (15 | 175 << 4) << 17, [9472, 23808, 3840, 63487]),
    ],
)
def test_each_scale_of_pisp_compression(dump, word, expected):
    rows = np.array([[word, fine(0, 0, 64, 0, 0)]] * 2, "<u4")
    found = dump(rows, width=7, height=2, bits=16, packing="pisp_comp1")
    assert (found[:, ::2] - 2048).tolist() == [expected] * 2
    assert (found[:, 1::2] == 2048).all()


@pytest.mark.parametrize(("packing", "bits", "width"), [("lsb", 10, 22), ("gige", 12, 23)])
def test_a_row_may_end_inside_a_byte(dump, packing, bits, width):
    codes, layout = FRAMES[0, :, :width], {"width": width, "height": 10, "bits": bits}
    joined = rf.pack(codes.reshape(1, -1), packing, bits)
    padded = rf.pack(FRAMES[0], packing, bits)[:, : -(-width * bits // 8)]
    for data in joined, padded:
        np.testing.assert_array_equal(dump(data, packing=packing, **layout), codes)


@pytest.mark.parametrize(("packing", "bits"), [("gige", 14), ("pisp_comp1", 12), ("mipi", 16)])
def test_a_packing_names_the_depths_it_holds(packing, bits):
    with pytest.raises(ValueError, match=f"{packing} packing holds"):
        isp.Camera(layout=WORDS | {"packing": packing, "bits": bits})


@pytest.mark.parametrize("zeros", [1, 480, 3616, 5000])
def test_zeros_after_the_frame(dump, zeros):
    np.testing.assert_array_equal(dump(FRAMES[0].tobytes() + bytes(zeros), **WORDS), FRAMES[0])


@pytest.mark.parametrize(
    ("join", "offset"),
    [
        pytest.param(b"".join, 0, id="end to end"),
        pytest.param(lambda frames: b"head" + b"".join(frames), 4, id="one header"),
        pytest.param(lambda frames: b"".join(b"head" + f for f in frames), 4, id="a header each"),
        pytest.param(lambda frames: b"".join(f.ljust(4096, b"\0") for f in frames), 0, id="pages"),
        pytest.param(lambda frames: b"".join(f + bytes(6 * 48) for f in frames), 0, id="16 rows"),
        pytest.param(lambda frames: b"".join(frames) + bytes(1000), 0, id="zeros at the end"),
    ],
)
def test_a_recording(dump, tmp_path, join, offset):
    data, layout = join([frame.tobytes() for frame in FRAMES]), WORDS | {"offset": offset}
    for index, frame in enumerate(FRAMES):
        np.testing.assert_array_equal(dump(data, index, **layout), frame)
    assert isp.count_frames(tmp_path / "dump.raw", isp.Camera(layout=layout)) == 3
    for frame, cause in (None, "3 frames.*--frame"), (3, "0 to 2"), (-1, "0 to 2"):
        with pytest.raises(isp.InputError, match=cause):
            dump(data, frame, **layout)


@pytest.mark.parametrize("frame", [None, 0])
def test_a_stride_or_a_header_is_not_taken_for_padding(dump, frame):
    with pytest.raises(isp.InputError, match="stride: 64"):
        dump(np.pad(FRAMES[0], ((0, 0), (0, 8))), frame, **WORDS)
    with pytest.raises(isp.InputError, match="offset: 100"):
        dump(bytes(100) + FRAMES[0].tobytes(), frame, **WORDS)


def test_a_wrong_size_gets_both_counts_and_layouts_that_fit(dump):
    with pytest.raises(isp.InputError, match=r"needs 614400 bytes.*has 384000.*640x480 mipi of 10"):
        dump(384000, width=640, height=480, bits=10, packing="u16le")


@pytest.mark.parametrize(("word", "align"), [(b"\xc0\xff", "lsb"), (b"\xff\x03", "msb")])
def test_a_wrong_alignment_is_named(dump, word, align):
    with pytest.raises(isp.InputError, match="align"):
        dump(word * 4, width=2, height=2, bits=10, align=align)


def test_a_size_that_libraw_knows_is_still_a_dump(tmp_path):
    (tmp_path / "frame.nef").write_bytes(bytes(1920 * 1080 * 2))
    with pytest.raises(isp.InputError, match=r"--camera.*1920x1080"):
        isp.read(tmp_path / "frame.nef")


def test_a_vga_dump_is_told_from_kodaks_ycbcr_of_the_same_size(tmp_path):
    picture, path = rf.smooth_picture((480, 640)), tmp_path / "frame.raw"
    codes = (rf.mosaic(picture, "bayer") * 4095).astype("<u2")
    grey = (picture[..., 1] * 255).astype(np.uint8)
    for stored in codes, rf.pack(codes, "mipi", 12), np.tile(grey // 8, (2, 1)):
        stored.tofile(path)
        with pytest.raises(isp.InputError, match=r"--camera.*640x480"):
            isp.read(path)
    np.hstack([grey[::2], np.full((240, 640), 128, np.uint8), grey[1::2]]).tofile(path)
    assert isp.read(path).pixels.shape == (480, 640, 3)


@pytest.mark.parametrize(
    ("sensor", "bits", "order", "cfa", "black"),
    [
        (b"imx477", 12, 2, "BGGR", 256),
        (b"imx219", 10, 0, "RGGB", 64),
        (b"imx219", 10, 3, "GRBG", 64),
        (b"ov5647", 10, 1, "GBRG", 16),
    ],
)
def test_a_raw_appended_to_a_jpeg(tmp_path, scene, sensor, bits, order, cfa, black):
    scene = scene[:-4, :-4]
    codes = (rf.sensor(scene, cfa) * (2**bits - 1 - black) + black).round().astype(np.uint16)
    matrix = ",".join(str(round(4096 * value)) for value in rf.CCM.flat)
    note = f"ag=256 gain_r=2.000 gain_b=1.500 greenness=0 ccm={matrix},0,0,0 md=0".encode()
    (path := tmp_path / "photo.jpg").write_bytes(rf.broadcom(codes, bits, order, sensor, note))
    rf.assert_shows(rf.develop(path), scene, 0.006)
    path.write_bytes(path.read_bytes()[:-5000])
    with pytest.raises(isp.InputError, match="truncated"):
        isp.read(path)
    path.write_bytes(rf.broadcom(codes, bits, order, sensor, None))
    np.testing.assert_array_equal(isp.read(path), codes)
