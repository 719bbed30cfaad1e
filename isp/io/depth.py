"""The white level of samples whose container says little or nothing of their depth."""

import numpy as np

from isp.config.camera import Camera
from isp.errors import InputError
from isp.model.frame import Frame
from isp.model.sensor import Levels

DEPTHS = (8, 10, 12, 14, 16, 20, 24, 32, 64)
# Floats under this are on a scale of 0 to 1, with room for highlights.
NORMALISED_LIMIT = 16
# Filters make floats overshoot white by this factor. Rare glints may go further.
OVERSHOOT, GLINT, GLINT_SHARE = 1.1, 1.5, 0.01


def with_white_level(frame: Frame, camera: Camera, stated: float | None) -> Frame:
    """Return the frame with a white level, and with its codes on the camera file's scale.

    The camera file's `white_level` beats `stated`, which is the container's, and that beats the
    layout's `bits`. With none of them, the least usual depth that holds the samples is assumed.
    """
    codes, meta = frame.pixels, frame.meta
    top, black = codes.max().item(), _highest_black(camera)
    white = camera.white_level or stated or (camera.layout and 2**camera.layout.bits - 1)
    if codes.dtype.kind == "f":
        if top < NORMALISED_LIMIT and black < 1 and not camera.white_level:
            white = 1
        elif top <= 2 < black:
            raise InputError(
                f"its floats reach only {top:g}, far under the black level of {black:g}: "
                "give black_level and white_level on their scale"
            )
    elif white and codes.dtype == np.uint16:
        codes, white = _aligned(codes, top, white, camera)
    if not white:
        white = _least_white(codes, max(top, black))
        meta = meta.with_notices(f"no white level is known: assuming {white}")
    levels = Levels(white=np.array([white], float), black_known=white == 1)
    return Frame(codes, meta.replace(levels=levels))


def doubt_about_bits(codes: np.ndarray, camera: Camera) -> str | None:
    """Say so if the samples seem to have fewer bits than the layout gives them."""
    if not camera.layout or camera.white_level or codes.dtype.kind == "f":
        return None
    bits, sample = camera.layout.bits, codes[::3, ::3]
    top = int(sample.max())
    used = next(depth for depth in DEPTHS if top < 2**depth)
    # 16 is often the size of the word. A dim frame of that depth would have a higher black level.
    word = bits == 16 and _highest_black(camera) < 2**bits / 32
    if used < bits and (word or (sample == 2**used - 1).mean() > 1e-4):
        return (
            f"its samples fit in {used} bits, but the layout has bits: {bits}. "
            "Correct that or, if the frame is just dark, give white_level"
        )
    return None


def _highest_black(camera: Camera) -> float:
    black = camera.black_level or 0
    return float(np.hstack(black).max() if isinstance(black, list | tuple) else black)


def _aligned(codes: np.ndarray, top: int, white: float, camera: Camera) -> tuple[np.ndarray, float]:
    """Words whose samples lie in the high bits, on the scale that the levels are given on."""
    bits, layout = int(white).bit_length(), camera.layout
    stated, beyond = bool(layout and layout.align == "msb"), top >> bits > 0
    if bits >= 16 or not (stated or beyond):
        return codes, white
    spare = 16 - (max(bits, layout.bits) if layout else bits)
    if (stated and beyond) or not (codes & (1 << spare) - 1).any():
        if _highest_black(camera) >= white / 4:  # given for the words as they are
            return codes, white * 2**spare
        return codes >> spare, white
    if layout and top >> layout.bits:
        raise InputError(
            f"it holds values up to {top}, more than {layout.bits} bits can: "
            "check the layout's bits and align"
        )
    return codes, white


def _least_white(codes: np.ndarray, top: float) -> int:
    floats = codes.dtype.kind == "f"
    # Astronomy cameras fill a word from the top, so that even a dim frame shows their scale.
    if codes.dtype == np.uint16 and not (codes & 3).any() and len(np.unique(codes[::7, ::7])) > 16:
        return 2**16 - 1
    for white in (2**bits - 1 for bits in DEPTHS):
        if top <= (OVERSHOOT * white if floats else white):
            return int(white)
        if floats and top < GLINT * white and (codes > white).mean() < GLINT_SHARE:
            raise InputError(
                f"a few of its floats reach {top:g}, so that white may be {white} or more: "
                "give --camera with a white_level"
            )
    raise InputError(f"its samples reach {top:g}: give --camera with a white_level")
