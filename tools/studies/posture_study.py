"""Whom a model finds, by posture and by how the picture was saved: python tools/studies/posture_study.py DATA [MODEL]

DATA holds thermal/, tuning/, scenes/ and whole/. Every share is at the model's default threshold.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from peddet import Detector, boxes
from peddet.cli.console import table
from peddet.compute import threads
from peddet.evaluation import coco, summary
from peddet.evaluation.comparison import detect_frames
from peddet.evaluation.curve import Curve, Protocol, match
from peddet.evaluation.labelled import LabelledFrame
from peddet.sources.video import Video

WHOLE = ("val", "test", "streets", "crossings-tuning")
# Model-labelled boxes of people who stoop or crouch, by scene and frame.
BENT_PEOPLE = Path(__file__).with_name("bent_people.json")
STOOPING_MAN = "0117_1620", range(92, 102)
SQUEEZE = 9 / 16

Saving = tuple[Callable[[np.ndarray], np.ndarray], Callable[[np.ndarray], np.ndarray]]  # of a picture; of boxes, back
SAVINGS: dict[str, Saving] = {
    "as it is": (np.asarray, np.asarray),
    "black-hot": (np.invert, np.asarray),
    "squeezed to 9/16 of its width": (
        lambda image: cv2.resize(image, None, fx=SQUEEZE, fy=1, interpolation=cv2.INTER_AREA),
        lambda found: found / (SQUEEZE, 1, SQUEEZE, 1),
    ),
    "on its side": (lambda image: image.T.copy(), boxes.transposed),
}


def by_shape(detector: Detector, data: Path) -> list[list[str]]:
    frames = [frame for name in WHOLE for frame in coco.read_labels(data / "whole" / f"{name}.json").frames]
    detected = detect_frames(detector.model, frames, 1, "shapes")
    figures = summary.by_shape(detected, Protocol(), detector.model.threshold)
    return [
        [name, str(row["people"]), f"{100 - row['at_threshold']['miss_rate']:.1f}%"] for name, row in figures.items()
    ]


def bent_people(detector: Detector, data: Path) -> list[list[str]]:
    hits: dict[str, list[bool]] = defaultdict(list)
    for scene, labels in json.loads(BENT_PEOPLE.read_text()).items():
        for frame in Video(data / "scenes" / f"{scene}.mp4").frames():
            if people := labels.get(str(frame.index)):
                found = boxes.iou(np.array(people, float), detector(frame.image).xyxy).max(axis=1, initial=0) >= 0.5
                hits["stooping or crouching"] += found.tolist()
                if scene == STOOPING_MAN[0] and frame.index in STOOPING_MAN[1]:
                    hits["of those, a near man in a dark coat"] += found.tolist()
    return [[name, str(len(found)), f"{np.mean(found):.1%}"] for name, found in hits.items()]


def saved_as(saving: Saving, detector: Detector, frames: Sequence[LabelledFrame]) -> list[str]:
    save, back = saving
    matches = []
    for frame in frames:
        found = detector.model.detect(save(frame.read()))[0]
        matches.append(match(frame, back(found.xyxy), found.confidence, Protocol()))
    curve = Curve.of(matches)
    hits, _ = curve.counts_at(detector.model.threshold)
    return [f"{hits / curve.people:.1%}", f"{100 * curve.log_average_miss_rate():.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("model", nargs="?", default="accurate")
    given = parser.parse_args()
    detector = Detector(given.model)
    print(table([["", "people", "found"], *by_shape(detector, given.data), *bent_people(detector, given.data)]))

    test, streets = (
        coco.read_labels(given.data / name).frames for name in ("thermal/test.json", "tuning/streets.json")
    )
    rows = [["", "test: found", "miss rate", "streets: found", "miss rate"]]
    for name, saving in SAVINGS.items():
        rows.append([name, *saved_as(saving, detector, test), *saved_as(saving, detector, streets)])
    print(table(rows))


if __name__ == "__main__":
    with threads.limited():
        main()
