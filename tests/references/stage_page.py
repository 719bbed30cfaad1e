"""Writes docs/stages.md from the definitions of the project's own stages and methods."""

from pathlib import Path

from isp.config.registry import METHODS, STAGES
from isp.engine import catalogue

PAGE = Path(__file__).parents[2] / "docs/stages.md"
COMMAND = "python tests/renew_stage_page.py"
INTRODUCTION = f"""# Stages and methods

`isp stages NAME` prints the same. `{COMMAND}` makes this page from the
definitions in `stages/`, so edit those.

A stage reverses *exactly* if its reverse, followed by the stage, gives back the picture. One that
discards information reverses *approximately*. In reverse, a stage that would measure the frame
leaves it alone, unless its parameters give the values.
"""


def own(registry):
    """Without the plug-ins that happen to be installed."""
    return [n for n in registry.names() if registry.load(n).__module__.startswith("isp_stages.")]


def table(heads, rows):
    lines = (" | ".join(cell.replace("|", r"\|") for cell in row) for row in (heads, *rows))
    head, *body = (f"| {line} |" for line in lines)
    return "\n".join([head, "|---" * len(heads) + "|", *body])


def section(entry):
    parts = [f"### {entry.name}", entry.description]
    if entry.parameters:
        rows = [
            (f"`{p.name}`", p.values, f"`{p.default}`", p.description) for p in entry.parameters
        ]
        parts.append(table(["parameter", "values", "default", "meaning"], rows))
    return "\n\n".join(parts)


def chapter(title, kind, entries):
    rows = [(f"[`{entry.name}`](#{entry.name})", *entry.facts.values()) for entry in entries]
    overview = table([kind, *entries[0].facts], rows)
    return "\n\n".join([f"## {title}", overview, *map(section, entries)]) + "\n"


def text():
    stages = chapter("Stages", "stage", [catalogue.stage(name) for name in own(STAGES)])
    methods = chapter("Demosaic methods", "method", [catalogue.method(n) for n in own(METHODS)])
    return "\n".join([INTRODUCTION, stages, methods])
