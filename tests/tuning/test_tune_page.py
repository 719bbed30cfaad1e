"""`isp tune` from end to end: its own process, and a user's clicks in Chromium."""

import json
import os
import re
import shutil
import subprocess
import sys
from base64 import b64decode
from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import plugins
from sensors import SHAPE, Sensor, board

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
expect.set_options(timeout=60_000)

ISP = [sys.executable, "-c", "from isp.cli.main import main; main()"]
PIPELINE = """\
# For the lab's camera
stages:
  - black_level: {black: 256}  # measured <b>cold</b>
  - white_balance
  - demosaic:
      method: lmmse  # quick
  - ccm
  - saturation
  - exposure
  - gamma
"""


class Session:
    def __init__(self, page, how):
        self.page, self.how = page, how

    def field(self, name):
        return self.page.locator(f'[id="{name}"]')

    def type(self, name, text):
        self.field(name).fill(text)
        self.field(name).press("Enter")

    def picture(self):
        """The canvas, once it is up to date, cut to the picture."""
        expect(self.field("quality")).to_have_text(re.compile("exact|not up"))
        assert not self.field("error").text_content()
        url = self.field("picture").evaluate("canvas => canvas.toDataURL()")
        image = Image.open(BytesIO(b64decode(url.partition(",")[2])))
        self.box = image.getbbox()
        return np.asarray(image.crop(self.box))[..., :3].astype(int)

    def place(self, x, y):
        """Where a pixel of the picture is on the page, at 100%."""
        canvas = self.field("picture").bounding_box()
        return canvas["x"] + self.box[0] + x + 0.5, canvas["y"] + self.box[1] + y + 0.5

    def drag(self, locator, x, y):
        locator.hover()
        self.page.mouse.down()
        self.page.mouse.move(x, y, steps=2)
        self.page.mouse.up()


@pytest.fixture(scope="module")
def tuning(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tune")
    Sensor("quad", folder).shoot("chart", board()[0])
    (folder / "mine.yaml").write_text(PIPELINE)
    (folder / "camera.yaml").write_text("{cfa: quad, white_level: 4095}")
    (about := folder / "sample-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: sample\nVersion: 1\n")
    (about / "entry_points.txt").write_text(
        "[isp.stages]\nsaturation = isp_example_plugin:Saturation"
    )
    paths = {"PYTHONPATH": os.pathsep.join(map(str, [folder, plugins.SAMPLE]))}
    how = {"cwd": folder, "env": os.environ | paths}
    command = [*ISP, "tune", "chart.npy", "--pipeline", "mine.yaml", "--camera", "camera.yaml"]
    with (
        subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE, **how) as process,
        sync_playwright() as playwright,
    ):
        try:
            url = json.loads(process.stdout.readline())["url"]
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            yield browser, url, how
        finally:
            process.terminate()


@pytest.fixture
def user(tuning):
    browser, url, how = tuning
    page, faults = browser.new_page(viewport={"width": 1300, "height": 800}), []
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: "than or equal" in str(error) or faults.append(error))
    page.on("request", lambda r: r.url.startswith(url.partition("#")[0]) or faults.append(r.url))
    page.goto(url)
    page.click("#actual")
    yield Session(page, how)
    page.close()
    assert not faults


def test_looking(user):
    page, whole = user.page, user.picture()
    page.mouse.move(*(pointer := user.place(100, 80)))
    expect(user.field("pixel")).to_contain_text("(100, 80) display-encoded RGB")
    shown, code = re.search(
        r"RGB: (.*) · raw \(100, 80\) R: (\d+)", user.field("pixel").inner_text()
    ).groups()
    assert abs(255 * np.array(json.loads(f"[{shown}]")).clip(0, 1) - whole[80, 100]).max() < 0.6
    assert int(code) == np.load(user.how["cwd"] / "chart.npy")[80, 100]

    page.select_option("#until", label="after black_level")
    assert ((user.picture() > 0).sum(2) <= 1).all()
    page.select_option("#until", label="the result")

    page.mouse.wheel(0, -720)
    expect(user.field("zoom")).to_have_text("800%")
    before = user.picture()
    page.mouse.down()
    page.mouse.move(*np.add(pointer, (40, 0)), steps=2)
    page.mouse.up()
    moved = user.picture()
    assert abs(moved[:, 40:] - before[:, :-40]).max() <= 1
    assert np.count_nonzero(np.diff(moved, axis=1).any((0, 2))) <= moved.shape[1] // 8 + 1

    page.click("#actual")
    user.type("exposure.stops", "4")
    expect(user.field("clipped")).not_to_contain_text(" 0.00% at white")
    white = user.picture().max(2) == 255
    expect(user.field("clipped")).to_contain_text(f"{white.mean():.2%} at white")
    page.click("#clipping")
    assert (user.picture()[white] == [255, 0, 0]).all()


