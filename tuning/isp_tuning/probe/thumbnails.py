"""A sheet with a small picture of each candidate."""

import cv2
import numpy as np

from isp import colour
from isp.io import dump, packing
from isp_tuning.probe import layouts
from isp_tuning.probe.probing import Candidate, Probe

SIDE, CAPTION, GAP, COLUMNS = 480, 44, 8, 2


def thumbnail(data: np.ndarray, candidate: Candidate) -> np.ndarray:
    """Return 8-bit RGB, at most `SIDE` a side, with grey-world balance and automatic exposure."""
    layout, cfa = candidate.layout, candidate.cfa
    period = cfa.period[0] if cfa else 2
    scale = SIDE / max(layout.width, layout.height)
    firsts = np.arange(layout.height // period)[:: max(int(0.5 / scale / period), 1)] * period
    stored = layouts.row_bytes(data, layout, (firsts[:, None] + np.arange(period)).ravel())
    codes = packing.unpack(stored, layout).astype(np.float32)
    rgb = cfa.averaged(codes) if cfa else codes[..., None].repeat(3, 2)
    size = max(round(layout.width * scale), 1), max(round(layout.height * scale), 1)
    light = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA) - np.float32(candidate.black_level)
    light = light.clip(0) / np.maximum(light.clip(0).mean((0, 1)), 1e-6)
    # Never more than 64 times brighter, so that a dark frame stays dark.
    green = max(float(rgb[..., 1].mean()) - candidate.black_level, 1e-6)
    white = max(float(np.percentile(light, 99)), 2**layout.bits / 64 / green)
    return np.asarray(colour.encode((light / white).clip(0, 1)) * 255 + 0.5).astype(np.uint8)


def sheet(found: Probe) -> np.ndarray:
    """Return 8-bit RGB with every candidate's thumbnail under its number and description."""
    data = dump.mapped(found.path)
    pictures = [thumbnail(data, each) for each in found.candidates]
    height, width = max(map(len, pictures)) + CAPTION + GAP, SIDE + GAP
    rows, columns = -(-len(pictures) // COLUMNS), min(len(pictures), COLUMNS)
    page = np.full((rows * height, columns * width + GAP, 3), 32, np.uint8)
    for index, (each, picture) in enumerate(zip(found.candidates, pictures)):
        top, left = index // COLUMNS * height, index % COLUMNS * width + GAP
        page[top + CAPTION :, left:][: len(picture), : picture.shape[1]] = picture
        layout = each.layout
        lines = (
            f"{index + 1}: {layout.width}x{layout.height} {layout.packing}, {layout.bits} bits",
            f"{each.cfa.describe() if each.cfa else 'no CFA'}, black {each.black_level:g}",
        )
        for line, text in enumerate(lines, 1):
            place, font = (left, top + 18 * line), cv2.FONT_HERSHEY_SIMPLEX
            cv2.putText(page, text, place, font, 0.5, (240, 240, 240), 1, cv2.LINE_AA)
    return page
