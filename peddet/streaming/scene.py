"""The scene step: the ground that a stream's people stand on, learned from its own sure detections.

On flat ground, the row of a person's feet is a straight line in their height: the horizon, plus the height times
that of the camera over theirs. A box far above that line floats or is a giant, and one far below it is a dwarf.
"""

import math
import operator
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, TypeVar

import numpy as np

from peddet.detection.detections import Detections, View, changed, concatenate
from peddet.road.ground import AT_BORDER, USUAL_STATURE, Road

TEACHING = 0.7  # the least confidence of a box that is learned from
PROTECTED, PROTECTED_FLOOR = 0.9, 0.7  # a box that is as sure as the first never falls under the second
FEWEST, RECENT, MEMORY = 6, 16, 100  # sightings: that a line needs, that it must fit, and that are kept
NEW_PLACE = 0.1  # heights by which a sighting must differ from those kept, so that a loiterer counts once
REFIT_SHARE = 0.05  # of the sightings, that must be new for a line that none contradicts to be fitted again
LEAST_VARIETY = 0.05  # the standard deviation of the sightings' log heights
LEAST_SLOPE = 0.1  # a camera is higher than a tenth of a person
SWAY, STATURE_SPREAD = 0.04, 0.2  # shares of the frame's height and of a person's, which add up to a unit
SHORTEST = 0.45  # of the usual stature, as a toddler is, down to which a box is on the ground
# In units:
FREE_ABOVE, FREE_BELOW = 0.35, 0.4  # how far from the ground a box loses nothing
MOST_COUNTED = 4 / 3  # how much further counts against it
LOOSEST_FIT, LOST_FIT = 0.7, 1.2  # the most that the median sighting, and the median recent one, may be off
OUTLIER = 0.7  # the distance at which a sighting counts half
PITCH_KEPT = 0.7  # from one frame to the next
STEADY, CUT = 0.9, 0.4  # correlations of a frame with the one before: a cut is a fall from one to the other

Heights = TypeVar("Heights", float, np.ndarray)


@dataclass(frozen=True)
class GroundLine:
    horizon: float  # a row
    slope: float  # rows for each pixel of a person's height
    sway: float  # rows by which pitching and slopes may move it

    def unit(self, height: Heights) -> Heights:
        """The rows by which people of this height may differ from the line as a matter of course."""
        return self.sway + STATURE_SPREAD * abs(self.slope) * height

    def rows_below(self, height: Heights, feet: Heights) -> Heights:
        return feet - self.horizon - self.slope * height


class _Person(NamedTuple):
    """A frame has so few that plain Python is several times as quick as numpy."""

    x: float
    feet: float
    height: float
    confidence: float
    upright: bool
    shows_feet: bool

    @property
    def teaches(self) -> bool:
        return self.confidence >= TEACHING and self.upright and self.shows_feet

    def is_off(self, line: GroundLine, units: float) -> bool:
        return abs(line.rows_below(self.height, self.feet)) > units * line.unit(self.height)

    def is_among(self, others: Iterable["_Person"]) -> bool:
        x, feet, height = self.x, self.feet, self.height
        reach = NEW_PLACE * height
        at_this_column = [other for other in others if -reach < other.x - x < reach]
        return any(abs(other.feet - feet) < reach and abs(other.height - height) < reach for other in at_this_column)