def test_a_late_answer_does_not_replace_a_newer_view(user):
    page, held = user.page, []

    def refines(request):
        return request.post_data_json.get("refine")

    def hold(route):
        held.append(route) if refines(route.request) else route.continue_()

    user.picture()
    page.route("**/api/view", hold)
    with page.expect_request(refines):
        user.type("demosaic.denoise", "0.25")
    with page.expect_request(refines):
        page.click("#fit")
    while len(held) < 2:  # a request is announced before it is routed
        page.wait_for_timeout(10)
    old, new = held
    old.continue_()
    if response := old.request.response():
        response.finished()
    new.continue_()
    assert user.picture().shape[1] > SHAPE[1]


def test_comparing_and_undoing(user):
    page, first = user.page, user.picture()
    page.click("#stage-saturation summary span")
    page.get_by_label("saturation.amount slider").fill("0")
    grey = user.picture()
    assert np.ptp(grey, axis=2).max() <= 1 < np.ptp(first, axis=2).max()

    page.click("#wipe")
    user.drag(user.field("divider"), *user.place(150, 0))
    wiped = user.picture()
    assert (wiped[:, :148] == first[:, :148]).all()
    assert (wiped[:, 152:] == grey[:, 152:]).all()
    page.click("#wipe")

    user.type("exposure.stops", "99")
    expect(user.field("error")).to_contain_text("exposure.stops")
    page.click("#undo")
    expect(user.field("error")).to_be_hidden()
    page.keyboard.press("Control+z")
    assert (user.picture() == first).all()
    page.click("#redo")
    assert (user.picture() == grey).all()

    user.field("demosaic.method").select_option(label="unified")
    expect(user.field("demosaic.model")).to_be_visible()


def test_tuning_colour_and_saving(user):
    page, (_, corners) = user.page, board()
    user.picture()
    x, y = (0.6 * np.array(corners[3]) + 0.4 * np.array(corners[2])) * 7 / 8 + (
        0.6 * np.array(corners[0]) + 0.4 * np.array(corners[1])
    ) / 8
    page.click("#picker")
    page.mouse.click(*user.place(x, y))
    expect(user.field("white_balance.gains")).not_to_be_empty()
    expect(user.field("picker")).to_have_attribute("aria-pressed", "false")
    assert np.ptp(user.picture()[int(y) - 4 : int(y) + 4, int(x) - 4 : int(x) + 4].mean((0, 1))) < 2

    page.click("#chart")
    for handle, corner in zip(page.locator(".corner").all(), corners):
        user.drag(handle, *user.place(*corner))
    page.click("#fit-chart")
    expect(user.field("chart-result")).to_contain_text("CIEDE2000")
    assert float(re.search(r"mean ([\d.]+)", user.field("chart-result").inner_text())[1]) < 2
    page.click("#chart")

    page.select_option("#add", "sharpen")
    expect(user.field("stage-sharpen")).to_be_visible()
    page.get_by_label("use saturation").uncheck()
    user.type("demosaic.denoise", "{by_gain: {1: 0.5, 8: 1}}")
    expect(user.field("notices")).to_contain_text("gain is unknown")
    shown = user.picture()
    page.click("#save")
    expect(user.field("message")).to_have_text("saved mine.yaml")

    saved = (user.how["cwd"] / "mine.yaml").read_text()
    assert re.findall("#.*", saved) == re.findall("#.*", PIPELINE)
    run = [*ISP, "run", "mine.yaml", "chart.npy", "--camera", "camera.yaml", "-o", "out.png"]
    subprocess.run(run, check=True, **user.how)
    assert abs(np.asarray(Image.open(user.how["cwd"] / "out.png")) - shown).max() <= 1
