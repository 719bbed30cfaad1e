"""All that the tuning page can do, as calls on one raw."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import ceil, floor, prod
from pathlib import Path
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np

import isp
from isp.arrays import Floats
from isp.batch.finding import PathName
from isp.batch.inputs import existing_files
from isp.config.camera import Camera
from isp.config.editing import Entry
from isp.engine.plan import Plan
from isp.errors import InputError, SettingsError
from isp.grid.region import Box, Region, Shape
from isp_tuning.tune import places
from isp_tuning.tune.controls import Control, controls_of
from isp_tuning.tune.display import Display
from isp_tuning.tune.draft import DraftRenderer
from isp_tuning.tune.exact import ExactRenderer
from isp_tuning.tune.pipeline_file import PipelineFile
from isp_tuning.tune.planning import Planner

# How many photosites are quick to demosaic, are quick after that, and are worth waiting for.
QUICK, KEPT, REFINED = 360**2, 2_500_000, 30_000_000
PICKED_SIDE = 16
LONGEST_VALUE = 200

type Quality = Literal["exact", "middle", "draft"]
"""The pixels that `isp run` gives, nearly those for only the window's middle, or approximate."""
type Point = tuple[float, float]
"""x and y, as shares of the picture's width and height."""


class View(NamedTuple):
    """The part of a picture that a window shows."""

    pixels: np.ndarray
    """8-bit sRGB with alpha, shaped (rows, columns, 4). They are reduced, but never enlarged."""
    box: Box
    """The part's left, top, width and height, in the picture's pixels."""
    size: tuple[int, int]
    """The whole picture's width and height."""
    quality: Quality
    refinable: bool
    """Whether the exact view is worth asking for next."""


class StageReport(NamedTuple):
    """A stage's controls, and what it came to on this raw."""

    description: str
    controls: list[Control]
    resolved: dict[str, Any]
    """Each parameter's value, or where it is left open, what was measured or read from the raw."""
    summary: str


class Pixel(NamedTuple):
    """The values at one place. Positions are x and y."""

    position: tuple[int, int]
    values: list[float]
    domain: str
    photosite: tuple[int, int]
    codes: list[float]
    """The raw's own, at that photosite."""
    colour: str
    """The colour of its filter, if it has one."""


class ChartFit(NamedTuple):
    """A white balance and a matrix, fitted to a ColorChecker."""

    corners: list[list[float]]
    """As `Point`s, from that of dark skin on."""
    sensor_corners: list[list[float]]
    """In the raw's pixels, as `isp calibrate colour --corners` takes them."""
    gains: list[float]
    matrix: list[list[float]]
    summary: str


