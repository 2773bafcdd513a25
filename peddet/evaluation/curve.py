"""The Caltech protocol: which detections are right, misses against false alarms, and how sure those figures are."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from typing_extensions import Self

from peddet import boxes
from peddet.evaluation.labelled import LabelledFrame

MATCH_IOU = 0.5
WITHIN_LABEL = 0.6  # of a box's area, and of the label's height
HEIGHT_SLACK = 1.25  # a person at the limit may be found by a box somewhat past it


@dataclass(frozen=True)
class Protocol:
    min_height: float = 30
    max_height: float = math.inf
    aspect: float | None = boxes.PERSON_ASPECT  # None keeps every box's own width
    iou: float = MATCH_IOU  # for a match, and the share of a box that an ignore region must hold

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
        return f"{people}, {widths}, a match at IoU {self.iou:g}"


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
    for index in np.flatnonzero(overlap.max(axis=1, initial=0) >= protocol.iou):
        best = overlap[index].argmax()
        if overlap[index, best] >= protocol.iou:
            person[index] = best
            overlap[:, best] = 0
    counts = (person >= 0) | (boxes.share_inside(found, ignored) < protocol.iou)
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
    return boxes.iou(people, protocol.shaped(candidates)).max(axis=1, initial=0) >= protocol.iou


REFERENCE_RATES = np.logspace(-2, 0, 9)  # false alarms a frame


@dataclass(frozen=True, eq=False)
class Curve:
    """The detections of many frames, best first."""

    scores: np.ndarray
    is_hit: np.ndarray
    people: int
    frames: int

    @classmethod
    def of(cls, matches: Sequence[Matches]) -> Self:
        scores = np.concatenate([frame.scores for frame in matches])
        is_hit = np.concatenate([frame.person >= 0 for frame in matches])
        order = np.argsort(-scores, kind="stable")
        return cls(scores[order], is_hit[order], sum(len(frame.people) for frame in matches), len(matches))

    def points(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Thresholds, false alarms a frame and miss rates, starting from accepting nothing."""
        # No threshold separates tied scores, so only the end of a tie is a point.
        ends = np.flatnonzero(np.diff(self.scores, append=-np.inf))
        hits = np.r_[0, np.cumsum(self.is_hit)[ends]]
        false_alarms = np.r_[0, ends + 1] - hits
        return np.r_[np.inf, self.scores[ends]], false_alarms / self.frames, 1 - hits / self.people

    def miss_rate_at(self, false_alarms_a_frame: float) -> float:
        _, rates, miss_rates = self.points()
        return float(miss_rates[rates <= false_alarms_a_frame * (1 + 1e-9)][-1])

    def threshold_for(self, false_alarms_a_frame: float) -> float:
        """The lowest threshold that keeps within a rate of false alarms."""
        thresholds, rates, _ = self.points()
        return float(thresholds[rates <= false_alarms_a_frame * (1 + 1e-9)][-1])

    def best_f1_threshold(self) -> float:
        """The threshold with the best balance of precision and recall, and the lowest of equals."""
        thresholds, rates, miss_rates = self.points()
        hits = (1 - miss_rates) * self.people
        f1 = 2 * hits / (self.people + hits + rates * self.frames)
        return float(thresholds[f1 == f1.max()][-1])

    def counts_at(self, threshold: float) -> tuple[int, int]:
        """Hits and false alarms among the detections at or above a threshold."""
        accepted = self.is_hit[self.scores >= threshold]
        return int(accepted.sum()), int((~accepted).sum())

    def log_average_miss_rate(self) -> float:
        """A rate at which nobody is missed counts as half a person, or its logarithm would outweigh all the others."""
        miss_rates = [self.miss_rate_at(rate) for rate in REFERENCE_RATES]
        if not any(miss_rates):
            return 0.0
        return float(np.exp(np.log(np.maximum(miss_rates, 0.5 / self.people)).mean()))

    def average_precision(self) -> float:
        """COCO's: the best precision at or past each of 101 recalls, averaged."""
        hits = np.cumsum(self.is_hit)
        precision = np.r_[hits / np.arange(1, len(hits) + 1), 0]
        envelope = np.maximum.accumulate(precision[::-1])[::-1]
        return float(envelope[np.searchsorted(hits / self.people, np.linspace(0, 1, 101))].mean())


DRAWS = 400
FEWEST_GROUPS = 5  # fewer sequences are cut into twice this many blocks


def resampled_miss_rates(matches: Sequence[Matches], sequences: Sequence[Hashable], seed: int = 0) -> np.ndarray:
    """Log-average miss rates in percent, of sets that draw whole sequences with replacement.

    The same sequences and seed give the same sets, so two detectors' results can be subtracted in pairs.
    A set without people gives NaN.
    """
    codes = {name: code for code, name in enumerate(dict.fromkeys(sequences))}
    sequence_of_frame = np.array([codes[name] for name in sequences])
    order = np.argsort(-np.concatenate([frame.scores for frame in matches]), kind="stable")
    sequence_of_box = np.repeat(sequence_of_frame, [len(frame.scores) for frame in matches])[order]
    whole = Curve.of(matches)
    people = np.array([len(frame.people) for frame in matches])
    rates = np.full(DRAWS, np.nan)
    draws = np.random.default_rng(seed).multinomial(len(codes), [1 / len(codes)] * len(codes), DRAWS)
    for draw, times in enumerate(draws):
        if count := int(times[sequence_of_frame] @ people):
            scores, is_hit = (np.repeat(column, times[sequence_of_box]) for column in (whole.scores, whole.is_hit))
            rates[draw] = (
                100 * Curve(scores, is_hit, count, int(times[sequence_of_frame].sum())).log_average_miss_rate()
            )
    return rates


def paired_interval(
    first: Sequence[Matches], second: Sequence[Matches], sequences: Sequence[Hashable]
) -> tuple[float, float] | None:
    """The 95% interval of the second's miss rate less the first's. None for a handful of frames."""
    if (groups := _groups(sequences)) is None:
        return None
    return interval(resampled_miss_rates(second, groups) - resampled_miss_rates(first, groups))


def miss_rate_interval(matches: Sequence[Matches], sequences: Sequence[Hashable]) -> tuple[float, float] | None:
    """The 95% interval of one log-average miss rate. None for a handful of frames."""
    if (groups := _groups(sequences)) is None:
        return None
    return interval(resampled_miss_rates(matches, groups))


def _groups(sequences: Sequence[Hashable]) -> Sequence[Hashable] | None:
    """The frames that are drawn together."""
    if len(sequences) < 2 * FEWEST_GROUPS:
        return None
    if len(set(sequences)) < FEWEST_GROUPS:
        return [(name, 2 * FEWEST_GROUPS * place // len(sequences)) for place, name in enumerate(sequences)]
    return sequences


def interval(differences: np.ndarray) -> tuple[float, float]:
    """The middle 95%."""
    low, high = np.nanpercentile(differences, (2.5, 97.5))
    return float(low), float(high)
