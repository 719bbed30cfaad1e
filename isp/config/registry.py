"""Finds stages, demosaic methods and commands by entry point, and imports each only when used."""

from functools import cache
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from typing import Any

from isp.errors import SettingsError, UnavailableError, unknown


class Registry:
    """The entry points of one group. `kind` is what messages call each of them."""

    def __init__(self, group: str, kind: str) -> None:
        self.group, self.kind = group, kind

    def names(self) -> list[str]:
        """The registered names, sorted. Nothing is imported."""
        return sorted(self._entries())

    def load(self, name: str) -> Any:
        """Imports and returns the object registered under `name`, in any letter case."""
        entries = self._entries()
        if name.lower() not in entries:
            raise SettingsError(unknown(self.kind, name, entries))
        entry = entries[name.lower()]
        try:
            return entry.load()
        except (ImportError, AttributeError) as error:
            raise UnavailableError(
                f"the {self.kind} {entry.name} cannot be loaded ({error}): "
                f"install {entry.dist.name if entry.dist else 'its package'} again"
            ) from error

    def _entries(self) -> dict[str, EntryPoint]:
        return _group(self.group)


@cache
def _installed() -> EntryPoints:
    return entry_points()  # type: ignore[return-value,unused-ignore]


@cache
def _group(group: str) -> dict[str, EntryPoint]:
    # A plug-in comes last and wins, so that no later built-in of the same name displaces it.
    entries = sorted(_installed().select(group=group), key=_is_plug_in)
    return {entry.name.lower(): entry for entry in entries}


def _is_plug_in(entry: EntryPoint) -> bool:
    return not entry.value.startswith(("isp.", "isp_stages.", "isp_tuning."))


STAGES = Registry("isp.stages", "stage")
METHODS = Registry("isp.methods", "demosaic method")
COMMANDS = Registry("isp.commands", "command")
