"""Mutates good inputs. Each must give a finite picture, or be refused with one line.

    python tests/fuzzing.py [COUNT [FIRST]]

runs COUNT of each kind under caps on time and memory (POSIX only), and lists the faults.
"""

import struct
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from copy import deepcopy
from functools import cache
from io import BytesIO
from pathlib import Path

import numpy as np
import tifffile
from ruamel.yaml import YAML

import isp
import rawfiles as rf
import vendorexif
from isp.config.documents import dump
from isp.io import vendor_exif
from isp_tuning.probe.probing import probe
from isp_tuning.probe.thumbnails import sheet

FROZEN = Path(__file__).with_name("frozen")
CODES = rf.codes(rf.sensor(rf.smooth_picture((24, 32)), "quad"))
AREA = rf.area(0, 0, 24, 32)
NUMBERS = [0, 1, -1, 2, 3, 7, 16, 17, 255, 65536, 2**31, 2**64, 10**400, 0.5, 1e-9, 1e-320, 1e9]
NUMBERS += [1e30, -1e30, 1e300, float("nan"), float("inf")]
VALUES = [
    *NUMBERS,
    None,
    True,
    "",
    "auto",
    "xtrans",
    "mipi",
    "RG/GB/RG",
    "a\nb",
    "\0",
    [],
    {},
    [[]],
]
VALUES += [[1, 2, 3], [[1, 2], [3]], [[4, 1], [1, 4]], [[1] * 7] * 5, {"shot": 1}, {1: 2}]
SCRAPS = [*":-[]{},#&*!|>'\"%@`?\t\n\r\0\x85 ", "*a", "&a ", "<<: ", "!!set ", "!!binary ", "---\n"]
SCRAPS += [
    "!!int ",
    "!!float ",
    "!!bool ",
    "!!omap ",
    "? [a]: ",
    "2020-13-45",
    "0x",
    "0o9",
    "_",
    "=",
]
SCRAPS += [
    "!!timestamp ",
    "%YAML 1.3\n---\n",
    "!!python/name:os.system ",
    "\\U",
    "9" * 5000,
    "[" * 600,
]
WORDS = [b"\0\0\0\0", b"\0\0\0\1", b"\1\0\0\0", b"\xff" * 4, b"\x7f\xff\xff\xff", b"\x7f\xf0\0\0"]


def pick(rng, options):
    return options[rng.integers(len(options))]


@cache
def pipeline():
    return isp.Pipeline.load("full", {"demosaic.method": "lmmse"})


def rich_tags():
    table = rf.numbers(np.tile([2.0, 1.01, 0.99], 8), "f")
    lines = AREA + struct.pack(">I32f", 32, *[0.001] * 32)
    return {
        274: rf.numbers(6, "H"),
        50712: rf.numbers([0, 1, 2, 9000], "H"),
        50713: rf.numbers([1, 1], "H"),
        50716: rf.rational([1] * 24),
        50718: rf.rational([1, 1], "2I"),
        50719: rf.numbers([1, 1]),
        50720: rf.numbers([20, 20]),
        50722: rf.rational(rf.COLOR_MATRIX),
        50723: rf.rational(np.eye(3)),
        50727: rf.rational([1, 1, 1], "2I"),
        50730: rf.rational(0.5),
        50779: rf.numbers(17, "H"),
        50829: rf.numbers([0, 0, 24, 32]),
        50937: rf.numbers([4, 2, 1]),
        50938: table,
        50939: table,
        50940: rf.numbers([0, 0, 0.3, 0.4, 1, 1], "f"),
        50964: rf.rational(rf.XYZ_FROM_SRGB),
        50975: rf.numbers(2, "H"),
        50981: rf.numbers([2, 2, 2]),
        50982: table,
        51008: rf.opcodes(
            (5, struct.pack(">9I", 0, 1, 1, 2, 2, 7, 7, 8, 8)),
            (4, struct.pack(">2I", 0, 0)),
            (7, AREA + struct.pack(">I3H", 3, 0, 1, 9000)),
        ),
        51009: rf.opcodes(
            (8, AREA + struct.pack(">I2d", 1, 0, 1)),
            (10, lines),
            (13, AREA + struct.pack(">I2f", 2, 1, 1)),
            rf.gain_map(rf.area(0, 0, 24, 32, pitch=2), np.ones((2, 2))),
        ),
        51022: rf.opcodes(
            (1, struct.pack(">I8d", 1, 0.97, 0.05, 0, 0, 0, 0, 0.5, 0.5)),
            (2, struct.pack(">I6d", 1, 1, 0.1, 0, 0, 0.5, 0.5)),
            (3, struct.pack(">7d", 0.3, 0, 0, 0, 0, 0.5, 0.5)),
            (6, struct.pack(">4i", 0, 0, 24, 32)),
        ),
        51041: rf.numbers([1e-4, 1e-6], "d"),
        51125: rf.rational([0, 0, 1, 1], "2I"),
        52525: rf.undefined(struct.pack("<2I4dI7f", 1, 1, 1, 1, 0, 0, 2, 0, 1, 0, 0, 0, 1, 1)),
    }


