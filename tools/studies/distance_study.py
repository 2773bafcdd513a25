"""Errors of distance under a wrong pitch, on synthetic drives: python tools/studies/distance_study.py

Each drive is searched once. Its boxes are then placed with a right pitch, and with one that is a degree off each way.
"""

import argparse
import itertools
import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import peddet
from peddet import boxes
from peddet.cli.console import table
from peddet.compute import threads
from peddet.streaming.clock import Stamp
from peddet.streaming.steps import Settings, Steps
from peddet.training.synthetic import drives
from peddet.training.synthetic.drives import CAMERA, Drive, Person

TIMES = np.arange(0, 3.5, 0.1).tolist()
NEAREST, FARTHEST = 15, 35  # metres
WAYS = {"single frames": (False, False), "tracked": (True, False), "tracked, with speed": (True, True)}


def scene(kind: str, seed: int) -> Drive:
    rng = np.random.default_rng(seed)
    street = drives.ordinary_drive(seed, CAMERA, TIMES[-1])
    if kind == "a street of adults":
        return street
    stature = rng.uniform(1.0, 1.4) if kind == "one child" else rng.normal(1.7, 0.09)
    return replace(street, people=[Person(complex(44, rng.uniform(-3, 3)), stature=stature)])


def errors(drive: Drive, frames: list[peddet.Detections], pitch_error: float, way: str) -> Iterator[float]:
    """Each distance over the true one, less 1."""
    tracks, has_speed = WAYS[way]
    steps = Steps(
        Settings(track=tracks, speed=drive.speed if has_speed else None), replace(CAMERA, pitch=1 + pitch_error)
    )
    for index, (time, seen) in enumerate(zip(TIMES, frames, strict=True)):
        found = steps.see(seen, Stamp("the drive", index, time)).found
        assert found.distance is not None
        for person in drive.people:
            ahead = drive.relative(person.place_at(time), time).real
            if NEAREST <= ahead <= FARTHEST and len(found):
                overlap = boxes.iou(drive.box(person, time)[None], boxes.with_aspect(found.xyxy))[0]
                if overlap.max() >= 0.5:
                    yield found.distance[overlap.argmax()] / ahead - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="accurate")
    parser.add_argument("--repeats", type=int, default=4)
    parser.add_argument("--seed", type=int, default=1000)
    given = parser.parse_args()
    detector = peddet.Detector(given.model)
    rows = [["synthetic people", "placed", "pitch", "boxes", "median error", "most too far", "over 20% too far"]]
    for kind, pitch_errors in (("a street of adults", (-1, 0, 1)), ("one adult", (-1, 0, 1)), ("one child", (0,))):
        scenes = [scene(kind, given.seed + repeat) for repeat in range(given.repeats)]
        searched = [(drive, [detector(drive.image(time)) for time in TIMES]) for drive in scenes]
        for way, pitch_error in itertools.product(WAYS, pitch_errors):
            shares = np.array([share for one in searched for share in errors(*one, pitch_error, way)])
            figures = [f"{np.median(abs(shares)):.0%}", f"{shares.max():.0%}", str((shares > 0.2).sum())]
            rows.append([kind, way, f"{pitch_error:+d}", str(len(shares)), *figures])
    print(table(rows))


if __name__ == "__main__":
    warnings.simplefilter("ignore", peddet.PeddetWarning)
    with threads.limited():
        main()
