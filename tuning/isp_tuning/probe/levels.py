"""What a dump's samples suggest of its depth and its black level."""

import numpy as np

from isp.config.layout import Layout
from isp.grid.cfa import CFA
from isp.io.packing import WORDS

# Sensors' usual black levels, on 12 bits. The high one is rare, so the shadows must lie at it.
USUAL_BLACKS, HIGH_BLACK = (0, 64, 128, 168, 200, 240, 256), 512
BLOCK = 6


def word_depths(words: np.ndarray, layout: Layout, cfa: CFA | None) -> list[Layout]:
    """Return a layout of 16-bit words with each likely depth and alignment, best first."""
    if layout.packing not in WORDS or layout.bits != 16:
        return [layout]
    used, top = int(np.bitwise_or.reduce(words, None)), int(words.max())
    spare = min((used & -used).bit_length() - 1, 8) // 2 * 2
    if spare >= 4 or (spare == 2 and top >= 4096):
        return [layout.model_copy(update={"bits": 16 - spare, "align": "msb"})]
    least = next(bits for bits in (10, 12, 14, 16) if top < 2**bits)
    depths = [least]
    if least < 16 and top < 0.9 * 2**least:
        # Nothing clips, so only the black level can tell: it is about 1/16 of the range.
        floor = np.percentile(words[::3, ::3], 0.1) / 2**least
        dark = cfa is None and is_dark(words) and floor > 0.14
        depths.insert(0 if dark or 0.22 < floor < 0.27 else 1, least + 2)
    return [layout.model_copy(update={"bits": bits}) for bits in depths]


def likely_black(codes: np.ndarray, bits: int, cfa: CFA | None) -> float:
    """Return the mean of a dark frame, or else the highest usual level under the shadows."""
    if cfa is None and is_dark(codes):
        return round(float(codes.clip(*np.percentile(codes, (0.1, 99.9))).mean()), 1)
    scale = 2.0**bits / 4096
    floor = np.percentile(_blocks(codes, cfa.period[0] if cfa else 2)[0], 0.01) / scale
    if 0.98 < floor / HIGH_BLACK < 1.05:
        return HIGH_BLACK * scale
    return scale * max(black for black in USUAL_BLACKS if black <= 1.02 * floor + 0.5 / scale)


def is_dark(codes: np.ndarray) -> bool:
    """Return whether the frame's parts and colours differ by less than its noise."""
    means, variances = _blocks(codes, 2)
    low, high = np.percentile(means, (1, 99))
    return bool(high - low <= 2 * np.sqrt(np.median(variances)) + 0.5)


def _blocks(codes: np.ndarray, period: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the noise's variance of small squares of one colour."""
    count = min(BLOCK, min(codes.shape) // period)
    rows, columns = (size // (count * period) for size in codes.shape)
    cells = codes[: rows * count * period, : columns * count * period]
    cells = cells.reshape(rows, count, period, columns, count, period)
    step = period // 2  # one site in each quarter of the tile
    squares = cells[:, :, ::step, :, :, ::step].astype(np.float32)
    detail = np.diff(np.diff(squares, axis=1), axis=4)
    return squares.mean((1, 4)).ravel(), np.square(detail).mean((1, 4)).ravel() / 4
