"""The least of each maker's container that LibRaw opens, around samples whose value is known."""

import struct

import numpy as np

import rawfiles as rf

TYPES = {"B": 7, "s": 2, "H": 3, "I": 4, "R": 5}


def directory(entries, at):
    """A little-endian TIFF directory that will lie at `at`, with its long values after it."""
    rows, tail, end = b"", b"", at + 6 + 12 * len(entries)
    for tag, (kind, values) in sorted(entries.items()):
        if kind in "Bs":
            data, count = values, len(values)
        else:
            count = np.size(values)
            words = rf.rational(values)[2] if kind == "R" else np.ravel(values)
            data = np.array(words, "<u2" if kind == "H" else "<u4").tobytes()
        place = data.ljust(4, b"\0") if len(data) <= 4 else struct.pack("<I", end + len(tail))
        rows += struct.pack("<2HI", tag, TYPES[kind], count) + place
        tail += data + bytes(len(data) % 2) if len(data) > 4 else b""
    return struct.pack("<H", len(entries)) + rows + bytes(4) + tail


def tiff(entries, start=b"II*\0"):
    return start + struct.pack("<I", 8) + directory(entries, 8)


def nef(codes, gains, multiple_exposure):
    """An RGGB Nikon raw of 14 bits, with black at 0."""
    red, _, blue = gains
    exposure = b"0100" + struct.pack("<3I", multiple_exposure, 2, 1)
    note = b"Nikon\0\2\x10\0\0" + tiff({0x0C: ("R", [red, blue, 1, 1]), 0xB0: ("B", exposure)})
    main = {
        256: ("I", codes.shape[1]),
        257: ("I", len(codes)),
        258: ("H", 14),
        259: ("H", 1),
        262: ("H", 32803),
        271: ("s", b"NIKON CORPORATION\0"),
        272: ("s", b"NIKON D810\0"),
        273: ("I", 2048),
        277: ("H", 1),
        279: ("I", codes.nbytes),
        33421: ("H", [2, 2]),
        33422: ("B", bytes([0, 1, 1, 2])),
        34665: ("I", 1024),
    }
    head = tiff(main).ljust(1024, b"\0") + directory({37500: ("B", note)}, 1024)
    return head.ljust(2048, b"\0") + codes.astype("<u2").tobytes()


def rw2(codes, gains):
    """An uncompressed RGGB Panasonic raw of 12 bits, with black at 0."""
    main = {
        1: ("B", b"0300"),
        2: ("H", codes.shape[1]),
        3: ("H", len(codes)),
        6: ("H", len(codes)),
        7: ("H", codes.shape[1]),
        9: ("H", 1),
        10: ("H", 12),
        271: ("s", b"Panasonic\0"),
        272: ("s", b"DMC-TEST\0"),
        273: ("I", 1024),
    }
    main |= {36 + colour: ("H", round(256 * gain)) for colour, gain in enumerate(gains)}
    return tiff(main, b"IIU\0").ljust(1024, b"\0") + (codes << 4).astype("<u2").tobytes()


def iiq(codes, gains, black, row_black):
    """An uncompressed RGGB Phase One raw, whose black is `black` plus a value for each row."""
    height, width = codes.shape
    rows = np.repeat(-row_black, 2).astype("<i2").tobytes()
    values = struct.pack("<3f", *gains) + rows + bytes(4 * width)
    entries = {0x107: 512, 0x108: width, 0x109: height, 0x10C: width, 0x10D: height, 0x10E: 0}
    entries |= {0x10F: 512 + len(values), 0x21D: black, 0x223: 524, 0x225: 524 + len(rows)}
    head = b"IIIICwaR" + struct.pack("<3I", 12, len(entries), 0)
    head += b"".join(struct.pack("<4I", tag, 4, 4, value) for tag, value in entries.items())
    return head.ljust(512, b"\0") + values + codes.astype("<u2").tobytes()


def raf(codes, tile, margin):
    """An uncompressed Fujifilm raw. `tile` starts at the corner of the margin, as `codes` do."""
    height, width = codes.shape
    records = {
        0x100: struct.pack(">2H", height, width),
        0x121: struct.pack(">2H", height - 2 * margin, width - 2 * margin),
        0x130: b"\x0c\x0c\0\0",
        0x131: bytes(np.ravel(tile)[::-1].tolist()),
    }
    table = struct.pack(">I", len(records))
    table += b"".join(struct.pack(">2H", tag, len(data)) + data for tag, data in records.items())
    exif = bytes(12) + tiff({271: ("s", b"FUJIFILM\0"), 272: ("s", b"X-TEST\0")})
    sizes = {0xF001: width, 0xF002: height, 0xF003: 14, 0xF007: 512, 0xF008: codes.nbytes}
    raw = tiff({tag: ("I", value) for tag, value in sizes.items()})
    head = b"FUJIFILMCCD-RAW 0201FF000000X-TEST".ljust(84, b"\0")
    head += struct.pack(">6I", 256, len(exif), 512, len(table), 1024, 512 + codes.nbytes)
    parts = head.ljust(256, b"\0"), exif.ljust(256, b"\0"), table.ljust(512, b"\0")
    return b"".join(parts) + raw.ljust(512, b"\0") + codes.astype("<u2").tobytes()
