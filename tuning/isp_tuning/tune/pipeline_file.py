"""The pipeline that is being tuned: what the page may set, and how that is saved."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from isp.atomic import atomically, real
from isp.batch.finding import PathName
from isp.batch.inputs import load_pipeline
from isp.batch.outputs import protect_inputs
from isp.config import by_gain
from isp.config.editing import Entry, entries, with_stages
from isp.engine.pipeline import SHIPPED, Pipeline
from isp.errors import OutputError, SettingsError

# Text that cannot be a path into another folder, nor a reference to code.
_WORD, _CFA = re.compile(r"[\w +-]*"), re.compile(r"[RGB/]+|\w+:\w+", re.IGNORECASE)


class PipelineFile:
    """A pipeline's YAML, and the one file to which changes are saved."""

    def __init__(
        self,
        source: PathName,
        overrides: Mapping[str, Any],
        output: Path | None,
        beside: Path,
        inputs: Sequence[Path],
        allowed: Iterable[PathName],
        overwrite: bool,
    ) -> None:
        """Without `output`, a user's pipeline is saved in place, and a shipped one `beside` a raw.

        `inputs` are never replaced. `allowed` are the files that parameters may be set to.
        """
        _, (path, *named) = load_pipeline(source, overrides)
        is_shipped = real(path).parent == real(SHIPPED)
        self.output = output or (
            beside.with_name(f"{beside.stem}_tuned.yaml") if is_shipped else path
        )
        self.allowed = [str(file) for file in allowed]
        if missing := [file for file in self.allowed if not Path(file).is_file()]:
            raise SettingsError(f"{missing[0]}: no such file")
        protected = [*inputs, *named, *map(Path, self.allowed), *[path] * is_shipped]
        protect_inputs(protected, [self.output])
        in_place = real(self.output) == real(path)
        if self.output.exists() and not in_place and not overwrite:
            raise OutputError(
                f"{self.output} exists: go on with it by --pipeline, "
                "choose another --output, or give --overwrite"
            )
        self._content = path.read_bytes()
        self._on_disk = self._read_output()
        written = entries(_decoded(self._content), str(path))
        self._meanings = {text: text for text in [*_texts(overrides), *self.allowed]}
        for text in _texts([values for _, values in written]):
            is_beside = (path.parent / text).is_file()
            self._meanings[text] = str(path.parent / text) if is_beside else text
        self.stages = [(name, values | _for(name, overrides)) for name, values in written]
        """The stages at the start, or as they were last saved."""

    def pipeline(self, stages: Sequence[Entry]) -> Pipeline:
        """Check stages as they are written. They may name only the files that were given."""
        return Pipeline([{name: _mapped(values, self._meaning)} for name, values in stages])

    def text(self, stages: Sequence[Entry]) -> str:
        """Return the YAML that `save` would write."""
        self.pipeline(stages)
        stages = [(name, _mapped(values, self._as_saved)) for name, values in stages]
        return with_stages(_decoded(self._content), stages)

    def save(self, stages: Sequence[Entry]) -> None:
        """Write the stages, unless someone else has changed those in the file meanwhile."""
        on_disk = self._read_output()
        if on_disk is not None and on_disk != self._on_disk:
            if not self._on_disk or _stages_in(on_disk) != _stages_in(self._on_disk):
                raise OutputError(
                    f"{self.output} was changed meanwhile, and is not replaced: download these "
                    "settings instead"
                )
            self._content = on_disk
        encoding = json.detect_encoding(self._content)
        newline = "\r\n" if "\r\n" in self._content.decode(encoding) else "\n"
        content = self.text(stages).replace("\n", newline).encode(encoding)
        with atomically(self.output) as partial:
            partial.write_bytes(content)
            try:
                Pipeline.load(partial)
            except SettingsError as error:
                raise SettingsError(str(error).replace(str(partial), str(self.output))) from None
        self._content = self._on_disk = content
        self.stages = list(stages)

    def _read_output(self) -> bytes | None:
        return self.output.read_bytes() if self.output.exists() else None

    def _meaning(self, text: str, key: str) -> str:
        if text in self._meanings:
            return self._meanings[text]
        if (_WORD.fullmatch(text) or (key == "cfa" and _CFA.fullmatch(text))) and not (
            Path(text).is_file()
        ):
            return text
        raise SettingsError(
            f"{key}: the page uses only the files that it was given: start it with --allow {text}"
        )

    def _as_saved(self, text: str, key: str) -> str:
        """A file's name, such that it means the same file in the saved pipeline."""
        meant = Path(self._meaning(text, key))
        if not meant.is_file() or real(self.output.parent / text) == real(meant):
            return text
        return str(meant.absolute())


def _decoded(content: bytes) -> str:
    return re.sub("\r\n?", "\n", content.decode(json.detect_encoding(content)))


def _stages_in(content: bytes) -> list[Entry] | None:
    try:
        return entries(_decoded(content))
    except ValueError:
        return None


def _for(name: str, overrides: Mapping[str, Any]) -> dict[str, Any]:
    parts = ((*key.partition("."), value) for key, value in overrides.items())
    return {parameter: value for stage, _, parameter, value in parts if stage == name.lower()}


def _mapped(value: Any, change: Callable[[str, str], str], key: str = "") -> Any:
    """A copy with `change(text, parameter)` in place of each text."""
    if by_gain.is_table(value) and key:  # JSON has made text of its gains
        table = by_gain.parse_table(key, value)
        rows = {int(g) if g.is_integer() else g: _mapped(v, change, key) for g, v in table.items()}
        return {by_gain.KEY: rows}
    if isinstance(value, Mapping):
        return {name: _mapped(each, change, key or name) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_mapped(each, change, key) for each in value]
    if isinstance(value, str):
        return change(str(value), key)
    # YAML's own subclasses of numbers cannot be written as plain data.
    return next((kind(value) for kind in (bool, int, float) if isinstance(value, kind)), value)


def _texts(value: Any) -> list[str]:
    if isinstance(value, Mapping | list | tuple):
        members = value.values() if isinstance(value, Mapping) else value
        return [text for member in members for text in _texts(member)]
    return [str(value)] if isinstance(value, str) else []
