"""A camera pipeline for pixel-bin sensors: Bayer, Quad, Nona and QxQ.

frame = isp.read("photo.dng")
isp.write(isp.Pipeline.load("full").run(frame), "photo.jpg")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from isp.errors import InputError, IspError, OutputError, SettingsError, UnavailableError

if TYPE_CHECKING:
    from isp.camera import Camera
    from isp.cfa import CFA
    from isp.detection import Detection, detect_cfa
    from isp.frame import Frame
    from isp.io.reading import read
    from isp.io.writing import write
    from isp.metadata import Domain, Metadata
    from isp.one_stage import demosaic
    from isp.pipeline import Pipeline
    from isp.stage import Stage

# Imported on first use, so that `isp --help` and training load only what they need.
_MODULES = {
    "CFA": "cfa",
    "Camera": "camera",
    "Detection": "detection",
    "Domain": "metadata",
    "Frame": "frame",
    "Metadata": "metadata",
    "Pipeline": "pipeline",
    "Stage": "stage",
    "demosaic": "one_stage",
    "detect_cfa": "detection",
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
    "demosaic",
    "detect_cfa",
    "read",
    "write",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'isp' has no attribute '{name}'")
    return getattr(import_module(f"isp.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
