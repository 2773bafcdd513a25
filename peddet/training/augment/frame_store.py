"""Training frames held in memory, from which windows are cut at any zoom."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from peddet import boxes
from peddet.compute.threads import map_frames
from peddet.detection.features import tone
from peddet.evaluation.labelled import LabelledFrame
from peddet.training.mining import spread
from peddet.training.views import View

MAX_PIXELS = 1_000_000_000  # of one store, at under 3 bytes each: a larger set is sampled
LEAST_LENGTH = 14  # px: enlarging a smaller person would teach that any blob is one
HALVINGS = 2
BUSY_SPOTS = 64
MAX_TILT = 0.06  # radians

_STEPS, _LOWEST = 16384, -1  # toned values from -1 to 3 are kept as uint16


@dataclass(frozen=True, eq=False)
class StoredFrame:
    levels: list[np.ndarray]  # the frame and its halvings
    people: np.ndarray
    ignored: np.ndarray
    busy_spots: np.ndarray  # (n, 2) x and y, drawn by the strength of upright edges

    @classmethod
    def of(cls, frame: LabelledFrame) -> "StoredFrame":
        image = tone.normalise(frame.read())
        levels = [((image - _LOWEST) * _STEPS).clip(0, 65535).astype(np.uint16)]
        while len(levels) <= HALVINGS and min(levels[-1].shape) >= 4:
            levels.append(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
        edges = np.cumsum(abs(cv2.Sobel(levels[-1], cv2.CV_64F, 1, 0)) + 1)
        spots = np.searchsorted(edges, (np.arange(BUSY_SPOTS) + 0.5) / BUSY_SPOTS * edges[-1])
        rows, columns = np.unravel_index(spots, levels[-1].shape)
        shapely = boxes.lengths(frame.people) >= LEAST_LENGTH
        ignored = np.vstack([frame.ignored, frame.people[~shapely]])
        return cls(levels, frame.people[shapely], ignored, np.column_stack([columns, rows]) * 2.0 ** (len(levels) - 1))

    @property
    def size(self) -> np.ndarray:
        return np.array(self.levels[0].shape[::-1])

    def whole(self) -> View:
        return View(_toned(self.levels[0]), self.people, self.ignored)

    def window(self, corner: np.ndarray, zoom: np.ndarray, size: np.ndarray, tilt: float) -> View:
        """`size` pixels of the zoomed frame from `corner` on, turned a little about their middle. Pairs are x, y."""
        level = min(max(math.floor(0.4 - math.log2(zoom[1])), 0), len(self.levels) - 1)
        turn = np.array([[1, -tilt], [tilt, 1]])
        linear, shift = turn * zoom, size / 2 - turn @ (corner + size / 2)
        from_level = linear * 2**level
        matrix = np.column_stack([from_level, shift + from_level.sum(axis=1) / 2 - 0.5])  # OpenCV counts pixel centres
        warped = cv2.warpAffine(self.levels[level], matrix, size.tolist(), borderMode=cv2.BORDER_REPLICATE)

        def placed(group: np.ndarray) -> np.ndarray:
            centres, halves = boxes.centres(group) @ linear.T + shift, (group[:, 2:] - group[:, :2]) * zoom / 2
            return np.concatenate([centres - halves, centres + halves], axis=1)

        return View(_toned(warped), placed(self.people), placed(self.ignored))


def _toned(stored: np.ndarray) -> np.ndarray:
    return stored * np.float32(1 / _STEPS) + _LOWEST


class FrameStore:
    """Draws large frames and crowded ones more often, but far less than in proportion."""

    def __init__(self, frames: Sequence[LabelledFrame], jobs: int) -> None:
        room = max(1, int(MAX_PIXELS / np.mean([frame.read().size for frame in spread(frames, 50)])))
        self.frames = map_frames(StoredFrame.of, spread(frames, room), jobs, "loading frames")
        pixels = np.array([frame.levels[0].size for frame in self.frames])
        people = np.array([len(frame.people) for frame in self.frames])
        self.has_people = bool(people.any())
        self.false_alarms: list[tuple[StoredFrame, np.ndarray]] = []
        self._for_backgrounds = np.cumsum(pixels**0.5)
        self._for_people = np.cumsum(pixels**0.25 * people**0.5)

    def gather_false_alarms(self, find: Callable[[View], np.ndarray], jobs: int) -> None:
        """Keep the (n, 4) boxes that `find` gives for each frame, in place of those before."""
        found = map_frames(lambda frame: find(frame.whole()), self.frames, jobs, "false alarms")
        self.false_alarms = [(frame, box) for frame, some in zip(self.frames, found, strict=True) for box in some]

    def any_frame(self, rng: np.random.Generator) -> StoredFrame:
        return self._drawn(self._for_backgrounds, rng)

    def frame_with_people(self, rng: np.random.Generator) -> StoredFrame:
        return self._drawn(self._for_people, rng)

    def _drawn(self, cumulative: np.ndarray, rng: np.random.Generator) -> StoredFrame:
        return self.frames[int(cumulative.searchsorted(rng.random() * cumulative[-1], side="right"))]
