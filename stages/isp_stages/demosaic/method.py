"""The contract between a demosaic method and the `demosaic` stage."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

from isp.config.documents import Settings
from isp.grid.cfa import CFA
from isp.model.metadata import Metadata
from isp.ops import Op
from isp_stages.demosaic.job import Job

type Choice = str | Callable[..., Any]
"""A method as chosen: a registered name, an ONNX file, `module:function`, a class or a function."""


class Method(Settings):
    """A way to turn a mosaic into RGB, registered under the entry point group `isp.methods`.

    Its fields are its YAML parameters, which stand beside those of the `demosaic` stage. Its class
    attributes say what it can do, and the stage supplies the rest.
    """

    cfas: ClassVar[tuple[str, ...] | None] = None
    """The names of the CFAs that it takes, in any phase, or None for all. If `bayer` is one of
    them, the stage remosaics any other CFA first."""
    denoises: ClassVar[bool] = False
    """Whether it removes the job's noise. If not, the stage runs the classical denoiser next."""
    fills_missing: ClassVar[bool] = False
    """Whether it ignores the values of missing samples. If not, the stage estimates them first."""

    @abstractmethod
    def ops(self, job: Job) -> list[Op]:
        """The ops from the job's mosaic, (rows, columns, 1), to RGB, (rows, columns, 3)."""

    def resolve(self, meta: Metadata) -> Self:
        """This method with concrete values for a mosaic, whose `meta.noise` is the sensor's own.

        Raises `UnavailableError` if the method cannot run on it.
        """
        return self

    def substitute(self, cfa: CFA) -> str | None:
        """The name of the method to fall back to where `resolve` finds this one unavailable."""
        return None

    def follower(self) -> Choice | None:
        """For a method that gives a mosaic in `cfa.nearest_bayer()`: the method to finish it."""
        return None

    def summary(self) -> str:
        """A word on the resolved parameters for the report of a run, such as the model's name."""
        return ""

    def portable(self) -> Self:
        """This method with absolute paths, for a process that runs in another folder."""
        return self

    def takes(self, cfa: CFA) -> bool:
        """Whether the method takes a mosaic of this CFA as it is."""
        return self.cfas is None or cfa.name in self.cfas

    @classmethod
    def facts(cls) -> dict[str, str]:
        """What the method can do, in words, for `isp stages`."""
        return {
            "CFAs": ", ".join(cls.cfas or ["any"]),
            "denoising": "its own" if cls.denoises else "by the stage",
            "missing samples": "its own" if cls.fills_missing else "filled by the stage",
        }
