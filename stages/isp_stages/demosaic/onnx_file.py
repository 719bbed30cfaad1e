"""Opens a user's ONNX file, and cuts a frame into the windows that its network takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from isp.arrays import Floats
from isp.errors import SettingsError
from isp_stages.demosaic.unified import runtime


@dataclass(frozen=True, eq=False)
class OnnxFile:
    """A network on ONNX Runtime. Each failure is one line that names the file."""

    name: str
    session: Any

    @staticmethod
    def load(path: Path) -> OnnxFile:
        """The file's network, which is built once for each version of the file."""
        if not path.is_file():
            raise SettingsError(f"the demosaic method {path} is missing: there is no such file")
        return _opened(path.absolute(), path.stat().st_mtime_ns)

    @property
    def shapes(self) -> dict[str, list[int | None]]:
        """The shape of each input, in order. None is a free size."""
        return {
            each.name: [size if isinstance(size, int) else None for size in each.shape]
            for each in self.session.get_inputs()
        }

    @property
    def metadata(self) -> dict[str, str]:
        """The texts that the exporter stored."""
        return dict(self.session.get_modelmeta().custom_metadata_map)

    def run(self, tensors: Sequence[Floats]) -> Any:
        """The first output for these inputs, which get the precision that each is declared in."""
        types = {"tensor(float16)": np.float16, "tensor(double)": np.float64}
        feeds: dict[str, Any] = {
            each.name: np.asarray(tensor, types.get(each.type, np.float32), order="C")
            for each, tensor in zip(self.session.get_inputs(), tensors)
        }
        try:
            return self.session.run(None, feeds)[0]
        except Exception as error:  # the runtime's exceptions share no other base
            raise SettingsError(
                f"the demosaic method {self.name} failed on an input shaped {tensors[0].shape}; "
                f"if its sides must divide by some number, give that as `multiple`: {_cause(error)}"
            ) from error


@lru_cache(4)
def _opened(path: Path, modified: int) -> OnnxFile:
    ort = runtime.library()
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return OnnxFile(path.name, ort.InferenceSession(path, options, ["CPUExecutionProvider"]))
    except Exception as error:
        cause = _cause(error).replace(str(path), path.name)
        raise SettingsError(f"the demosaic method {path.name} cannot be loaded: {cause}") from error


def _cause(error: Exception) -> str:
    return " ".join(str(error).rpartition("Status Message:")[2].split())


class Window(NamedTuple):
    """Along one axis of a frame: the pixels that a network is given, and those kept of them."""

    start: int
    length: int
    kept: range


def first_pixel(margin: int, period: int, origin: int) -> int:
    """The last place at least `margin` before the frame where the wanted phase starts."""
    return -margin - (-margin - origin) % period


def windows(size: int, length: int, margin: int, period: int, origin: int) -> list[Window]:
    """Windows of `length` that cover `size` pixels once `margin` is dropped from each end.

    Each starts whole periods from `origin`.
    """
    advance = (length - 2 * margin) // period * period
    if advance < 1:
        raise SettingsError(f"a margin of {margin} leaves nothing of tiles of {length} pixels")
    return [
        Window(start, length, range(max(start + margin, 0), min(start + margin + advance, size)))
        for start in range(first_pixel(margin, period, origin), size - margin, advance)
    ]
