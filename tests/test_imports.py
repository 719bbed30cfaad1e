import ast

import pytest

from conftest import ROOT


@pytest.mark.parametrize(
    ("folder", "above"), [("isp", {"isp_stages", "isp_tuning"}), ("stages", {"isp_tuning"})]
)
def test_imports_go_one_way(folder, above):
    for path in (ROOT / folder).rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
        names = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
        names += [
            alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names
        ]
        assert not above & {name.partition(".")[0] for name in names}, path
