"""What `isp compare` writes: the figures, and the page in a browser."""

import csv
import json
import os
import re
import shutil
from base64 import b64decode
from importlib.metadata import version

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright
from scipy import stats
from skimage import data

from isp.cli.main import main
from isp_stages.demosaic.kriging import WEIGHTS
from isp_tuning.compare import plots

HOSTILE = "=1+1 <img src=x onerror=document.title=1>.png" if os.name == "posix" else "=1+1.png"
LABEL = "$Ours^$ <b>"
PICTURES = {
    HOSTILE: data.astronaut()[40:184, 150:294],
    "b.png": data.coffee()[100:244, 300:444],
    "c.png": data.chelsea()[60:204, 100:244],
    "d.png": data.astronaut()[330:474, 130:274],
}
DEVICES = {
    "desktop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True},
}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder, out = (tmp_path_factory.mktemp(name) for name in ("private", "report"))
    for name, picture in PICTURES.items():
        Image.fromarray(picture).save(folder / name)
    model = shutil.copy(WEIGHTS / "base.safetensors", folder / "mine.safetensors")
    sides = "--side", str(model), "--side", f"{LABEL}: remosaic model={model}"
    with pytest.raises(SystemExit, match="0"):
        main(["compare", str(folder), "--cfa", "qxq", "--seed", "7", "-o", str(out), *sides])
    return out


@pytest.fixture(scope="module")
def results(out):
    return json.loads((out / "results.json").read_text())


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def test_the_verdict_rests_on_a_paired_interval(results):
    direct, remosaic = np.reshape([row["psnr"] for row in results["pictures"]], (-1, 2)).T
    interval = results["sides"][LABEL]["difference"]["psnr"]["interval"]
    assert interval == pytest.approx(stats.ttest_rel(remosaic, direct).confidence_interval())
    assert results["verdict"][0].startswith(f"mine.safetensors beats {LABEL}")
    side = results["sides"]["mine.safetensors"]
    assert side["against_noise"] == sorted(side["against_noise"], reverse=True)
    assert side["peak_megabytes"] > 50
    noise = results["remosaic_noise"]
    sensor, remosaicked = (
        max(abs(noise[n]["lag_1"]), abs(noise[n]["lag_2"])) for n in list(noise)[:2]
    )
    assert sensor < 0.01 < remosaicked


def test_results_can_be_traced_and_joined_but_name_no_folder(out, results):
    assert (results["version"], results["seed"]) == (version("isp"), 7)
    side = results["sides"][LABEL]
    (demosaic,) = (stage["demosaic"] for stage in side["settings"] if "demosaic" in stage)
    assert (
        demosaic.items() >= {"model": "mine.safetensors", "denoise": 1, "precision": "auto"}.items()
    )
    assert list(side["files"]) == ["mine.safetensors"]
    with (out / "results.csv").open(newline="") as file:
        row = next(csv.DictReader(file))
    wanted = {"cfa": "qxq:RGGB", "shot_noise": "0.001", "model": "mine.safetensors", "seed": "7"}
    assert row.items() >= (wanted | {"picture": f"'{HOSTILE}", "precision": "int8"}).items()
    for path in out.glob("re*"):
        assert "private" not in path.read_text(encoding="utf-8")


def test_the_page_needs_nothing_else_and_each_plot_explains_itself(out):
    page = (out / "report.html").read_text(encoding="utf-8")
    assert not re.search(r"""(src|href)="(?!data:)|https?:""", re.sub(r"base64,[^\"]*", "", page))
    drawn = [b64decode(data).decode() for data in re.findall(r'svg\+xml;base64,([^"]*)', page)]
    for plot, axis in zip(drawn, ["shot noise", "seconds a picture"], strict=True):
        for text in axis, "PSNR, dB", "(higher is better)", "mine.safetensors", "$Ours^$ &lt;b&gt;":
            assert text in plot
        for colour in plots.COLOURS[:2]:
            assert f"stroke: {colour}" in plot
            assert f"background: {colour}" in page


@pytest.mark.parametrize("device", DEVICES)
def test_the_report_in_a_browser(out, browser, device):
    page, errors = browser.new_page(**DEVICES[device]), []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto((out / "report.html").as_uri())

    def pixels(canvas):
        return page.locator(f"#{canvas}").evaluate("canvas => canvas.toDataURL()")

    def changes(canvas, act):
        before = pixels(canvas)
        act()
        return pixels(canvas) != before

    def middle():
        page.locator("#wiped").evaluate("canvas => canvas.scrollIntoView({block: 'center'})")
        box = page.locator("#wiped").bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def drag(across, down):
        x, y = middle()
        if device == "desktop":
            page.mouse.move(x, y)
            page.mouse.down()
            page.mouse.move(x + across, y + down)
            return page.mouse.up()
        session = page.context.new_cdp_session(page)
        for kind, share in ("Start", 0), ("Move", 0.3), ("Move", 0.6), ("Move", 1), ("End", None):
            points = [] if share is None else [{"x": x + share * across, "y": y + share * down}]
            session.send(
                "Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points}
            )
        return None

    assert page.title() == f"mine.safetensors against {LABEL}"
    page.locator("summary").first.click()
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    on_inputs, simulated = (page.inner_text(part) for part in ("#on-inputs", "#simulated"))
    assert ("MTF50" in on_inputs, "MTF50" in simulated) == (False, True)
    assert on_inputs.count("is better") == page.locator("#on-inputs .values").count() > 4
    assert changes("wiped", lambda: page.fill("#wipe", "0"))
    assert pixels("first") != pixels("second")
    assert pixels("first-error") != pixels("second-error")
    assert changes("second", lambda: page.select_option("#zoom", "8"))
    assert changes("second-error", lambda: drag(60, 0))
    assert changes("first", lambda: page.select_option("#picture", index=1))
    page.select_option("#right", index=0)
    assert pixels("first") == pixels("second")
    if device == "phone":
        page.check("#hold")
        assert changes("first", lambda: drag(0, -90))
        page.uncheck("#hold")
        middle()
        before = page.evaluate("scrollY")
        drag(0, -90)
        page.wait_for_function("before => scrollY > before", arg=before)
    assert not errors
