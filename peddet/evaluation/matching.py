"""Which detections are right, under the Caltech protocol."""

import math
from dataclasses import dataclass

import numpy as np

from peddet import boxes
from peddet.datasets.labelled import LabelledFrame

MATCH_IOU = 0.5
WITHIN_LABEL = 0.6  # of a box's area, and of the label's height
HEIGHT_SLACK = 1.25  # a person at the limit may be found by a box somewhat past it


@dataclass(frozen=True)
class Protocol:
    min_height: float = 30
    max_height: float = math.inf
    aspect: float | None = boxes.PERSON_ASPECT  # None keeps every box's own width

    def shaped(self, found: np.ndarray) -> np.ndarray:
        return found if self.aspect is None else boxes.with_aspect(found, self.aspect)

    def counts(self, people: np.ndarray) -> np.ndarray:
        """For each labelled person, whether they count."""
        height = boxes.heights(people).round(6)  # y + 30 - y can fall short of 30
        return (height >= self.min_height) & (height < self.max_height)

    def truth(self, frame: LabelledFrame) -> tuple[np.ndarray, np.ndarray]:
        """The people who count, and the ignore regions, among them the people who do not."""
        counts = self.counts(frame.people)
        return self.shaped(frame.people[counts]), np.vstack([frame.ignored, frame.people[~counts]])

    def __str__(self) -> str:
        people = f"people of {self.min_height:g} px or taller" if self.min_height else "people of any height"
        widths = "box widths kept" if self.aspect is None else f"box widths set to {self.aspect:g} x height"
        return f"{people}, {widths}, a match at IoU {MATCH_IOU}"


@dataclass(frozen=True, eq=False)
class Matches:
    """One frame's detections that count, best first."""

    scores: np.ndarray
    boxes: np.ndarray
    person: np.ndarray  # for each detection, an index into `people`, or -1 for a false alarm
    people: np.ndarray

    def only_of(self, chosen: np.ndarray) -> "Matches":
        """Without the people whom the mask leaves out, and their hits. Every false alarm stays."""
        # The last entry of each serves the -1 of a false alarm.
        kept = np.r_[chosen, True][self.person]
        renumbered = np.r_[np.cumsum(chosen) - 1, -1][self.person]
        return Matches(self.scores[kept], self.boxes[kept], renumbered[kept], self.people[chosen])


def match(frame: LabelledFrame, found: np.ndarray, scores: np.ndarray, protocol: Protocol) -> Matches:
    people, ignored = protocol.truth(frame)
    order = np.argsort(-scores, kind="stable")
    height = boxes.heights(found)[order].round(6)
    order = order[(height >= protocol.min_height / HEIGHT_SLACK) & (height < protocol.max_height * HEIGHT_SLACK)]
    found, scores = protocol.shaped(found[order]), scores[order]

    overlap = boxes.iou(found, people)
    person = np.full(len(found), -1)
    for index in np.flatnonzero(overlap.max(axis=1, initial=0) >= MATCH_IOU):
        best = overlap[index].argmax()
        if overlap[index, best] >= MATCH_IOU:
            person[index] = best
            overlap[:, best] = 0
    counts = (person >= 0) | (boxes.share_inside(found, ignored) < 0.5)
    return Matches(scores[counts], found[counts], person[counts], people)


def loosely_found(frame: LabelledFrame, found: np.ndarray, scores: np.ndarray, protocol: Protocol) -> np.ndarray:
    """For each person who counts, whether a box matches them, or lies mostly within their label and is nearly as tall.

    A label that takes in a wheelchair or a bicycle is wide, and the person is often off its centre.
    """
    labels = frame.people[protocol.counts(frame.people)]
    inside = boxes.intersections(labels, found) >= WITHIN_LABEL * boxes.areas(found)
    tall = boxes.heights(found) >= WITHIN_LABEL * boxes.heights(labels)[:, None]
    matched = np.isin(np.arange(len(labels)), match(frame, found, scores, protocol).person)
    return matched | (inside & tall).any(axis=1)


def reached(frame: LabelledFrame, candidates: np.ndarray, protocol: Protocol) -> np.ndarray:
    """For each person who counts, whether some candidate would match them."""
    people, _ = protocol.truth(frame)
    return boxes.iou(people, protocol.shaped(candidates)).max(axis=1, initial=0) >= MATCH_IOU
