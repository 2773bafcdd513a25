"""The ground that a stream's people stand on, learned from its own sure detections.

On flat ground, the row of a person's feet is a straight line in their height: the horizon, plus the height times
that of the camera over theirs. A box far above that line floats or is a giant, and one far below it is a dwarf.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from peddet import boxes
from peddet.detection.detections import Detections, Hints, concatenate, hints_of, with_hints
from peddet.road.ground import USUAL_STATURE, Road
from peddet.streaming.step import FrameResult, Step

TEACHING = 0.7  # the least confidence of a box that is learned from
PROTECTED, PROTECTED_FLOOR = 0.9, 0.7  # a box that is as sure as the first never falls under the second
FEWEST, RECENT, MEMORY = 6, 16, 100  # sightings: that a line needs, that it must fit, and that are kept
NEW_PLACE = 0.1  # heights by which a sighting must differ from those kept, so that a loiterer counts once
LEAST_VARIETY = 0.05  # the standard deviation of the sightings' log heights
LEAST_SLOPE = 0.1  # a camera is higher than a tenth of a person
SWAY, STATURE_SPREAD = 0.04, 0.2  # shares of the frame's height and of a person's, which add up to a unit
SHORTEST = 0.8  # of the usual stature, down to which a box is on the ground
# In units:
FREE_ABOVE, FREE_BELOW = 0.35, 0.4  # how far from the ground a box loses nothing
MOST_COUNTED = 4 / 3  # how much further counts against it
LOOSEST_FIT, LOST_FIT = 0.7, 1.2  # the most that the median sighting, and the median recent one, may be off
OUTLIER = 0.7  # the distance at which a sighting counts half
PITCH_KEPT = 0.7  # from one frame to the next
STEADY, CUT = 0.9, 0.4  # correlations of a frame with the one before: a cut is a fall from one to the other

_BORDER = 2  # pixels from the view's edge within which a person may be cut


@dataclass(frozen=True)
class GroundLine:
    horizon: float  # a row
    slope: float  # rows for each pixel of a person's height
    sway: float  # rows by which pitching and slopes may move it

    def unit(self, heights: np.ndarray) -> np.ndarray:
        """The rows by which people of these heights may differ from the line as a matter of course."""
        return self.sway + STATURE_SPREAD * abs(self.slope) * heights

    def rows_below(self, heights: np.ndarray, feet: np.ndarray) -> np.ndarray:
        return feet - self.horizon - self.slope * heights


class Scene(Step):
    """Lowers the confidence of boxes that could not stand on the ground of earlier frames.

    `weight` is the log-odds that a box loses for each unit of distance from it.
    """

    def __init__(self, weight: float, threshold: float) -> None:
        self._weight = weight
        self._floor = max(PROTECTED_FLOOR, threshold)
        self._cuts = _Cuts()
        self._forget()

    def see(self, result: FrameResult) -> FrameResult:
        return replace(result, found=self.update(result.found))

    def update(self, found: Detections) -> Detections:
        """For a detector's whole result on the next frame."""
        hints = hints_of(found)
        assert hints is not None
        if self._cuts.is_cut(hints):
            self._forget()
        every = np.vstack([found.xyxy, hints.faint.xyxy])
        confidence = np.concatenate([found.confidence, hints.faint.confidence])
        _, top, _, bottom = hints.view
        has_head, has_feet = every[:, 1] > top + _BORDER, every[:, 3] < bottom - _BORDER
        teaches = (confidence >= TEACHING) & has_head & has_feet

        line = self._line
        if hints.road and not self._has_enough:
            line = _line_of_road(hints.road, hints.shape[0])
        lowered = confidence
        if line:
            above, below = self._distances(line, every, teaches)
            # Someone whose head is out of view is taller than their box, which can only explain a box too low.
            lowered = self._lowered(confidence, has_feet * np.maximum(above, has_head * below))
        self._learn(every[teaches], hints.shape[0])
        if (lowered == confidence).all():
            return found
        return _with_confidence(found, hints, lowered)

    def _forget(self) -> None:
        self._sightings = np.empty((0, 3))  # height, foot row and column, oldest first
        self._has_enough = False
        self._line: GroundLine | None = None
        self._pitch = 0.0  # rows by which the latest frame's people stood below the line

    def _distances(self, line: GroundLine, every: np.ndarray, sure: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each box's units too high and too low, once the sure boxes have told this frame's pitch."""
        heights = boxes.heights(every)
        unit = line.unit(heights)
        expected = PITCH_KEPT * self._pitch
        rows = line.rows_below(heights, every[:, 3]) - expected
        say = sure * (line.sway / unit / (1 + (rows / unit) ** 2)) ** 2
        total, votes = say @ rows, say.sum() + 1
        self._pitch = expected + total / votes
        rows -= (total - say * rows) / (votes - say)  # no box vouches for itself
        as_a_child = rows - line.slope * heights * (1 / SHORTEST - 1)
        return -rows / unit - FREE_ABOVE, as_a_child / unit - FREE_BELOW

    def _lowered(self, confidence: np.ndarray, distance: np.ndarray) -> np.ndarray:
        odds_kept = np.exp(-self._weight * distance.clip(0, MOST_COUNTED))
        lowered = confidence * odds_kept / (1 - confidence * (1 - odds_kept))
        return np.maximum(lowered, (confidence >= PROTECTED) * np.minimum(confidence, self._floor))

    def _learn(self, people: np.ndarray, frame_height: int) -> None:
        if not len(people):
            return
        seen = np.column_stack([boxes.heights(people), people[:, 3], boxes.centres(people)[:, 0]])
        change = abs(seen[:, None] - self._sightings).max(axis=2).min(axis=1, initial=np.inf)
        new = seen[change > NEW_PLACE * seen[:, 0]]
        if not len(new):
            return
        self._sightings = np.vstack([self._sightings, new])[-MEMORY:]
        heights, feet, _ = self._sightings.T
        self._has_enough = len(heights) >= FEWEST and np.log(heights).std() >= LEAST_VARIETY
        self._line = fit_line(heights, feet, SWAY * frame_height) if self._has_enough else None


def fit_line(heights: np.ndarray, feet: np.ndarray, sway: float) -> GroundLine | None:
    """By reweighted least squares with Cauchy's weights. None unless it fits the latest of these people."""
    weights = 1 / (sway + STATURE_SPREAD * heights) ** 2
    for _ in range(4):
        weights /= weights.sum()
        spread = heights - weights @ heights
        slope = (weights * spread) @ feet / (weights @ spread**2)
        line = GroundLine(weights @ (feet - slope * heights), slope, sway)
        unit = line.unit(heights)
        distance = abs(line.rows_below(heights, feet)) / unit
        weights = 1 / (unit**2 * (1 + (distance / OUTLIER) ** 2))
    if line.slope < LEAST_SLOPE or _most(distance > LOOSEST_FIT) or _most(distance[-RECENT:] > LOST_FIT):
        return None
    return line


def _most(are: np.ndarray) -> bool:
    return 2 * np.count_nonzero(are) > len(are)


@lru_cache(maxsize=8)
def _line_of_road(road: Road, frame_height: int) -> GroundLine | None:
    """Where a camera's file puts people of usual stature."""
    feet = np.linspace(0, frame_height, 17)
    left, drop = road.directions(np.full_like(feet, road.centre_x), feet)
    heights = feet - road.pixels(left, drop * (1 - USUAL_STATURE / road.camera_height))[1]
    on_road = (drop > 0) & (heights > 0)
    if on_road.sum() < 2:
        return None
    sway = SWAY * frame_height + road.focal_length * road.tolerance
    return fit_line(heights[on_road], feet[on_road], sway)


def _with_confidence(found: Detections, hints: Hints, confidence: np.ndarray) -> Detections:
    """`confidence` is for the people and then the faint boxes, among which those who fall under the threshold go."""
    every = replace(concatenate(found, hints.faint), confidence=confidence)
    order = np.argsort(-confidence, kind="stable")
    people = np.count_nonzero(confidence >= hints.threshold)
    return with_hints(every[order[:people]], replace(hints, faint=every[order[people:]]))


class _Cuts:
    """Frames that were taken far apart always differ, though the camera is the same, so those have no cuts."""

    def __init__(self) -> None:
        self._shape: tuple[int, ...] = ()
        self._previous = np.empty(0)
        self._correlation = 0.0

    def is_cut(self, hints: Hints) -> bool:
        assert hints.thumbnail is not None
        picture = hints.thumbnail[::3, ::3].astype(np.float64).ravel()
        picture -= picture.sum() / len(picture)
        picture /= math.sqrt(picture @ picture) or 1
        resized, was_steady = hints.shape != self._shape, self._correlation > STEADY
        self._correlation = 0.0 if resized else float(picture @ self._previous)
        self._shape, self._previous = hints.shape, picture
        return resized or (was_steady and self._correlation < CUT)
