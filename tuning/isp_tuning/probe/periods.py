"""The distances at which a dump's bytes repeat: the CFA along a row, the rows, and the frames.

None of this needs the packing, since bytes a whole group apart play the same part in their samples.
"""

from math import isqrt

import numpy as np
from scipy import fft, ndimage

from isp.arrays import Floats

MIN_STRIDE, MIN_ROWS = 64, 24
# A CFA's period in bytes, in any packing, is at most this.
MAX_COLUMN_LAG = 32
MAX_ROW_LAG, MAX_FRAMES = 300_000, 100_000
FOLDED_BYTES = 1 << 21
# How much more alike than by chance bytes must be, in standard deviations, to count as rows.
SIGNIFICANCE = 7

# By a byte's difference, which wraps as the low byte of a sample does.
_DIFFERENCES = np.arange(256, dtype=np.uint8).view(np.int8).astype(np.float32)
_SIGNED_BITS = np.sign(_DIFFERENCES) * np.log2(1 + abs(_DIFFERENCES))


def distance(first: np.ndarray, second: np.ndarray) -> Floats:
    """Return how far apart bytes are, in bits from 0 to 7. Unrelated bytes average 5.6."""
    return np.asarray(abs(_SIGNED_BITS)[first - second])


def column_lag(data: np.ndarray) -> int:
    """Return the bytes from a sample to the next of the same colour and place in its group."""
    places = np.linspace(0, len(data) - MAX_COLUMN_LAG - 1, 20_011).astype(int)
    lags = np.arange(2, MAX_COLUMN_LAG + 1)
    return int(lags[distance(data[places], data[places + lags[:, None]]).mean(1).argmin()])


