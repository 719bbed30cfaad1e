"""Changes some keys of a camera file, and leaves every other line as its owner wrote it."""

import json
import re
from collections.abc import Mapping
from io import StringIO
from os import PathLike
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from isp.atomic import write_whole
from isp.config.camera import Camera
from isp.config.documents import FORMAT_VERSION, Document, dump, parse


def update(path: str | PathLike[str], values: Mapping[str, Any]) -> None:
    """Set keys of a camera file, which is made if absent and validated before it is written.

    A value of None removes its key.
    """
    path = Path(path)
    original = path.read_bytes() if path.exists() else f"version: {FORMAT_VERSION}\n".encode()
    text = original.decode(json.detect_encoding(original)).replace("\r\n", "\n")
    for key, value in values.items():
        text = _replaced(text, key, value, str(path))
    document = Document(parse(text, str(path)), str(path))
    document.validate(Camera, document.content)
    write_whole(path, text.replace("\n", "\r\n") if b"\r\n" in original else text)


def _replaced(text: str, key: str, value: Any, origin: str) -> str:
    content: Any = parse(text, origin) or {}
    lines = text.splitlines()
    if content and content.fa.flow_style():  # all in braces, as JSON is
        content.pop(key, None) if value is None else content.update({key: value})
        YAML().dump(content, written := StringIO())
        return written.getvalue()
    new = [] if value is None else _lines(key, value)
    starts = [content.lc.key(name)[0] for name in content] + [len(lines)]
    index = list(content).index(key) if key in content else len(content)
    old = lines[starts[index] : starts[min(index + 1, len(content))]]
    # A YAML library ties comments to the value before them, and would drop them with it.
    comments = [found[1] for line in old if (found := re.search(r"(?:^|\s)(#.*|^\s*)$", line))]
    if new and old and re.search(r"\s#", old[0]):
        new[0] += f"  {comments.pop(0)}"
    indent = " " * content.lc.col if content else ""
    lines[starts[index] : starts[index] + len(old)] = [indent + line for line in new] + comments
    return "\n".join(lines) + "\n"


def _lines(key: str, value: Any) -> list[str]:
    """A line for each row of a table or item of a list."""
    if isinstance(value, list) and value and isinstance(value[0], list | dict):
        return [f"{key}:", *(f"  - {dump(row, inline=True).strip()}" for row in value)]
    return [f"{key}: {dump([value], inline=True).strip()[1:-1]}"]
