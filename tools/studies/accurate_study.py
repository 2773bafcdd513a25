"""What each stage of `accurate` is worth, and whom it finds: python tools/studies/accurate_study.py DATA

DATA holds thermal/, tuning/ and crossings/. The row for float32 needs PyTorch.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from peddet import boxes
from peddet.cli.console import table
from peddet.compute import threads
from peddet.detection import storage
from peddet.detection.model import Model
from peddet.evaluation import coco
from peddet.evaluation.curve import Curve, Matches, Protocol, match
from peddet.evaluation.labelled import LabelledFrame
from peddet.training.networks import from_frames

SETS = {
    "val": "thermal/val.json",
    "test": "thermal/test.json",
    "streets": "tuning/streets.json",
    "crossings": "crossings/tuning.json",
}
CLOSE = Protocol(min_height=100)
ZOOMS = (2, 4)
OVERLAPPING = 0.2  # of a person's box that lies inside another's


def after_each_stage(model: Model, frame: np.ndarray) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """The boxes and scores that the detector would have if it stopped there."""
    pipeline = model.pipeline
    assert pipeline.crop_network
    described = pipeline.run(frame)
    proposed = pipeline.segmenter.propose(described.image, pipeline.min_height_in(len(frame)), pipeline.max_candidates)
    yield "the segmenter alone", proposed.boxes, proposed.scores
    yield "+ the crop network", described.candidates, described.prior
    yield "+ its second move of each box", described.clipped, described.prior
    second_look = pipeline.crop_network.second_look(described.image, described.candidates).log_odds
    without_svm = described.prior + pipeline.crop_network.shortlist.network_weight * second_look / 2
    yield "+ the SVM: the whole model", described.clipped, model.classifier.score(described.features, described.prior)
    yield "the network's second score in place of the SVM", described.clipped, without_svm


def miss_rates(model: Model, exact: Model, frames: Sequence[LabelledFrame]) -> dict[str, float]:
    matches: dict[str, list[Matches]] = {}
    for frame in frames:
        image = frame.read()
        in_float32 = exact.detect(image)[0]
        stages = [
            *after_each_stage(model, image),
            ("the whole model in float32", in_float32.xyxy, in_float32.confidence),
        ]
        for stage, found, scores in stages:
            kept = model.pipeline.suppression.apply(found, scores)
            matches.setdefault(stage, []).append(match(frame, *kept, Protocol()))
    return {stage: 100 * Curve.of(own).log_average_miss_rate() for stage, own in matches.items()}


def close_people_found(model: Model, frames: Sequence[LabelledFrame], zoom: int) -> str:
    """At the default threshold, in frames that are enlarged `zoom` times."""
    hits = people = 0
    for frame in frames:
        enlarged = replace(frame, people=zoom * frame.people, ignored=zoom * frame.ignored)
        if (boxes.heights(enlarged.people) >= CLOSE.min_height).any():
            found = model.detect(cv2.resize(frame.read(), None, fx=zoom, fy=zoom))[0]
            found = found[found.confidence >= model.threshold]
            matches = match(enlarged, found.xyxy, found.confidence, CLOSE)
            hits += int((matches.person >= 0).sum())
            people += len(matches.people)
    return f"{hits / people:.1%} of {people}"


def found_by_situation(model: Model, frames: Sequence[LabelledFrame]) -> list[str]:
    """At the default threshold: people alone, and people who overlap another."""
    alone: list[bool] = []
    overlapping: list[bool] = []
    for frame in frames:
        image = frame.read()
        found = model.detect(image)[0]
        found = found[found.confidence >= model.threshold]
        matches = match(frame, found.xyxy, found.confidence, Protocol())
        for number, person in enumerate(matches.people):
            covered = boxes.share_inside(person[None], np.delete(matches.people, number, axis=0))[0]
            (overlapping if covered > OVERLAPPING else alone).append(number in matches.person)
    return [f"{np.mean(group):.1%} of {len(group)}" for group in (alone, overlapping)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    given = parser.parse_args()
    sets = {name: coco.read_labels(given.data / path).frames for name, path in SETS.items()}
    model = storage.load_model("accurate")
    exact = replace(model, pipeline=from_frames.shipped_in_float32())
    columns = [miss_rates(model, exact, frames) for frames in sets.values()]
    rows = [[stage, *(f"{column[stage]:.2f}" for column in columns)] for stage in columns[0]]
    print(table([["log-average miss rate, %", *sets], *rows]), flush=True)

    situations = found_by_situation(model, [*sets["val"], *sets["test"], *sets["streets"]])
    print(table([["alone", "overlapping another"], situations]))

    rows = [["people of 100 px or more found", "streets", *(f"test x{zoom}" for zoom in ZOOMS)]]
    for name in ("accurate", "classic"):
        model = storage.load_model(name)
        on_test = [close_people_found(model, sets["test"], zoom) for zoom in ZOOMS]
        rows.append([name, close_people_found(model, sets["streets"], 1), *on_test])
    print(table(rows))


if __name__ == "__main__":
    with threads.limited():
        main()
