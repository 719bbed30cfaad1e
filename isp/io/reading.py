"""Opens any raw, by its content and never by its suffix."""

from os import PathLike
from pathlib import Path

from isp.config.camera import Camera, with_cfa
from isp.errors import InputError, IspError, SettingsError
from isp.grid.cfa import CFA
from isp.io import dump, plain, vendor
from isp.io.dng import reader as dng
from isp.model.frame import Frame, check_size


def read(
    path: str | PathLike[str],
    camera: Camera | str | PathLike[str] | None = None,
    cfa: str | CFA | None = None,
) -> Frame:
    """A DNG, a vendor raw, a dump, or a mosaic stored as .npy, PNG, TIFF or PGM, as sensor codes.

    `camera` is a camera file, whose values replace the file's own. `cfa` beats both.
    """
    path = Path(path)
    camera = Camera.of(camera)
    spec = cfa or camera.cfa
    try:
        frame = _open(path, camera)
        meta = frame.meta
        if meta.sensor.cfa_source == "user" and spec is None:
            raise InputError("the file names no CFA: give --cfa, or --camera with a cfa")
        meta = camera.override(with_cfa(with_cfa(meta, camera.cfa), cfa))
        check_size(meta.shape, meta.cfa)
    except (InputError, SettingsError) as error:
        raise type(error)(f"{path}: {error}") from error
    except IspError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    return Frame(frame.pixels, meta)


def _open(path: Path, camera: Camera) -> Frame:
    with path.open("rb") as file:
        start = file.read(32)
    if not start:
        raise InputError("the file is empty")
    if dng.is_dng(path, start):
        return dng.read(path)
    layout = camera.layout
    # A dump may start with any bytes, so its size speaks before they do.
    if layout and dump.fits(layout, path.stat().st_size):
        return dump.read(path, layout)
    frame = None if plain.is_grey_tiff(path, start) else vendor.read(path, start, layout is None)
    if frame := frame or plain.read(path, start, camera):
        return frame
    if layout:
        return dump.read(path, layout)
    raise InputError(
        "not a known raw format. For a headerless dump, give --camera with a YAML file such as "
        "{layout: {width: 4000, height: 3000, bits: 10, packing: mipi}, cfa: quad}"
        + dump.suggestions(path.stat().st_size)
    )
