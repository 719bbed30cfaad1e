"""How often each measure with no truth ranks two sides as PSNR does.

python -m benchmarks.agreement FOLDER [COUNT]
"""

import sys
from itertools import cycle, product
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2

import isp
from isp.batch.item import Item
from isp_tuning.compare import summary
from isp_tuning.compare.bench import Bench, common_pipeline
from isp_tuning.compare.inputs import Inputs
from isp_tuning.compare.sides import Side
from isp_tuning.metrics.catalogue import WITHOUT_TRUTH
from isp_tuning.pictures.files import find_pictures, read_picture

SIDES = ("direct", "remosaic", "classical", "binned", "lmmse", "direct denoise=0.5")
# The CFA, the shot noise, and the lens's blur in pixels. Each picture gets the next of these.
CONDITIONS = list(product(("quad", "nona", "qxq"), (1e-5, 3e-4, 3e-3), (0, 0.8)))
SIDE = 240


def main(folder: str, count: str = "36") -> None:
    common, paths, rows = common_pipeline(False), find_pictures([Path(folder)]), []
    sides = [Side.parse(spec, common) for spec in SIDES]
    paths = paths[:: max(len(paths) // int(count), 1)][: int(count)]
    with TemporaryDirectory() as scratch:
        file = Path(scratch, "picture.png")
        for seed, (path, (cfa, shot, blur)) in enumerate(zip(paths, cycle(CONDITIONS))):
            picture = read_picture(path)[:SIDE, :SIDE]
            picture = cv2.GaussianBlur(picture, (0, 0), blur) if blur else picture
            isp.write(isp.Frame.from_rgb(picture), file)
            inputs = Inputs([file], cfa, None, shot, seed)
            bench = Bench(inputs, common, sides, agreement=True, swept=0)
            bench.measure(Item(file))
            rows += bench.rows
    two = [row for row in rows if row["side"] in SIDES[:2]]
    counts = [summary.agreement(each, WITHOUT_TRUTH) for each in (rows, two)]
    print("| measure | all pairs | `direct` and `remosaic` |\n|---|---|---|")
    for key, measure in WITHOUT_TRUTH.items():
        cells = ("{agreed} of {trials}".format(**each[key]) for each in counts)
        print("|", " | ".join([measure.label, *cells]), "|")


if __name__ == "__main__":
    main(*sys.argv[1:])
