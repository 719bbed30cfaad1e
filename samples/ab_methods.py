"""Scores two demosaic methods on the same Quad mosaic.

python samples/ab_methods.py
"""

import numpy as np
from skimage import data

import isp
from isp_tuning import metrics

truth = data.coffee()
like = isp.Camera(cfa="quad").metadata()
mosaic = np.asarray(isp.Pipeline(["demosaic"]).reverse(truth, like))
for method in "unified", "remosaic":
    rgb = isp.demosaic(mosaic, "quad", method, encoding="srgb")
    print(f"{method}: {metrics.psnr(255 * rgb.clip(0, 1), truth):.2f} dB")
