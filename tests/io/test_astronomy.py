"""FITS and SER."""

import numpy as np
import pytest
from astropy.io import fits

import isp
import rawfiles as rf

FRAMES = np.array([rf.codes(rf.sensor(rf.smooth_picture((61, 96), n), "bayer")) for n in range(3)])


@pytest.fixture
def read(tmp_path):
    def saved_and_read(data, *arguments, **options):
        (tmp_path / "capture").write_bytes(data)
        return isp.read(tmp_path / "capture", *arguments, **options)

    return saved_and_read


@pytest.mark.parametrize("kind", [np.uint8, np.int16, np.uint16, np.int32, np.float32, np.float64])
def test_fits_of_each_type(read, kind):
    samples = (FRAMES[0] >> 6).astype(kind)
    np.testing.assert_array_equal(read(rf.fits(samples, BAYERPAT="RGGB")), samples)


@pytest.mark.parametrize("bottom_up", [False, True])
@pytest.mark.parametrize(
    ("cards", "cfa"),
    [
        ({"BAYERPAT": "gbrg"}, "GBRG"),
        ({"BAYERPAT": "RGGB", "XBAYROFF": 1}, "GRBG"),
        ({"BAYERPAT": "RGGB", "XBAYROFF": 0, "YBAYROFF": 1.0}, "GBRG"),
        ({"BAYERPAT": "VALID", "COLORTYP": "RGGB", "BAYOFFX": "1", "BAYOFFY": 1}, "BGGR"),
        ({"BAYERPAT": "GGRGGBGGBGGRBRGRBGGGBGGRGGRGGBRBGBRG"}, "xtrans"),
    ],
)
def test_the_cfa_starts_at_the_top_left_of_the_upright_picture(read, cards, cfa, bottom_up):
    stored = FRAMES[0, ::-1] if bottom_up else FRAMES[0]
    frame = read(rf.fits(stored, **cards, **{"ROWORDER": "BOTTOM-UP"} if bottom_up else {}))
    np.testing.assert_array_equal(frame, FRAMES[0])
    assert frame.meta.cfa == isp.CFA.parse(cfa)


def test_a_quad_sensor_tagged_as_bayer(read, scene):
    data = rf.fits(rf.codes(rf.sensor(scene, "quad:GRBG")), BAYERPAT="GRBG")
    pipeline = isp.Pipeline.load("linear", {"demosaic.method": "lmmse"})
    rf.assert_shows(pipeline.run(read(data, rf.CAMERA)), scene)


def test_frames_of_a_cube_and_of_compressed_extensions(read, tmp_path):
    header = fits.Header({"BAYERPAT": "GRBG"})
    units = [fits.PrimaryHDU(header=header), *(fits.CompImageHDU(frame) for frame in FRAMES)]
    fits.HDUList(units).writeto(tmp_path / "frames.fz")
    for data in rf.fits(FRAMES, BAYERPAT="GRBG"), (tmp_path / "frames.fz").read_bytes():
        frame = read(data, frame=2)
        np.testing.assert_array_equal(frame, FRAMES[2])
        assert str(frame.meta.cfa) == "bayer:GRBG"
        assert "3 frames" in read(data).meta.notices[0]
        assert isp.count_frames(tmp_path / "capture") == 3


@pytest.mark.parametrize("write", [rf.fits, lambda samples: rf.ser(samples[None], colour=0)])
def test_no_cfa_means_monochrome_unless_the_pixels_show_one(read, write):
    grey = rf.codes(rf.smooth_picture((96, 96))[..., 1])
    assert read(write(grey)).meta.cfa is None
    with pytest.raises(isp.InputError, match="--cfa"):
        read(write(FRAMES[0]))
    assert str(read(write(FRAMES[0]), cfa="BGGR").meta.cfa) == "bayer:BGGR"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (rf.fits(FRAMES[0], BAYERPAT="RGGB")[:-2880], "truncated"),
        (rf.fits(FRAMES[0])[:1000], "truncated"),
        (rf.fits(FRAMES), "finished picture"),
        (rf.fits(FRAMES[0], BAYERPAT="CYGM"), "CMYG"),
        (rf.ser(FRAMES)[:5000], "truncated"),
        (rf.ser(FRAMES)[:30], "truncated"),
        (rf.ser(FRAMES, colour=17), "CMYG"),
        (rf.ser(np.moveaxis(FRAMES, 0, -1)[None], colour=100), "finished picture"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(read, data, cause):
    with pytest.raises(isp.InputError, match=cause):
        read(data)


@pytest.mark.parametrize("flag", [0, 1])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(("bits", "shift"), [(14, 0), (16, 0), (16, 2), (14, 2)])
def test_the_samples_give_a_ser_its_byte_order(read, bits, shift, order, flag):
    frame = read(rf.ser((FRAMES << shift).astype(order + "u2"), 9, bits, flag), frame=1)
    scaled = np.asarray(frame) / frame.meta.sensor.levels.white
    np.testing.assert_allclose(scaled, FRAMES[1] / rf.WHITE, atol=1e-4)
    assert str(frame.meta.cfa) == "bayer:GRBG"


def test_a_ser_of_bytes_from_an_interrupted_capture(read, tmp_path):
    frames = (FRAMES >> 6).astype(np.uint8)
    data = rf.ser(frames, 11, 8, name=b"INDI-RECORDER", count=0)[:-100]
    np.testing.assert_array_equal(read(data, frame=1), frames[1])
    assert isp.count_frames(tmp_path / "capture") == 2
    with pytest.raises(isp.InputError, match="2 frames"):
        read(data, frame=2)


def test_a_dim_frame_that_fills_its_words_from_the_top(read):
    frame = read(rf.fits(FRAMES[0] >> 6 << 4, BAYERPAT="RGGB"))
    assert frame.meta.sensor.levels.white == 65535
