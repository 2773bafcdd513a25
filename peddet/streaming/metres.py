"""The metres step: where on the road each box of a frame stands, at the pitch that earlier people have shown."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from peddet import boxes
from peddet.detection.detections import Detections, View, changed, concatenate, upright_in
from peddet.road import ground
from peddet.road.ground import USUAL_STATURE, Outlines, Passage, Road
from peddet.streaming.clock import Tick

PASSAGES, PASSAGE_SECONDS = 12, 15.0  # the most people who tell the pitch, and for how long after they were seen
LEARNING_SECONDS = 0.09  # between estimates of the pitch
GIVEN_ERROR = 0.05  # the share by which a distance that comes without an error is taken to be off

_ANY_SIDE = np.array([-math.inf, 0, math.inf, 0])


class Observation(NamedTuple):
    """What one box tells a track. From `distance` on, they are NaN without a camera, or where the border hides them."""

    box: list[float]
    confidence: float
    upright: bool
    is_slim: bool  # upright, or so but for a side of the frame
    feet_are_cut: bool  # so that `distance` is only a guess
    distance: float  # metres
    error: float  # of the distance, as a share of it
    size: float  # the box's height in metres over its distance. Pixels stand in for it if the lens is unknown
    width: float  # the same of its width
    bearing: float  # metres to the left for each metre ahead
    feet: float  # the slope of the ray down to the feet
    head: float  # that to the head, over the camera's height


class Metres:
    """Metres that boxes have from elsewhere, as from a range sensor, are kept."""

    def __init__(self) -> None:
        self.focal_length = 0.0  # in pixels: the camera's, or what people's distances imply. 0 until it is known
        self._road: Road | None = None
        self._passages: dict[int, Passage] = {}  # by id, the oldest first
        self._pitch_error = 0.0
        self._waited = 0.0

    def see(self, found: Detections) -> Detections:
        view = found.view
        assert view is not None
        self._road = road = view.road
        if road is None:
            if found.distance is not None and (found.distance > 0).any():
                self.focal_length = float(np.nanmedian(found.distance * boxes.heights(found.xyxy))) / USUAL_STATURE
            return found
        self.focal_length = road.focal_length
        parts = (found, view.removed, view.faint)
        every = concatenate(concatenate(found, view.removed), view.faint)
        ends = np.cumsum([len(part) for part in parts]).tolist()
        outlines = Outlines.of(every.xyxy, every.feet, road, view.searched)
        votes = np.arange(len(every)) < ends[1]
        metres = ground.locate(outlines, every.upright, votes, road.camera_height, self._pitch_error)
        found, removed, faint = (
            _placed(part, {name: column[end - len(part) : end] for name, column in metres.items()}, view)
            for part, end in zip(parts, ends, strict=True)
        )
        return changed(found, view=replace(view, faint=faint, removed=removed))

    def learn(self, standing: Mapping[int, Observation | None], tick: Tick, speed: float | None) -> None:
        """`standing` has the tracked people who were just seen, by id, and None for those who are not upright."""
        if self._road is None:
            return
        for passage in self._passages.values():
            passage.advance(tick.interval, speed)
        for number, seen in standing.items():
            if seen is None:
                self._passages.pop(number, None)
            elif math.isfinite(seen.size):
                self._passages.setdefault(number, Passage()).add(seen.size, seen.feet)
        self._waited += tick.interval
        if self._waited >= LEARNING_SECONDS:
            recent = [(number, one) for number, one in self._passages.items() if one.age <= PASSAGE_SECONDS]
            self._passages, self._waited = dict(recent[-PASSAGES:]), 0.0
            self._pitch_error = ground.pitch_error(self._passages.values(), self._road.camera_height)


def _placed(found: Detections, metres: dict[str, np.ndarray], view: View) -> Detections:
    if found.distance is None:
        return changed(found, **metres)
    is_given = np.array([value not in view.distances for value in found.distance.tolist()], bool)
    is_given &= np.isfinite(found.distance)
    if not is_given.any():
        return changed(found, **metres)
    given = {
        "distance": found.distance,
        "distance_error": GIVEN_ERROR * found.distance if found.distance_error is None else found.distance_error,
        "lateral": found.distance * metres["lateral"] / metres["distance"] if found.lateral is None else found.lateral,
    }
    return changed(found, **{name: np.where(is_given, given[name], metres[name]) for name in metres})


def observe(found: Detections, view: View) -> list[Observation]:
    if not len(found):
        return []
    distance = error = size = width = bearing = feet = head = np.full(len(found), np.nan)
    feet_are_cut = np.zeros(len(found), bool)
    if found.distance is not None:
        distance = np.where(found.distance > 0, found.distance, np.nan)
        error = np.full(len(found), GIVEN_ERROR) if found.distance_error is None else found.distance_error / distance
        size = boxes.heights(found.xyxy)
        if found.lateral is not None:
            bearing = found.lateral / distance
        if view.road is not None:
            outlines = Outlines.of(found.xyxy, found.feet, view.road, view.searched)
            size, width, bearing, feet = outlines.size, outlines.width, outlines.left, outlines.feet
            head = outlines.head / view.road.camera_height
            feet_are_cut = np.isnan(feet) & (error > ground.WIDTH_ERROR / 2)
        size = np.where(size > 0, size, np.nan)
    is_at_side = (found.xyxy[:, 0] <= view.searched[0] + 1) | (found.xyxy[:, 2] >= view.searched[2] - 1)
    is_slim = found.upright | (is_at_side & upright_in(found.xyxy, view.searched + _ANY_SIDE))
    columns = (
        found.xyxy,
        found.confidence,
        found.upright,
        is_slim,
        feet_are_cut,
        distance,
        error,
        size,
        width,
        bearing,
        feet,
        head,
    )
    return [Observation(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]