class Workbench:
    """One raw, developed through whatever stages each call gives.

    Stages are pairs of a name and a map of parameters, like those in `file.stages`. `until` is the
    number of them to run, or None for all. The arguments are the options of `isp tune`.
    """

    def __init__(
        self,
        source: PathName,
        pipeline: PathName = "full",
        *,
        output: PathName | None = None,
        overrides: Mapping[str, Any] | None = None,
        camera: Camera | PathName | None = None,
        cfa: str | None = None,
        frame: int | None = None,
        allow: Iterable[PathName] = (),
        overwrite: bool = False,
    ) -> None:
        self.source = Path(source)
        inputs, target = [self.source, *existing_files(camera)], Path(output) if output else None
        self.file = PipelineFile(
            pipeline, overrides or {}, target, self.source, inputs, allow, overwrite
        )
        self._frame = isp.read(source, camera, cfa, frame)
        self._planner = Planner(self._frame)
        self._exact, self._draft = ExactRenderer(), DraftRenderer(self._frame)
        self._plans(self.file.stages)

    def report(self, stages: Sequence[Entry]) -> tuple[list[StageReport], list[str]]:
        """Return a report of each stage, and the notices of the run."""
        plan, reports = self._plans(stages)[-1], []
        for given, step in zip(self.file.pipeline(stages).stages, plan.steps):
            # A control shows what can be set: `exposure.stops` without what `auto` adds to it.
            own = given.at_gain(plan.source.capture.sensor_gain).model_dump(mode="json")
            resolved = step.stage.model_dump(mode="json")
            resolved |= {key: value for key, value in own.items() if value is not None}
            reports.append(
                StageReport(
                    (type(given).__doc__ or "").partition("\n")[0],
                    controls_of(given),
                    {k: v for k, v in resolved.items() if len(str(v)) < LONGEST_VALUE},
                    step.stage.summary(plan.source),
                )
            )
        return reports, list(plan.record.notices)

    def view(
        self,
        stages: Sequence[Entry],
        window: tuple[int, int],
        centre: Point = (0.5, 0.5),
        zoom: float | None = None,
        until: int | None = None,
        *,
        quick: bool = False,
        check: Callable[[], None] = lambda: None,
    ) -> View:
        """Compute what a window of this width and height shows, and nothing else.

        `zoom` is the window's pixels for each of the picture's, or None to fit it all. With
        `quick`, a slow view is a draft, or from a zoom of 1 on only the window's middle.
        `check` is called between tiles, and may raise to give up.
        """
        pipeline = self.file.pipeline(stages)
        if quick:
            plans, provisional = self._planner.quick_plans(pipeline)
        else:
            plans, provisional = self._planner.plans(pipeline, check), False
        plans = plans[: _stop(until)]
        plan, (height, width) = plans[-1], plans[-1].meta.shape
        zoom = zoom or min(window[0] / width, window[1] / height)
        region = _in_view(window, centre, zoom, plan)
        reduction = max(prod(plan.source.shape) / (height * width), 1)
        photosites, shown = prod(region.shape) * reduction, Display(plan.meta)
        size = rows, columns = _scaled(region, min(zoom, 1))
        # Reduced, a mosaic's coloured samples would only darken: the draft shows their means.
        only_draft = zoom < 1 and plan.meta.cfa is not None
        is_kept = photosites <= KEPT and self._exact.holds(plans, region)
        final = not (only_draft or provisional) and (not quick or is_kept or photosites <= QUICK)
        if zoom < 1 and not final:
            pixels = self._draft.render(plans, region, size)
        elif zoom < 1 and photosites > KEPT:
            pixels = self._exact.stream(plans, region, shown, check=check)
        else:
            if not final:
                side = zoom * (QUICK / reduction) ** 0.5
                region = region.overlap(_in_view((side, side), centre, zoom, plan))
            pixels = self._exact.render(plans, region, shown, check=check)
        if zoom < 1 and final:
            pixels = cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_AREA)
        box = region.left, region.top, *region.shape[::-1]
        quality: Quality = "exact" if final else "draft" if zoom < 1 else "middle"
        refinable = not final and not only_draft and (zoom >= 1 or photosites <= REFINED)
        return View(pixels, box, (width, height), quality, refinable)

    def pixel(self, stages: Sequence[Entry], point: Point, until: int | None = None) -> Pixel:
        """Return the unrounded values at a point, and the raw's at the photosite under it."""
        plans = self._plans(stages, until)
        plan, cfa = plans[-1], plans[0].meta.cfa
        y, x = _nearest(_positions([point], plan)[0], plan)
        values = self._exact.stream(plans, Region(y, x, y + 1, x + 1), check=lambda: None)
        site = places.to_input(plan.ops, plan.source.shape, np.array([[y, x]], float))[0]
        row, column = _nearest(site, plans[0])
        return Pixel(
            (x, y),
            np.ravel(values).tolist(),
            plan.meta.domain.value,
            (column, row),
            np.ravel(plan.pixels[row, column] if plan.pixels is not None else []).tolist(),
            "RGB"[cfa.tile[row % cfa.period[0], column % cfa.period[1]]] if cfa else "",
        )

    def neutral(
        self, stages: Sequence[Entry], point: Point, until: int | None = None
    ) -> list[float]:
        """Return the `white_balance.gains` that make the surroundings of a point grey."""
        names, plans = [name.lower() for name, _ in stages], self._plans(stages)
        if "white_balance" not in names:
            raise SettingsError("the pipeline has no white_balance stage to set")
        before, shown = plans[names.index("white_balance")].copy(), plans[: _stop(until)][-1]
        site = places.to_input(shown.ops, shown.source.shape, _positions([point], shown))
        centre = places.to_result(before.ops, before.source.shape, site)[0]
        y, x = _nearest(centre, before)
        spot = Region(y, x, y, x).grown(PICKED_SIDE // 2).overlap(Region.whole(before.meta.shape))
        # So that the spot counts in the stored frame's pixels.
        before.meta = before.meta.replace(orientation=1, crop=None)
        stage = isp.Stage.named("white_balance", spot=(spot.left, spot.top, *spot.shape[::-1]))
        return [round(gain, 4) for gain in dict(stage.resolve(before))["gains"]]

    def fit_chart(
        self, stages: Sequence[Entry], corners: Sequence[Point] | None, until: int | None = None
    ) -> ChartFit:
        """Fit colour to a ColorChecker, as `isp calibrate colour` does. None finds its corners."""
        from isp_tuning.calibrate import colour

        plan = self._plans(stages, until)[-1]
        way = plan.ops, plan.source.shape
        on_sensor = corners and places.to_input(*way, _positions(corners, plan))[:, ::-1]
        meta = self.file.pipeline(stages).describe_input(plan.source)
        try:
            result = colour.calibrate([isp.Frame(self._frame.pixels, meta)], corners=on_sensor)
        except InputError as error:
            raise InputError(str(error).replace("frame 1", self.source.name)) from None
        (fit,), values = result.fits, result.values
        if "cfa" in values:
            raise InputError(f"red and blue are swapped: start again with --cfa {values['cfa']}")
        shown = (places.to_result(*way, fit.corners[:, ::-1].astype(float)) + 0.5) / plan.meta.shape
        return ChartFit(
            shown[:, ::-1].tolist(),
            fit.corners.astype(float).round().tolist(),
            values["white_balance"],
            values["ccm"],
            fit.summary().partition(": ")[2],
        )

    def _plans(self, stages: Sequence[Entry], until: int | None = None) -> list[Plan]:
        return self._planner.plans(self.file.pipeline(stages))[: _stop(until)]


def _stop(until: int | None) -> int | None:
    return None if until is None else until + 1


def _in_view(window: tuple[float, float], centre: Point, zoom: float, plan: Plan) -> Region:
    (left, right), (top, bottom) = (
        _span(middle * side, span / zoom, side)
        for middle, span, side in zip(centre, window, plan.meta.shape[::-1])
    )
    return Region(top, left, bottom, right)


def _scaled(region: Region, factor: float) -> Shape:
    rows, columns = (max(round(side * factor), 1) for side in region.shape)
    return rows, columns


def _span(middle: float, length: float, size: int) -> tuple[int, int]:
    """The whole pixels within half of `length` from `middle`, and at least one."""
    first = min(max(floor(middle - length / 2 + 1e-6), 0), size - 1)
    return first, min(max(ceil(middle + length / 2 - 1e-6), first + 1), size)


def _positions(points: Sequence[Point], plan: Plan) -> Floats:
    """Rows and columns in the plan's result."""
    return np.asarray(np.array(points, float)[:, ::-1] * plan.meta.shape - 0.5)


def _nearest(position: Floats, plan: Plan) -> tuple[int, int]:
    row, column = np.floor(position + 0.5).clip(0, np.subtract(plan.meta.shape, 1))
    return int(row), int(column)
