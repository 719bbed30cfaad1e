"""A picture as the bytes of a PNG or a JPEG."""

import cv2
import numpy as np

from isp.errors import OutputError


def encode(suffix: str, pixels: np.ndarray, blocks: dict[int, bytes], options: list[int]) -> bytes:
    """BGR or grey in one of OpenCV's formats, with metadata blocks by their kind."""
    embedded = [np.frombuffer(block, np.uint8) for block in blocks.values()]
    done, data = cv2.imencodeWithMetadata(suffix, pixels, list(blocks), embedded, options)
    if not done:
        raise OutputError(f"the picture could not be encoded as {suffix}")
    return data.tobytes()
