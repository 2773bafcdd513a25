"""The review's page in a real browser, used as a reader would."""

import csv
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import chi2

from peddet.output.video import video_writer
from peddet.report.review_folder import Drive, Result, ReviewFolder
from peddet.streaming.moments import Moment

playwright = pytest.importorskip("playwright.sync_api")
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not BROWSER, reason="needs Chromium")

MARKUP = """=<img src=x onerror="document.title='ran'"></script><b>&amp; a, 'b'.mp4"""


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as running:
        yield running.chromium.launch(executable_path=BROWSER)


@pytest.fixture
def tab(browser):
    errors = []
    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors


def moment(kind, name, start, track=None, **measures):
    series = [[start + step / 2, 20 - 3 * step, 3 - step / 2] for step in range(5)] if track else []
    return Moment(kind, name, start, start + 1, track, **measures, clip="clips/a.mp4", clip_start=start, series=series)


def drive(name, moments, **more):
    result = Result(frames=9, seconds=3600, sound_seconds=2700, people=40, moments=moments, **more)
    return Drive(name, name, [], result=result)


def two_drives(later=0.0):
    first = [moment("warning", "a.mp4", 100 * k + later, k, least_ttc=k / 2, distance=9, ttc=2) for k in (3, 1, 2)]
    second = [moment("near-miss", MARKUP, 5, 1, least_ttc=0.1, clearance=0.4), moment("frozen", MARKUP, 570)]
    second.append(moment("warning", MARKUP, 90, 2, least_ttc=1.9))
    return [drive("a.mp4", first), drive(MARKUP, second, problems=[f"{MARKUP}: cut short"], notes=[f"x: {MARKUP}"])]


def published(folder, drives):
    with video_writer(folder / "clips" / "a.mp4") as add:
        for step in range(20):
            add(np.full((128, 210, 3), 10 * step, np.uint8), step / 10)
    ReviewFolder(folder).publish(drives, {"camera": MARKUP}, warns=True)
    return (folder / "index.html").as_uri()


def column(tab, number):
    return tab.locator(f"tbody td:nth-child({number})").all_text_contents()


def test_a_reader_plays_the_clip_of_a_real_review_that_was_sent_on(tab, cli, repository):
    cli("review", repository / "sample_data" / "synthetic-street.mp4", "-m", "classic", "--end", 1, "--threads", 1)
    shutil.rmtree("review/drives")
    tab.goto((Path("review").rename("sent #1").resolve() / "index.html").as_uri())
    tab.wait_for_function("() => document.querySelector('video').currentTime > 0.2")
    assert tab.evaluate("() => document.querySelector('video').videoWidth") == 640
    assert column(tab, 1) == ["Person"] * 3 and tab.text_content("#people") == "3"


def test_marks_survive_a_reload_and_give_the_rate_with_its_interval(tab, tmp_path):
    tab.goto(published(tmp_path, two_drives()))
    totals = [tab.text_content(f"#{name}") for name in ("hours", "sound", "people", "rate", "false")]
    assert totals == ["2.00", "1.50", "80", "2.67", "–"]  # noqa: RUF001
    for key in "nyn":
        tab.keyboard.press(key)
    assert tab.text_content("#false") == "at least 1.33" and "1 of 4 still unmarked" in tab.text_content("#false-note")
    assert f"to {chi2.ppf(0.975, 2 * 3 + 2) / 2 / 1.5:.2f}" in tab.text_content("#false-note")  # that one may be false
    for key in "nn":  # the last warning, and a near miss, which is no false warning
        tab.keyboard.press(key)
    tab.reload()
    assert column(tab, 7) == ["needless", "needed", "needless", "needless", "needless", ""]
    low, high = chi2.ppf([0.025, 0.975], [2 * 3, 2 * 3 + 2]) / 2 / 1.5
    assert tab.text_content("#false") == "2.00" and f"{low:.2f} to {high:.2f}" in tab.text_content("#false-note")

    with tab.expect_download() as saving:
        tab.click("#save")
    with saving.value.path().open() as file:
        rows = [(row["source"], row["start"], row["mark"]) for row in csv.DictReader(file)]
    assert ("a.mp4", "200", "needed") in rows and (f"./{MARKUP}", "90", "needless") in rows and len(rows) == 6

    tab.evaluate("() => localStorage.clear()")  # a colleague's browser, and warnings that begin a little later
    tab.goto(published(tmp_path, two_drives(later=0.5)))
    assert not any(column(tab, 7))
    tab.set_input_files("#file", saving.value.path())
    tab.wait_for_function("() => document.getElementById('false').textContent === '2.00'")
    tab.keyboard.press("u")
    tab.reload()
    assert column(tab, 7) == ["", "needed", "needless", "needless", "needless", ""]


@pytest.mark.parametrize("width", [1280, 420])
def test_events_sort_and_filter_fit_the_screen_and_names_stay_text(tab, tmp_path, width):
    tab.set_viewport_size({"width": width, "height": 800})
    tab.goto(published(tmp_path, two_drives()))
    assert column(tab, 3) == ["1:40.0", "3:20.0", "5:00.0", "1:30.0", "0:05.0", "9:30.0"]
    assert tab.locator("#curves path").first.get_attribute("d").count("L") == 4
    tab.get_by_role("button", name="Time", exact=True).click()
    assert column(tab, 3) == sorted(column(tab, 3))
    tab.select_option("#kind", "warning")
    tab.fill("#search", "<IMG")
    assert column(tab, 3) == ["1:30.0"] and tab.text_content("#where") == f"{MARKUP} at 1:30.0"
    tab.click(".timeline .fault")
    assert tab.text_content("#title") == "Frozen" and len(column(tab, 1)) == 6
    assert tab.locator("img").count() == 0 and tab.title().startswith("peddet review")
    assert tab.evaluate("() => document.documentElement.scrollWidth") <= width


def test_thousands_of_events_can_all_be_reached_and_none_is_no_error(tab, tmp_path):
    many = [moment("warning", "a.mp4", step, step + 1, least_ttc=step / 1000) for step in range(2000)]
    tab.goto(published(tmp_path, [drive("a.mp4", many)]))
    assert tab.text_content("#count") == "1 of 2,000"
    tab.locator(".timeline i").last.dispatch_event("click")
    assert tab.text_content("#count") == "2,000 of 2,000" and column(tab, 3)[-1] == "33:19.0"

    tab.goto(published(tmp_path, [drive("a.mp4", []), replace(drive("b.mp4", []), result=Result())]))
    assert tab.text_content("#empty") == "There are no events."
    assert f"0 to {chi2.ppf(0.975, 2) / 2 / 0.75:.2f}" in tab.text_content("#false-note")
