"""The metres step: where on the road each box of a frame stands."""

from dataclasses import dataclass, replace

import numpy as np

from peddet import boxes
from peddet.detection.detections import Detections, View, changed
from peddet.road.ground import USUAL_STATURE, Road

AT_BORDER = 0.05  # heights from the frame's edge within which a box may end for want of room

_AT_EDGE = 1.0  # px from the frame's lower edge within which the feet may be out of view


class Metres:
    """Metres that boxes already have, from a Detector with a camera or from a range sensor, are kept."""

    def __init__(self) -> None:
        self.focal_length = 0.0  # in pixels: the camera's, or what people's distances imply. 0 until it is known

    def see(self, found: Detections) -> Detections:
        view = found.view
        assert view is not None
        if view.road is None:
            if found.distance is not None and (found.distance > 0).any():
                self.focal_length = float(np.nanmedian(found.distance * boxes.heights(found.xyxy))) / USUAL_STATURE
            return found
        self.focal_length = view.road.focal_length
        found, faint, removed = (_placed(some, view.road, view.searched) for some in (found, view.faint, view.removed))
        return changed(found, view=replace(view, faint=faint, removed=removed))


def _placed(found: Detections, road: Road, searched: np.ndarray) -> Detections:
    if found.distance is not None:
        return found
    feet = found.feet
    if feet is None:
        feet = np.where(found.xyxy[:, 3] < searched[3] - _AT_EDGE, found.xyxy[:, 3], np.nan)
    distance, lateral = road.locate(boxes.centres(found.xyxy)[:, 0], feet)
    return changed(found, distance=distance, lateral=lateral)


@dataclass(frozen=True, eq=False)
class Observation:
    """What one box tells a track. The last four fields are NaN without a camera, or where the border hides them."""

    box: np.ndarray
    confidence: float
    upright: bool
    distance: float  # metres, from where the feet are
    size: float  # stature over distance, from the box's height. Pixels stand in for it if the lens is unknown
    bearing: float  # metres to the left for each metre ahead
    head: float  # the slope of the ray down to the head, over the camera's height. For feet, that is 1 / distance


def observe(found: Detections, view: View) -> list[Observation]:
    distance = size = bearing = head = np.full(len(found), np.nan)
    if found.distance is not None and len(found):
        distance = np.where(found.distance > 0, found.distance, np.nan)
        size = boxes.heights(found.xyxy)
        if found.lateral is not None:
            bearing = found.lateral / distance
        if view.road is not None:
            size, bearing, head = _angles(found.xyxy, distance, view.road, view.searched)
        size = np.where(size > 0, size, np.nan)
    columns = (found.confidence, found.upright, distance, size, bearing, head)
    return [Observation(*row) for row in zip(found.xyxy, *(column.tolist() for column in columns), strict=True)]


def _angles(found: np.ndarray, distance: np.ndarray, road: Road, searched: np.ndarray) -> tuple[np.ndarray, ...]:
    x1, y1, x2, y2 = found.T
    left_edge, top, right_edge, bottom = searched + np.array([1, 1, -1, -1])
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
