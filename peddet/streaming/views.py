"""The View that the steps need, for boxes that come without one or without a camera."""

import math
from dataclasses import replace

import numpy as np

from peddet.detection.detections import UNBOUNDED, Detections, View, changed, thumbnail_of, upright_in
from peddet.road.camera import Camera, road_in_frame
from peddet.road.ground import Road
from peddet.sources.heat.reader import heat_of
from peddet.sources.source import checked_array

_LEAST_EDGE = 1.5  # times the principal point's row, above which no frame is taken to end
_GROWN = 0.02  # of a box's height


class Views:
    """Boxes stand on their Detector's road, or else on that of `camera`, or else on the latest Detector's."""

    def __init__(self, camera: Camera | None, camera_name: str) -> None:
        self._camera = camera
        self._camera_name = camera_name
        self._latest = View()  # of the latest picture
        self._lower_edge = _LowerEdge()

    def completed(self, found: Detections, picture: np.ndarray | None) -> Detections:
        """`picture` is the one in which another detector found the boxes."""
        view = found.view or self._view_of(picture)
        is_resized = view.shape != self._latest.shape
        if view.road or is_resized:
            self._latest = view
        if view.road is None and (road := self._road()):
            view = self._on_road(view, road, found.xyxy)
        if found.view is None:
            return changed(found, view=view, upright=found.upright & upright_in(found.xyxy, view.searched, math.inf))
        return changed(found, view=view)

    def _view_of(self, picture: np.ndarray | None) -> View:
        latest = self._latest
        if picture is None:
            return View(latest.shape, latest.searched)
        picture = checked_array(picture)
        shape = picture.shape[:2]
        if shape == latest.shape:  # the part that a Detector searches, so that all thumbnails can be compared
            left, top, right, bottom = latest.searched.astype(int).tolist()
            picture = picture[top:bottom, left:right]
        return View(shape, np.array([0.0, 0, shape[1], shape[0]]), thumbnail_of(heat_of(picture, None, subject=None)))

    def _known_shape(self) -> tuple[int, ...] | None:
        if self._latest.shape is None and self._camera is not None and self._camera.size is not None:
            return self._camera.size[1], self._camera.size[0]
        return self._latest.shape

    def _road(self) -> Road | None:
        if self._camera is None:
            return self._latest.road
        if shape := self._known_shape():
            return road_in_frame(self._camera, shape, self._camera_name)
        if self._camera.principal_point is None or self._camera.focal_length is None:
            raise ValueError("the camera needs the frame's size; give it size=(width, height), or give update frame=")
        return self._camera.road((UNBOUNDED, UNBOUNDED))

    def _on_road(self, view: View, road: Road, found: np.ndarray) -> View:
        shape = self._known_shape()
        _check_pixels(found, shape or (UNBOUNDED, UNBOUNDED))
        if view.shape is not None:
            return replace(view, road=road)
        height, width = shape or (self._lower_edge.row(found, road), UNBOUNDED)
        return replace(view, road=road, searched=np.array([0.0, 0, width, height]))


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
        return math.ceil(self._bottom) if self._is_edge else UNBOUNDED


def _check_pixels(found: np.ndarray, shape: tuple[int, ...]) -> None:
    """Boxes in other units than the camera's would give wrong metres, and no sign of it."""
    if len(found) and 0 < found.max() <= 1:
        raise ValueError("expected boxes in pixels, got shares of the frame; multiply them by its width and height")
    if (outside := (found[:, :2] > shape[::-1]).any(axis=1)).any():
        frame = f"{shape[1]}x{shape[0]}"
        raise ValueError(f"the box {found[outside][0].tolist()} is outside the {frame} frame; scale the boxes to it")
