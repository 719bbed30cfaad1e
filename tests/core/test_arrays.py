"""Each primitive gives the same in NumPy and in torch."""

from functools import partial

import numpy as np
import pytest
import torch

from isp import arrays, sparse
from isp_stages.estimation.statistics import quantile

RGB = np.random.default_rng(0).uniform(0.01, 1.2, (18, 22, 3)).astype(np.float32)
PLACES, INSIDE = np.array([0, 5, 77]), np.s_[3:-3, 3:-3]
PRIMITIVES = {
    "weighted": lambda x: arrays.weighted(x, 2, x * x, -0.5, 0.1),
    "power": lambda x: arrays.power(x, 1 / 2.4),
    "quantise": lambda x: arrays.quantise(x - 0.1, 255, 8),
    "gather": lambda x: arrays.gather(x, PLACES[:2], np.arange(22)[::-1]),
    "transpose_flip": lambda x: arrays.transpose_flip(x, True, True, False),
    "channels": lambda x: arrays.merge(arrays.channels(x)[::-1]),
    "planar": lambda x: arrays.merge(arrays.planar(x) * x[..., :1]),
    "smoothstep": lambda x: arrays.smoothstep(x, 0.2, 0.9),
    "spread": lambda x: arrays.spread(arrays.across_channels("maximum", x)),
    "mix": lambda x: arrays.mix(x, np.arange(6).reshape(2, 3)),
    "correlate": lambda x: arrays.correlate(x, [[1, 2, 4]])[INSIDE],
    "blur": lambda x: arrays.blur(arrays.blur(x, [1, 0, 2, 0, 1]), [1, 2, 1])[INSIDE],
    "greatest_around": lambda x: arrays.greatest_around(x, 2),
    "windows": lambda x: arrays.from_cells(arrays.windows(x[..., :1], 6, 4), 3),
    "hsv": lambda x: arrays.merge(arrays.hsv_from_rgb(x)) / arrays.like([360, 1, 1], x),
    "rgb": lambda x: arrays.rgb_from_hsv(*arrays.hsv_from_rgb(x)),
    "remap": lambda x: arrays.remap(x, x[..., 0] * 15, x[..., 1] * 20, cubic=True),
    "look_up": lambda x: arrays.look_up([0, 3, 4], 2 * x),
    "look_up_2d": lambda x: arrays.look_up_2d(RGB[:5, :7], x[..., 0] * 4, x[..., 1] * 6),
    "reversed_channels": arrays.reversed_channels,
    "at_least": lambda x: arrays.at_least(x, 0.5) + arrays.at_least(x[:1, :1, :1], 2),
    "median": lambda x: arrays.median(x[..., 0]),
    "sqrt": lambda x: arrays.sqrt(arrays.scaled(x, 2, 0.1), in_place=True),
    "border": lambda x: arrays.gather(x, PLACES[:2], np.r_[3, 1, :22, 20]),
    "side border": lambda x: arrays.gather(x, np.arange(18), np.r_[3, 1, :22]),
    "runs": lambda x: sparse.replaced(x, at := _bright_runs(x), -sparse.pick(x, at)),
}


def _bright_runs(rgb):
    return sparse.places(sparse.touched(arrays.quantise(rgb[..., :1], 255, 8, 0.9)))


@pytest.mark.parametrize("name", PRIMITIVES)
def test_parity(name):
    ours, theirs = PRIMITIVES[name](RGB), PRIMITIVES[name](torch.tensor(RGB)).numpy()
    assert ours.dtype == theirs.dtype
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize(
    "primitive",
    [
        partial(arrays.at_least, low=0.5),
        partial(arrays.minimum, b=RGB[::-1]),
        partial(arrays.maximum, b=RGB[::-1]),
        partial(arrays.product, b=RGB[::-1]),
        partial(arrays.scaled, factor=2, offset=1),
        partial(arrays.power, exponent=0.4),
        arrays.sqrt,
        arrays.log,
        arrays.exp,
    ],
)
def test_an_array_is_overwritten_only_in_place(primitive):
    own = RGB.copy()
    expected = primitive(own)
    np.testing.assert_array_equal(own, RGB)
    assert primitive(own, in_place=True) is own
    np.testing.assert_array_equal(own, expected)


def test_gathering_every_pixel_gives_a_copy():
    gathered = arrays.gather(RGB, np.arange(18), np.arange(22))
    np.testing.assert_array_equal(gathered, RGB)
    assert not np.shares_memory(gathered, RGB)


@pytest.mark.parametrize("shape", [(16, 8), (6, 6), (5, 6), (5, 7)])
def test_runs_hold_every_marked_pixel_at_any_size(shape):
    rgb, marks = RGB[: shape[0], : shape[1]], np.zeros((*shape, 1), np.uint8)
    marks[[0, 2, -1], [0, 3, -1]] = 1
    runs = sparse.places(sparse.touched(marks))
    result = sparse.replaced(rgb, runs, -sparse.pick(rgb, runs))
    np.testing.assert_array_equal(abs(result), rgb)
    assert (result[marks[..., 0] > 0] < 0).all()
    assert (result[..., 0] < 0).sum() <= 3 * 8


@pytest.mark.parametrize("convert", [np.array, torch.tensor])
def test_changes_reach_their_own_runs_and_spare_the_input(convert, monkeypatch):
    monkeypatch.setattr(sparse, "RUNS_AT_ONCE", 5)
    rgb = convert(RGB[:16, :16])
    bright = sparse.touched(rgb > 1.15)
    result = sparse.changed(
        rgb,
        (bright, lambda runs: -sparse.pick(rgb, runs)),
        (~bright, lambda runs: 2 * sparse.pick(rgb, runs)),
    )
    runs = RGB[:16, :16].reshape(-1, 24)
    expected = np.where(runs.max(1, keepdims=True) > 1.15, -runs, 2 * runs)
    np.testing.assert_array_equal(result.reshape(-1, 24), expected)
    np.testing.assert_array_equal(rgb, RGB[:16, :16])


@pytest.mark.parametrize("share", [0, 0.5, 0.995, 1])
def test_the_quantile_is_numpys(share):
    assert quantile(RGB, share) == pytest.approx(np.quantile(RGB, share))
