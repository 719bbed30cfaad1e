"""A camera pipeline for pixel-bin sensors: Bayer, Quad, Nona and QxQ.

frame = isp.read("photo.dng")
isp.write(isp.Pipeline.load("full").run(frame), "photo.jpg")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from isp.errors import InputError, IspError, OutputError, SettingsError, UnavailableError

if TYPE_CHECKING:
    from isp.burst.merging import merge
    from isp.config.camera import Camera
    from isp.engine.info import info
    from isp.engine.one_stage import demosaic
    from isp.engine.pipeline import Pipeline
    from isp.engine.stage import Stage
    from isp.grid.cfa import CFA
    from isp.io.reading import count_frames, read
    from isp.io.writing import write
    from isp.model.detection import Detection, detect_cfa
    from isp.model.frame import Frame
    from isp.model.metadata import Domain, Metadata

# Imported on first use, so that `isp --help` and training load only what they need.
_MODULES = {
    "CFA": "grid.cfa",
    "Camera": "config.camera",
    "Detection": "model.detection",
    "Domain": "model.metadata",
    "Frame": "model.frame",
    "Metadata": "model.metadata",
    "Pipeline": "engine.pipeline",
    "Stage": "engine.stage",
    "count_frames": "io.reading",
    "demosaic": "engine.one_stage",
    "detect_cfa": "model.detection",
    "info": "engine.info",
    "merge": "burst.merging",
    "read": "io.reading",
    "write": "io.writing",
}
__all__ = [
    "CFA",
    "Camera",
    "Detection",
    "Domain",
    "Frame",
    "InputError",
    "IspError",
    "Metadata",
    "OutputError",
    "Pipeline",
    "SettingsError",
    "Stage",
    "UnavailableError",
    "count_frames",
    "demosaic",
    "detect_cfa",
    "info",
    "merge",
    "read",
    "write",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'isp' has no attribute '{name}'")
    return getattr(import_module(f"isp.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
