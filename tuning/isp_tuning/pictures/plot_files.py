"""The plots that `isp calibrate`, `isp measure` and `isp probe` leave among a user's captures."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from isp.atomic import atomically
from isp.batch import records
from isp.batch.finding import PLAIN_SUFFIXES, RAW_SUFFIXES, find_files
from isp.errors import SettingsError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CALIBRATION, MEASUREMENT, THUMBNAILS = "calibration plot", "measurement plot", "thumbnails"


def find_captures(places: Iterable[Path]) -> list[Path]:
    """Return the files that paths, folders and wildcards name, without earlier plots."""

    def is_plot(path: Path) -> bool:
        record = records.matching(path)
        return record is not None and record.kind in (CALIBRATION, MEASUREMENT, THUMBNAILS)

    return list(find_files(places, RAW_SUFFIXES, PLAIN_SUFFIXES, leave_out=is_plot))


def check_suffix(path: Path) -> None:
    """Refuse a format that plots are not written in."""
    if path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise SettingsError(f"--plot {path}: give a .png, .pdf or .svg")


def save(figure: Figure, path: Path) -> None:
    """Write a plot, whole or not at all."""
    with atomically(path) as partial:
        figure.savefig(partial, format=path.suffix[1:])
