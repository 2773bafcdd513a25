"""What a tracker needs beside boxes, for those that come without it: a sample of the picture, and metres."""

import math
from dataclasses import replace
from os import PathLike, fspath

import numpy as np

from peddet import boxes
from peddet.detection.detections import Detections, Hints, hints_of, thumbnail_of, with_hints
from peddet.road.camera import Camera, road_in_frame
from peddet.road.ground import Road
from peddet.sources.heat.pixels import Crop
from peddet.sources.heat.reader import heat_of
from peddet.sources.source import checked_array

_UNBOUNDED = (10**9, 10**9)  # stands for the shape of a frame whose size nothing tells
_AT_EDGE = 1.0  # px from the frame's lower edge within which the feet may be out of view
_LEAST_EDGE = 1.5  # times the principal point's row, above which no frame is taken to end
_GROWN = 0.02  # of a box's height
_NOBODY = Detections(np.empty((0, 4)), np.empty(0))


class Placing:
    """Stands boxes on the road of a tracker's camera, or else on that of the latest Detector that had one."""

    def __init__(self, camera: Camera | str | PathLike[str] | None = None) -> None:
        self.camera = camera if camera is None or isinstance(camera, Camera) else Camera.load(camera)
        self._camera_name = "the camera" if isinstance(camera, Camera | None) else fspath(camera)
        self._shape: tuple[int, ...] | None = None
        self._detectors_road: Road | None = None
        self._detectors_crop: Crop | None = None
        self._lower_edge = _LowerEdge()

    def with_picture(self, found: Detections, frame: np.ndarray | None) -> Detections:
        """Plain boxes gain the frame's size and thumbnail. A Detector's results have both already."""
        if (hints := hints_of(found)) is not None:
            self._detectors_crop = hints.crop
            return found
        if frame is None:
            return found
        picture = checked_array(frame)
        shape = picture.shape[:2]
        if self._detectors_crop and shape == self._shape:  # so that all thumbnails can be compared
            picture = self._detectors_crop.of(picture)
        # How well a palette fits is no concern of another detector's user.
        heat = heat_of(picture, None, lambda notice: None)
        return with_hints(found, Hints(0, _NOBODY, thumbnail_of(heat), shape))

    def placed(self, found: Detections) -> Detections:
        hints = hints_of(found)
        if hints is not None:
            if hints.road is not None or hints.shape != self._shape:
                self._shape, self._detectors_road = hints.shape, hints.road
            if hints.road is not None:
                return found

        road = self._road()
        if road is None:
            return found
        shape = self._known_shape()
        _check_pixels(found.xyxy, shape or _UNBOUNDED)
        if hints is None:
            hints = Hints(0, _NOBODY, None, shape or (self._lower_edge.row(found.xyxy, road), _UNBOUNDED[1]))
        faint = _with_metres(hints.faint, road, hints.view)
        removed = None if hints.removed is None else _with_metres(hints.removed, road, hints.view)
        hints = replace(hints, road=road, faint=faint, removed=removed)
        return with_hints(_with_metres(found, road, hints.view), hints)

    def _known_shape(self) -> tuple[int, ...] | None:
        if self._shape is None and self.camera is not None and self.camera.size is not None:
            return self.camera.size[1], self.camera.size[0]
        return self._shape

    def _road(self) -> Road | None:
        if self.camera is None:
            return self._detectors_road
        if shape := self._known_shape():
            return road_in_frame(self.camera, shape, self._camera_name)
        if self.camera.principal_point is None or self.camera.focal_length is None:
            raise ValueError("the camera needs the frame's size; give it size=(width, height), or give update frame=")
        return self.camera.road(_UNBOUNDED)


class _LowerEdge:
    """Where a frame of unknown size ends. Taking cut boxes for whole ones would end a warning just before contact."""

    def __init__(self) -> None:
        self._top, self._bottom = 0.0, 0.0  # of the box that first reached furthest down
        self._is_edge = False

    def row(self, found: np.ndarray, road: Road) -> int:
        """The edge shows when the lowest box ends on the very same row as before, although it has grown."""
        if len(found):
            _, top, _, bottom = found[found[:, 3].argmax()].tolist()
            if bottom > self._bottom:
                self._top, self._bottom, self._is_edge = top, bottom, False
            elif bottom == self._bottom >= _LEAST_EDGE * road.centre_y:
                self._is_edge |= self._top - top > _GROWN * (bottom - top)
        return math.ceil(self._bottom) if self._is_edge else _UNBOUNDED[0]


def _with_metres(found: Detections, road: Road, view: np.ndarray) -> Detections:
    """Metres that the boxes already have, as from a range sensor, are kept."""
    if found.distance is not None:
        return found
    feet = found.xyxy[:, 3]
    distance, lateral = road.locate(boxes.centres(found.xyxy)[:, 0], np.where(feet < view[3] - _AT_EDGE, feet, np.nan))
    return replace(found, distance=distance, lateral=lateral)


def _check_pixels(found: np.ndarray, shape: tuple[int, ...]) -> None:
    """Boxes in other units than the camera's would give wrong metres, and no sign of it."""
    if len(found) and 0 < found.max() <= 1:
        raise ValueError("expected boxes in pixels, got shares of the frame; multiply them by its width and height")
    if (outside := (found[:, :2] > shape[::-1]).any(axis=1)).any():
        frame = f"{shape[1]}x{shape[0]}"
        raise ValueError(f"the box {found[outside][0].tolist()} is outside the {frame} frame; scale the boxes to it")
