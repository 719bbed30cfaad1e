"""libcamera's tuning files, to and from a camera file."""

from isp_tuning.calibrate.libcamera.reading import DEFAULT_TEMPERATURE, Imported, read_tuning
from isp_tuning.calibrate.libcamera.writing import Exported, pi_tuning

__all__ = ["DEFAULT_TEMPERATURE", "Exported", "Imported", "pi_tuning", "read_tuning"]
