"""Scores two demosaic methods on the same Quad mosaic.

python samples/ab_methods.py
"""

from pathlib import Path

import cv2
import numpy as np

import isp
from isp_tuning import metrics

# A developed sample at half its size, so that the method that developed it leaves little trace.
developed = isp.Pipeline.load("full").run(isp.read(Path(__file__).with_name("nona.dng")))
half = cv2.resize(np.asarray(developed), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
truth = (255 * half.clip(0, 1)).round().astype(np.uint8)
like = isp.Camera(cfa="quad").metadata()
mosaic = np.asarray(isp.Pipeline(["demosaic"]).reverse(truth, like))
for method in "unified", "remosaic":
    rgb = isp.demosaic(mosaic, "quad", method, encoding="srgb")
    print(f"{method}: {metrics.psnr(255 * rgb.clip(0, 1), truth):.2f} dB")
