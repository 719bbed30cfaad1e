"""Dumps, mosaics in general formats, and vendor raws."""

import cv2
import numpy as np
import pytest
import tifffile

import isp
import rawfiles as rf


def dump(tmp_path, data, **layout):
    (tmp_path / "dump.raw").write_bytes(bytes(data))
    return np.asarray(isp.read(tmp_path / "dump.raw", isp.Camera(layout=layout, cfa="bayer")))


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
    ],
)
def test_literal_bytes(tmp_path, row, expected, layout):
    row = bytes.fromhex(row)
    for data in b"head" + (row + b"..") * 2, b"head" + row + b".." + row:
        found = dump(tmp_path, data, width=4, height=2, offset=4, stride=len(row) + 2, **layout)
        assert found.tolist() == [expected] * 2


def test_a_wrong_size_gets_both_counts_and_layouts_that_fit(tmp_path):
    with pytest.raises(isp.InputError, match=r"needs 614400 bytes.*has 384000.*640x480 mipi of 10"):
        dump(tmp_path, 384000, width=640, height=480, bits=10, packing="u16le")


@pytest.mark.parametrize(("word", "align"), [(b"\xc0\xff", "lsb"), (b"\xff\x03", "msb")])
def test_a_wrong_alignment_is_named(tmp_path, word, align):
    with pytest.raises(isp.InputError, match="align"):
        dump(tmp_path, word * 4, width=2, height=2, bits=10, align=align)


def test_a_size_that_libraw_knows_is_still_a_dump(tmp_path):
    (tmp_path / "frame.nef").write_bytes(bytes(1920 * 1080 * 2))
    with pytest.raises(isp.InputError, match=r"--camera.*1920x1080"):
        isp.read(tmp_path / "frame.nef")


@pytest.mark.parametrize("suffix", [".npy", ".png", ".tif", ".pgm"])
def test_general_formats_by_content(tmp_path, scene, suffix):
    samples, path = rf.codes(rf.sensor(scene, "nona")), tmp_path / f"mosaic{suffix}"
    {".npy": np.save, ".tif": tifffile.imwrite}.get(suffix, cv2.imwrite)(str(path), samples)
    path = path.rename(tmp_path / "été.bin")
    rf.assert_shows(rf.develop(path, rf.CAMERA, "nona"), scene)
    assert isp.read(path, cfa="nona").meta.notices == ("no white level is known: assuming 16383",)
    with pytest.raises(isp.InputError, match="--cfa"):
        isp.read(path)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif"])
def test_a_finished_picture_is_refused(tmp_path, suffix):
    cv2.imwrite(str(path := tmp_path / f"picture{suffix}"), np.zeros((64, 64, 3), np.uint8))
    with pytest.raises(isp.InputError, match="not a"):
        isp.read(path, cfa="bayer")


def test_libraw_and_our_reader_agree_on_a_bayer_file(dng, scene):
    from isp.io import vendor

    tags = {274: rf.numbers(6, "H"), 271: ("s", 0, "Maker"), 272: ("s", 0, "Model")}
    path = dng(rf.codes(rf.sensor(np.rot90(scene), "GBRG")), "GBRG", tags)
    frame = vendor.read(path, path.read_bytes()[:32], headerless=True)
    rf.assert_shows(isp.Pipeline.load("linear").run(frame), scene)


def test_the_camera_file_beats_the_tags_and_the_pipeline_beats_both(quad_dng):
    camera = isp.Camera(white_balance=(3, 1, 3))
    used = [
        next(s.gains for s in frame.record.stages if s.name == "white_balance")
        for frame in (
            rf.develop(quad_dng, camera),
            rf.develop(quad_dng, camera, **{"white_balance.gains": [4, 1, 4]}),
        )
    ]
    assert used == [(3, 1, 3), (4, 1, 4)]
