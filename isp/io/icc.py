"""Makes the ICC profile that a picture carries."""

import struct
from typing import Any

import imagecodecs

from isp import colour

CREATION_TIME, TAG_TABLE = 24, 132


def icc_profile(space: colour.Space, transfer: colour.Transfer | None) -> bytes:
    """Return the profile of RGB with these primaries and this curve. None is linear light."""
    own = colour.SPACES[space]
    curve: dict[str, Any] = (
        {"transferfunction": "srgb"} if transfer == "srgb" else {"gamma": transfer or 1.0}
    )
    primaries = [value for xy in own.primaries for value in xy]
    profile = bytearray(
        imagecodecs.cms_profile("rgb", whitepoint=own.white, primaries=primaries, **curve)
    )
    # A fixed time, so that the same run gives the same bytes.
    struct.pack_into(">6H", profile, CREATION_TIME, 2000, 1, 1, 0, 0, 0)
    if transfer == own.transfer:
        return _described(profile, own.title)
    name = "sRGB curve" if transfer == "srgb" else f"gamma {transfer:g}" if transfer else "linear"
    return _described(profile, f"{own.title}, {name}")


def _described(profile: bytearray, description: str) -> bytes:
    """Give a profile the name that editors show. Little CMS calls every one "RGB built-in"."""
    text = description.encode("utf-16-be")
    tag = struct.pack(">4s4x2I4s2I", b"mluc", 1, 12, b"enUS", len(text), 28) + text
    struct.pack_into(">2I", profile, profile.index(b"desc", TAG_TABLE) + 4, len(profile), len(tag))
    profile += tag + bytes(-len(tag) % 4)
    struct.pack_into(">I", profile, 0, len(profile))
    return bytes(profile)
