"""Makes raws whose right answer is known, from the DNG specification and not with the product."""

import struct

import imagecodecs
import numpy as np
import tifffile

import isp

CFAS = ["bayer", "quad", "nona", "qxq"]
CCM = np.array([[1.6, -0.5, -0.1], [-0.2, 1.5, -0.3], [0.0, -0.5, 1.5]])
GAINS = np.array([2.0, 1.0, 1.5])
XYZ_FROM_SRGB = np.array(
    [[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]]
)
COLOR_MATRIX = np.diag(1 / GAINS) @ np.linalg.inv(XYZ_FROM_SRGB @ CCM)
BLACK, WHITE, PATCH = 200, 16383, 48
CAMERA = isp.Camera(
    black_level=BLACK, white_level=WHITE, white_balance=tuple(GAINS), ccm=CCM.tolist()
)


def chart(seed=0):
    """Flat patches in linear sRGB."""
    patches = np.random.default_rng(seed).uniform(0.1, 0.7, (3, 4, 3))
    return np.kron(patches, np.ones((PATCH, PATCH, 1)))


def centres(picture):
    """The middle of each patch."""
    middle = np.abs(np.arange(max(picture.shape)) % PATCH - PATCH / 2 + 0.5) < 4
    return picture[middle[: len(picture)]][:, middle[: picture.shape[1]]]


def smooth_picture(shape, seed=0):
    """Waves of a few frequencies, mostly in brightness, between 0.1 and 0.8."""
    rng, (y, x) = np.random.default_rng(seed), np.indices(shape)[..., None]
    luma = sum(np.sin(y * a + x * b) for a, b in rng.normal(0, 0.3, (4, 2))) / 16
    return (0.45 + luma + 0.1 * np.sin(y / 19 + x / 23 + np.array([0, 2, 4]))).astype(np.float32)


def tiled(tile, shape):
    tile = np.asarray(tile)
    return tile[np.arange(shape[0]) % len(tile)][:, np.arange(shape[1]) % tile.shape[1]]


def mosaic(rgb, cfa):
    colours = tiled(isp.CFA.parse(cfa).tile, rgb.shape)
    return np.take_along_axis(rgb, colours[..., None], 2)[..., 0]


def sensor(scene, cfa=None):
    rgb = scene @ np.linalg.inv(CCM).T / GAINS
    return mosaic(rgb, cfa) if cfa else rgb


def codes(signal, black=BLACK):
    return (signal * (WHITE - np.max(black)) + black).round().clip(0, WHITE).astype(np.uint16)


def psnr(result, truth):
    return -10 * np.log10(np.mean(np.square(np.asarray(result) - truth)) + 1e-20)


def rational(values, kind="2i"):
    flat = np.ravel(values)
    return kind, flat.size, [n for v in flat for n in (round(v * 100_000), 100_000)]


def numbers(values, kind="I"):
    return kind, np.size(values), np.ravel(values).tolist()


def undefined(data):
    return 7, len(data), data


def opcodes(*pairs, optional=False):
    parts = [struct.pack(">4I", n, 0x01030000, optional, len(body)) + body for n, body in pairs]
    return undefined(struct.pack(">I", len(parts)) + b"".join(parts))


def area(top, left, bottom, right, plane=0, planes=1, pitch=1):
    return struct.pack(">8I", top, left, bottom, right, plane, planes, pitch, pitch)


def gain_map(where, gains):
    rows, columns = gains.shape
    head = struct.pack(">2I4dI", rows, columns, 1 / (rows - 1), 1 / (columns - 1), 0, 0, 1)
    return 9, where + head + gains.astype(">f4").tobytes()


CODECS = {
    7: lambda t: imagecodecs.jpeg8_encode(
        t.reshape(64, 32, 2), lossless=True, predictor=1, bitspersample=16
    ),
    34892: lambda t: imagecodecs.jpeg8_encode(t, level=100, subsampling="444"),
    52546: lambda t: imagecodecs.jpegxl_encode(t, lossless=True, effort=1),
}


def write_dng(path, samples, cfa, tags=None, codec=None, thumbnail=False, byteorder="<", **options):
    every = {
        50706: numbers([1, 7, 0, 0], "B"),
        50714: numbers([BLACK] * np.atleast_3d(samples).shape[2]),
        50717: numbers(WHITE),
        50721: rational(COLOR_MATRIX),
        50728: rational(1 / GAINS, "2I"),
        50778: numbers(21, "H"),
    }
    if cfa:
        tile = isp.CFA.parse(cfa).tile
        every |= {33421: numbers(tile.shape, "H"), 33422: numbers(tile, "B")}
    entries = [(code, *value, True) for code, value in (every | (tags or {})).items() if value]
    data = samples
    if codec:
        padded = np.pad(
            samples, [(0, -n % 64) for n in samples.shape[:2]] + [(0, 0)] * (samples.ndim - 2)
        )
        corners = [(y, x) for y in range(0, len(padded), 64) for x in range(0, padded.shape[1], 64)]
        data = (CODECS[codec](padded[y : y + 64, x : x + 64].copy()) for y, x in corners)
        options |= {
            "shape": samples.shape,
            "dtype": samples.dtype,
            "tile": (64, 64),
            "compression": 8,
        }
    if samples.ndim == 3:
        options.setdefault("planarconfig", "contig")
    with tifffile.TiffWriter(path, byteorder=byteorder) as tiff:
        if thumbnail:
            main = [entry for entry in entries if entry[0] in (50706, 50721, 50728, 50778)]
            entries = [entry for entry in entries if entry not in main]
            tiff.write(
                np.zeros((8, 8, 3), np.uint8),
                subfiletype=1,
                subifds=1,
                extratags=main,
                metadata=None,
            )
        photometric = 32803 if cfa or samples.ndim == 2 else 34892
        tiff.write(data, photometric=photometric, extratags=entries, metadata=None, **options)
    with tifffile.TiffFile(path, mode="r+b") as tiff:
        page = tiff.pages.first.pages[0] if thumbnail else tiff.pages.first
        page.tags["Compression"].overwrite(codec or page.compression)
        page.tags["PhotometricInterpretation"].overwrite(32803 if cfa else 34892)
    return path


