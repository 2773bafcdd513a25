"""What a review costs, on synthetic drives: python tools/studies/review_study.py FOLDER [STUDY...]

`page` reviews twenty short drives with logs, draws the README's picture, and opens a page of many events. `again` times
a second run with another warning time against a fresh one, and compares the memory that one minute and ten take.
`drawing` times `detect` with and without its annotated video. All times are processor seconds, on one thread.
"""

import argparse
import math
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import av
import numpy as np

from peddet.compute import threads
from peddet.report.review_folder import ReviewFolder
from peddet.road.camera import Camera, as_toml
from peddet.training.synthetic import drives

MANY = 2000  # events
RATE = 10  # frames a second
PICTURE = Path(__file__).parents[2] / "docs" / "images" / "review.png"


def camera_of(width: int, height: int) -> Camera:
    return Camera(height=1.2, focal_length=750 * width / 640, pitch=1.0, size=(width, height))


def write_video(path: Path, images: Iterable[np.ndarray], camera: Camera) -> None:
    assert camera.size is not None
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "superfast", "crf": "20", "g": "30"})
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        (encoder.width, encoder.height), encoder.thread_count = camera.size, 1
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="gray")))
        container.mux(stream.encode(None))


def filmed(drive: drives.Drive, seconds: float) -> Iterator[np.ndarray]:
    return (drive.image(frame / RATE) for frame in range(round(seconds * RATE)))


def meeting(kind: str, speed: float, seed: int, camera: Camera, lead: float) -> drives.Drive:
    """An encounter that begins after `lead` seconds, with a few people on the pavements."""
    drive = drives.encounter(kind, speed, seed).drive
    origin, heading = drive.pose(lead)
    (person,) = drive.people
    start = origin + heading * (person.place - lead * person.velocity)
    person = replace(person, place=start, velocity=heading * person.velocity, stops_at=person.stops_at + lead)
    fixtures = [replace(fixture, place=origin + heading * fixture.place) for fixture in drive.fixtures]
    others = [] if drive.yaw_rate else drives.ordinary_drive(seed, camera, lead).people[::2]
    return replace(drive, camera=camera, people=[person, *others], fixtures=fixtures)


def peddet(folder: Path, *arguments: object) -> tuple[float, float]:
    """The command's processor seconds, and its peak memory in MB."""
    child = subprocess.Popen([sys.executable, "-m", "peddet", *map(str, arguments), "--threads", "1"], cwd=folder)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit("the command failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def page(folder: Path) -> None:
    from playwright.sync_api import sync_playwright

    camera = camera_of(320, 256)
    collisions = (*drives.COLLISIONS, *drives.HARDER_COLLISIONS)
    kinds = (*collisions, *drives.HARMLESS, *drives.HARDER_HARMLESS)
    for number in range(20):
        path = folder / "drives" / f"synthetic-{number + 1:02d}.mp4"
        kind = kinds[number % len(kinds)]
        lead = 1 + number % 4
        drive = meeting(kind, 6 + number % 3, number, camera, lead)
        if not path.exists():
            images = list(filmed(drive, lead + (2.8 if kind in collisions else 4)))
            if number % 7 == 5:  # the camera sticks
                images += images[-1:] * RATE
            write_video(path, images, camera)
        rows = (f"{step / 10},{3.6 * drive.speed:.1f},{drive.yaw_rate:.3f}\n" for step in range(100))
        path.with_suffix(".csv").write_text("time,speed_kmh,yaw_rate\n" + "".join(rows))
    (folder / "car.toml").write_text(as_toml(camera))
    peddet(folder, "review", "drives", "--camera", "car.toml", "-o", "synthetic-drives")

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1280, "height": 750})
        tab.goto((folder / "synthetic-drives" / "index.html").as_uri())
        tab.add_style_tag(content="#drives { max-height: 7.2rem }")
        tab.wait_for_function("() => document.querySelector('video').readyState >= 2")
        tab.evaluate("() => Object.assign(document.querySelector('video'), { currentTime: 2.2 }).pause()")
        tab.wait_for_timeout(1000)
        tab.screenshot(path=PICTURE, full_page=True)
        print(
            f"a page of {MANY:,} events takes the browser {opening_seconds(browser, folder / 'synthetic-drives'):.2f} s"
        )


