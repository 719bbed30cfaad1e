"""Writes a probe's thumbnails and camera file, under the rule on what may be replaced."""

from os import PathLike
from pathlib import Path

import imagecodecs

from isp.atomic import write_whole
from isp.batch.outputs import Outputs
from isp.config import documents
from isp.errors import InputError, OutputError, SettingsError
from isp_tuning.probe.probing import Probe
from isp_tuning.probe.thumbnails import sheet


def save_thumbnails(found: Probe, path: str | PathLike[str], overwrite: bool = False) -> None:
    """Write a PNG with a thumbnail of each candidate."""
    path = Path(path)
    if path.suffix.lower() != ".png":
        raise OutputError(f"{path}: the thumbnails are a PNG, so end the name in .png")
    with Outputs({path: "thumbnails"}, [found.path]).writing(overwrite):
        write_whole(path, bytes(imagecodecs.png_encode(sheet(found), level=1)))


def save_camera(
    found: Probe, path: str | PathLike[str], pick: int = 1, overwrite: bool = False
) -> None:
    """Write the camera file of candidate number `pick`, from 1, with the notes as comments."""
    path = Path(path)
    if not 1 <= pick <= len(found.candidates):
        raise SettingsError(f"there is no candidate {pick}: pick 1 to {len(found.candidates)}")
    if not found.supported:
        raise InputError(f"{found.path}: no packing that isp knows fits, so {path} is not written")
    comments = "".join(f"# Note: {text}\n" for text in found.notes)
    with Outputs({path: "camera file"}, [found.path]).writing(overwrite):
        write_whole(path, comments + documents.dump(found.candidates[pick - 1].values()))
