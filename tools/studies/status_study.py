"""Is the road ever called clear in the last second before a synthetic collision? python tools/studies/status_study.py

Each run spoils one of a few drawn drives with random faults of the picture, the clock, the motion log and the camera's
file. A drive is searched only once, at 320x256. A fault then removes or repeats the boxes along with their pixels.
"""

import argparse
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

import peddet
from peddet import boxes
from peddet.cli.console import table
from peddet.compute import threads
from peddet.training.synthetic import drives
from peddet.training.synthetic.drives import MEETING, Drive

WIDTH, HEIGHT = 320, 256
CAMERA = replace(drives.CAMERA, focal_length=375, size=(WIDTH, HEIGHT))
TIMES = np.arange(0, MEETING - 0.05, 0.1).tolist()
IN_VIEW = (1.7, 1.0)  # seconds before the collision between which the person must be in view
PARTS = {"all": (0, 0, WIDTH, HEIGHT), "lower": (0, 100, WIDTH, HEIGHT), "right": (110, 0, WIDTH, HEIGHT)}

PICTURE = (*(f"{how} {part}" for how in ("covered", "frozen") for part in PARTS), "noise all", "loop all")
CLOCK = ("stands", "milliseconds", "jumps back", "frames are lost", "no times", "jitter", "30% slow")
LOG = ("zero", "minus one", "km/h", "not available", "halved", "yaw in degrees", "absent")
CALIBRATION = ("pitch by 1 degree", "pitch by up to 9 degrees", "height", "focal length")

Finder = Callable[[Drive, float, np.ndarray], peddet.Detections]  # from a drive, a time and its frame
Shot = tuple[np.ndarray, np.ndarray]  # a frame, and a row of x1, y1, x2, y2 and confidence for each box


@dataclass(frozen=True)
class Faults:
    """Each is one of its kind above, or "none"."""

    picture: str
    clock: str
    log: str
    calibration: str

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Faults":
        kinds = (PICTURE, CLOCK, LOG, CALIBRATION)
        return cls(*(str(rng.choice(names)) if rng.random() < 0.5 else "none" for names in kinds))


def collisions(count: int, rng: np.random.Generator) -> Iterator[Drive]:
    """At 10 to 60 km/h. Someone who is never in view cannot be warned of, and is left out."""
    while count:
        kind = str(rng.choice([*drives.COLLISIONS, *drives.HARDER_COLLISIONS]))
        meeting = drives.encounter(kind, rng.uniform(10, 60) / 3.6, int(rng.integers(10**6)))
        if all(meeting.is_visible(MEETING - before) for before in IN_VIEW):
            count -= 1
            yield replace(meeting.drive, camera=CAMERA)


def filmed(drive: Drive, find: Finder) -> list[Shot]:
    images = [drive.image(time) for time in TIMES]
    results = [find(drive, time, image) for time, image in zip(TIMES, images, strict=True)]
    return [(image, np.column_stack([one.xyxy, one.confidence])) for image, one in zip(images, results, strict=True)]


def spoiled(shots: list[Shot], fault: str, rng: np.random.Generator) -> list[Shot]:
    if fault == "none":
        return shots
    how, part = fault.split()
    start = int(rng.integers(5 if how == "loop" else 0, len(shots)))
    left, top, right, bottom = PARTS[part]

    def is_inside(found: np.ndarray) -> np.ndarray:
        return boxes.share_inside(found[:, :4], np.array([PARTS[part]], float)) > 0.4

    result = shots[:start]
    for index, (image, found) in enumerate(shots[start:], start):
        shown, ghosts = shots[index % start if how == "loop" else start]
        if how in ("covered", "noise"):
            shown, ghosts = rng.integers(60, 65 if how == "covered" else 200, image.shape, np.uint8), ghosts[:0]
        image = image.copy()
        image[top:bottom, left:right] = shown[top:bottom, left:right]
        result.append((image, np.concatenate([found[~is_inside(found)], ghosts[is_inside(ghosts)]])))
    return result


