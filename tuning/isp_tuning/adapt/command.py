"""`isp adapt`. It imports torch only when it runs."""

from pathlib import Path
from typing import Annotated

import typer

from isp.cli.options import CameraOption, CFAOption, OverwriteOption, SetOption
from isp.config.overrides import parse_overrides
from isp.errors import require_extra
from isp_tuning.train.commands import MODULES


def adapt(
    captures: Annotated[
        list[Path], typer.Argument(metavar="CAPTURE...", help="Raws of one sensor, or folders.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The weights to write.")
    ],
    model: Annotated[str, typer.Option(help="base, large or a path, to start from.")] = "base",
    pipeline: Annotated[str, typer.Option(help="Whose stages come before the network.")] = "full",
    cfa: CFAOption = None,
    camera: CameraOption = None,
    settings: SetOption = None,
    steps: Annotated[int, typer.Option(min=1, help="Of training.")] = 600,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    device: Annotated[str, typer.Option(help="cpu or cuda.")] = "cpu",
    overwrite: OverwriteOption = False,
) -> None:
    """Fit the network to a sensor's flaws from its own raws, with no truth."""
    require_extra("isp adapt", "train", *MODULES)
    from isp.cli.batch import conclude, terminal_batch
    from isp_tuning.adapt.adaptation import adapt_model

    result = adapt_model(
        captures,
        output,
        model=model,
        pipeline=pipeline,
        overrides=parse_overrides(settings),
        camera=camera,
        cfa=cfa,
        steps=steps,
        seed=seed,
        device=device,
        batch=terminal_batch(overwrite=overwrite),
    )
    before, after = (f"{255 * error:.2f}" for error in (result.before, result.after))
    if result.changed:
        print(
            f"The sensor's pattern fell from {before} to {after} codes of 8 bits on held-out crops."
        )
        print(f"wrote {output}: use it with --set demosaic.model={output}")
    else:
        print(f"Nothing was gained: the sensor leaves a pattern of {before} codes of 8 bits.")
        print(f"wrote {output}, a copy of {model}")
    conclude(result.outcomes)
