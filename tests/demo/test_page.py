"""The page in Chromium at the size of a phone."""

import re
import shutil

import pytest

import bitfinch
from bitfinch_demo import BASE_MODEL
from tests.demo.rig import PHONE, Server, chromium, move, wait_for
from tests.support import need, need_module

NAME = "<img src=x onerror=a()> 🚲"
LOW_TARGETS = """[...document.querySelectorAll("button, select")]
  .filter(one => one.offsetHeight && one.offsetHeight < 44).map(one => one.textContent)"""


@pytest.fixture(scope="module")
def expect():
    need_module("waitress")
    expect = need_module("playwright.sync_api").expect
    expect.set_options(timeout=30_000)
    return expect


@pytest.fixture(scope="module")
def browser(expect):
    need(shutil.which("chromium"), "the program chromium")
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """It fails on a script's error, or on a request to anywhere else."""
    faults = []
    with browser.new_context(**PHONE) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("request", lambda request: "://127.0.0.1:" in request.url or faults.append(request.url))
        yield page
    assert not faults


def tap(page, name):
    page.get_by_role("button", name=name, exact=True).tap()


def test_the_whole_story(page, expect, tmp_path):
    answer, activity, toast, examples = (page.locator(f"#{id}") for id in ("answer", "activity", "toast", "examples"))
    with Server(tmp_path, "--source", "browser") as server:
        page.goto(server.address)
        expect(activity).to_have_text("No motion yet")
        expect(page.locator("#right")).to_be_disabled()
        move(page, "walking")
        expect(activity).to_have_text("walking")
        for button, news in [("Right", "Learned: walking"), ("Wrong", "Learned: not walking")]:
            tap(page, button)
            expect(toast).to_have_text(news)
        tap(page, "Undo")
        expect(toast).to_have_text("Undone: not walking")
        tap(page, "upstairs")
        expect(toast).to_have_text("Learned: upstairs")
        tap(page, "Undo")
        expect(examples).to_have_text("1")

        tap(page, "Add an activity")
        page.get_by_label("A new activity").fill(NAME)
        tap(page, "Start")
        expect(page.locator("#recording-title")).to_have_text(f"Get ready for {NAME}")
        move(page, "cycling")
        expect(page.locator("#countdown")).to_have_text(re.compile(r"^1[5-8]$"))
        tap(page, "Stop and learn")
        expect(toast).to_contain_text(f"Learned: {NAME}, from")
        expect(answer).to_contain_text(NAME)

        tap(page, "Timeline")
        page.locator("#stretches button", has_text=f"{NAME} ✓").tap()
        page.get_by_label("To", exact=False).last.press("End")
        tap(page, NAME)
        expect(page.locator("#chosen")).to_contain_text("Tap a stretch")
        tap(page, "Progress")
        expect(page.locator("#base-score")).to_have_text("33%")  # only the first of three lessons
        score = page.locator("#own-score").text_content()
        assert 50 < int(score.rstrip("%")) <= 67  # and the new activity the second time
        for timing in ("#inference", "#learning"):
            expect(page.locator(timing)).to_contain_text(" ms")
        with page.expect_download() as download:
            tap(page, "Download model")
        assert NAME in bitfinch.load(download.value.path()).labels
        assert page.locator("img").count() == 1  # the icon

        learned = examples.text_content()
        server.process.kill()
        expect(page.locator("#offline")).to_contain_text("has stopped")

    with Server(tmp_path, "--source", "browser") as server:
        page.goto(server.address)
        move(page, "cycling")
        expect(answer).to_contain_text(NAME)
        expect(examples).to_have_text(learned)
        tap(page, "Progress")
        expect(page.locator("#own-score")).to_have_text(score)
        tap(page, "Reset")
        tap(page, "Erase")
        expect(examples).to_have_text("0")
        expect(answer).not_to_contain_text(NAME)
    assert (server.process.returncode, len(server.remarks.splitlines())) == (0, 1)


def test_without_the_app_it_says_what_to_install_and_takes_chromiums_own_sensors(page, expect, termux, tmp_path):
    termux.set(has_app=False)
    devices = page.context.new_cdp_session(page)
    readings = {"accelerometer": (1, -2, 9), "linear-acceleration": (0, 0, 0), "gyroscope": (0.5, -1, 2)}
    for kind, values in readings.items():
        devices.send("Emulation.setSensorOverrideEnabled", {"enabled": True, "type": kind})
        reading = {"xyz": dict(zip("xyz", values, strict=True))}
        devices.send("Emulation.setSensorOverrideReadings", {"type": kind, "reading": reading})
    with Server(tmp_path / "state", environment=termux.environment) as server:
        page.goto(server.address)
        expect(page.locator("#problem")).to_contain_text("pkg install termux-api")
        expect(page.locator("#source")).to_contain_text("Browser sensors")
        tap(page, "Right")
        expect(page.locator("#examples")).to_have_text("1")
    assert "Termux:API app" in server.remarks
    assert not termux.calls("wake-lock")
    wait_for(lambda: not termux.running())
    with bitfinch.Learner(bitfinch.load(BASE_MODEL), tmp_path / "state" / "phone.profile") as learner:
        (feedback,) = learner
    assert feedback.row[-1] == pytest.approx([1, -2, 9, 0.5, -1, 2], abs=0.01)


def test_the_simulator_is_labelled_and_the_page_fits_a_small_phone(page, expect, tmp_path):
    page.set_viewport_size({"width": 320, "height": 568})
    with Server(tmp_path) as server:
        page.goto(server.address)
        page.get_by_label("Simulated").select_option("jogging")
        wait_for(lambda: server.ask()["simulator"]["doing"] == "jogging")
        for tab in ("Timeline", "Progress", "Live", "I am about to…"):
            tap(page, tab)
            assert page.evaluate(LOW_TARGETS) == []
            assert page.evaluate("document.querySelector('main').scrollWidth") == 320
        tap(page.locator("#planning"), "walking")
        tap(page, "Discard")
        expect(page.locator("#recording")).to_be_hidden()
        assert server.ask()["recording"] is None
        page.goto(server.address + "old")
        expect(page.locator("#offline")).to_contain_text("out of date")
    assert [path.name for path in tmp_path.glob("*.profile")] == ["simulator.profile"]
