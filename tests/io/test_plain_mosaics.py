"""Mosaics in general containers: arrays, TIFF, PNG and PGM."""

import cv2
import numpy as np
import pytest
import tifffile

import isp
import rawfiles as rf

FRAMES = np.array([rf.codes(rf.sensor(rf.chart(n), "bayer")) >> 2 for n in range(5)])
CODES = FRAMES[0]
LAYOUT = {"width": 192, "height": 144, "bits": 12}
PLANES = np.dstack([CODES[y::2, x::2] for y, x in np.ndindex(2, 2)])


@pytest.fixture
def read(tmp_path):
    def saved_and_read(content, suffix=".npy", frame=None, **keys):
        path = tmp_path / f"mosaic{suffix}"
        if isinstance(content, bytes):
            path.write_bytes(content)
        elif suffix == ".tif" and len(content) in (3, 4):
            tifffile.imwrite(path, content, photometric="rgb", planarconfig="separate")
        else:
            {".npy": np.save, ".tif": tifffile.imwrite}.get(suffix, cv2.imwrite)(str(path), content)
        return isp.read(path, isp.Camera(**{"cfa": "bayer"} | keys), frame=frame)

    return saved_and_read


def white(frame):
    return frame.meta.sensor.levels.white.item()


def widened(rows, columns, extra_rows=0):
    return np.pad(rows, ((0, extra_rows), (0, columns - rows.shape[1])))


@pytest.mark.parametrize("suffix", [".npy", ".png", ".tif", ".pgm"])
def test_general_formats_by_content(tmp_path, scene, suffix):
    samples, path = rf.codes(rf.sensor(scene, "nona")), tmp_path / f"mosaic{suffix}"
    {".npy": np.save, ".tif": tifffile.imwrite}.get(suffix, cv2.imwrite)(str(path), samples)
    path = path.rename(tmp_path / "été.bin")
    rf.assert_shows(rf.develop(path, rf.CAMERA, "nona"), scene)
    assert isp.read(path, cfa="nona").meta.notices == ("no white level is known: assuming 16383",)
    with pytest.raises(isp.InputError, match="--cfa"):
        isp.read(path)


@pytest.mark.parametrize("suffix", [".npy", ".png", ".jpg", ".tif", ".ppm"])
def test_a_finished_picture_is_refused(read, scene, suffix):
    with pytest.raises(isp.InputError, match="finished picture"):
        read((scene * 255).astype(np.uint8), suffix)


@pytest.mark.parametrize("stride", [False, True])
@pytest.mark.parametrize(
    ("array", "layout"),
    [
        pytest.param(widened(rf.pack(CODES, "mipi", 12), 320), {"packing": "mipi"}, id="packed"),
        pytest.param(widened(rf.pack(CODES, "lsb", 12), 320, 16), {"packing": "lsb"}, id="rows"),
        pytest.param(
            widened(rf.pack(CODES, "mipi", 12), 320).view("<u2"), {"packing": "mipi"}, id="viewed"
        ),
        pytest.param(widened(CODES, 224).view(np.uint8), {}, id="words as bytes"),
        pytest.param(CODES[..., None].view(np.uint8), {}, id="pairs of bytes"),
        pytest.param(widened(CODES, 224), {}, id="padded words"),
        pytest.param(widened(CODES, 224).astype(np.float32), {}, id="padded floats"),
        pytest.param(widened(CODES << 4, 224), {"align": "msb"}, id="top-aligned"),
        pytest.param(CODES, {"packing": "mipi"}, id="unpacked"),
        pytest.param(CODES << 4, {"packing": "mipi"}, id="unpacked to the top"),
        pytest.param(rf.pack(CODES, "gige", 12).ravel(), {"packing": "gige"}, id="flat bytes"),
        pytest.param(CODES.ravel(), {}, id="flat words"),
    ],
)
def test_an_array_as_the_driver_delivered_it(read, array, layout, stride):
    told = {"stride": array[0].nbytes} if stride and array.ndim > 1 else {}
    frame = read(array, layout=LAYOUT | layout | told, black_level=50)
    np.testing.assert_array_equal(frame, CODES)
    assert white(frame) == 4095


def test_levels_given_for_top_aligned_words_stay_on_their_scale(read):
    for levels in {"black_level": 4096}, {"black_level": 3840}, {"white_level": 65520}:
        frame = read(CODES << 4, layout=LAYOUT | {"align": "msb"}, **levels)
        np.testing.assert_allclose(np.asarray(frame) / white(frame), CODES / 4095)


def test_a_dark_frame_in_top_aligned_words(read):
    dark = CODES % 8 + 236
    np.testing.assert_array_equal(read(dark << 4, layout=LAYOUT | {"align": "msb"}), dark)


@pytest.mark.parametrize(
    ("array", "cause"), [(CODES.astype(np.uint8), "needs 144 of 384"), (CODES * 5, "12 bits")]
)
def test_an_array_that_contradicts_the_layout(read, array, cause):
    with pytest.raises(isp.InputError, match=cause):
        read(array, layout=LAYOUT)


