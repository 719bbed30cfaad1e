"""Parses changes to a pipeline's parameters, as `--set` takes them."""

from collections.abc import Iterable
from typing import Any

from isp.errors import SettingsError


def parse_overrides(texts: Iterable[str] | None) -> dict[str, Any]:
    """Turns each `stage.parameter=value` into a key and its value, which is read as YAML."""
    from isp.config.documents import parse  # `isp --help` needs no pydantic

    overrides = {}
    for text in texts or []:
        key, equals, value = text.partition("=")
        if not equals:
            raise SettingsError(f"--set {text}: write it as stage.parameter=value")
        overrides[key.strip()] = parse(value, f"--set {key}")
    return overrides
