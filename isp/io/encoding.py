"""Encodes a picture as PNG or JPEG with OpenCV."""

import cv2
import numpy as np

from isp.errors import OutputError


def encode(suffix: str, pixels: np.ndarray, blocks: dict[int, bytes], options: list[int]) -> bytes:
    """Return BGR or grey codes, shaped (rows, columns, 3 or 1), as the bytes of a file.

    `blocks` holds metadata by its `cv2.IMAGE_METADATA_*` kind, and `options` are `cv2.imwrite`'s.
    """
    embedded = [np.frombuffer(block, np.uint8) for block in blocks.values()]
    done, data = cv2.imencodeWithMetadata(suffix, pixels, list(blocks), embedded, options)
    if not done:
        raise OutputError(f"the picture could not be encoded as {suffix}")
    return data.tobytes()
