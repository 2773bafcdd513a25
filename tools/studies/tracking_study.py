"""Tracking against plain detection on clips with MOTChallenge truth: python tools/studies/tracking_study.py [CLIP...]

The truth of NAME.mp4 is NAME.gt.txt. py-motmetrics does the scoring, at IoU 0.5 on boxes of one shape. A second
table counts the ids that survive when the picture freezes, or no frame comes, while the scene moves on. The
third gives the processor time of a frame's detection, and of the steps after it. Without clips, it times the tracking
of synthetic crowds.
"""

import argparse
import copy
import itertools
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from time import thread_time

import cv2
import motmetrics
import numpy as np

import peddet
from peddet import boxes
from peddet.cli.console import table
from peddet.compute import threads
from peddet.sources.video import Video
from peddet.streaming.scene import Scene

OF_BOXES, OF_IDS = ["num_objects", "num_misses", "num_false_positives"], ["num_switches", "idf1"]
PAUSES = (15, 30, 60)  # frames
BETWEEN_PAUSES, RECOVERY = 30, 5  # frames
CROWDS = (10, 100, 300, 1000)  # people
# In this clip a person's label ends as they reach the left edge. Left of this column, a box needs no label.
UNLABELLED_LEFT_OF = {"camel-05.gt.txt": 35}

Frames = list[tuple[float | None, peddet.Detections]]


def overlaps(truth: np.ndarray, index: int, found: peddet.Detections) -> tuple[np.ndarray, np.ndarray]:
    """The true ids in this frame, and each one's IoU with each box."""
    people = truth[truth[:, 0] == index + 1]
    true_boxes = boxes.with_aspect(boxes.from_xywh(people[:, 2:6]) - 1)
    return people[:, 1], boxes.iou(true_boxes, boxes.with_aspect(found.xyxy))


def score(results: Iterable[peddet.Detections], truth_file: Path) -> dict[str, float]:
    """Misses and false alarms are counted without the ids, so that tracked and untracked boxes are matched alike.

    With ids, py-motmetrics keeps an earlier pair even where that leaves an overlapping neighbour without a box.
    """
    truth, fresh_ids = np.loadtxt(truth_file, delimiter=","), itertools.count()
    with_ids, without_ids = motmetrics.MOTAccumulator(True), motmetrics.MOTAccumulator(True)
    left_edge = UNLABELLED_LEFT_OF.get(truth_file.name, 0)
    for index, found in enumerate(results):
        people, overlap = overlaps(truth, index, found)
        counts = (overlap >= 0.5).any(axis=0) | (boxes.centres(found.xyxy)[:, 0] >= left_edge)
        found, distances = found[counts], np.where(overlap >= 0.5, 1 - overlap, np.nan)[:, counts]
        fresh = [next(fresh_ids) for _ in found]
        without_ids.update(people, fresh, distances)
        with_ids.update(people, fresh if found.tracker_id is None else found.tracker_id, distances)
    compute = partial(motmetrics.metrics.create().compute, return_dataframe=False)
    return {**compute(without_ids, metrics=OF_BOXES), **compute(with_ids, metrics=OF_IDS)}


def ids_of_people(truth: np.ndarray, index: int, found: peddet.Detections) -> dict[float, int]:
    assert found.tracker_id is not None
    pairs = zip(*overlaps(truth, index, found), strict=True)
    return {person: found.tracker_id[row.argmax()] for person, row in pairs if row.max(initial=0) >= 0.5}


def survivors(frames: Frames, truth_file: Path, pause: int, frozen: bool) -> str:
    """Of the people who are tracked both before a pause and soon after it, how many kept their id."""
    truth, tracker, kept = np.loadtxt(truth_file, delimiter=","), peddet.Tracker(), []
    for index, (time, found) in enumerate(frames[: -pause - RECOVERY]):
        before = ids_of_people(truth, index, tracker.update(found, time))
        if index % BETWEEN_PAUSES or not before:
            continue
        paused, resumes = copy.deepcopy(tracker), index + 1 + pause
        if frozen:
            for later, _ in frames[index + 1 : resumes]:
                paused.update(found, later)
        for later, fresh in frames[resumes : resumes + RECOVERY]:
            tracked = paused.update(fresh, later)
        after = ids_of_people(truth, resumes + RECOVERY - 1, tracked)
        kept += [before[person] == after[person] for person in before.keys() & after.keys()]
    return f"{sum(kept)} of {len(kept)}"


