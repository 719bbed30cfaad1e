"""Imports go one way through the folders, and never in a circle, wherever they stand in a file."""

import ast
from graphlib import TopologicalSorter

import pytest

from conftest import ROOT

# From the bottom up. A module imports only from its own folder and from those before it.
ORDER = [
    "isp.errors",
    "isp.atomic",
    "isp.arrays",
    "isp.sparse",
    "isp.colour",
    "isp.grid",
    "isp.ops",
    "isp.model",
    "isp.config",
    "isp.engine",
    "isp.burst",
    "isp.io",
    "isp",  # the public names, such as `isp.read`
    "isp.batch",
    "isp.cli",
    "isp_stages",
    "isp_stages.compander",
    "isp_stages.estimation",
    "isp_stages.detail",
    "isp_stages.demosaic",
    "isp_stages.raw",
    "isp_stages.colour",
    "isp_stages.tone",
    "isp_stages.geometry",
    "isp_tuning",
    "isp_tuning.tables",
    "isp_tuning.charts",
    "isp_tuning.mosaics",
    "isp_tuning.pictures",
    "isp_tuning.metrics",
    "isp_tuning.synth",
    "isp_tuning.probe",
    "isp_tuning.calibrate",
    "isp_tuning.measure",
    "isp_tuning.tune",
    "isp_tuning.evaluate",
    "isp_tuning.compare",
    "isp_tuning.train",
    "isp_tuning.adapt",
]
FILES = {
    ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for package in (ROOT / "isp", ROOT / "stages/isp_stages", ROOT / "tuning/isp_tuning")
    for path in package.rglob("*.py")
}


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path}: a relative import"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in FILES else node.module for name in names)


def folder(module):
    return ".".join(module.split(".")[:2])


@pytest.fixture(scope="module")
def imports():
    return {module: set(imported_modules(path)) & FILES.keys() for module, path in FILES.items()}


def test_every_folder_has_its_place():
    assert {folder(module) for module in FILES} == set(ORDER)


def test_imports_go_one_way(imports):
    upward = [
        (module, other)
        for module, others in imports.items()
        for other in others
        if ORDER.index(folder(other)) > ORDER.index(folder(module))
    ]
    assert not upward


def test_only_commands_know_of_the_command_line():
    knowing = {
        module
        for module, path in FILES.items()
        if any(folder(other) == "isp.cli" or other == "typer" for other in imported_modules(path))
    }
    library = {module for module in knowing if folder(module) != "isp.cli"}
    assert {module.rpartition(".")[2] for module in library} == {"command", "commands"}


def test_there_is_no_circle(imports):
    assert len(list(TopologicalSorter(imports).static_order())) == len(FILES)
