"""A detector's misses and false alarms, and why each happened. One cause is frames that nobody has labelled yet."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np

from peddet import boxes
from peddet.compute.threads import map_frames
from peddet.detection.model import Model
from peddet.evaluation.curve import MATCH_IOU, Matches, Protocol, match
from peddet.evaluation.labelled import LabelledFrame
from peddet.evaluation.summary import FrameDetections, curve_of
from peddet.files.text import listed

NEAR_IOU = 0.2  # a box that overlaps a person this much was meant for them
SURE = 0.8  # the confidence from which a false alarm casts doubt on the labels


class Cause(Enum):
    NEVER_PROPOSED = "never proposed"
    REJECTED = "rejected"
    SUPPRESSED = "suppressed"
    OFF_THE_GROUND = "off the ground"  # by the scene of earlier frames
    NO_BOX = "no box"  # stored detections cannot tell those four apart
    BADLY_PLACED = "badly placed"  # both a miss and a false alarm
    SECOND_BOX = "second box"
    NO_LABEL = "no label"


@dataclass(frozen=True, eq=False)
class Mistake:
    """Boxes have the widths that were matched."""

    frame: LabelledFrame
    cause: Cause
    person: np.ndarray | None  # the label that it concerns
    box: np.ndarray | None  # the detector's, even if it was not reported
    confidence: float | None  # of that box

    @property
    def is_miss(self) -> bool:
        return self.cause not in (Cause.SECOND_BOX, Cause.NO_LABEL)

    @property
    def is_false_alarm(self) -> bool:
        return self.cause in (Cause.BADLY_PLACED, Cause.SECOND_BOX, Cause.NO_LABEL)

    @property
    def subject(self) -> np.ndarray:
        """The person who was missed, or else the false box."""
        subject = self.person if self.is_miss else self.box
        assert subject is not None
        return subject

    @property
    def height(self) -> float:
        return float(self.subject[3] - self.subject[1])

    @property
    def extent(self) -> np.ndarray:
        """The box around the label and the detection."""
        both = np.array([box for box in (self.person, self.box) if box is not None])
        return np.r_[both[:, :2].min(axis=0), both[:, 2:].max(axis=0)]


@dataclass(frozen=True, eq=False)
class _Stages:
    """What a detector had in one frame before it applied its threshold."""

    judged: np.ndarray  # boxes before overlap suppression
    confidence: np.ndarray
    proposed: np.ndarray | None  # by any stage; unknown for stored detections


def find(
    frames: Sequence[FrameDetections], protocol: Protocol, threshold: float, model: Model | None, jobs: int = 1
) -> list[Mistake]:
    """Every mistake, frame by frame. The `model` that found the boxes runs again where it missed somebody."""

    def in_frame(found: FrameDetections) -> list[Mistake]:
        matches = match(found.frame, found.boxes, found.scores, protocol)
        mistakes, missed = _of_reported_boxes(found.frame, matches, threshold)
        if not missed:
            return mistakes
        stages = _Stages(matches.boxes, matches.scores, None)
        if model:
            stages = _stages_of(model, found.frame.read(), protocol)
        return mistakes + [_miss(found.frame, matches.people[k], stages, matches, threshold) for k in missed]

    return [mistake for part in map_frames(in_frame, frames, jobs, "finding causes") for mistake in part]


def likely_missing_labels(mistakes: Sequence[Mistake]) -> list[Mistake]:
    """Sure boxes that no label fits, surest first."""
    unfitted = [mistake for mistake in mistakes if mistake.cause in (Cause.NO_LABEL, Cause.BADLY_PLACED)]
    return surest_first([mistake for mistake in unfitted if (mistake.confidence or 0) >= SURE])


def surest_first(mistakes: Sequence[Mistake]) -> list[Mistake]:
    return sorted(mistakes, key=lambda mistake: mistake.confidence or 0, reverse=True)


def tallest_first(mistakes: Sequence[Mistake]) -> list[Mistake]:
    return sorted(mistakes, key=lambda mistake: mistake.height, reverse=True)


def _of_reported_boxes(frame: LabelledFrame, matches: Matches, threshold: float) -> tuple[list[Mistake], list[int]]:
    """The false alarms, and the missed people whom none of them was meant for."""
    reported = matches.scores >= threshold
    missed = np.ones(len(matches.people), bool)
    missed[matches.person[reported & (matches.person >= 0)]] = False
    overlaps = boxes.iou(matches.boxes, matches.people)
    mistakes = []
    for index in np.flatnonzero(reported & (matches.person < 0)):
        near = overlaps[index] >= NEAR_IOU
        if (near & missed).any():
            nearest = np.argmax(overlaps[index] * missed)
            missed[nearest] = False
            cause, person = Cause.BADLY_PLACED, matches.people[nearest]
        elif near.any():
            cause, person = Cause.SECOND_BOX, matches.people[overlaps[index].argmax()]
        else:
            cause, person = Cause.NO_LABEL, None
        mistakes.append(Mistake(frame, cause, person, matches.boxes[index], float(matches.scores[index])))
    return mistakes, np.flatnonzero(missed).tolist()


def _stages_of(model: Model, image: np.ndarray, protocol: Protocol) -> _Stages:
    pipeline = model.pipeline
    described = pipeline.run(image)
    confidence = model.calibration.confidence(model.classifier.score(described.features, described.prior))
    # A crop network passes on only some of these, and so rejects the others.
    segmented = pipeline.segmenter.propose(described.image, pipeline.min_height, pipeline.max_candidates).boxes
    proposed = np.vstack([segmented, described.candidates])
    return _Stages(protocol.shaped(described.clipped), confidence, protocol.shaped(proposed))


def _miss(frame: LabelledFrame, person: np.ndarray, stages: _Stages, matches: Matches, threshold: float) -> Mistake:
    """The cause is the last stage that still had a box on the person."""
    overlaps = boxes.iou(person[None], stages.judged)[0]
    is_match = boxes.iou(stages.judged, matches.boxes) > 0.999  # the very box, which survived suppression
    is_reported = matches.scores >= threshold
    on_neighbour = is_match[:, is_reported & (matches.person >= 0)].any(axis=1)
    fitting = np.flatnonzero((overlaps >= MATCH_IOU) & ~on_neighbour)
    if len(fitting):
        best = fitting[stages.confidence[fitting].argmax()]
        if stages.confidence[best] < threshold:
            cause = Cause.REJECTED
        elif is_match[best, ~is_reported].any():
            cause = Cause.OFF_THE_GROUND
        else:
            cause = Cause.SUPPRESSED
        return Mistake(frame, cause, person, stages.judged[best], float(stages.confidence[best]))

    if stages.proposed is None:
        cause = Cause.NO_BOX
    elif boxes.iou(person[None], stages.proposed).max(initial=0) >= MATCH_IOU:
        cause = Cause.REJECTED
    else:
        cause = Cause.NEVER_PROPOSED
    return Mistake(frame, cause, person, None, None)


SURELY_A_PERSON = 0.7  # the confidence from which a model's box casts doubt on the labels
LEAST_FRAMES, LEAST_SHARE = 2, 0.05  # of the labelled frames. A detector's own sure mistakes are fewer


def is_empty(frame: LabelledFrame) -> bool:
    return not (len(frame.people) or len(frame.ignored))


def sure_score(frames: Sequence[FrameDetections], protocol: Protocol) -> float:
    """For detections on an unknown scale, the score of their typical hit."""
    curve = curve_of(frames, protocol)
    return float(np.median(curve.scores[curve.is_hit])) if curve.is_hit.any() else np.inf


def unfinished_notice(
    frames: Sequence[LabelledFrame], found: Sequence[FrameDetections], protocol: Protocol, sure: float = SURELY_A_PERSON
) -> str | None:
    """`found` may be of only a sample of the frames."""
    checked = [one for one in found if is_empty(one.frame)]
    names = [one.frame.path.name for one in checked if (protocol.counts(one.boxes) & (one.scores >= sure)).any()]
    empty = sum(map(is_empty, frames))
    if len(names) < LEAST_FRAMES or len(names) / len(checked) * empty < LEAST_SHARE * (len(frames) - empty):
        return None
    among = f"its {empty:,}" if len(checked) == empty else f"a sample of {len(checked):,} of its {empty:,}"
    cause = f"{len(names):,} of {among} frames with no label have a sure detection ({listed(names)})"
    return f"{cause}; if they are not labelled yet, finish them or leave them out"
