"""The ICC profile that a picture carries."""

from typing import Any

import imagecodecs
import numpy as np

from isp import colour


def icc_profile(space: colour.Space, transfer: colour.Transfer | None) -> bytes:
    curve: dict[str, Any] = {"gamma": transfer or 1.0}
    if transfer == "srgb":
        curve = {
            "transferfunction": (colour.decode(np.linspace(0, 1, 1024)) * 65535)
            .round()
            .astype(np.uint16)
        }
    primaries = [value for xy in colour.PRIMARIES[space] for value in (*xy, 1)]
    profile = imagecodecs.cms_profile(
        "rgb", whitepoint=(*colour.D65, 1), primaries=primaries, **curve
    )
    # Without its time of creation, so that the same run gives the same bytes.
    return bytes(profile[:24] + bytes([7, 208, 0, 1, 0, 1]) + bytes(6) + profile[36:])
