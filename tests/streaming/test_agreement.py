"""Wrong motion on synthetic drives takes no warning away, and right motion still excuses those whom it explains."""

import math
import warnings
from dataclasses import replace

import numpy as np
import pytest

import peddet
from peddet.detection.detections import changed, thumbnail_of
from peddet.sources.motion import MotionLog, Signal
from peddet.streaming.clock import Stamp
from peddet.streaming.motion import Vehicle
from peddet.streaming.steps import Settings, Steps
from peddet.training.synthetic import drives
from peddet.training.synthetic.drives import CAMERA, MEETING, Drive, Person

TIMES = np.arange(0, MEETING - 0.05, 0.1).tolist()
# What a log claims at each time, and whether it must be noticed.
WRONG = {
    "zeros": (lambda time, speed: Vehicle(0, 0), True),
    "a lost fix": (lambda time, speed: Vehicle(speed if time < 1 else 0), True),
    "a fix that fades": (lambda time, speed: Vehicle(speed * min(max(2 - time, 0), 1)), True),
    "minus one": (lambda time, speed: Vehicle(-1), True),
    "reversed": (lambda time, speed: Vehicle(-speed), True),
    "not available": (lambda time, speed: Vehicle(70.8 if 1.2 < time < 1.8 else speed), True),
    "km/h": (lambda time, speed: Vehicle(3.6 * speed), True),
    "degrees": (lambda time, speed: Vehicle(speed, 0.8), True),
    "half the speed": (lambda time, speed: Vehicle(speed / 2), False),
    "a biased gyroscope": (lambda time, speed: Vehicle(speed, 0.08), False),
    "biased the other way": (lambda time, speed: Vehicle(speed, -0.08), False),
}


def replay(frames, claim=lambda time: Vehicle(), log=None):
    """Whether each frame warns, whether its motion was doubted, and the lines that were said."""
    steps = Steps(Settings(track=True), log=log)
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        outcomes = [steps.see(found, Stamp("drive", k, TIMES[k]), claim(TIMES[k])) for k, found in enumerate(frames)]
    warned = np.array([one.found.warning.any() for one in outcomes])
    return warned, np.array([bool(one.vehicle.doubt) for one in outcomes]), [str(one.message) for one in heard]


@pytest.mark.parametrize("kind", drives.COLLISIONS)
def test_no_wrong_motion_takes_a_warning_away(sight, kind):
    drive = drives.encounter(kind, 10, seed=3).drive
    frames = [sight(drive, time) for time in TIMES]
    alone = replay(frames)[0]
    assert alone[-10:].all()
    for name, (claim, is_noticed) in WRONG.items():
        warned, doubted, said = replay(frames, lambda time, claim=claim: claim(time, 10))
        assert warned[alone].all(), name
        assert (doubted.any() and "the picture alone is used" in said[0]) or not is_noticed, name


@pytest.mark.parametrize(("speed", "ahead"), [(2, 6), (0.65, 4)])
def test_no_wrong_motion_takes_away_the_warning_of_someone_close(sight, speed, ahead):
    drive = Drive(CAMERA, speed, [Person(ahead)])
    frames = [sight(drive, time) for time in TIMES]
    alone = replay(frames)[0]
    assert alone.any()
    for name, (claim, _) in WRONG.items():
        assert replay(frames, lambda time, claim=claim: claim(time, speed))[0][alone].all(), name


@pytest.mark.parametrize("kind", [*drives.COLLISIONS, *drives.HARMLESS[:2], *drives.HARDER_COLLISIONS])
def test_right_motion_is_not_doubted(sight, kind):
    drive = drives.encounter(kind, 12, seed=4).drive
    assert not replay([sight(drive, time) for time in TIMES], lambda time: Vehicle(12, drive.yaw_rate))[1].any()


def test_hard_braking_is_possible_and_a_code_is_doubted_only_while_it_lasts():
    nobody = [peddet.Detections([], [], distance=[], lateral=[])] * len(TIMES)
    assert not replay(nobody, lambda time: Vehicle(max(20 - 9 * time, 0)))[1].any()
    doubted = replay(nobody, lambda time: Vehicle(0 if 0.95 < time < 2.05 else 8))[1]
    assert np.flatnonzero(doubted).tolist() == list(range(10, 21))


def test_a_high_speed_without_a_unit_waits_for_the_picture(sight):
    drive = Drive(CAMERA, 8, [Person(32)])
    frames = [sight(drive, time) for time in TIMES]
    log = MotionLog("can.csv", "", Signal(np.array(TIMES), np.full(len(TIMES), 28.8)), None, (0, 3), has_unit=False)
    assert replay(frames, log=log)[0].tolist() == replay(frames)[0].tolist()


@pytest.mark.parametrize(("speed", "lamps", "is_warned"), [(0, True, False), (1.4, True, True), (0, False, True)])
def test_a_log_that_stands_excuses_a_walker_only_before_a_background_that_stands(sight, speed, lamps, is_warned):
    """The person looks the same in all three, since either they or the car make the 1.4 m/s."""
    street = drives.roadside(np.random.default_rng(1), 60) if lamps else []
    drive = Drive(CAMERA, speed, [Person(1.4 * 3.6, speed - 1.4)], street)
    frames = [sight(drive, time) for time in TIMES[:25]]  # until they hide the background
    pictures = (thumbnail_of(drive.image(time)) for time in TIMES)
    frames = [changed(one, view=replace(one.view, thumbnail=next(pictures))) for one in frames]
    warned, doubted, _ = replay(frames, lambda time: Vehicle(0))
    assert (warned.any(), doubted.any()) == (is_warned, is_warned)
    assert replay(frames)[0].any()


@pytest.mark.parametrize("seed", range(12))
def test_a_bend_excuses_nobody_in_the_last_second(sight, seed):
    """The yaw rate is the very one that would hide this walker's crossing."""
    rng = np.random.default_rng(seed)
    drive = drives.encounter("crossing from the right", speed := rng.uniform(4, 14), seed).drive
    frames = [sight(drive, time) for time in TIMES]
    warned = replay(frames, lambda time: Vehicle(speed, -drives.WALKING / (speed * max(MEETING - time, 0.5))))[0]
    assert warned[math.ceil(10 * (MEETING - 0.8)) :].all()
