"""The weights file: safetensors, so that loading it runs no code.

It holds each tensor once, under torch's name, and for each CFA an ONNX graph that refers to them.
Its header says which architecture and CFAs these are.
"""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open

from isp.config.documents import CFASpec, Settings, Version
from isp.errors import InputError, UnavailableError
from isp.grid.cfa import CFA
from isp_stages.demosaic.kriging import WEIGHTS
from isp_stages.demosaic.unified.architecture import Architecture, encoder_name, standard

SHIPPED = ("base", "large")
HEADER_KEY, GRAPHS = "isp", "graphs."
DIMENSIONS = ("signal_rows", "signal_columns", "rows", "columns")


class Header(Settings):
    version: Version = 1
    architecture: Architecture
    cfas: list[CFASpec]
    int8: bool = False
    """Whether it was trained with rounding, and has graphs in 8 bits beside those in floats."""


@dataclass(frozen=True, eq=False)
class Weights:
    name: str
    header: Header
    tensors: dict[str, np.ndarray]
    graphs: dict[str, bytes]

    def encoder_for(self, cfa: CFA) -> tuple[str, tuple[int, int]]:
        """The encoder of this pattern, and where in the pattern its own phase starts."""
        for trained in map(CFA.parse, self.header.cfas):
            for y, x in np.ndindex(cfa.period):
                if cfa.shifted(y, x) == trained:
                    return encoder_name(trained), (y, x)
        raise UnavailableError(f"the model {self.name} has no encoder for {standard(cfa)}")

    def graph(self, encoder: str, int8: bool) -> bytes:
        """One CFA's path through the network, in ONNX."""
        if not self.graphs:
            raise InputError(
                f"the model {self.name} is unfinished: only training can go on from it"
            )
        return self.graphs[graph_name(encoder, int8)]

    def tensors_of(self, encoder: str) -> dict[str, np.ndarray]:
        """What one CFA's graph in floats refers to: its own tensors and the shared ones."""
        return {
            name: tensor
            for name, tensor in self.tensors.items()
            if not name.startswith("encoders.") or name.startswith(f"encoders.{encoder}.")
            if not name.endswith(".log_step")
        }


def graph_name(encoder: str, int8: bool) -> str:
    return f"{encoder}.int8" if int8 else encoder


def portable(model: str) -> str:
    """The same model from any folder."""
    return model if model.lower() in SHIPPED else str(Path(model).absolute())


def path_of(model: str) -> Path:
    """The file that `base`, `large` or a path stands for."""
    return WEIGHTS / f"{model.lower()}.safetensors" if model.lower() in SHIPPED else Path(model)


def load(model: str) -> Weights:
    """`base`, `large` or a path."""
    path = path_of(model)
    if not path.is_file():
        hint = "" if model.lower() in SHIPPED else f"; give {', '.join(SHIPPED)} or a path"
        raise UnavailableError(f"the weights of the model {model} are missing{hint}")
    return _read(path.resolve(), model, path.stat().st_mtime_ns)


@lru_cache(4)
def _read(path: Path, name: str, modified: int) -> Weights:
    try:
        with safe_open(path, "np") as file:
            header = Header.model_validate_json((file.metadata() or {}).get(HEADER_KEY, ""))
            stored = {key: file.get_tensor(key) for key in file.offset_keys()}
    except (SafetensorError, OSError, TypeError) as error:
        raise InputError(f"{path}: not a weights file, or damaged ({error})") from error
    except ValidationError as error:
        raise InputError(f"{path}: not weights for this isp: {error.errors()[0]['msg']}") from error
    graphs = {
        k.removeprefix(GRAPHS): v.tobytes() for k, v in stored.items() if k.startswith(GRAPHS)
    }
    tensors = {k: v.astype(np.float32) for k, v in stored.items() if not k.startswith(GRAPHS)}
    return Weights(name, header, tensors, graphs)
