"""Registers demosaic methods for one test, as if their package were installed."""

import tomllib
from importlib.metadata import EntryPoint

from conftest import ROOT
from isp.config.registry import METHODS

SAMPLE = ROOT / "samples/plugin"
_PROJECT = tomllib.loads((SAMPLE / "pyproject.toml").read_text("utf-8"))["project"]
SAMPLE_METHODS = _PROJECT["entry-points"][METHODS.group]


def register(monkeypatch, **targets):
    """The sample plug-in's methods, and any others given as `module:name`."""
    monkeypatch.syspath_prepend(SAMPLE)
    added = {k: EntryPoint(k, v, METHODS.group) for k, v in (SAMPLE_METHODS | targets).items()}
    entries = METHODS._entries() | added
    monkeypatch.setattr(METHODS, "_entries", lambda: entries)