class Scene:
    """Lowers the confidence of boxes that could not stand on the ground of earlier frames.

    A very sure box is never lowered under the detector's threshold, nor under `threshold`.
    """

    def __init__(self, threshold: float = 0) -> None:
        self._floor = max(PROTECTED_FLOOR, threshold)
        self._cuts = _Cuts()
        self._forget()

    def see(self, found: Detections) -> Detections:
        view = found.view
        if view is None or not view.scene_weight:
            return found
        assert view.shape is not None
        if self._cuts.is_cut(view):
            self._forget()
        unmasked = concatenate(found, view.removed)
        people = _people(unmasked, view)
        line = self._line
        if view.road and not self._has_enough:
            line = _line_of_road(view.road, view.shape[0])
            # A wrong pitch in the camera's file must not remove the very people who show that it is wrong.
            if line and any(one.is_off(line, FREE_BELOW) for one in (*people, *self._sightings) if one.teaches):
                line = None
        # Under a high threshold, faint boxes are sure enough to learn from.
        self._learn(people + _people(view.faint, view) if view.threshold > TEACHING else people, view.shape[0])
        distances = [] if line is None else self._distances(line, people)
        if any(distances):
            lowered = [self._lowered(one.confidence, far, view) for one, far in zip(people, distances, strict=True)]
            found, view = _regrouped(changed(unmasked, confidence=np.array(lowered)), len(found), view)
        return changed(found, view=replace(view, scene_weight=0))  # so that a Tracker after a stream leaves it alone

    def _forget(self) -> None:
        self._sightings: deque[_Person] = deque(maxlen=MEMORY)
        self._unfitted = 0
        self._has_enough = False
        self._line: GroundLine | None = None
        self._pitch = 0.0  # rows by which the latest frame's people stood below the line

    def _distances(self, line: GroundLine, people: list[_Person]) -> list[float]:
        """The units that count against each, once the sure ones among them have voted on this frame's pitch."""
        expected = PITCH_KEPT * self._pitch
        offsets = [line.rows_below(one.height, one.feet) - expected for one in people]
        units = [line.unit(one.height) for one in people]
        # Small people tell the pitch best, and those far from the line tell nothing. The expected pitch has one vote.
        votes = [
            one.teaches * (line.sway / unit / (1 + (offset / unit) ** 2)) ** 2
            for one, offset, unit in zip(people, offsets, units, strict=True)
        ]
        all_votes, voted = 1 + sum(votes), sum(map(operator.mul, votes, offsets))
        self._pitch = expected + voted / all_votes

        distances = []
        for one, offset, unit, vote in zip(people, offsets, units, votes, strict=True):
            below = offset - (voted - vote * offset) / (all_votes - vote)  # no box vouches for itself
            too_high = -below / unit - FREE_ABOVE
            too_low = (below - line.slope * one.height * (1 / SHORTEST - 1)) / unit - FREE_BELOW
            # Someone who bends, lies or is cut by the frame is taller than their box, which may therefore be low.
            distance = max(too_high, too_low if one.upright else 0, 0) if one.shows_feet else 0
            distances.append(min(distance, MOST_COUNTED))
        return distances

    def _lowered(self, confidence: float, distance: float, view: View) -> float:
        odds_kept = math.exp(-view.scene_weight * distance)
        lowered = confidence * odds_kept / (1 - confidence + confidence * odds_kept) if distance else confidence
        if confidence >= PROTECTED:
            return max(lowered, min(confidence, max(self._floor, view.threshold)))
        return lowered

    def _learn(self, people: list[_Person], frame_height: int) -> None:
        line, is_contradicted = self._line, False
        for one in people:
            if one.teaches and not one.is_among(self._sightings):
                self._sightings.append(one)
                self._unfitted += 1
                if line and one.is_off(line, LOST_FIT):
                    is_contradicted = True
        if is_contradicted or self._unfitted > REFIT_SHARE * len(self._sightings):
            self._unfitted = 0
            heights = np.array([one.height for one in self._sightings])
            feet = np.array([one.feet for one in self._sightings])
            self._has_enough = len(heights) >= FEWEST and np.log(heights).std() >= LEAST_VARIETY
            self._line = fit_line(heights, feet, SWAY * frame_height) if self._has_enough else None


def _people(found: Detections, view: View) -> list[_Person]:
    """The box of someone whose legs leave the frame may end well short of its edge."""
    bottom = float(view.searched[3])
    rows = zip(found.xyxy.tolist(), found.confidence.tolist(), found.upright.tolist(), strict=True)
    return [
        _Person((x1 + x2) / 2, y2, y2 - y1, confidence, upright, y2 < bottom - 2 * AT_BORDER * (y2 - y1))
        for (x1, y1, x2, y2), confidence, upright in rows
    ]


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


def _regrouped(unmasked: Detections, kept: int, view: View) -> tuple[Detections, View]:
    """People who fell under the threshold join the faint boxes. A mask had removed those after the first `kept`."""
    every = concatenate(unmasked, view.faint)
    order = np.argsort(-every.confidence, kind="stable")
    sure, faint = np.split(order, [np.count_nonzero(every.confidence >= view.threshold)])
    return every[sure[sure < kept]], replace(view, faint=every[faint], removed=every[sure[sure >= kept]])


class _Cuts:
    """Frames that were taken far apart always differ, though the camera is the same, so those have no cuts."""

    def __init__(self) -> None:
        self._shape: tuple[int, ...] | None = None
        self._previous = np.empty(0)
        self._correlation = 0.0

    def is_cut(self, view: View) -> bool:
        assert view.thumbnail is not None
        picture = view.thumbnail[::3, ::3].astype(np.float64).ravel()
        picture -= picture.sum() / len(picture)
        picture /= math.sqrt(picture @ picture) or 1
        resized, was_steady = view.shape != self._shape, self._correlation > STEADY
        self._correlation = 0.0 if resized else float(picture @ self._previous)
        self._shape, self._previous = view.shape, picture
        return resized or (was_steady and self._correlation < CUT)
