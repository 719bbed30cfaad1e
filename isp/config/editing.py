"""Changes the stages in a pipeline file's text, and leaves the rest as its owner wrote it.

A YAML library ties a comment to the value before it and drops both together, so this edits the
text, at the places that the parser reports.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from ruamel.yaml import YAML

from isp.config.documents import FORMAT_VERSION, dump, parse
from isp.errors import SettingsError

type Entry = tuple[str, dict[str, Any]]
"""A stage's name, and its parameters as they are written."""


class _Edit(NamedTuple):
    start: int
    end: int
    text: str


def entries(text: str, origin: str = "") -> list[Entry]:
    """Return the stages that a pipeline's text lists."""
    try:
        stages = parse(text, origin)["stages"]
        pairs = ({entry: None} if isinstance(entry, str) else entry for entry in stages)
        return [(name, dict(values or {})) for ((name, values),) in (p.items() for p in pairs)]
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise SettingsError(f"{origin}: not a pipeline") from error


def with_stages(text: str, stages: Sequence[Entry]) -> str:
    """Return a pipeline's text with these stages in place of its own, and with every comment.

    A text that cannot be edited in place, as with aliases, is written anew below its comments.
    """
    root = YAML().compose(text)
    listed = next((value for key, value in root.value if key.value == "stages"), None)
    if listed and listed.value:
        edited = text
        for start, end, new in sorted(_edits(text, listed, stages), key=lambda e: e[:2])[::-1]:
            edited = edited[:start] + new + edited[end:]
        with suppress(SettingsError):
            if entries(edited) == list(stages):
                return edited
    lines = [f"version: {FORMAT_VERSION}", "stages:", *(f"  - {_entry(*e)}" for e in stages)]
    return "\n".join([*_comments(text), *lines]) + " []" * (not stages) + "\n"


def _edits(text: str, listed: Any, new: Sequence[Entry]) -> Iterator[_Edit]:
    old, nodes = entries(text), listed.value
    matcher = SequenceMatcher(None, [name for name, _ in old], [name for name, _ in new])
    dash = " " * listed.start_mark.column + "- "
    for kind, first, last, new_first, new_last in matcher.get_opcodes():
        kept = new[new_first:new_last]
        if kind == "equal":
            for node, (_, before), entry in zip(nodes[first:last], old[first:last], kept):
                if before != entry[1]:
                    yield from _changed(text, node, before, entry, listed.flow_style)
            continue
        for node in nodes[first:last]:
            yield _removed(text, text.rfind("-", 0, node.start_mark.index), _end(node))
        before_first = text.rfind("\n", 0, listed.start_mark.index)
        at = _line_end(text, _end(nodes[last - 1])) if last else before_first
        yield _Edit(at, at, "".join(f"\n{dash}{_entry(*entry)}" for entry in kept))


def _changed(
    text: str, node: Any, before: dict[str, Any], entry: Entry, in_brackets: bool
) -> Iterator[_Edit]:
    name, values = entry
    block = node.value[0][1] if node.id == "mapping" else node
    if block.id != "mapping" or block.flow_style:
        new = f"{{{_entry(name, values)}}}" if in_brackets and values else _entry(name, values)
        yield _replaced(text, node.start_mark.index, _end(node), new)
        return
    for key, value in block.value:
        span = text, key.start_mark.index, _end(value)
        if key.value not in values:
            yield _removed(*span)
        elif values[key.value] != before.get(key.value):
            yield _replaced(*span, f"{key.value}: {_inline(values[key.value])}")
    at, indent = _line_end(text, _end(block)), " " * block.value[0][0].start_mark.column
    added = (f"\n{indent}{k}: {_inline(v)}" for k, v in values.items() if k not in before)
    yield _Edit(at, at, "".join(added))


def _replaced(text: str, start: int, end: int, new: str) -> _Edit:
    """The comments that stood within the span move to lines of their own above it."""
    if not (comments := _comments(text[start:end])):
        return _Edit(start, end, new)
    line = text.rfind("\n", 0, start) + 1
    lead = text[line:start]
    indent = lead[: len(lead) - len(lead.lstrip())]
    return _Edit(line, end, "".join(f"{indent}{comment}\n" for comment in comments) + lead + new)


def _removed(text: str, start: int, end: int) -> _Edit:
    """Of the lines of the span, only the comments stay."""
    line, end = text.rfind("\n", 0, start), _line_end(text, end)
    indent = " " * (start - line - 1)
    return _Edit(line, end, "".join(f"\n{indent}{each}" for each in _comments(text[start:end])))


def _entry(name: str, values: dict[str, Any]) -> str:
    return f"{name}: {_inline(values)}" if values else name


def _inline(value: Any) -> str:
    return dump({0: value}, inline=True).strip().removeprefix("{0: ").removesuffix("}")


def _comments(text: str) -> list[str]:
    return re.findall(r"(?:^|\s)(#.*)", text)


def _line_end(text: str, index: int) -> int:
    return (text + "\n").index("\n", index)


def _end(node: Any) -> int:
    """Where a node's own text ends. The parser's mark for a block lies beyond what follows it."""
    if node.id == "scalar" or node.flow_style:
        return int(node.end_mark.index)
    key, last = node.value[-1] if node.id == "mapping" else (None, node.value[-1])
    is_empty = key and last.id == "scalar" and not last.value and not last.style
    return _end(key) + len(":") if is_empty else _end(last)