def costs(clip: Path, model: str) -> list[str]:
    """Milliseconds a frame at twice the clip's size, with each step timed in its place between detections."""
    detector, tracker = peddet.Detector(model), peddet.Tracker()
    scene = Scene()
    detector.warmup()
    laps = []
    for frame in Video(clip).frames():
        image = cv2.resize(frame.image, None, fx=2, fy=2)
        clock = [thread_time()]
        found = detector(image)
        clock.append(thread_time())
        found = scene.see(found)
        clock.append(thread_time())
        tracker.update(found, frame.time)
        laps.append(np.diff([*clock, thread_time()]))
    return [f"{1000 * seconds:.2f}" for seconds in np.mean(laps, axis=0)]


def crowd_cost(people: int, camera: peddet.Camera | None) -> str:
    """The median milliseconds of an update, for walkers in a 1920x1080 frame of whom one in twenty is missed."""
    rng = np.random.default_rng(0)
    heights, xs, paces = rng.uniform(30, 90, people), rng.uniform(30, 1890, people), rng.normal(0, 0.6, people)
    confidence, looks = rng.uniform(0.5, 1, people), rng.normal(size=(people, 32))
    ys = 540 + heights * (8 / 1.7 - 0.5)  # of their middles, as a level camera at 8 m sees them
    tracker, laps = peddet.Tracker(camera=camera), []
    for frame in range(15):
        found = boxes.upright(np.column_stack([xs + paces * frame, ys]), heights) + rng.normal(0, 0.5, (people, 4))
        seen = peddet.Detections(found, confidence, embedding=looks)[rng.random(people) > 0.05]
        start = thread_time()
        tracker.update(seen, frame / 30)
        laps.append(thread_time() - start)
    return f"{1000 * np.median(laps[8:]):.1f}"


def crowds() -> list[list[str]]:
    camera = peddet.Camera(height=8, focal_length=1500, pitch=0, size=(1920, 1080))
    rows = ([f"{people:,} people", crowd_cost(people, None), crowd_cost(people, camera)] for people in CROWDS)
    return [["ms a frame", "without a camera", "with one"], *rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, nargs="*")
    parser.add_argument("--model", default="accurate")
    parser.add_argument("--no-scene", action="store_true")
    given = parser.parse_args()
    if not given.clips:
        print(table(crowds()))
        return
    rows = [["clip", "people", "misses", "false alarms", "sum", "id switches", "IDF1"]]
    pauses = [["ids kept", *(f"{pause} frames" for pause in PAUSES)]]
    for clip in given.clips:
        stream = peddet.Detector(given.model).stream(clip, scene=not given.no_scene)
        frames = [(frame.time, found) for frame, found in stream]
        truth_file, tracker = clip.with_suffix(".gt.txt"), peddet.Tracker()
        for track in (False, True):
            figures = score((tracker.update(found, time) if track else found for time, found in frames), truth_file)
            people, misses, false_alarms, switches, idf1 = (figures[name] for name in OF_BOXES + OF_IDS)
            counts = [f"{count:,.0f}" for count in (people, misses, false_alarms, misses + false_alarms)]
            identity = [f"{switches:.0f}", f"{idf1:.3f}"] if track else ["", ""]
            rows.append([clip.stem + " tracked" * track, *counts, *identity])
        for name, frozen in (("frozen", True), ("missing", False)):
            pauses.append([f"{clip.stem} {name}", *(survivors(frames, truth_file, pause, frozen) for pause in PAUSES)])
    times = [
        ["ms a frame", "detection", "scene", "tracking"],
        *([clip.stem, *costs(clip, given.model)] for clip in given.clips),
    ]
    print(*map(table, (rows, pauses, times)), sep="\n\n")


if __name__ == "__main__":
    with threads.limited():
        main()
