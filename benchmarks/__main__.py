"""Prints each part's table as Markdown."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import bursts, commands, developing, files, methods, network, stages, tuning_page
from benchmarks.frames import Frames

PARTS = {
    "developing": developing.beside_peers,
    "captures": developing.of_captures,
    "batch": developing.in_a_batch,
    "scale": developing.at_scale,
    "bursts": bursts.table,
    "methods": methods.table,
    "network": network.table,
    "stages": stages.table,
    "pipelines": stages.of_processes,
    "files": files.table,
    "commands": commands.table,
    "page": tuning_page.table,
    "training": commands.of_training,
}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks")
    parser.add_argument("parts", nargs="*", help=f"Default: all of {', '.join(PARTS)}.")
    parser.add_argument("--small", type=float, default=0.3, metavar="MEGAPIXELS")
    parser.add_argument("--large", type=float, default=12, metavar="MEGAPIXELS")
    parser.add_argument("--pictures", type=Path, help="To score on. Default: scikit-image's.")
    parser.add_argument("--captures", type=Path, help="A folder of real DNGs to time.")
    parser.add_argument("--plot", type=Path, help="Where to draw quality against time.")
    parser.add_argument("--device", default="cpu", help="For developing, as in isp run.")
    options = parser.parse_args(arguments)
    if stray := set(options.parts) - set(PARTS):
        parser.error(f"unknown part {stray.pop()}")
    with tempfile.TemporaryDirectory() as folder:
        frames = Frames(Path(folder), options)
        for name in options.parts or PARTS:
            rows = PARTS[name](frames)
            header = next(rows)
            print(f"\n## {name}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
            for row in rows:
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