@pytest.mark.parametrize(
    ("content", "suffix"),
    [
        (PLANES, ".npy"),
        (PLANES, ".tif"),
        (PLANES[..., [2, 1, 0, 3]], ".png"),  # OpenCV takes blue first
        (np.moveaxis(PLANES, 2, 0), ".npy"),
        (np.moveaxis(PLANES, 2, 0)[None], ".npy"),
        *((np.dstack([CODES] * 3), suffix) for suffix in (".npy", ".png", ".tif", ".ppm")),
        (np.dstack([CODES] * 3 + [CODES | 65535]), ".png"),
        (np.stack([CODES] * 3), ".npy"),
        (CODES[..., None] * rf.tiled(isp.CFA.parse("bayer").masks, CODES.shape), ".npy"),
        (np.asfortranarray(CODES.astype(">u2")), ".npy"),
    ],
    ids=lambda value: str(getattr(value, "shape", value)),
)
def test_planes_and_equal_channels(read, tmp_path, content, suffix):
    np.testing.assert_array_equal(read(content, suffix), CODES)
    if np.shape(content) != (3, *CODES.shape):
        assert isp.count_frames(tmp_path / f"mosaic{suffix}") == 1


def test_planes_in_another_order_are_refused(read):
    with pytest.raises(isp.InputError, match="planes 1 and 3 look like the greens"):
        read(PLANES[..., [0, 1, 3, 2]])


@pytest.mark.parametrize("suffix", [".npy", ".tif"])
@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_one_of_several_frames(read, tmp_path, suffix, count):
    np.testing.assert_array_equal(read(FRAMES[:count], suffix, count - 1), FRAMES[count - 1])
    first = read(FRAMES[:count], suffix)
    np.testing.assert_array_equal(first, CODES)
    assert f"{count} frames" in first.meta.notices[0]
    assert isp.count_frames(tmp_path / f"mosaic{suffix}") == count
    with pytest.raises(isp.InputError, match=f"0 to {count - 1}"):
        read(FRAMES[:count], suffix, count)


def test_a_frame_of_planes_or_of_packed_bytes(read):
    np.testing.assert_array_equal(read(np.stack([PLANES + 1, PLANES]), frame=1), CODES)
    packed = np.stack([rf.pack(frame, "mipi", 12) for frame in FRAMES])
    found = read(packed, frame=3, layout=LAYOUT | {"packing": "mipi"})
    np.testing.assert_array_equal(found, FRAMES[3])


def test_each_frame_gets_a_result_of_its_own(cli, tmp_path):
    source = tmp_path / "clip.npy"
    np.save(source, FRAMES)
    for index in 0, 3:
        options = "--cfa", "mono", "--frame", index
        assert cli("run", "fast", source, *options, "--until=cfa_detect", "--format=npy")[0] == 0
        result = np.load(tmp_path / f"clip_frame{index}_fast_cfa_detect.npy")
        np.testing.assert_array_equal(result, FRAMES[index])
    assert "0 to 4" in cli("info", source, "--cfa", "mono", "--frame", 5)[2]


def test_a_file_of_one_frame_has_no_second(quad_dng):
    assert isp.count_frames(quad_dng) == 1
    assert isp.read(quad_dng, frame=0).meta.cfa.name == "quad"
    with pytest.raises(isp.InputError, match="no frame 1"):
        isp.read(quad_dng, frame=1)


@pytest.mark.parametrize(
    ("scale", "peak"), [(1, 1.4), (255, 255), (255, 257.5), (1023, 1100), (65535, 66000)]
)
def test_floats_may_overshoot_their_scale(read, scale, peak):
    samples = CODES / 4095 * scale
    samples[:40] = peak
    assert white(read(samples)) == scale


def test_floats_whose_scale_is_in_doubt(read):
    samples = CODES / 16
    samples[0] = 330
    with pytest.raises(isp.InputError, match="white_level"):
        read(samples)
    with pytest.raises(isp.InputError, match="black level of 64"):
        read(CODES / 4095, black_level=64, white_level=4095)
    assert white(read(CODES / 4095, layout=LAYOUT)) == 1


@pytest.mark.parametrize("maxval", [100, 255, 1023, 16383])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_pgm_gives_its_white(read, maxval, newline):
    codes = (CODES.astype(int) * maxval >> 15).astype(">u2" if maxval > 255 else "u1")
    header = f"\n# 3 frames\n192 144\n{maxval}\n".replace("\n", newline).encode()
    text = " ".join(map(str, codes.flat)).encode()
    for data in b"P5" + header + codes.tobytes(), b"P2" + header + text:
        frame = read(data, ".pgm")
        np.testing.assert_array_equal(frame, codes)
        assert (white(frame), frame.meta.notices) == (maxval, ())
        with pytest.raises(isp.InputError, match="truncated"):
            read(data[:-50], ".pgm")


def test_a_little_endian_pgm_is_named(read):
    with pytest.raises(isp.InputError, match="byte order"):
        read(b"P5 192 144 4095\n" + CODES.astype("<u2").tobytes(), ".pgm")
