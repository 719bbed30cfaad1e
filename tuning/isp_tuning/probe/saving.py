"""Writes a probe's thumbnails and camera file, under the rule on what may be replaced."""

from pathlib import Path

import imagecodecs

from isp.atomic import write_whole
from isp.batch.finding import PathName
from isp.batch.naming import check_distinct
from isp.batch.outputs import Outputs
from isp.config import documents
from isp.errors import InputError, OutputError, SettingsError
from isp_tuning.pictures.plot_files import THUMBNAILS
from isp_tuning.probe.probing import Probe
from isp_tuning.probe.thumbnails import sheet


def save(
    found: Probe,
    thumbnails: PathName | None = None,
    camera: PathName | None = None,
    pick: int = 1,
    overwrite: bool = False,
) -> None:
    """Write a PNG of the candidates, a camera file, or both. If one is refused, neither is written.

    The camera file is that of candidate number `pick`, from 1, with the notes as comments.
    """
    named = [(thumbnails, THUMBNAILS), (camera, "camera file")]
    check_distinct(Path(path) for path, _ in named if path)
    if thumbnails and Path(thumbnails).suffix.lower() != ".png":
        raise OutputError(f"{thumbnails}: the thumbnails are a PNG, so end the name in .png")
    if not 1 <= pick <= len(found.candidates):
        raise SettingsError(f"there is no candidate {pick}: pick 1 to {len(found.candidates)}")
    if camera and not found.supported:
        raise InputError(
            f"{found.path}: no packing that isp knows fits, so {camera} is not written"
        )
    files = {Path(path): kind for path, kind in named if path}
    with Outputs(files, [found.path]).writing(overwrite):
        if thumbnails:
            write_whole(Path(thumbnails), bytes(imagecodecs.png_encode(sheet(found), level=1)))
        if camera:
            comments = "".join(f"# Before calibration: {text}\n" for text in found.notes)
            values = found.candidates[pick - 1].values()
            write_whole(Path(camera), comments + documents.dump(values))
