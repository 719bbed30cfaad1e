"""What a result was made from, so that it can be traced and joined. It names no folder."""

from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from isp.batch.inputs import named_files
from isp.batch.records import file_digest
from isp.engine.pipeline import Pipeline
from isp.engine.plan import Plan
from isp_stages.demosaic.stage import Demosaic
from isp_stages.demosaic.unified.method import Unified

VERSION = version("isp")


def of_run(plan: Plan) -> dict[str, Any]:
    """The CFA, noise, model and precision with which one raw was developed."""
    stages = [step.stage for step in plan.steps if isinstance(step.stage, Demosaic)]
    methods = (method for stage in stages for method in stage.methods().values())
    network = next((method for method in methods if isinstance(method, Unified)), None)
    noise = plan.source.noise or next((s.noise.model() for s in stages if s.noise), None)
    return {
        "cfa": str(plan.source.cfa),
        "shot_noise": noise and float(f"{noise.shot.mean():.4g}"),
        "read_variance": noise and float(f"{noise.read.mean():.4g}"),
        "model": network and Path(network.summary()).name,
        "precision": network and network.precision,
        "version": VERSION,
    }


def of_pipeline(pipeline: Pipeline) -> dict[str, Any]:
    """Every parameter of every stage, and a digest of each file that one of them names."""
    settings = []
    for stage in pipeline.stages:
        owners = [stage, *(stage.methods().values() if isinstance(stage, Demosaic) else [])]
        dumps = (owner.model_dump(mode="json") for owner in owners)
        settings.append({stage.name: {k: v for dump in dumps for k, v in dump.items()}})
    files = {path.name: file_digest(path) for path in named_files(pipeline)}
    return {"settings": settings, "files": files}


def without_folders(data: Any, files: Iterable[Path]) -> Any:
    """Plain data in whose texts each of the files stands by its base name."""
    spellings = {str(each): path.name for path in files for each in (path, path.absolute())}
    longest_first = sorted(spellings, key=len, reverse=True)

    def cleaned(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: cleaned(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(cleaned, value))
        if isinstance(value, str):
            for spelling in longest_first:
                value = value.replace(spelling, spellings[spelling])
        return value

    return cleaned(data)
