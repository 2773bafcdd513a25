"""What each box of a frame tells a tracker."""

from dataclasses import dataclass

import numpy as np

from peddet import boxes
from peddet.detection.detections import Detections, Hints, hints_of
from peddet.road.ground import USUAL_STATURE, Road
from peddet.tracking.box_filter import AT_BORDER


@dataclass(frozen=True, eq=False)
class Observation:
    """The last four fields are NaN without a camera, and where the frame's border hides what they need."""

    box: np.ndarray
    confidence: float
    distance: float  # metres, from where the feet are
    size: float  # stature over distance, from the box's height. Pixels stand in for it if the lens is unknown
    bearing: float  # metres to the left for each metre ahead
    head: float  # the slope of the ray down to the head, over the camera's height. For feet, that is 1 / distance


def observe(found: Detections, hints: Hints | None) -> list[Observation]:
    distance = size = bearing = head = np.full(len(found), np.nan)
    if found.distance is not None and len(found):
        distance = np.where(found.distance > 0, found.distance, np.nan)
        size = boxes.heights(found.xyxy)
        if found.lateral is not None:
            bearing = found.lateral / distance
        if hints is not None and hints.road is not None:
            size, bearing, head = _angles(found.xyxy, distance, hints.road, hints.view)
        size = np.where(size > 0, size, np.nan)
    columns = (found.confidence, distance, size, bearing, head)
    return [Observation(*row) for row in zip(found.xyxy, *(column.tolist() for column in columns), strict=True)]


def focal_length(found: Detections) -> float | None:
    """The camera's focal length in pixels: as given, or as the distances of people of usual height imply."""
    if (hints := hints_of(found)) and hints.road:
        return hints.road.focal_length
    if found.distance is None or not (found.distance > 0).any():
        return None
    return float(np.nanmedian(found.distance * boxes.heights(found.xyxy))) / USUAL_STATURE


def _angles(found: np.ndarray, distance: np.ndarray, road: Road, view: np.ndarray) -> tuple[np.ndarray, ...]:
    x1, y1, x2, y2 = found.T
    left_edge, top, right_edge, bottom = view + np.array([1, 1, -1, -1])
    # The middle of someone who is cut by a side of the frame lies further out than their box's.
    lost_width = (boxes.PERSON_ASPECT / road.pixel_aspect * (y2 - y1) - (x2 - x1)).clip(min=0)
    x = (x1 + x2) / 2
    x = np.where(x1 < left_edge, x - lost_width / 2, x)
    x = np.where(x2 > right_edge, x + lost_width / 2, x)
    left, drop = road.directions(x, np.array([y1, y2]))
    # A detector may end the box of someone whom the frame cuts a little short of its edge. Legs that run on out of
    # the frame give no distance.
    slack = AT_BORDER * (y2 - y1)
    feet_are_cut = (y2 > bottom) | (np.isnan(distance) & (y2 > bottom - slack))
    fills_the_frame = feet_are_cut & (y1 < top + slack)
    head = np.where((y1 < top) | fills_the_frame, np.nan, drop[0])
    feet = np.where(feet_are_cut, np.nan, drop[1])
    return feet - head, left.mean(axis=0), head / road.camera_height