def likely_strides(data: np.ndarray, lag: int) -> list[list[int]]:
    """Return families of strides, the likeliest first. `lag` is from `column_lag`.

    Bytes repeat best after a few rows, since the CFA must repeat too. A family is the strides that
    divide one such period, least first.
    """
    similarity, noise = _similarity(data)
    envelope = ndimage.maximum_filter1d(similarity, 2 * MAX_COLUMN_LAG + 1)
    rise = similarity - np.minimum.accumulate(envelope)
    if rise.max() < 2 * SIGNIFICANCE * noise:  # a rise is from the lowest dip to the highest peak
        return []
    least = max(MIN_STRIDE, isqrt(len(data)) // 4)
    # The likeness of rows alone would follow a slanted texture.
    upright = _uprightness(data, lag, least, len(rise))
    peak = np.flatnonzero((similarity == envelope) & (rise >= 0.8 * rise.max()))[0]
    near = (abs(np.arange(len(rise)) - peak) <= 2 * MAX_COLUMN_LAG) & (rise >= 0.3 * rise[peak])
    periods = [upright.argmax(), np.where(near, upright, -np.inf).argmax(), peak]
    # Where every row is alike, as in a dark frame, a period may be any number of rows.
    return [
        [
            period // rows
            for rows in range(period // least, 0, -1)
            if period % rows == 0 and (rows <= 8 or rise[period // rows] > 0.2 * rise.max())
        ]
        for period in dict.fromkeys(map(int, periods))
        if period >= least
    ]


def banded_strides(data: np.ndarray) -> list[int]:
    """Return the stride at which the level steps, if any: in a dark frame, each row has its own."""
    window = 420  # whole groups of any packing
    sums = np.cumsum(data[: 4 * FOLDED_BYTES], dtype=np.uint32)
    changes = sums[2 * window :] - 2 * sums[window:-window] + sums[: -2 * window]
    sizes = np.sqrt(abs(changes.view(np.int32)), dtype=np.float32)
    steps = (sizes - sizes.mean()) / (sizes.std() + 1e-9)

    def evidence(stride: int) -> float:
        starts = (steps[(start - window - 1) % stride :: stride] for start in (0, len(data)))
        return max(float(ends.sum() / np.sqrt(len(ends))) for ends in starts)

    side = isqrt(len(data))
    best = max(range(max(side // 2, window), max(4 * side, window + 1)), key=evidence)
    return [best] if evidence(best) > SIGNIFICANCE else []


def round_strides(stride: int, size: int) -> list[int]:
    """Return the strides close to one found that are aligned, or divide the file's `size`.

    A slanted scene shears the rows, so that bytes repeat best a little off the stride.
    """
    if stride % 8 == 0 or size % stride == 0:
        return []
    return [n for n in range(stride - 12, stride + 13) if n % 16 == 0 or size % n == 0]


def frame_bytes(data: np.ndarray, strides: list[int]) -> int:
    """Return the length of one frame: the least part of the file that the next part repeats.

    One of `strides` is a whole number of rows, or close to it.
    """
    size = len(data)
    strides = [*strides, *(n for stride in strides for n in round_strides(stride, size))]
    places = np.linspace(0, size // 2 - 1, 20_011).astype(int)
    stride = min(strides, key=lambda each: _mean_distance(data, places, 2 * each))
    for count in range(min(size // (2 * MIN_ROWS * stride), MAX_FRAMES), 1, -1):
        if size % count:
            continue
        length = size // count
        places = np.linspace(0, size - length - 1, 20_011).astype(int)
        # Multiples of 24 rows keep any CFA's colours.
        far = max(length // stride // 72, 1) * 24 * stride
        lags = [far, *(24 * each for each in strides if 24 * each < length)]
        near = min(_mean_distance(data, places, rows * stride) for rows in (2, 4, 6, 8))
        apart = min(_mean_distance(data, places, lag) for lag in lags)
        again = _mean_distance(data, places, length)
        if apart - near > 0.05 and again < (near + apart) / 2:
            return length
        # Where the scene moves, frames are only roughly alike, but each starts with a seam.
        halfway = _mean_distance(data, places, length // stride // 48 * 24 * stride)
        starts = range(length, size, length)[:8]
        if again < halfway - 0.05 and all(_is_seam(data, start, stride) for start in starts):
            return length
    return size


def _is_seam(data: np.ndarray, start: int, stride: int) -> bool:
    """Whether the rows after this byte differ from those before more than nearby rows do."""

    def steps(lag: int) -> list[float]:
        return [_mean_distance(data, start + n * lag + np.arange(lag), lag) for n in (-2, -1, 0)]

    before, across, after = min((steps(rows * stride) for rows in (2, 4, 6, 8)), key=sum)
    return across > max(before, after) + 0.25


def _mean_distance(data: np.ndarray, places: np.ndarray, lag: int) -> float:
    return float(distance(data[places], data[places + lag]).mean())


def _similarity(data: np.ndarray) -> tuple[Floats, float]:
    """The mean likeness of two bytes at each lag, and its standard deviation for unrelated ones."""
    longest = min(len(data) // 6, 24 * isqrt(len(data)), MAX_ROW_LAG)
    length = min(fft.next_fast_len(max(3 * longest, 1 << 17)), len(data))
    count = int(np.clip(FOLDED_BYTES // 2 // length, 3, len(data) // length + 2))
    starts = np.linspace(0, len(data) - length, count + 2).astype(int)[1:-1]
    spectrum = np.zeros(length, np.complex64)
    # A byte is an angle, so that wrapping does no harm. Faster turns show smaller differences.
    turns = (1, 4, 16)
    for turn in turns:
        angles = np.exp(2j * np.pi * turn * np.arange(256) / 256).astype(np.complex64)
        for start in starts:
            signal = angles[data[start : start + length]]
            signal -= signal.mean()
            spectrum += fft.fft(signal) * fft.fft(signal[:-longest], length).conj()
    similarity = fft.ifft(spectrum)[:longest].real
    pairs = min(count * (length - longest), len(data))
    unshared = similarity[0] - similarity[1 : MAX_COLUMN_LAG + 1].max()
    return similarity, max(unshared, 1e-3 * similarity[0], 1) / np.sqrt(pairs)


def _uprightness(data: np.ndarray, lag: int, least: int, longest: int) -> Floats:
    """For each period, how clearly the picture's sides and fixed columns stand upright."""
    length = min(max(FOLDED_BYTES // 2, 12 * longest), len(data))
    part = data[(len(data) - length) // 2 :][:length]
    steps = _SIGNED_BITS[part[lag:] - part[:-lag]]
    edges = ndimage.uniform_filter1d(abs(steps), lag)
    size = fft.next_fast_len(2 * length, real=True)
    power = sum(
        abs(fft.rfft((signal - signal.mean()) / (signal.std() + 1e-9), size)) ** 2
        for signal in (steps, edges[lag:] - edges[:-lag])
    )
    correlation = fft.irfft(power, size)[: length // 2]
    sums, counts = np.zeros(longest), np.zeros(longest)
    for rows in range(1, len(correlation) // least + 1):
        multiples = correlation[::rows][:longest]
        sums[: len(multiples)] += multiples
        counts[: len(multiples)] += 1
    sums[:least] = -np.inf
    return np.asarray(sums / np.sqrt(counts))
