"""The files besides the photographs that a batch reads, and so depends on and never replaces."""

from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from isp.batch.finding import PathName
from isp.config.code import source_file
from isp.config.documents import locate
from isp.engine.pipeline import SHIPPED, Pipeline


def load_pipeline(
    given: Pipeline | PathName, overrides: Mapping[str, Any] | None = None
) -> tuple[Pipeline, list[Path]]:
    """The pipeline of an object, YAML file or shipped name, and the files that it depends on."""
    if isinstance(given, Pipeline):
        pipeline, files = given.but(overrides or {}), []
    else:
        pipeline, files = Pipeline.load(given, overrides), [locate(given, "pipeline", SHIPPED)]
    return pipeline, files + named_files(pipeline)


def named_files(pipeline: Pipeline) -> list[Path]:
    """The files that the stages' parameters name, such as weights."""
    return existing_files(*_leaves([stage.model_dump() for stage in pipeline.stages]))


def existing_files(*values: object) -> list[Path]:
    """Those of the values that are paths of files, and the files of `module:function`."""
    named = (value for value in values if isinstance(value, str | PathLike))
    paths = (source_file(str(value)) or Path(value) for value in named)
    return [path for path in paths if path.is_file()]


def _leaves(value: object) -> Iterator[object]:
    if isinstance(value, dict | list | tuple):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _leaves(member)
    else:
        yield value
