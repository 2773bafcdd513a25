"""The people found in one frame."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal, get_args

import numpy as np

from peddet.road.ground import Road
from peddet.sources.heat.pixels import Crop

Health = Literal["ok", "frozen", "blind", "clock"]

_HEALTHS = get_args(Health)
_THUMBNAIL_PIXELS = 14_000

# For each optional column, its type and the shape of one person's value.
_OPTIONAL: dict[str, tuple[type, tuple[int, ...]]] = {
    "tracker_id": (np.int64, ()),
    "distance": (np.float64, ()),
    "lateral": (np.float64, ()),
    "ttc": (np.float64, ()),
    "velocity": (np.float64, (2,)),
    "predicted": (np.bool_, ()),
    "warning": (np.bool_, ()),
}


@dataclass(frozen=True, eq=False)
class Hints:
    """What a detector saw beside the people that it reports, for a tracker."""

    threshold: float
    faint: "Detections"  # boxes under it that may still be people
    thumbnail: np.ndarray | None  # by which health, cuts and the camera's own motion are seen
    shape: tuple[int, ...]  # of the frame
    road: Road | None = None
    crop: Crop | None = None
    removed: "Detections | None" = None  # boxes that the user filtered out, whose people must not be reported
    embeddings: Mapping[tuple[float, ...], np.ndarray] | None = None  # the crop network's, by box

    @property
    def view(self) -> np.ndarray:
        """The box that was searched."""
        x, y, width, height = self.crop or (0, 0, self.shape[1], self.shape[0])
        return np.array([x, y, x + width, y + height], np.float64)


@dataclass(frozen=True, eq=False)
class Detections:
    """The people in one frame, as parallel arrays with the most confident first.

    Index, slice or mask it like an array. Filtering before `Tracker.update` costs only the people that it removes.

    Args:
        xyxy: (n, 4) boxes.
        confidence: (n,) confidences. The other fields are optional, and are given by name.

    Raises:
        ValueError: a value cannot be right, such as a NaN in a box, a confidence of 90 or an infinite distance.

    Example:
        >>> import peddet
        >>> found = peddet.Detections([[10, 20, 30, 70], [90, 30, 100, 55]], [0.9, 0.4])
        >>> found[found.confidence > 0.5].xyxy.tolist()
        [[10.0, 20.0, 30.0, 70.0]]
    """

    xyxy: np.ndarray
    """(n, 4) float64: x1, y1, x2, y2 in the frame's pixels."""
    confidence: np.ndarray
    """(n,) float64 between 0 and 1."""
    _: KW_ONLY
    tracker_id: np.ndarray | None = None
    """(n,) int64 from 1, after tracking."""
    distance: np.ndarray | None = None
    """(n,) metres ahead, with a camera. NaN where undefined, as in the next three."""
    lateral: np.ndarray | None = None
    """(n,) metres to the left, with a camera."""
    ttc: np.ndarray | None = None
    """(n,) seconds to collision, with a camera and tracking."""
    velocity: np.ndarray | None = None
    """(n, 2) metres a second ahead and to the left, relative to the camera, with a camera and tracking."""
    predicted: np.ndarray | None = None
    """(n,) bool, after tracking: no box was seen for this person in this frame."""
    warning: np.ndarray | None = None
    """(n,) bool, with a camera and tracking: the person's path soon meets the vehicle's, or the result is stale."""
    stale: bool = False
    """Nothing is known of the road. It is true unless `health` is "ok"."""
    health: Health = "ok"
    """In a stream or after tracking: "ok", or the fault of a "frozen" or "blind" picture or of its "clock"."""
    _hints: Hints | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.stale or self.health != "ok":
            self._mark_stale()
        xyxy, confidence = np.asarray(self.xyxy, np.float64), np.asarray(self.confidence, np.float64)
        if not xyxy.size:
            xyxy = xyxy.reshape(0, 4)
        if xyxy.shape[1:] != (4,) or confidence.shape != xyxy.shape[:1]:
            raise ValueError(f"expected (n, 4) boxes and (n,) confidences, got {xyxy.shape} and {confidence.shape}")
        object.__setattr__(self, "xyxy", xyxy)
        object.__setattr__(self, "confidence", confidence)
        for name, column in self._optional().items():
            dtype, each = _OPTIONAL[name]
            values: np.ndarray = np.asarray(column, dtype)
            shape = (len(confidence), *each)
            if values.shape != shape and (len(confidence) or values.size):
                raise ValueError(f"expected {name} of shape {shape}, got {values.shape}")
            object.__setattr__(self, name, values.reshape(shape))
        if len(confidence):
            self._check_values()

    def _check_values(self) -> None:
        _refuse(~np.isfinite(self.xyxy), self.xyxy, "finite boxes", "leave that row out")
        _refuse(self.xyxy[:, 2:] < self.xyxy[:, :2], self.xyxy, "boxes as x1, y1, x2, y2", "convert widths and heights")
        is_chance = (self.confidence >= 0) & (self.confidence <= 1)
        _refuse(~is_chance, self.confidence, "confidences from 0 to 1", "divide percentages by 100")
        for name in ("distance", "lateral", "ttc", "velocity"):
            if (values := getattr(self, name)) is not None:
                _refuse(np.isinf(values), values, f"a finite {name}", "give NaN where it is not known")

    def _mark_stale(self) -> None:
        if self.health not in _HEALTHS:
            raise ValueError(f"health must be one of {', '.join(_HEALTHS)}, got {self.health!r}")
        object.__setattr__(self, "stale", True)
        if self.health == "ok":
            object.__setattr__(self, "health", "frozen")

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self.stale:  # earlier releases had no `health`
            self._mark_stale()

    def __len__(self) -> int:
        return len(self.confidence)

    def __getitem__(self, index: Any) -> "Detections":
        chosen = np.atleast_1d(np.arange(len(self))[index])
        hints = self._hints
        if hints is not None:
            left_out = np.ones(len(self), bool)
            left_out[chosen] = False
            removed = self._take(left_out)
            if hints.removed is not None:
                removed = concatenate(hints.removed, removed)
            hints = replace(hints, removed=removed)
        return self._take(chosen, hints)

    def __iter__(self) -> Iterator["Detections"]:
        return (self[index] for index in range(len(self)))

    def _take(self, rows: np.ndarray, hints: Hints | None = None) -> "Detections":
        optional: dict[str, Any] = {name: column[rows] for name, column in self._optional().items()}
        return self._with(xyxy=self.xyxy[rows], confidence=self.confidence[rows], **optional, _hints=hints)

    def _with(self, **changes: Any) -> "Detections":
        """As `replace`, for values that were checked before. Checking them again would slow every frame."""
        changed = object.__new__(Detections)
        vars(changed).update(vars(self), **changes)
        return changed

    def _optional(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in _OPTIONAL if getattr(self, name) is not None}


