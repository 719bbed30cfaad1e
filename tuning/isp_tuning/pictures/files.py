"""Ordinary pictures, as people have them."""

from collections.abc import Iterable
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageCms, UnidentifiedImageError
from PIL.ExifTags import Base

from isp import arrays
from isp.arrays import Floats
from isp.batch.finding import find_files
from isp.errors import InputError
from isp.io.decoding import decoding
from isp.ops.geometry import ORIENTATIONS

SUFFIXES = frozenset({".png", ".webp", ".tif", ".tiff", ".jpg", ".jpeg", ".bmp", ".ppm", ".avif"})


def find_pictures(places: Iterable[Path]) -> list[Path]:
    return list(find_files(places, SUFFIXES))


def read_picture(path: Path) -> Floats:
    """Upright sRGB on a scale of 0 to 1, at the file's full depth. What is transparent is white."""
    try:
        with decoding():
            try:
                picture = Image.open(path)
            except UnidentifiedImageError:
                raise InputError("not a picture of 8 or 16 bits in a known format") from None
            with picture:
                # Pillow reads 16-bit colour as 8 bits without a word.
                deep = picture.mode.startswith("I") or ";16" in str(picture.tile)
                rgb, alpha = _deep(path, picture) if deep else _shallow(picture)
                # Both libraries turn a TIFF by themselves.
                orientation = (
                    1 if picture.format == "TIFF" else picture.getexif().get(Base.Orientation, 1)
                )
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    rgb = rgb if alpha is None else rgb * alpha + (1 - alpha)
    return np.asarray(arrays.transpose_flip(rgb, *ORIENTATIONS.get(orientation, ORIENTATIONS[1])))


def has_profile(path: Path) -> bool:
    """Whether a picture that `read_picture` opens has an ICC profile."""
    with Image.open(path) as picture:
        return bool(picture.info.get("icc_profile"))


def is_grey(picture: Floats) -> bool:
    """Whether a picture's three colours are alike, as they are in a mosaic that is read as one."""
    return not np.ptp(picture[::7, ::7], axis=2).any()


def _shallow(picture: Image.Image) -> tuple[Floats, Floats | None]:
    if picture.mode == "F":
        raise InputError("it holds floats: save it with 8 or 16 bits")
    alpha = None
    if picture.has_transparency_data:
        alpha = np.asarray(picture.convert("RGBA"))[..., 3:] / np.float32(255)
    colours = picture.convert({"LA": "L", "L": "L", "CMYK": "CMYK"}.get(picture.mode, "RGB"))
    icc = picture.info.get("icc_profile", b"")
    if icc[16:20] == {"L": b"GRAY", "CMYK": b"CMYK", "RGB": b"RGB "}[colours.mode]:
        srgb = ImageCms.createProfile("sRGB")
        colours = (
            ImageCms.profileToProfile(colours, BytesIO(icc), srgb, outputMode="RGB") or colours
        )
    return np.asarray(colours.convert("RGB")) / np.float32(255), alpha


def _deep(path: Path, picture: Image.Image) -> tuple[Floats, Floats | None]:
    codes = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if codes is None or codes.dtype != np.uint16:
        raise InputError("the picture is damaged, or holds neither 8 nor 16 bits")
    codes, icc = np.atleast_3d(codes), picture.info.get("icc_profile", b"")
    alpha = codes[..., 3:].astype(np.float32) / 65535 if codes.shape[2] == 4 else None
    grey = icc[16:20] == b"GRAY"
    colours = codes[..., 0] if grey else np.broadcast_to(codes[..., 2::-1], (*codes.shape[:2], 3))
    if icc:
        import imagecodecs  # Pillow's colour management has 8 bits alone

        colours = imagecodecs.cms_transform(
            np.ascontiguousarray(colours),
            icc,
            imagecodecs.cms_profile("srgb"),
            colorspace="gray" if grey else "rgb",
            outcolorspace="rgb",
        )
    return colours.astype(np.float32) / 65535, alpha
