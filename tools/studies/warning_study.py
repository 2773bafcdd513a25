"""Warning times and false warnings in synthetic encounters: python tools/studies/warning_study.py

Every frame is drawn and searched. The tracker then runs twice: on the picture alone, and with the car's speed and
yaw rate, which it is given with a small error.
"""

import argparse
import itertools
import math
from dataclasses import dataclass

import numpy as np

import peddet
from peddet.cli.console import table
from peddet.compute import threads
from peddet.training.synthetic import drives
from peddet.training.synthetic.drives import MEETING, Encounter

SPEEDS = (10, 20, 30, 40, 50, 60)  # km/h
TOWN_SPEEDS = SPEEDS[:4]
IN_TIME, IN_VIEW = 1.0, 2.0  # seconds before the collision
SPEED_ERROR, YAW_RATE_ERROR = 0.03, 0.005  # standard deviations: a share, and radians a second

Frames = list[tuple[float, peddet.Detections]]


@dataclass(frozen=True)
class Outcome:
    kind: str
    in_view: bool  # and in range, from IN_VIEW to IN_TIME before the meeting
    leads: tuple[float, ...]  # seconds from the first warning to the meeting, alone and with speed. NaN for none


def detect(meeting: Encounter, detector: peddet.Detector, rate: float) -> Frames:
    return [(time, detector(meeting.drive.image(time))) for time in np.arange(0, MEETING - 0.05, 1 / rate).tolist()]


def outcome(kind: str, meeting: Encounter, frames: Frames) -> Outcome:
    drive, rng = meeting.drive, np.random.default_rng(meeting.drive.seed)
    measured = drive.speed * rng.normal(1, SPEED_ERROR), rng.normal(drive.yaw_rate, YAW_RATE_ERROR)
    leads = []
    for speed, yaw_rate in ((None, None), measured):
        tracker = peddet.Tracker()
        warned = (time for time, found in frames if np.any(tracker.update(found, time, speed, yaw_rate).warning))
        leads.append(MEETING - next(warned, math.nan))
    in_view = all(meeting.is_visible(MEETING - before) for before in np.linspace(IN_VIEW, IN_TIME, 11))
    return Outcome(kind, in_view, tuple(leads))


def collision_row(name: str, outcomes: list[Outcome]) -> list[str]:
    row = [name, str(len(outcomes))]
    for leads in np.reshape([one.leads for one in outcomes], (-1, 2)).T:
        median = f"{np.median(np.nan_to_num(leads)):.1f} s" if len(leads) else ""
        row += [str((leads >= IN_TIME - 1e-6).sum()), median]
    return row


def harmless_row(name: str, outcomes: list[Outcome]) -> list[str]:
    warned = np.isfinite(np.reshape([one.leads for one in outcomes], (-1, 2)))
    return [name, str(len(outcomes)), *map(str, warned.sum(axis=0))]


def report(outcomes: list[Outcome]) -> str:
    def of(*kinds: str, in_view: bool | None = None) -> list[Outcome]:
        return [one for one in outcomes if one.kind in kinds and in_view in (None, one.in_view)]

    hits = [["synthetic collisions", "runs", "warned 1 s before", "median", "with speed", "median"]]
    hits += [collision_row(kind, of(kind, in_view=True)) for kind in drives.COLLISIONS]
    hits.append(collision_row("all in view for 2 s", of(*drives.COLLISIONS, in_view=True)))
    hits += [collision_row(f"seen later: {kind}", of(kind, in_view=False)) for kind in drives.COLLISIONS]
    hits += [collision_row(kind, of(kind)) for kind in drives.HARDER_COLLISIONS]
    hits += [collision_row(f"{kind} in the lane", of(kind)) for kind in drives.ON_THE_GROUND]
    hits.append(collision_row("all on the ground", of(*drives.ON_THE_GROUND)))
    misses = [["synthetic harmless encounters", "runs", "warned", "with speed"]]
    misses += [harmless_row(kind, of(kind)) for kind in drives.HARMLESS]
    misses.append(harmless_row("all of those", of(*drives.HARMLESS)))
    misses += [harmless_row(kind, of(kind)) for kind in drives.HARDER_HARMLESS]
    tables = ([row for row in rows if row[1] != "0"] for rows in (hits, misses))
    return "\n\n".join(table(rows) for rows in tables if len(rows) > 1)


def plan(repeats: int, first_seed: int) -> list[tuple[str, Encounter]]:
    usual = (*drives.COLLISIONS, *drives.HARMLESS) * repeats
    harder = (*drives.HARDER_COLLISIONS, *drives.HARDER_HARMLESS) * math.ceil(repeats / 3)
    runs = enumerate(itertools.product(usual + harder, SPEEDS), first_seed)
    return [(kind, drives.encounter(kind, speed / 3.6, seed)) for seed, (kind, speed) in runs]


def posture_plan(repeats: int, first_seed: int) -> list[tuple[str, Encounter]]:
    runs = enumerate(itertools.product(drives.ON_THE_GROUND * repeats, TOWN_SPEEDS), first_seed)
    return [(kind, drives.encounter(kind, speed / 3.6, seed)) for seed, (kind, speed) in runs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="accurate")
    parser.add_argument("--rate", type=float, default=10, help="frames a second")
    parser.add_argument("--repeats", type=int, default=6, help="of each kind at each speed")
    parser.add_argument("--seed", type=int, default=1000, help="the tracker was tuned on seeds under 1000")
    parser.add_argument("--postures", action="store_true", help="meet people who lie, sit or crouch instead")
    given = parser.parse_args()
    detector = peddet.Detector(given.model, camera=drives.CAMERA)
    runs = (posture_plan if given.postures else plan)(given.repeats, given.seed)
    print(report([outcome(kind, meeting, detect(meeting, detector, given.rate)) for kind, meeting in runs]))


if __name__ == "__main__":
    with threads.limited():
        main()