def opening_seconds(browser: Any, review: Path) -> float:
    """The processor time of the page's own process, for the review's events many times over."""
    drives = [drive for drive in ReviewFolder(review).drives() if drive.result.moments]
    for drive in drives:
        drive.result.moments = (drive.result.moments * MANY)[: math.ceil(MANY / len(drives))]
    crowded = ReviewFolder(review.with_name("crowded"))
    shutil.copytree(review / "clips", crowded.path / "clips", dirs_exist_ok=True)
    crowded.publish(drives, {}, warns=True)
    tab = browser.new_page()
    tab.goto(crowded.page.as_uri())
    tab.evaluate("() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")  # it has been painted
    session = tab.context.new_cdp_session(tab)
    session.send("Performance.enable")
    return next(
        one["value"] for one in session.send("Performance.getMetrics")["metrics"] if one["name"] == "ProcessTime"
    )


def long_drive(minutes: int, camera: Camera) -> Iterator[np.ndarray]:
    """Ordinary streets, with someone in the way once a minute."""
    for minute in range(minutes):
        yield from filmed(meeting(drives.COLLISIONS[minute % 2], 5, minute, camera, lead=7.2), 10)
        for street in range(5):
            yield from filmed(drives.ordinary_drive(10 * minute + street, camera, 10), 10)


def again(folder: Path, size: tuple[int, int]) -> None:
    camera = camera_of(*size)
    (folder / "long.toml").write_text(as_toml(camera))
    costs = {}
    for minutes in (1, 10):
        name = f"{minutes}-minutes-{size[0]}"
        if not (folder / f"{name}.mp4").exists():
            write_video(folder / f"{name}.mp4", long_drive(minutes, camera), camera)
        shutil.rmtree(folder / name, ignore_errors=True)
        costs[minutes] = peddet(folder, "review", f"{name}.mp4", "--camera", "long.toml", "-o", name)
        stored = sum(file.stat().st_size for file in (folder / name).rglob("*.npz")) / (60 * minutes * RATE)
        print(
            f"{minutes} min: {costs[minutes][0]:.1f} s, {costs[minutes][1]:.0f} MB, {stored / 1e3:.1f} kB a frame kept"
        )

    other = ("review", f"{name}.mp4", "--camera", "long.toml", "--warn-time", 3, "-o")
    shutil.rmtree(folder / "fresh", ignore_errors=True)
    second, fresh = peddet(folder, *other, name)[0], peddet(folder, *other, "fresh")[0]
    are_equal = (folder / name / "events.csv").read_bytes() == (folder / "fresh" / "events.csv").read_bytes()
    print(
        f"second run {second:.1f} s, fresh {fresh:.1f} s: {fresh / second:.1f} times as fast; same events: {are_equal}"
    )


def drawing(folder: Path) -> None:
    camera = camera_of(640, 512)
    if not (folder / "street.mp4").exists():
        write_video(folder / "street.mp4", filmed(drives.ordinary_drive(0, camera, 60), 60), camera)
    rounds = [[peddet(folder, "detect", "street.mp4", *more)[0] for more in ((), ("-o", "a.jsonl"))] for _ in range(2)]
    drawn, plain = np.min(rounds, axis=0)
    print(f"with the video {drawn:.1f} s, JSON Lines alone {plain:.1f} s: {drawn / plain:.2f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the drives are kept between runs")
    parser.add_argument("studies", nargs="*", default=["page", "again", "drawing"])
    parser.add_argument("--size", type=int, nargs=2, default=(160, 120), help="of the frames of `again`")
    given = parser.parse_args()
    folder = given.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    studies = {"page": lambda: page(folder), "drawing": lambda: drawing(folder)}
    studies["again"] = lambda: again(folder, tuple(given.size))
    for name in given.studies:
        studies[name]()


if __name__ == "__main__":
    with threads.limited():
        main()
