"""The ways in which sensors and their drivers pack a row of samples into bytes."""

from math import lcm

import numpy as np

from isp.config.layout import Layout
from isp.errors import InputError

WORDS = {"u8": "u1", "u16le": "<u2", "u16be": ">u2"}
PISP_OFFSET = 2048


def name(layout: Layout) -> str:
    """Return the layout's packing, with the default filled in."""
    if layout.bits == 8 and layout.packing in ("mipi", "lsb"):
        return "u8"
    return layout.packing or ("u8" if layout.bits <= 8 else "u16le")


def row_bytes(layout: Layout) -> int:
    """Return the bytes that one row of samples takes, without padding."""
    samples, size = group(layout)
    if name(layout) in ("lsb", "gige"):  # a row may end inside a group
        return -(-layout.width * size // samples)
    return -(-layout.width // samples) * size


def ends_inside_a_byte(layout: Layout) -> bool:
    """Return whether a row's last sample leaves part of a byte free for the next row's first."""
    samples, size = group(layout)
    return name(layout) in ("lsb", "gige") and layout.width * size % samples != 0


def unpack(rows: np.ndarray, layout: Layout) -> np.ndarray:
    """Return the codes, shaped (rows, width), in bytes shaped (rows, at least `row_bytes`)."""
    packing, rows = name(layout), rows[:, : row_bytes(layout)]
    if packing in WORDS:
        return _aligned(rows.view(WORDS[packing]), layout)
    size = group(layout)[1]
    if short := -rows.shape[1] % size:
        rows = np.pad(rows, ((0, 0), (0, short)))
    groups = rows.reshape(len(rows), -1, size)
    decoder = {"mipi": _mipi, "lsb": _lsb, "gige": _gige, "pisp_comp1": _pisp_comp1}[packing]
    return decoder(groups, layout.bits).reshape(len(rows), -1)[:, : layout.width]


def group(layout: Layout) -> tuple[int, int]:
    """Return the fewest samples that fill whole bytes, and those bytes."""
    match name(layout):
        case "mipi" | "lsb":
            return lcm(layout.bits, 8) // layout.bits, lcm(layout.bits, 8) // 8
        case "gige":
            return 2, 3
        case "pisp_comp1":
            return 8, 8
        case word:
            return 1, np.dtype(WORDS[word]).itemsize


def _mipi(groups: np.ndarray, bits: int) -> np.ndarray:
    """CSI-2: the high bytes of a group, then its low bits, with the first sample's lowest."""
    count, low = lcm(bits, 8) // bits, bits - 8
    rest = groups[..., count].astype(np.uint32 if bits == 14 else np.uint8)
    for i in range(1, groups.shape[2] - count):
        rest = rest | groups[..., count + i].astype(np.uint32) << 8 * i
    codes = np.empty((*groups.shape[:2], count), np.uint16)
    for i in range(count):
        codes[..., i] = groups[..., i].astype(np.uint16) << low | rest >> low * i & (1 << low) - 1
    return codes


def _lsb(groups: np.ndarray, bits: int) -> np.ndarray:
    """GenICam's "p" formats: one stream of bits, each sample and each byte from its lowest."""
    codes = np.empty((*groups.shape[:2], 8 * groups.shape[2] // bits), np.uint16)
    for i in range(codes.shape[2]):
        first, shift = divmod(i * bits, 8)
        word = groups[..., first].astype(np.uint32)
        for byte in range(1, (shift + bits + 7) // 8):
            word |= groups[..., first + byte].astype(np.uint32) << 8 * byte
        codes[..., i] = word >> shift & (1 << bits) - 1
    return codes


def _gige(groups: np.ndarray, bits: int) -> np.ndarray:
    """GigE Vision: two high bytes, and between them a nibble for the low bits of each."""
    nibbles = groups[..., 1:2] >> np.array([0, 4], np.uint8)
    return np.asarray(
        groups[..., ::2].astype(np.uint16) << bits - 8 | nibbles & 2 ** (bits - 8) - 1
    )


def _pisp_comp1(groups: np.ndarray, bits: int) -> np.ndarray:
    """Raspberry Pi 5: a 32-bit word for the even four of eight samples, and one for the odd four.

    A word's two lowest bits choose the scale on which its samples are quantised.
    """
    words = np.ascontiguousarray(groups).view("<u4")

    def field(start: int, length: int) -> np.ndarray:
        return np.asarray(words >> start & (1 << length) - 1).astype(np.int16)

    # On the three fine scales: the lesser of the inner two samples, their difference, and each
    # outer sample counted from 64 steps below its neighbour. Scale 2 ends 128 steps above 384.
    scale, base, difference = field(0, 2), field(2, 9), field(11, 7)
    near_white = (scale == 2) & (base >= 384)
    second = np.where(near_white, base, base + np.maximum(64 - difference, 0))
    third = np.where(near_white, 384 + difference, base + np.maximum(difference - 64, 0))
    ceiling = np.where(scale == 2, np.int16(384), np.int16(1024))
    first = (second - 64).clip(0, ceiling) + field(18, 7)
    fourth = (third - 64).clip(0, ceiling) + field(25, 7)
    # On the coarse scale: two pairs of samples of 176 steps, each pair in 15 bits.
    coarse = []
    for pair in field(2, 15), field(17, 15):
        high, later = np.divmod(pair >> 4, 176)
        coarse += [high << 4 | pair & 15, later]
    steps = np.arange(1024)
    scales = [
        np.maximum(16 * steps, 32 * (steps - 160)),
        64 * steps,
        128 * steps,
        np.maximum(256 * steps, 512 * (steps - 47)),
    ]
    table = np.minimum(np.array(scales) + PISP_OFFSET, 2**bits - 1).astype(np.uint16)
    pairs = zip([first, second, third, fourth], coarse)
    return np.stack([table[scale, np.where(scale == 3, c, fine)] for fine, c in pairs], 2)


def _aligned(words: np.ndarray, layout: Layout) -> np.ndarray:
    """The samples in their words. Bits in the wrong place show a wrong layout."""
    padding_bits, top = 8 * words.itemsize - layout.bits, int(words.max())
    if layout.align == "lsb" and top >> layout.bits:
        raise InputError(
            f"it holds values up to {top}, more than {layout.bits} bits can: "
            "check bits, align and the byte order of packing"
        )
    if layout.align == "msb" and not top >> layout.bits and (words & (1 << padding_bits) - 1).any():
        raise InputError(
            "its samples lie in the low bits: check align and the byte order of packing"
        )
    native = words.astype(words.dtype.newbyteorder("="), copy=False)
    return native >> padding_bits if layout.align == "msb" else native
