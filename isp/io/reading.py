"""Opens any raw, by its content and never by its suffix."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from isp.config.camera import Camera, with_cfa
from isp.errors import InputError, IspError, SettingsError
from isp.grid.cfa import CFA, is_mono
from isp.io import broadcom, depth, dump, fits, mipi_challenge, mosaics, plain, ser, vendor
from isp.io.decoding import TIFF_STARTS, choose_frame
from isp.io.dng import reader as dng
from isp.model.frame import Frame, check_size

START_BYTES = 64


def read(
    path: str | PathLike[str],
    camera: Camera | str | PathLike[str] | None = None,
    cfa: str | CFA | None = None,
    frame: int | None = None,
) -> Frame:
    """Read a raw file as a frame of sensor codes, shaped (rows, columns, channels).

    The file is a DNG, a vendor raw, a dump, FITS, SER, or a mosaic in .npy, PNG, TIFF or PGM.
    `camera` is a camera file, whose values replace the file's own, and `cfa` beats both.
    `frame` counts from 0 among the frames of a file that holds several.
    """
    path, given = Path(path), Camera.of(camera)
    camera = _with_winning_cfa(given, cfa)
    with _naming(path):
        raw = _open(path, camera, frame)
        if isinstance(raw, mosaics.Stored):
            raw = mosaics.to_frame(raw, camera, frame)
            if doubt := depth.doubt_about_bits(raw.pixels, camera):
                raw = Frame(raw.pixels, raw.meta.with_notices(doubt))
        else:
            choose_frame(1, frame)
        if raw.meta.sensor.cfa_source == "user" and camera.cfa is None:
            raise InputError(
                "the file names no CFA: give --cfa, or --camera with a cfa; mono means none"
            )
        meta = camera.override(with_cfa(with_cfa(raw.meta, given.cfa), cfa))
        check_size(meta.shape, meta.cfa)
    return Frame(raw.pixels, meta)


def count_frames(
    path: str | PathLike[str],
    camera: Camera | str | PathLike[str] | None = None,
    cfa: str | CFA | None = None,
) -> int:
    """Return how many frames a raw file holds, at the cost of reading one.

    The arguments are those of `read`. Where the count is 1, call `read` without `frame`, which
    would take the four planes of one mosaic for frames.
    """
    path, camera = Path(path), _with_winning_cfa(Camera.of(camera), cfa)
    with _naming(path):
        raw = _open(path, camera, None)
        return mosaics.count_frames(raw, camera) if isinstance(raw, mosaics.Stored) else 1


def _with_winning_cfa(camera: Camera, cfa: str | CFA | None) -> Camera:
    return camera.model_copy(update={"cfa": str(cfa)}) if cfa else camera


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Put the file's name before the message of any failure to read it."""
    try:
        yield
    except (InputError, SettingsError) as error:
        raise type(error)(f"{path}: {error}") from error
    except IspError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error


def _open(path: Path, camera: Camera, frame: int | None) -> Frame | mosaics.Stored:
    """A camera's own file as a frame, or any other as it is stored."""
    with path.open("rb") as file:
        start = file.read(START_BYTES)
    if not start:
        raise InputError("the file is empty")
    if dng.is_dng(path, start):
        return dng.read(path, is_mono(camera.cfa))
    layout = camera.layout
    # A dump may start with any bytes, so its size speaks before they do.
    if layout and dump.fits(layout, path.stat().st_size):
        return mosaics.Stored(dump.mapped(path))
    if mipi_challenge.is_challenge_file(path, start):
        return mipi_challenge.read(path, start, camera)
    if raw := _camera_container(path, start) or _general_container(path, start, camera, frame):
        return raw
    if layout and dump.holds_frames(dump.mapped(path), layout):
        return mosaics.Stored(dump.mapped(path))
    if start.startswith(broadcom.JPEG_START):
        raise InputError("a JPEG is a finished picture, not a raw")
    if raw := vendor.read(path, start, headerless=layout is None):
        return raw
    if layout:  # which will say how it fails to fit
        return mosaics.Stored(dump.mapped(path))
    raise InputError(
        "not a known raw format. For a headerless dump, give --camera with a YAML file, "
        "which `isp probe` can write, such as "
        "{layout: {width: 4000, height: 3000, bits: 10, packing: mipi}, cfa: quad}"
        + dump.suggestions(path.stat().st_size)
    )


def _camera_container(path: Path, start: bytes) -> Frame | None:
    if start.startswith((broadcom.START, broadcom.JPEG_START)):
        # A few other cameras append a raw to a JPEG too.
        return broadcom.read(path) or vendor.read(path, start, headerless=False)
    if start.startswith(TIFF_STARTS) and plain.is_grey_tiff(path):
        return None
    return vendor.read(path, start, headerless=False) if vendor.is_container(start) else None


def _general_container(
    path: Path, start: bytes, camera: Camera, frame: int | None
) -> mosaics.Stored | None:
    if start.startswith(fits.START):
        return fits.read(path, frame)
    if ser.is_ser(start):
        return ser.read(path, start, frame)
    return plain.read(path, start, camera, frame)