_NOBODY = Detections(np.empty((0, 4)), np.empty(0))


def _refuse(is_wrong: np.ndarray, values: np.ndarray, expected: str, remedy: str) -> None:
    if is_wrong.any():
        row = int(is_wrong.nonzero()[0][0])
        raise ValueError(f"expected {expected}, got {values[row].tolist()} in row {row}; {remedy}")


def unchecked(xyxy: np.ndarray, confidence: np.ndarray, **columns: np.ndarray | None) -> Detections:
    """For a model's own float64 arrays, which need none of the checks that a user's get."""
    return _NOBODY._with(xyxy=xyxy, confidence=confidence, **columns)


def concatenate(first: Detections, second: Detections) -> Detections:
    """The rows of both, with the columns that both have, and what `first` says of the whole frame."""
    shared = first._optional().keys() & second._optional().keys()
    columns: dict[str, Any] = dict.fromkeys(_OPTIONAL)
    for name in ("xyxy", "confidence", *shared):
        columns[name] = np.concatenate([getattr(first, name), getattr(second, name)])
    return replace(first, **columns, _hints=None)


def thumbnail_of(heat: np.ndarray) -> np.ndarray:
    """Evenly spread pixels of one channel. They are not averaged, so that a sensor's noise shows."""
    step = math.ceil(math.sqrt(heat.size / _THUMBNAIL_PIXELS))
    pixels = heat[step // 2 % heat.shape[0] :: step, step // 2 % heat.shape[1] :: step].copy()
    if pixels.dtype.kind == "f":
        is_known = np.abs(pixels, dtype=np.float64) < 1e30  # and so neither NaN nor a fill value
        if not is_known.all():
            pixels[~is_known] = np.median(pixels[is_known]) if is_known.any() else 0
    return pixels


def hints_of(found: Detections) -> Hints | None:
    return found._hints


def with_hints(found: Detections, hints: Hints) -> Detections:
    return found._with(_hints=hints)
