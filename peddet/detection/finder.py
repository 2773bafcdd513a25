"""From one picture to its people, with no memory of other frames."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from peddet import boxes
from peddet.detection.crop_network import EMBEDDING_SIZE
from peddet.detection.detections import Detections, Hints, thumbnail_of, unchecked, with_hints
from peddet.detection.features.foot_row import foot_rows
from peddet.detection.model import Model
from peddet.detection.pipeline import Timer, untimed
from peddet.errors import Notify
from peddet.road.camera import Camera, road_in_frame
from peddet.road.ground import Road
from peddet.sources.heat import pixels
from peddet.sources.heat.pixels import Crop
from peddet.sources.heat.reader import HeatReader

FAINTEST = 0.02  # the least confidence that can continue a track
TONED_ROWS = 32
EXCLUDED_SHARE = 0.5  # of a box, from which it counts as inside an excluded region


class View(NamedTuple):
    """The part of a frame that is searched."""

    heat: np.ndarray  # with its palette undone
    crop: Crop
    road: Road | None
    shape: tuple[int, ...]  # of the whole frame
    pixel_aspect: float


class Findings(NamedTuple):
    found: Detections
    candidates: np.ndarray  # (n, 4) regions that segmentation proposed, best first
    toned_rows: np.ndarray  # a few of the view after tone. All would take long to send from another process


@dataclass(frozen=True, eq=False)
class Finder:
    """A model with a user's settings."""

    model: Model
    confidence: float
    camera: Camera | None
    camera_name: str
    palette: str | None
    crop: Crop | None
    excluded: np.ndarray  # (n, 4) regions in which nobody is reported

    def view(self, picture: np.ndarray, reader: HeatReader, notify: Notify, pixel_aspect: float = 1) -> View:
        """Call it on frames in their order, since `reader` remembers a palette and the camera's pitch may change."""
        crop = self.crop or Crop.whole(picture)
        heat = reader.read(crop.of(picture), notify)
        for x, y, _, _ in self.excluded.tolist():
            if x >= picture.shape[1] or y >= picture.shape[0]:
                notify(f"has no pixel at {x:g},{y:g}, where an excluded region begins; give x, y, width and height")
        road = road_in_frame(self.camera, picture.shape, self.camera_name) if self.camera else None
        return View(heat, crop, road, picture.shape[:2], pixel_aspect)

    def find(self, view: View, timer: Timer = untimed) -> Findings:
        """May run on several threads at once."""
        _keep_freed_buffers()
        crop, road = view.crop, view.road
        square, to_stored = pixels.squared(view.heat, view.pixel_aspect)
        every, described = self.model.detect(square, timer)

        plausible = every.confidence >= min(self.confidence, FAINTEST)
        if len(self.excluded):
            plausible &= boxes.share_inside(every.xyxy * to_stored + crop.offset, self.excluded) < EXCLUDED_SHARE
        in_crop = every.xyxy[plausible] * to_stored
        distance = lateral = None
        if road:
            feet = foot_rows(described.image, in_crop / to_stored)
            distance, lateral = road.locate(boxes.centres(in_crop)[:, 0] + crop.x, feet + crop.y)
        every = unchecked(in_crop + crop.offset, every.confidence[plausible], distance=distance, lateral=lateral)

        sure = every.confidence >= self.confidence
        thumbnail = thumbnail_of(view.heat)
        embeddings = None
        if self.model.pipeline.crop_network:
            keys = map(tuple, (described.clipped * to_stored + crop.offset).tolist())
            embeddings = dict(zip(keys, described.features[:, -EMBEDDING_SIZE:], strict=True))
        hints = Hints(self.confidence, every[~sure], thumbnail, view.shape, road, crop, embeddings=embeddings)
        found = with_hints(every[sure], hints)
        toned_rows = described.image[:: max(1, len(described.image) // TONED_ROWS)]
        return Findings(found, described.candidates * to_stored + crop.offset, toned_rows)


@cache
def _keep_freed_buffers() -> None:
    # Freeing one large block teaches glibc to keep a frame's buffers for the next frame, where it would
    # return them to the system and fault them in again (the dynamic thresholds of mallopt(3)).
    np.empty(30 << 20, np.uint8)
