"""Marks a result with the options that made it, so that `--resume` notices other ones.

The mark is an extended attribute: equal pictures stay equal bytes, and no file is added.
"""

import os
import sys
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

ATTRIBUTE = "user.isp.options"


def of(*options: object) -> bytes:
    return sha256(ascii(options).encode()).hexdigest()[:16].encode()


def put(path: Path, stamp: bytes) -> None:
    if sys.platform == "linux":
        with suppress(OSError):  # not every file system keeps attributes
            os.setxattr(path, ATTRIBUTE, stamp)


def contradicts(path: Path, stamp: bytes) -> bool:
    """Whether the file has a mark, and another one."""
    if sys.platform == "linux":
        with suppress(OSError):
            return os.getxattr(path, ATTRIBUTE) != stamp
    return False
