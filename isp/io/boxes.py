"""The boxes of the ISO base media file format, of which CR3, AVIF and JPEG XL files are made."""

import struct
from collections.abc import Buffer, Iterator


def split(data: Buffer) -> Iterator[tuple[bytes, memoryview]]:
    """Yield the four-letter type and the content of each box. The last may be cut short."""
    rest = memoryview(data)
    while len(rest) >= 8:
        size, kind = struct.unpack_from(">I4s", rest)
        header = 16 if size == 1 else 8
        size = int.from_bytes(rest[8:16]) if size == 1 else size or len(rest)
        if size < header:
            return
        yield kind, rest[header:size]
        rest = rest[size:]


def box(kind: bytes, *content: Buffer) -> bytes:
    """Return a box of this type that holds these parts."""
    joined = b"".join(content)
    return struct.pack(">I4s", 8 + len(joined), kind) + joined
