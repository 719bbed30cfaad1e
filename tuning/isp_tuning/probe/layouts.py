"""From a stride to whole layouts: where rows start and end, and how their samples are packed."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from isp.config.layout import Layout, Packing
from isp.io import dump, packing
from isp_tuning.probe.periods import distance

# The commoner first, since a tie goes to the earlier. The depth of words is found later.
PACKINGS: tuple[tuple[Packing, int], ...] = (
    *(("u16le", 16), ("u8", 8), ("mipi", 10), ("mipi", 12), ("mipi", 14), ("u16be", 16)),
    *(("lsb", 10), ("lsb", 12), ("lsb", 14), ("gige", 10), ("gige", 12), ("pisp_comp1", 16)),
)
CFA_PERIODS = (2, 4, 6, 8)
SAMPLED_ROWS, SCORED_BYTES, MAX_HEADER_BYTES = 256, 1 << 14, 1 << 16
# Bytes further apart than this, in bits, are unrelated.
UNRELATED = 5.3
# The step in which `pisp_comp1` stores samples, on each of its scales.
PISP_STEPS = np.array([16, 64, 128, 256])


class Fit(NamedTuple):
    """A layout, and how well it explains the bytes."""

    layout: Layout
    cost: float
    """Bits a byte, once each sample is predicted from its neighbours. Noise takes 8."""


def fit_packings(data: np.ndarray, stride: int, lag: int) -> list[Fit]:
    """Return a layout of one frame's bytes for each possible packing, best first.

    `lag` is from `periods.column_lag`.
    """
    content = dump.length_without_final_zeros(data)
    starts = _row_starts(data, content, stride, lag)
    found = [_fits_from(data, content, stride, start) for start in starts]
    # A start inside a group of bytes spoils every packing. Of other starts, the cost tells nothing.
    best, least = min((fits[0] for fits in found), key=lambda fit: fit.cost)
    size = packing.group(best)[1]
    return next(
        fits
        for start, fits in zip(starts, found)
        if fits[0].cost < least + 0.05 or (start - best.offset) % size == 0
    )


def _fits_from(data: np.ndarray, content: int, stride: int, offset: int) -> list[Fit]:
    height = -(-(content - offset) // stride)
    # The last row may lack its padding. Any other part of a row is a trailer.
    rows = data[offset:][: (height - 1) * stride].reshape(-1, stride)
    used = _used_bytes(rows)
    height = min(height, (len(data) - offset + stride - used) // stride)
    fits: list[Fit] = []
    for name, bits in PACKINGS:
        layout = Layout(width=1, height=height, bits=bits, packing=name, stride=stride)
        samples, size = packing.group(layout)
        width = min(-(-used // size) * samples, stride * samples // size)
        if name not in ("lsb", "gige"):
            width -= width % samples
        layout = layout.model_copy(update={"width": width, "offset": offset})
        fits.append(Fit(layout, _cost(rows, layout) + 0.001 * len(fits)))
    return sorted(fits, key=lambda fit: fit.cost)


def without_foreign_rows(data: np.ndarray, layout: Layout) -> Layout:
    """Return the layout with rows of embedded data or filler counted as offset or trailer."""
    stride, height = layout.stride or 0, layout.height
    if layout.offset + height * stride - stride + packing.row_bytes(layout) > len(data):
        height -= 1
    layout = layout.model_copy(update={"height": height})
    most = min(MAX_HEADER_BYTES // stride + 32, height // 4)
    inner = _row_traits(data, layout, np.linspace(most, height - most - 1, 64).astype(int))
    roughest, noise = inner[0].max(), 2**layout.bits / 3
    rough = max(np.clip(0.85 * noise, 1.3 * roughest, 4 * roughest), 1)
    usual = np.median(inner[1])
    limits = np.array([rough, max(min(2 * usual, 0.9 + usual / 10), 0.6)])
    top, bottom = (
        _foreign_rows(_row_traits(data, layout, edge), limits)
        for edge in (np.arange(most), height - 1 - np.arange(most))
    )
    offset, height = layout.offset + top * stride, height - top - bottom
    # No sensor has an odd height, so one more row was a black row of the picture.
    if height % 2 and offset + (height + 1) * stride <= len(data):
        offset, height = offset - stride * bool(top and not bottom), height + 1
    rest = data[offset + height * stride :]
    update = {"offset": offset, "height": height, "trailer": len(rest) if rest.any() else 0}
    return layout.model_copy(update=update)


def row_bytes(data: np.ndarray, layout: Layout, rows: np.ndarray) -> np.ndarray:
    """Return the bytes of these rows, without their padding."""
    shape, strides = (layout.height, packing.row_bytes(layout)), (layout.stride or 0, 1)
    return np.asarray(np.ndarray(shape, np.uint8, data, layout.offset, strides)[rows])


def _spread(count: int, wanted: int) -> np.ndarray:
    """Rows from all over a frame, clear of its ends, where other data may lie."""
    return np.unique(np.linspace(count // 16, count - count // 16 - 9, wanted).astype(int))


def _row_starts(data: np.ndarray, content: int, stride: int, lag: int) -> list[int]:
    """Where the first row may start, likeliest first. There, the left side follows the right."""
    firsts = stride * (1 + _spread(content // stride - 1, SAMPLED_ROWS))
    places = firsts[:, None] + np.arange(stride)
    rows = data[places]
    seam = ndimage.uniform_filter1d(
        distance(rows, data[places - lag]).mean(0), lag, mode="wrap", origin=-(lag // 2)
    )
    seam -= np.median(seam)
    seam /= 1.5 * np.median(abs(seam)) + 0.02
    # A row starts where padding ends, though padding makes a seam where it starts too.
    filler = _constant(rows) & (rows[len(rows) // 2] == np.roll(rows[len(rows) // 2], 1))
    for padding, run in (filler, 4), (_unrelated(data[: content // stride * stride], stride), 8):
        inside = ndimage.minimum_filter1d(padding, run, mode="wrap", origin=-run // 2)
        ends = np.roll(inside, run) & ~padding
        seam[ndimage.maximum_filter1d(ends, 3, mode="wrap")] += 20
        seam[ndimage.maximum_filter1d(inside, 8, mode="wrap", origin=-4)] = -100

    def excess(start: int, length: int, step: int) -> np.ndarray:
        """How much less these bytes resemble the rows further in than those do each other."""
        outer, inner, next_in = (data[start + n * step :][:length] for n in range(3))
        return distance(outer, inner) - distance(inner, next_in)

    def oddness(start: int, length: int, step: int) -> float:
        outer, inner = (np.count_nonzero(data[start + n * step :][:length]) for n in range(2))
        if length >= 8 and inner - outer > 0.4 * length:  # a header is mostly zeros
            return 10
        return float(np.clip(excess(start, length, step).sum() / np.sqrt(4 * length + 1), 0, 10))

    step = min(24, (content // stride - 2) // 2) * stride
    spare = len(data) % stride
    # Where zeros fill the file up, the last row ends after the padding that follows its samples.
    zero_columns = np.roll(~rows.any(0), -content)
    end = (content + int(zero_columns.argmin())) % stride
    end = end + end % 2 * (stride % 2 == 0) if content < len(data) else 0
    cuts_a_row = content <= len(data) - spare and 0 < end < stride - lag
    trailer = 0 if cuts_a_row else oddness(len(data) - spare, spare, -step)
    scores = {0: seam[0] + trailer + 1}
    for start in {spare, end} - {0, stride}:
        scores[start] = seam[start] + oddness(0, start, step) + 0.9 * (start == end)
    starts = sorted(scores, key=scores.__getitem__, reverse=True)
    # A header is oddest when it is taken whole, with none of the picture.
    header = np.cumsum(excess(0, stride, step)) / np.sqrt(np.arange(1, stride + 1)) / 2
    peak = int((seam + np.roll(header.clip(0), 1)).argmax())
    starts = [starts[0], *(s for s in starts[1:] if scores[s] > scores[starts[0]] / 4 - 2)]
    if seam[peak] < max(2 * seam[starts[0]], 3) or abs(peak - starts[0]) <= lag:
        return starts
    # A seam elsewhere is an edge in the picture, unless it has both a header and a trailer.
    rest = (content - peak) % stride
    evidence = min(oddness(0, peak, step), oddness(content - rest, rest, -step))
    # Low bits show no seam, so it may be a byte or two out.
    near = sorted(((peak + n) % stride for n in range(-2, 3)), key=lambda s: (s % 2, -seam[s]))
    unexplained = spare and len(data) - content < spare
    if evidence > 3 or (unexplained and seam[starts[0]] < seam[peak] / 4):
        return [*near, *starts]
    return starts


def _constant(rows: np.ndarray) -> np.ndarray:
    return np.asarray((rows == rows[len(rows) // 2]).mean(0) > 0.97)


def _unrelated(data: np.ndarray, stride: int) -> np.ndarray:
    """Which columns hold noise, as memory that was never written may."""
    rows = data.reshape(-1, stride)
    chosen = _spread(len(rows), SAMPLED_ROWS)
    apart = [distance(rows[chosen], rows[chosen + lag]).mean(0) for lag in CFA_PERIODS]
    return np.asarray(np.min(apart, 0) > UNRELATED - 0.2)


def _used_bytes(rows: np.ndarray) -> int:
    """A row's length without its padding, which is one byte repeated, or noise."""
    stride, sample = rows.shape[1], rows[_spread(len(rows), SAMPLED_ROWS)]
    filler = _constant(sample) & (sample[len(sample) // 2] == sample[len(sample) // 2, -1])
    runs = [int(padding[::-1].argmin()) for padding in (filler, _unrelated(rows.ravel(), stride))]
    used = stride - max(runs)
    # A clipped part of the picture has no straight edge.
    ragged = (sample[:, max(used - 8, 0) : used] == sample[len(sample) // 2, -1]).mean() > 0.8
    return stride if ragged or used < stride // 4 else int(used)


def _cost(rows: np.ndarray, layout: Layout) -> float:
    chosen = _spread(len(rows), max(SCORED_BYTES // rows.shape[1], 4))
    stored = rows[(chosen + np.array([0, *CFA_PERIODS])[:, None]).ravel()]
    stored = stored[:, : packing.row_bytes(layout)]
    if (layout.packing, layout.bits) == ("gige", 10) and (stored[:, 1::3] & 0xCC).any():
        return np.inf  # it would ignore these bits
    codes = packing.unpack(stored, layout).astype(np.int32).reshape(5, len(chosen), -1)
    if layout.packing == "pisp_comp1":
        scales = stored[: len(chosen), ::4].reshape(len(chosen), -1, 1, 2) & 3
        step = PISP_STEPS[scales.repeat(4, 2).reshape(len(chosen), -1)]
    else:
        used_bits = int(np.bitwise_or.reduce(codes, None))
        step = np.broadcast_to(max(used_bits & -used_bits, 1), codes[0].shape)
    first = codes[0]
    down = _entropy([first - lower for lower in codes[1:]], step)
    across = _entropy(
        [first[:, :-8] - first[:, n:][:, : first.shape[1] - 8] for n in CFA_PERIODS], step[:, :-8]
    )
    samples, size = packing.group(layout)
    return (down + across) / 2 * samples / size


def _entropy(choices: list[np.ndarray], step: np.ndarray) -> float:
    """Bits a value for the least of these residuals, coded as lossless JPEG would code them."""
    sizes = min(map(abs, choices), key=np.sum)
    lengths = np.frexp(np.ceil(np.divide(sizes, step, dtype=np.float32)))[1]
    shares = np.bincount(lengths.ravel()) / lengths.size
    shares = shares[shares > 0]
    return float(lengths.mean() - shares @ np.log2(shares))


def _foreign_rows(traits: np.ndarray, limits: np.ndarray) -> int:
    """How many of the rows from a frame's edge inwards are no part of the picture."""
    count = int(np.append((traits > limits[:, None]).any(0), False).argmin())
    # They end at once, whereas a shadow or a texture fades.
    (rough, filled), (next_rough, next_filled) = traits[:, :-1], traits[:, 1:]
    abrupt = np.array([rough > 1.4 * next_rough, filled > next_filled + 0.15])
    abrupt &= traits[:, :-1] > limits[:, None]
    return int(np.flatnonzero(np.append(True, abrupt.any(0)[:count]))[-1])


def _row_traits(data: np.ndarray, layout: Layout, rows: np.ndarray) -> np.ndarray:
    """For each row, how rough it is, and the share of it that one byte fills."""
    stored = row_bytes(data, layout, rows)
    codes = packing.unpack(stored, layout).astype(np.int32)
    roughness = np.min([abs(codes[:, n:] - codes[:, :-n]).mean(1) for n in CFA_PERIODS], 0)
    # 255 is a clipped sky.
    filled = [np.bincount(row, minlength=256)[:255].max() / len(row) for row in stored]
    # A shadow's high bytes are all one too, but its low bits are noise.
    repeated = (codes[:, 8:] == codes[:, :-8]).mean(1)
    return np.array([roughness, np.minimum(filled, repeated)])
