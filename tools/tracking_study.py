"""Tracking against plain detection on clips with MOTChallenge truth: python tools/tracking_study.py CLIP...

The truth of NAME.mp4 is NAME.gt.txt. py-motmetrics does the scoring, at IoU 0.5 on boxes of one shape.
"""

import argparse
import itertools
from collections.abc import Iterable
from pathlib import Path

import motmetrics
import numpy as np

import peddet
from peddet import boxes
from peddet.cli.console import table

METRICS = ["num_objects", "num_misses", "num_false_positives", "num_switches", "idf1"]


def score(results: Iterable[peddet.Detections], truth_file: Path) -> dict[str, float]:
    truth, events, fresh_ids = np.loadtxt(truth_file, delimiter=","), motmetrics.MOTAccumulator(True), itertools.count()
    for number, found in enumerate(results, 1):
        people = truth[truth[:, 0] == number]
        overlap = boxes.iou(boxes.with_aspect(boxes.from_xywh(people[:, 2:6]) - 1), boxes.with_aspect(found.xyxy))
        ids = [next(fresh_ids) for _ in found] if found.tracker_id is None else found.tracker_id
        events.update(people[:, 1], ids, np.where(overlap >= 0.5, 1 - overlap, np.nan))
    return dict(motmetrics.metrics.create().compute(events, metrics=METRICS, return_dataframe=False))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, nargs="+")
    rows, detector = [["clip", "people", "misses", "false alarms", "sum", "id switches", "IDF1"]], peddet.Detector()
    for clip, track in itertools.product(parser.parse_args().clips, (False, True)):
        figures = score((found for _, found in detector.stream(clip, track)), clip.with_suffix(".gt.txt"))
        people, misses, false_alarms, switches, idf1 = (figures[name] for name in METRICS)
        counts = [f"{count:,.0f}" for count in (people, misses, false_alarms, misses + false_alarms)]
        identity = [f"{switches:.0f}", f"{idf1:.3f}"] if track else ["", ""]
        rows.append([clip.stem + " tracked" * track, *counts, *identity])
    print(table(rows))


if __name__ == "__main__":
    main()
