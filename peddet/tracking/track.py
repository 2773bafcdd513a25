"""One person followed over frames, and which box of a frame is whose."""

import math

import numpy as np

from peddet.tracking.box_filter import BoxFilter
from peddet.tracking.ground_filter import GroundFilter, Vehicle
from peddet.tracking.observations import Observation

CONFIRMING_FRAMES = 3
# Evidence sums the log-odds of a track's boxes, less those of the detector's threshold and a margin.
CONFIRMING_EVIDENCE, MOST_EVIDENCE = 3.0, 30.0
MARGIN = 0.5
MOST_DOUBT = 1.0  # that one frame can cast
NEUTRAL_RANGE = (0.2, 0.5)  # the threshold is held within this, since it may be 0 or 1
RECKONING_SECONDS = 3.0  # for which a distance is predicted with neither the feet nor the whole height in view
PAST_CONTACT = 0.3  # metres behind the camera's plane at which a predicted position is given up
GATE = 16.0  # squared Mahalanobis distance
_NO_MATCH = 1e6


class Track:
    def __init__(self, first: Observation, vehicle: Vehicle) -> None:
        self.id = 0  # until it is confirmed
        self.image = BoxFilter(first.box)
        self.ground: GroundFilter | None = None
        self.confirmed = False  # whether the evidence says that this is a person
        self.filtered_out = False  # whether the user's mask removed the latest confident box
        self.warning = False
        self.evidence = 0.0
        self._hits = 0
        self._unmeasured = 0.0  # seconds since the distance was measured
        self._take(first, vehicle)

    def advance(self, seconds: float, watched: float, shake: float, vehicle: Vehicle) -> None:
        """Predict `seconds` ahead. Only the `watched` part of them, when the camera worked, counts as unseen."""
        self.seen_now = False
        self.unseen += watched
        self._unmeasured += watched
        self.image.advance(seconds, shake)
        if self.ground is not None:
            self.ground.advance(seconds, vehicle)
            if self.ground.position[0] < -PAST_CONTACT or self._unmeasured > RECKONING_SECONDS:
                self.ground = None

    def correct(self, seen: Observation, whole_box: np.ndarray, vehicle: Vehicle) -> None:
        self.image.correct(whole_box)
        self._take(seen, vehicle)

    def weigh(self, threshold: float, frames: float) -> None:
        """Add this frame's evidence. It counts as `frames` frames at 30 a second."""
        support = -MOST_DOUBT
        if self.seen_now:
            # An object that always scores near the threshold must lose ground, and not gain it.
            neutral = _log_odds(min(max(threshold, NEUTRAL_RANGE[0]), NEUTRAL_RANGE[1])) + MARGIN
            support = max(_log_odds(self.confidence) - neutral, -MOST_DOUBT)
        self.evidence = min(max(self.evidence, 0) + support * frames, MOST_EVIDENCE)
        if self.evidence <= 0:
            self.confirmed = False
        elif self._hits >= CONFIRMING_FRAMES and self.evidence >= CONFIRMING_EVIDENCE:
            self.confirmed = True

    def _take(self, seen: Observation, vehicle: Vehicle) -> None:
        self._hits += 1
        self.seen_now = True
        self.unseen = 0.0  # seconds
        self.confidence = seen.confidence
        if self.ground is not None:
            self.ground.correct(seen)
        elif math.isfinite(seen.distance + seen.size + seen.bearing):
            self.ground = GroundFilter(seen, vehicle)
        if math.isfinite(seen.distance) or math.isfinite(seen.size):
            self._unmeasured = 0.0


def match(tracks: list[Track], observations: list[Observation], view: np.ndarray, vehicle: Vehicle) -> dict[int, Track]:
    """Correct tracks by the boxes that suit them best overall. Returns the track of each box that has one."""
    if not tracks or not observations:
        return {}
    found = np.array([seen.box for seen in observations])
    whole_boxes = [track.image.completed(found, view) for track in tracks]
    costs = np.empty((len(tracks), len(found)))
    for row, track in enumerate(tracks):
        distances, uncertainty = track.image.mismatch(whole_boxes[row])
        costs[row] = np.where(distances <= GATE, distances + uncertainty, _NO_MATCH)
    pairs = {}
    for row, column in zip(*assign(costs), strict=True):
        if costs[row, column] < _NO_MATCH:
            tracks[row].correct(observations[column], whole_boxes[row][column], vehicle)
            pairs[int(column)] = tracks[row]
    return pairs


def assign(costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # The import takes a fifth of a second, which those who never track should not pay. A new Tracker pays it.
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(costs)


def _log_odds(chance: float) -> float:
    return math.log((chance + 1e-3) / (1 - chance + 1e-3))