def mutated_bytes(rng, data, end):
    data = bytearray(data)
    for _ in range(rng.integers(1, 4)):
        at = rng.integers(end)
        if rng.random() < 0.6:
            data[at] = pick(rng, [0, 1, 127, 128, 255, rng.integers(256)])
        else:
            data[at // 2 * 2 : at // 2 * 2 + 4] = pick(rng, WORDS)
    return bytes(data[: rng.integers(len(data))] if rng.random() < 0.03 else data)


def mutated_tree(rng, tree):
    """With one value, anywhere in it, replaced, repeated or removed."""
    tree = node = deepcopy(tree)
    while True:
        key = pick(rng, list(node) if isinstance(node, dict) else range(len(node)))
        if not (isinstance(node[key], dict | list) and node[key] and rng.random() < 0.9):
            break
        node = node[key]
    chance = rng.random()
    if chance < 0.1:
        del node[key]
    elif chance < 0.2 and isinstance(node, list):
        node.insert(rng.integers(len(node)), deepcopy(node[key]))
    else:
        node[key] = pick(rng, NUMBERS if chance < 0.7 else VALUES)
    return tree


def mutated_yaml(rng, name, folder):
    text = (FROZEN / name).read_text()
    if rng.random() < 0.7:
        text = dump(mutated_tree(rng, frozen_tree(name)))
    else:
        starts = [at + 2 for at in range(len(text)) if text[at : at + 2] in (": ", "- ")]
        at = pick(rng, starts) if rng.random() < 0.6 else rng.integers(len(text))
        text = pick(rng, SCRAPS).join([text[:at], text[at + rng.integers(3) :]])
    (folder / name).write_bytes(text.encode())
    return folder / name


@cache
def frozen_tree(name):
    return YAML(typ="safe", pure=True).load(FROZEN / name)


def dng_tags(rng, folder):
    tags = {code: tag for code, tag in rich_tags().items() if rng.random() < 0.7}
    codec = 7 if rng.random() < 0.1 else None
    path = rf.write_dng(folder / "raw.dng", CODES, "quad", tags, codec, rng.random() < 0.2)
    data = path.read_bytes()
    path.write_bytes(mutated_bytes(rng, data, len(data) - (0 if codec else CODES.nbytes)))
    return pipeline().run(isp.read(path))


def dng_opcodes(rng, folder):
    code = pick(rng, [51008, 51009, 51022, 52525])
    data = rich_tags()[code][2]
    code = pick(rng, [51008, 51009, 51022]) if code < 52525 and rng.random() < 0.3 else code
    tags = {code: rf.undefined(mutated_bytes(rng, data, len(data)) or b"\0")}
    return pipeline().run(isp.read(rf.write_dng(folder / "raw.dng", CODES, "quad", tags)))


def dump_layouts(rng, folder):
    layout = {"width": 32, "height": 24, "bits": pick(rng, [8, 10, 12, 14, 16])}
    layout["packing"] = pick(
        rng, ["u8", "u16le", "u16be", "mipi", "lsb", "gige", "pisp_comp1", None]
    )
    layout |= {"align": pick(rng, ["lsb", "msb"]), "stride": 64, "offset": pick(rng, [0, 1, 16])}
    (folder / "dump.raw").write_bytes(bytes(layout["offset"]) + (CODES >> 6).tobytes())
    layout[pick(rng, list(layout))] = pick(rng, VALUES if rng.random() < 0.4 else range(1, 70))
    (folder / "dump.yaml").write_text(dump({"layout": layout, "cfa": "quad"}))
    frame = pick(rng, [None, None, 0, 1])
    return pipeline().run(isp.read(folder / "dump.raw", folder / "dump.yaml", frame=frame))


def mutated_file(rng, folder, data, header_bytes, camera=None):
    """The file with its first bytes mutated, read with or without a choice of frame."""
    (folder / "raw").write_bytes(mutated_bytes(rng, data, min(header_bytes, len(data))))
    return pipeline().run(isp.read(folder / "raw", camera, frame=pick(rng, [None, None, 0, 1])))


def dng_strips(rng, folder):
    options = pick(rng, [{"predictor": 2}, {"predictor": 2, "tile": (16, 16)}, {"predictor": 3}])
    floats = options["predictor"] == 3
    samples = CODES.astype(np.float32) if floats else CODES
    path = rf.write_dng(folder / "raw.dng", samples, "quad", compression=8, **options)
    predictor = pick(rng, [3, 34894, 34895] if floats else [34892, 34893])
    bits = pick(rng, [24, 32]) if floats else 16
    data = rf.overwrite_tags(path, Predictor=predictor, BitsPerSample=bits).read_bytes()
    return mutated_file(rng, folder, data, pick(rng, [300, len(data)]))


def fits_headers(rng, folder):
    cards = {"BAYERPAT": "RGGB", "XBAYROFF": 0, "ROWORDER": "BOTTOM-UP"}
    keys = [*cards, "BITPIX", "NAXIS", "NAXIS1", "NAXIS3", "BZERO", "BSCALE", "BLANK"]
    cards[pick(rng, keys)] = pick(rng, [*NUMBERS[:12], 0.5, 1e30, "", "RRRR", "TOP-DOWN"])
    data = rf.fits(pick(rng, [CODES, np.stack([CODES] * 2), CODES / 2e4]), **cards)
    return mutated_file(rng, folder, data, pick(rng, [960, len(data)]))


def ser_headers(rng, folder):
    data = rf.ser(np.stack([CODES] * 2), pick(rng, [0, 8, 100]), pick(rng, [8, 14, 16]))
    return mutated_file(rng, folder, data, pick(rng, [42, 178]))


def raspberry_pi_jpegs(rng, folder):
    note = b"gain_r=2.000 gain_b=1.500 ccm=6000,-2000,96,-900,4700,296,300,-4300,8096,0,0,0"
    data = bytearray(rf.broadcom(CODES >> 2, 12, 2, note=note))
    at = data.index(b"BRCM") + 208
    data[at : at + 40] = mutated_bytes(rng, data[at : at + 40], 40)
    return mutated_file(rng, folder, bytes(data), 120)


def plain_mosaics(rng, folder):
    shape = pick(rng, [(24, 32), (2, 12, 32), (12, 16, 4), (4, 12, 16), (1, 24, 32, 1), (768,)])
    array, file = CODES.reshape(shape).astype(pick(rng, ["<u2", ">u2", "f4", "u1"])), BytesIO()
    if rng.random() < 0.7:
        np.save(file, array)
    else:
        tifffile.imwrite(file, np.atleast_2d(array), photometric="minisblack")
    data = (
        file.getvalue() if rng.random() < 0.8 else b"P5 32 24 16383\n" + CODES.byteswap().tobytes()
    )
    layout = {"width": 20, "height": 24, "bits": 14, "packing": pick(rng, ["mipi", "u16le"])}
    camera = isp.Camera(cfa=pick(rng, ["bayer", "quad", "mono"]), layout=pick(rng, [None, layout]))
    return mutated_file(rng, folder, data, pick(rng, [16, 200, len(data)]), camera)


def vendor_exif_blocks(rng, folder):
    data = pick(rng, list(vendorexif.CONTAINERS.values()))()
    tags = vendor_exif.read(mutated_bytes(rng, data, len(data)))
    if not any(tags.values()):
        raise isp.InputError("no EXIF is left")
    frame = isp.Frame.from_rgb(np.zeros((8, 8, 3)))
    frame = isp.Frame(frame.pixels, frame.meta.replace(exif=tags))
    isp.write(frame, folder / pick(rng, ["exif.jpg", "exif.tif"]), gps=True)
    return frame


def probed_dumps(rng, folder):
    codes = rf.codes(rf.sensor(rf.smooth_picture((48, 96)), "bayer")) >> pick(rng, [2, 8, 14])
    data = pick(rng, [codes, rf.pack(codes, "mipi", 12), codes.astype("u1")]).tobytes()
    data = bytes(pick(rng, [0, 7, 5000])) + data * pick(rng, [1, 2]) + bytes(pick(rng, [0, 9000]))
    (folder / "dump.raw").write_bytes(mutated_bytes(rng, data, len(data)))
    found = probe(folder / "dump.raw")
    sheet(found)
    return isp.read(folder / "dump.raw", found.candidates[-1].camera(), "bayer", 0)


def camera_files(rng, folder):
    (folder / "dump.raw").write_bytes(CODES.tobytes())
    return pipeline().run(isp.read(folder / "dump.raw", mutated_yaml(rng, "camera_1.yaml", folder)))


def pipelines(rng, folder):
    frame = isp.Frame(CODES[..., None], rf.CAMERA.metadata("quad", CODES.shape))
    return isp.Pipeline.load(mutated_yaml(rng, "pipeline_1.yaml", folder)).run(frame)


KINDS = [dng_tags, dng_opcodes, dng_strips, dump_layouts, fits_headers, ser_headers]
KINDS += [
    raspberry_pi_jpegs,
    plain_mosaics,
    probed_dumps,
    vendor_exif_blocks,
    camera_files,
    pipelines,
]


def outcome(kind, seed, folder):
    """`developed` or `refused`. Anything else, even a warning, is raised."""
    with warnings.catch_warnings(action="error"):
        try:
            result = kind(np.random.default_rng(seed), folder)
        except isp.IspError as error:
            assert "\n" not in str(error), "the message has several lines"
            return "refused"
    assert np.isfinite(result.pixels).all(), "the picture is not finite"
    return "developed"


def main(count=5000, first=0):
    import resource
    import signal

    def overdue(*_):
        raise KeyboardInterrupt("over 10 s")

    resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
    signal.signal(signal.SIGALRM, overdue)
    counts, seeds = Counter(), {}
    with tempfile.TemporaryDirectory() as folder:
        for kind, seed in ((k, s) for k in KINDS for s in range(first, first + count)):
            signal.alarm(10)
            try:
                found = outcome(kind, seed, Path(folder))
            except (Exception, KeyboardInterrupt) as error:
                steps = traceback.extract_tb(error.__traceback__)
                ours = [s for s in steps if "site-packages" not in s.filename][-1]
                found = f"FAULT {Path(ours.filename).name}:{ours.lineno} {error!r:.70}"
            counts[kind.__name__, found] += 1
            seeds.setdefault((kind.__name__, found), seed)
    for key, times in counts.items():
        print(f"{times:6}", *key, f"(seed {seeds[key]})")
    return any("FAULT" in found for _, found in counts)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