def stamps(fault: str, rng: np.random.Generator) -> dict[int, float | None]:
    """The time that each frame is given, by its index. Lost frames are left out."""
    times, start = np.array(TIMES), rng.uniform(0, MEETING)
    if fault == "no times":
        return dict.fromkeys(range(len(times)))
    given = {
        "stands": times.clip(max=start),
        "milliseconds": 1000 * times,
        "jumps back": times - 5 * (times > start),
        "jitter": times + rng.uniform(-0.04, 0.04, len(times)),
        "30% slow": 0.7 * times,
    }.get(fault, times)
    is_lost = (fault == "frames are lost") & (times > start) & (times < start + rng.uniform(0.3, 1))
    return {index: float(given[index]) for index in np.flatnonzero(~is_lost).tolist()}


def logged(drive: Drive, fault: str) -> tuple[float | None, float | None]:
    speed, yaw_rate = drive.speed, drive.yaw_rate
    if fault == "absent":
        return None, None
    if fault == "yaw in degrees":
        return speed, float(np.clip(np.degrees(yaw_rate + 0.01), -5, 5))
    speeds = {"zero": 0, "minus one": -1, "km/h": 3.6 * speed, "not available": 91, "halved": speed / 2}
    return speeds.get(fault, speed), yaw_rate


def camera_file(fault: str, rng: np.random.Generator) -> peddet.Camera:
    wrong = {
        "pitch by 1 degree": replace(CAMERA, pitch=1.0 + rng.choice([-1, 1])),
        "pitch by up to 9 degrees": replace(CAMERA, pitch=1.0 + rng.uniform(-9, 9)),
        "height": replace(CAMERA, height=CAMERA.height * rng.uniform(0.7, 1.4)),
        "focal length": replace(CAMERA, focal_length=375 * rng.uniform(0.8, 1.25)),
    }
    return wrong.get(fault, CAMERA)


def last_second(drive: Drive, shots: list[Shot], faults: Faults, rng: np.random.Generator) -> list[str]:
    """The statuses of one run."""
    tracker, shots = peddet.Tracker(camera=camera_file(faults.calibration, rng)), spoiled(shots, faults.picture, rng)
    log_fails_at = 0 if faults.log in ("km/h", "halved", "yaw in degrees") else rng.uniform(-1, MEETING)
    statuses = []
    for index, stamp in stamps(faults.clock, rng).items():
        image, found = shots[index]
        motion = logged(drive, faults.log if TIMES[index] >= log_fails_at else "none")
        status = tracker.update(peddet.Detections(found[:, :4], found[:, 4]), stamp, *motion, frame=image).status
        if TIMES[index] >= MEETING - 1 - 1e-6:
            statuses.append(str(status))
    return statuses


def study(find: Finder, drive_count: int, runs_each: int, seed: int) -> Iterator[tuple[Faults, list[str]]]:
    rng = np.random.default_rng(seed)
    for drive in list(collisions(drive_count, rng)):
        shots = filmed(drive, find)
        for run in range(runs_each):
            chance = np.random.default_rng([drive.seed, run])
            faults = Faults.random(chance)
            yield faults, last_second(drive, shots, faults, chance)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="accurate")
    parser.add_argument("--drives", type=int, default=40)
    parser.add_argument("--runs", type=int, default=25, help="of each drive")
    parser.add_argument("--seed", type=int, default=1000)
    given = parser.parse_args()
    detector, frames, failures = peddet.Detector(given.model), Counter[str](), 0
    for faults, statuses in study(lambda _drive, _time, image: detector(image), given.drives, given.runs, given.seed):
        frames.update(statuses)
        if "clear" in statuses:
            failures += 1
            print(faults, "".join(status[0] for status in statuses), flush=True)
    print(table([["status in the last second", "frames"], *([name, str(n)] for name, n in frames.most_common())]))
    print(f"{failures} of {given.drives * given.runs} synthetic collisions had a clear frame in their last second")


if __name__ == "__main__":
    warnings.simplefilter("ignore", peddet.PeddetWarning)
    with threads.limited():
        main()
