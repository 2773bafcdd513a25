"""One person, followed over frames, and the evidence that they are one."""

import math

import numpy as np

from peddet.tracking.box_filter import BoxFilter
from peddet.tracking.ground_filter import GroundFilter, Vehicle
from peddet.tracking.observations import Observation

CONFIRMING_FRAMES = 3
# Evidence sums the log-odds of a track's boxes, less those of the detector's threshold and a margin.
CONFIRMING_EVIDENCE, PROVING_EVIDENCE, MOST_EVIDENCE = 3.0, 20.0, 30.0
MARGIN = 0.5  # before a moving camera, where everything moves in the picture
STANDING_MARGIN, WALKING_MARGIN = 0.8, 0.0  # before a still one, for what has never moved and for what has
MOVE = 0.4  # of a person's height, by which their feet must shift
# That one frame can cast: in general, on someone who is behind another, and with a faint box on a proven person.
MOST_DOUBT, HIDDEN_DOUBT, PROVEN_DOUBT = 1.0, 0.3, 0.1
NEUTRAL_RANGE = (0.2, 0.5)  # the threshold is held within this, since it may be 0 or 1
HIDDEN_SHARE, HIDING_SIGHTINGS = 0.35, 10  # the cover behind which someone seen so often is taken to be still there
COVERED_ERROR = 2.0  # times a box's usual error that is added when its person is wholly covered
LOOK_KEPT = 0.9  # from one frame to the next
RECKONING_SECONDS = 3.0  # for which a distance is predicted with neither the feet nor the whole height in view
PAST_CONTACT = 0.3  # metres behind the camera's plane at which a predicted position is given up


class Track:
    look: np.ndarray | None = None  # a unit vector
    covered = 0.0  # the share of the box that nearer people take
    _first_box: np.ndarray | None = None
    _has_moved = False
    _proven = False  # to be a person, by moving and by much evidence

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

    @property
    def is_hidden(self) -> bool:
        """Unseen because someone else is in front."""
        return not self.seen_now and self.covered > HIDDEN_SHARE and self._hits >= HIDING_SIGHTINGS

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

    def correct(self, seen: Observation, whole_box: np.ndarray, look: np.ndarray | None, vehicle: Vehicle) -> None:
        # The box of someone who is partly covered is drawn towards the part that shows.
        self.image.correct(whole_box, error=2 - seen.confidence + COVERED_ERROR * self.covered)
        if look is not None:
            look = look if self.look is None else LOOK_KEPT * self.look + (1 - LOOK_KEPT) * look
            self.look = look / math.sqrt(look @ look + 1e-9)
        if self._first_box is None:
            self._first_box = whole_box
        elif not self._has_moved:
            left, _, right, feet = np.subtract(self.image.box, self._first_box).tolist()
            self._has_moved = max(abs(left + right) / 2, abs(feet)) > MOVE * self.image.height
        self._take(seen, vehicle)

    def weigh(self, threshold: float, frames: float, camera_is_still: bool) -> None:
        """Add this frame's evidence. It counts as `frames` frames at 30 a second."""
        self.evidence = min(max(self.evidence, 0) + self._support(threshold, camera_is_still) * frames, MOST_EVIDENCE)
        if self.evidence <= 0:
            self.disbelieve()
        elif self._hits >= CONFIRMING_FRAMES and self.evidence >= CONFIRMING_EVIDENCE:
            self.confirmed = True
            self._proven |= self._has_moved and self.evidence >= PROVING_EVIDENCE

    def disbelieve(self) -> None:
        self.evidence, self.confirmed, self._proven = 0.0, False, False
        if not self.id:  # or one strong box on a faint object would do for three
            self._hits = 0

    def _support(self, threshold: float, camera_is_still: bool) -> float:
        if not self.seen_now:
            return -HIDDEN_DOUBT if self.is_hidden else -MOST_DOUBT
        above = _log_odds(self.confidence) - _log_odds(min(max(threshold, NEUTRAL_RANGE[0]), NEUTRAL_RANGE[1]))
        if self._proven:
            return max(above, -PROVEN_DOUBT)
        # An object that always scores near the threshold must lose ground, unless it is seen to walk.
        margin = MARGIN
        if camera_is_still:
            margin = WALKING_MARGIN if self._has_moved else STANDING_MARGIN
        return max(above - margin, -MOST_DOUBT)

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


def _log_odds(chance: float) -> float:
    return math.log((chance + 1e-3) / (1 - chance + 1e-3))