def develop(path, camera=None, cfa=None, **overrides):
    """By the `linear` pipeline, with a quick method."""
    settings = {"demosaic.method": "lmmse", "demosaic.denoise": 0} | overrides
    return isp.Pipeline.load("linear", settings).run(isp.read(path, camera, cfa))


def assert_shows(frame, scene, tolerance=0.004):
    result = np.asarray(frame)
    assert result.shape == scene.shape
    np.testing.assert_allclose(centres(result), centres(scene), atol=tolerance)


def overwrite_tags(path, **values):
    with tifffile.TiffFile(path, mode="r+b") as tiff:
        for name, value in values.items():
            tiff.pages.first.tags[name].overwrite(value)
    return path


def with_strips(path, strips, **tags):
    """Points a DNG at other strips or tiles, which then end the file."""
    with tifffile.TiffFile(path) as tiff:
        kind = "Tile" if tiff.pages.first.is_tiled else "Strip"
    counts = [len(strip) for strip in strips]
    offsets = np.cumsum([path.stat().st_size, *counts[:-1]]).tolist()
    path.write_bytes(path.read_bytes() + b"".join(strips))
    return overwrite_tags(path, **{f"{kind}Offsets": offsets, f"{kind}ByteCounts": counts} | tags)


def pack(codes, packing, bits):
    """Rows of bytes, by way of single bits."""
    digits = (codes[..., None] >> np.arange(bits) & 1).astype(np.uint8)
    if packing != "lsb":
        count = 2 if packing == "gige" else np.lcm(bits, 8) // bits
        groups = digits.reshape(len(codes), -1, count, bits)
        high, low = groups[..., -8:], groups[..., :-8]
        if packing == "gige":
            low = np.pad(low, [(0, 0)] * 3 + [(0, 12 - bits)])
        high, low = (part.reshape(*groups.shape[:2], -1) for part in (high, low))
        parts = [high, low] if packing == "mipi" else [high[..., :8], low, high[..., 8:]]
        digits = np.concatenate(parts, 2)
    return np.packbits(digits.reshape(len(codes), -1), axis=1, bitorder="little")


def fits(samples, **cards):
    """A FITS file of one header. Unsigned words are stored signed, with an offset."""
    head = {"SIMPLE": True, "BITPIX": samples.itemsize * (-8 if samples.dtype.kind == "f" else 8)}
    head |= {"NAXIS": samples.ndim}
    head |= {f"NAXIS{n}": size for n, size in enumerate(samples.shape[::-1], 1)}
    if samples.dtype == np.uint16:
        head, samples = head | {"BZERO": 32768}, (samples ^ 0x8000).view(np.int16)
    texts = {k: f"{'T' if v is True else v:>20}" for k, v in (head | cards).items()}
    texts |= {key: f"'{value:8}'" for key, value in cards.items() if isinstance(value, str)}
    header = "".join(f"{line:80}" for line in [*(f"{k:8}= {v}" for k, v in texts.items()), "END"])
    data = samples.astype(samples.dtype.newbyteorder(">")).tobytes()
    return header.encode() + b" " * (-len(header) % 2880) + data + bytes(-len(data) % 2880)


def ser(frames, colour=8, bits=16, flag=0, name=b"LUCAM-RECORDER", count=None):
    """A SER file of frames in their own byte order, and a time for each."""
    sizes = frames.shape[2], frames.shape[1], bits, len(frames) if count is None else count
    header = struct.pack("<14s7i136x", name, 0, colour, flag, *sizes)
    return header + frames.tobytes() + bytes(8 * len(frames))


def broadcom(codes, bits, order, sensor=b"imx477", note=b""):
    """A Raspberry Pi JPEG with its raw. A maker's `note` of None leaves the JPEG out."""
    depth, (height, width) = {10: 3, 12: 4}[bits], codes.shape
    fields = struct.pack("<32s4H24x2H2B", sensor, width, height, 0, 0, 0, 33, order, depth)
    rows = pack(codes, "mipi", bits)
    rows = np.pad(rows, ((0, -height % 16), (0, -rows.shape[1] % 32)))
    raw = (b"BRCM".ljust(176, b"\0") + fields).ljust(32768, b"\0") + rows.tobytes()
    if note is None:
        return raw
    picture = bytes(imagecodecs.jpeg8_encode(np.zeros((8, 8, 3), np.uint8)))
    return picture[:2] + struct.pack(">2H", 0xFFFE, len(note) + 2) + note + picture[2:] + raw
