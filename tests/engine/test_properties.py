"""Seeded properties of tiling and of round trips. Those of the CFA are in `test_cfa.py`."""

import cv2
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import isp
import rawfiles as rf
from isp.engine.executor import LARGEST_TILE, SMALLEST_TILE
from isp.grid.cfa import NAMES

quick = settings(max_examples=25, derandomize=True, deadline=None, database=None)
cfas = st.builds(
    lambda name, y, x: isp.CFA.parse(name).shifted(y, x),
    st.sampled_from(NAMES),
    *[st.integers(0, 7)] * 2,
)
shapes = st.tuples(st.integers(8, 90), st.integers(8, 90))


def raw(cfa, shape):
    signal = rf.sensor(rf.smooth_picture(shape) * 1.4, cfa)
    codes = rf.codes(signal + np.random.default_rng(0).normal(0, 0.003, shape))
    return isp.Frame(codes[..., None], rf.CAMERA.metadata(cfa, shape))


@quick
@given(cfas, shapes, st.integers(16, 70), st.sampled_from(["full", "classical", "fast"]))
def test_tiles_join_exactly(cfa, shape, tile, name):
    pipeline, frame = isp.Pipeline.load(name), raw(cfa, shape)
    np.testing.assert_allclose(pipeline.run(frame, tile=tile), pipeline.run(frame), atol=1e-4)


@settings(quick, max_examples=8)
@given(cfas, st.sampled_from([SMALLEST_TILE + 1, LARGEST_TILE + 1]), st.booleans())
def test_one_line_more_than_a_tile(cfa, length, upright):
    pipeline, frame = isp.Pipeline.load("full"), raw(cfa, (length, 30) if upright else (30, length))
    np.testing.assert_allclose(pipeline.run(frame), pipeline.run(frame, tile=2000), atol=1e-4)


@quick
@given(cfa=cfas, shape=shapes)
def test_a_dng_gives_back_its_codes_and_colour(tmp_path_factory, cfa, shape):
    frame, path = raw(cfa, shape), tmp_path_factory.mktemp("trip") / "raw.dng"
    isp.write(frame, path)
    again, pipeline = isp.read(path), isp.Pipeline.load("linear", {"demosaic.method": "lmmse"})
    assert again.meta.cfa == cfa
    np.testing.assert_array_equal(again, frame)
    np.testing.assert_allclose(pipeline.run(again), pipeline.run(frame), atol=2e-3)


@quick
@given(shape=st.tuples(st.integers(1, 900), st.integers(1, 40)), quality=st.integers(1, 100))
def test_a_jpeg_in_strips_decodes_as_one_encoded_whole(tmp_path_factory, shape, quality):
    picture = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    path = tmp_path_factory.mktemp("jpeg") / "out.jpg"
    isp.write(isp.Frame.from_rgb(picture), path, quality=quality)
    options = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    whole = cv2.imencode(".jpg", picture[..., ::-1], [*options, cv2.IMWRITE_JPEG_QUALITY, quality])
    np.testing.assert_array_equal(cv2.imread(str(path)), cv2.imdecode(whole[1], cv2.IMREAD_COLOR))
