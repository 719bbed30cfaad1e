"""Gives a sample the flaws of a real sensor and lens, and shows it without and with correction.

python samples/show_flaws.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import isp
from isp_tuning.synth.effects import Effects
from isp_tuning.synth.standard_camera import standard_camera
from isp_tuning.synth.synthesis import Synthesis

FLAWS = {
    "unequal photosites": Effects(block_gains=0.05),
    "crosstalk": Effects(leak=0.06),
    "fringes": Effects(fringes=0.005),
    "row noise": Effects(row_noise=0.001, overexpose=-5),
    "stuck samples": Effects(defects=0.003),
}
LEFT, TOP, SIDE = 20, 330, 96

full = isp.Pipeline.load("full")
uncorrected = full.without("defects", "crosstalk", "block_gains", "banding", "fringes")
picture = full.run(isp.read(Path(__file__).with_name("photo.dng")))
camera = standard_camera(2e-4)
figure = Figure((10, 4.3), layout="constrained")
for column, (name, effects) in zip(figure.subplots(2, len(FLAWS)).T, FLAWS.items()):
    raw = Synthesis(full, "nona", camera, effects)(picture).raw
    # As in a phone's DNG, nothing is said of the flaws.
    raw = isp.Frame(raw.pixels, raw.meta.replace(block_gains=None, crosstalk=None, fringes=None))
    for axes, pipeline, title in zip(column, (uncorrected, full), (name, "corrected")):
        result = pipeline.run(raw, roi=(LEFT, TOP, SIDE, SIDE))
        axes.imshow(np.asarray(result).clip(0, 1), interpolation="nearest")
        axes.set(title=title, xticks=[], yticks=[])
    found = (stage.summary(raw.meta) for stage in result.record.stages if stage.name != "demosaic")
    print(f"{name}: {'; '.join(filter(None, found))}")
figure.savefig(Path(sys.argv[1]) / "flaws.png")
