"""The people found in one frame."""

import math
import sys
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, get_args

import cv2
import numpy as np

from peddet.road.ground import Road
from peddet.sources.heat.pixels import rotated_boxes, rotated_shape
from peddet.sources.source import checked_array

if TYPE_CHECKING:
    import supervision

Health = Literal["ok", "frozen", "blind", "clock", "silent"]
Status = Literal["clear", "warning", "fault", "unchecked"]

WIDEST_UPRIGHT = 0.62  # a box's width over its height
UNBOUNDED = 10**9  # px, for a side of a frame whose size nothing tells

_HEALTHS, _STATUSES = get_args(Health), get_args(Status)
_EVERYWHERE = np.array([-1.0, -1, 1, 1]) * UNBOUNDED
_ANY_FRAME = _EVERYWHERE.clip(min=0)
_TOUCHING = 1.0  # px from an edge
_THUMBNAIL_PIXELS = 14_000
_FLAT = 5.0  # the range of a blurred frame over its grain. Noise alone gives about 3.

# For each column beside the first two, its type and the shape of one person's value. -1 is any length.
_COLUMNS: dict[str, tuple[type, tuple[int, ...]]] = {
    "upright": (np.bool_, ()),
    "feet": (np.float64, ()),
    "embedding": (np.float32, (-1,)),
    "tracker_id": (np.int64, ()),
    "distance": (np.float64, ()),
    "distance_error": (np.float64, ()),
    "lateral": (np.float64, ()),
    "ttc": (np.float64, ()),
    "velocity": (np.float64, (2,)),
    "predicted": (np.bool_, ()),
    "warning": (np.bool_, ()),
}
_MEASURED = ("upright", "feet", "embedding", "distance", "lateral")  # the columns that a tracker reads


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
    upright: np.ndarray = None  # type: ignore[assignment]
    """(n,) bool: standing or walking and wholly in view, so that the box's height is their stature.

    If it is not given, it is told from the box's shape and place.
    """
    feet: np.ndarray | None = field(default=None, repr=False)
    """(n,) the row on which each person stands, from a Detector. NaN if their legs run out of the picture."""
    embedding: np.ndarray | None = field(default=None, repr=False)
    """(n, k) float32, from a model with a crop network. A tracker tells people apart by it."""
    tracker_id: np.ndarray | None = None
    """(n,) int64 from 1, after tracking."""
    distance: np.ndarray | None = None
    """(n,) metres ahead, with a camera. NaN where undefined, as in the next four."""
    distance_error: np.ndarray | None = None
    """(n,) metres: one standard deviation of `distance`."""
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
    """Either "ok" or a fault: a "frozen" or "blind" picture, a failing "clock" or a "silent" live source."""
    status: Status = "unchecked"
    """The one answer for the whole frame, which slicing and masking keep.

    It is "fault" unless `health` is "ok", and otherwise "warning" if someone's path meets the vehicle's. It is "clear"
    if the picture and its clock were checked, the camera is known, the stream is old enough to have confirmed someone,
    and nobody is in the way. Anything else is "unchecked".
    """
    view: "View | None" = field(default=None, repr=False)
    """What a Detector saw of the frame beside these people, which a tracker needs. Slicing and masking keep it."""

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
        if self.upright is None:
            object.__setattr__(self, "upright", upright_in(xyxy, self.view.searched if self.view else _ANY_FRAME))
        for name, column in self._columns().items():
            object.__setattr__(self, name, _checked_column(name, column, len(confidence)))
        if len(confidence):
            self._check_values()
        object.__setattr__(self, "status", self._consistent_status())

    def _consistent_status(self) -> Status:
        if self.status not in _STATUSES:
            raise ValueError(f"status must be one of {', '.join(_STATUSES)}, got {self.status!r}")
        if self.stale:
            return "fault"
        if self.warning is not None and self.warning.any():
            return "warning"
        return "unchecked" if self.status == "fault" else self.status

    def _check_values(self) -> None:
        _refuse(~np.isfinite(self.xyxy), self.xyxy, "finite boxes", "leave that row out")
        _refuse(self.xyxy[:, 2:] < self.xyxy[:, :2], self.xyxy, "boxes as x1, y1, x2, y2", "convert widths and heights")
        is_chance = (self.confidence >= 0) & (self.confidence <= 1)
        _refuse(~is_chance, self.confidence, "confidences from 0 to 1", "divide percentages by 100")
        for name in ("distance", "distance_error", "lateral", "ttc", "velocity"):
            if (values := getattr(self, name)) is not None:
                _refuse(np.isinf(values), values, f"a finite {name}", "give NaN where it is not known")

    def _mark_stale(self) -> None:
        if self.health not in _HEALTHS:
            raise ValueError(f"health must be one of {', '.join(_HEALTHS)}, got {self.health!r}")
        object.__setattr__(self, "stale", True)
        if self.health == "ok":
            object.__setattr__(self, "health", "frozen")

    def __len__(self) -> int:
        return len(self.confidence)

    def __getitem__(self, index: Any) -> "Detections":
        chosen = np.atleast_1d(np.arange(len(self))[index])
        view = self.view
        if view is not None:
            left_out = np.ones(len(self), bool)
            left_out[chosen] = False
            view = replace(view, removed=concatenate(self._take(left_out, None), view.removed))
        return self._take(chosen, view)

    def __iter__(self) -> Iterator["Detections"]:
        return (self[index] for index in range(len(self)))

    def plot(self, image: np.ndarray, *, time: float | None = None, speed: float | None = None) -> np.ndarray:
        """Draw these people as `peddet detect` does.

        Args:
            image: their frame, of any type that a Detector takes. Raw counts are stretched. It is never changed.
            time: seconds to show.
            speed: the vehicle's, in metres a second, to show beside warnings.

        Returns:
            A BGR uint8 picture. A frame of under 600 px is enlarged a whole number of times. With `warning`, a panel
            to its right shows the status and the view from above.

        Example:
            >>> import numpy as np, peddet
            >>> counts = np.random.default_rng(0).integers(7000, 8000, (512, 640), np.uint16)
            >>> peddet.Detections([[10, 20, 30, 70]], [0.9]).plot(counts).shape
            (512, 640, 3)
        """
        # This import points up the layers, so that users need no other object.
        from peddet.output.drawing import annotate

        return annotate(checked_array(image), self, seconds=time, speed=speed)

    def to_supervision(self) -> "supervision.Detections":
        """Convert to the Detections of supervision, which you install yourself.

        Returns:
            A copy, whose class is 0 and "person". The other columns, such as `distance`, are in its `data`.

        Example:
            >>> import peddet
            >>> people = peddet.Detections([[10, 20, 30, 70]], [0.9], distance=[12.5]).to_supervision()
            >>> people.area.tolist(), people.data["distance"].tolist()
            ([1000.0], [12.5])
        """
        import supervision

        data: dict[str, Any] = {name: column.copy() for name, column in self._columns().items()}
        tracker_id = data.pop("tracker_id", None)
        return supervision.Detections(
            xyxy=self.xyxy.copy(),
            confidence=self.confidence.copy(),
            class_id=np.zeros(len(self), int),
            tracker_id=tracker_id,
            data=data | {"class_name": np.full(len(self), "person")},
        )

    def _take(self, rows: np.ndarray, view: "View | None") -> "Detections":
        columns = {name: column[rows] for name, column in self._columns().items()}
        return changed(self, xyxy=self.xyxy[rows], confidence=self.confidence[rows], **columns, view=view)

    def _columns(self) -> dict[str, np.ndarray]:
        return {name: column for name in _COLUMNS if (column := getattr(self, name)) is not None}


def _checked_column(name: str, column: np.ndarray, count: int) -> np.ndarray:
    dtype, each = _COLUMNS[name]
    values: np.ndarray = np.asarray(column, dtype)
    shape = (count, *(values.shape[-1] if side == -1 and values.ndim else side for side in each))
    if values.shape != shape and (count or values.size):
        raise ValueError(f"expected {name} of shape {shape}, got {values.shape}")
    return values.reshape(shape)


def _refuse(is_wrong: np.ndarray, values: np.ndarray, expected: str, remedy: str) -> None:
    if is_wrong.any():
        row = int(is_wrong.nonzero()[0][0])
        raise ValueError(f"expected {expected}, got {values[row].tolist()} in row {row}; {remedy}")


def as_detections(boxes: Any) -> Detections:
    """peddet's own, or supervision's. Of those, every box is taken for a person, and a sure one if it has no score."""
    if isinstance(boxes, Detections):
        return boxes
    supervision = sys.modules.get("supervision")
    if supervision is None or not isinstance(boxes, supervision.Detections):
        raise TypeError(f"expected a peddet.Detections or one of supervision, got {type(boxes).__name__}")
    confidence = np.ones(len(boxes)) if boxes.confidence is None else boxes.confidence
    measured = {name: boxes.data[name] for name in _MEASURED if name in boxes.data}
    return Detections(boxes.xyxy, confidence, **measured)


def upright_in(xyxy: np.ndarray, searched: np.ndarray, widest: float = WIDEST_UPRIGHT) -> np.ndarray:
    """Which boxes are slim, and touch no edge of the box that was searched."""
    x1, y1, x2, y2 = xyxy.T
    is_inside = ((xyxy - searched) * (1, 1, -1, -1) > _TOUCHING).all(axis=1)
    return ((x2 - x1) / widest <= y2 - y1) & is_inside


NOBODY = Detections(np.empty((0, 4)), np.empty(0))


@dataclass(frozen=True, eq=False)
class View:
    """What a detector saw of a frame beside the people that it reports. It is plain data, which can be stored."""

    shape: tuple[int, ...] | None = None
    """The whole frame's height and width. This and the other fields are of the picture after its `rotation`."""
    searched: np.ndarray = field(default_factory=_EVERYWHERE.copy)
    """The part of the frame that was searched, as x1, y1, x2, y2."""
    thumbnail: np.ndarray | None = None
    """A sample of that part's pixels, by which health, cuts and the camera's own motion are seen."""
    road: Road | None = None
    """The geometry of the frame, with a camera."""
    threshold: float = 0.0
    """The least confidence that was reported."""
    faint: Detections = NOBODY
    """Boxes under the threshold, which may continue a track."""
    removed: Detections = NOBODY
    """Boxes that a slice or a mask left out. Their people are followed, and not reported."""
    scene_weight: float = 0.0
    """The log-odds that a box is to lose for each unit that it is off the ground. It is 0 once the scene is judged."""
    rotation: int = 0
    """The degrees by which the frame was turned clockwise for the search."""
    distances: tuple[float, ...] = ()
    """Those that the detector took from `road`. The steps improve on these, and keep any others."""


def changed(found: Detections, **fields: Any) -> Detections:
    """As `dataclasses.replace`, for arrays that peddet made. They need no checks, which would slow every frame."""
    result = object.__new__(Detections)
    vars(result).update(vars(found), **fields)
    return result


def upright_boxes(found: Detections) -> Detections:
    """With its boxes in the picture that was searched, as the steps need them."""
    view = found.view
    if view is None or not view.rotation or view.shape is None:
        return found
    shape = rotated_shape(view.shape, view.rotation)
    removed = changed(view.removed, xyxy=rotated_boxes(view.removed.xyxy, shape, view.rotation))
    return changed(found, xyxy=rotated_boxes(found.xyxy, shape, view.rotation), view=replace(view, removed=removed))


def source_boxes(found: Detections, view: View) -> Detections:
    """With its upright boxes back in the source's pixels."""
    if not view.rotation or view.shape is None:
        return found
    return changed(found, xyxy=rotated_boxes(found.xyxy, view.shape, -view.rotation))


def unchecked(xyxy: np.ndarray, confidence: np.ndarray, **columns: np.ndarray | None) -> Detections:
    """A model's own boxes. The Detector adds `upright`, unless it is among the columns."""
    return changed(NOBODY, xyxy=xyxy, confidence=confidence, **{"upright": None, **columns})


def concatenate(first: Detections, second: Detections) -> Detections:
    """The rows of both, with the columns that both have and no view."""
    if not len(second):
        return changed(first, view=None)
    columns: dict[str, Any] = dict.fromkeys(_COLUMNS)
    for name in ("xyxy", "confidence", *(first._columns().keys() & second._columns().keys())):
        columns[name] = np.concatenate([getattr(first, name), getattr(second, name)])
    return changed(first, **columns, view=None)


def thumbnail_of(heat: np.ndarray) -> np.ndarray:
    """Evenly spread pixels of one channel. They are not averaged, so that a sensor's noise shows."""
    step = math.ceil(math.sqrt(heat.size / _THUMBNAIL_PIXELS))
    pixels = heat[step // 2 % heat.shape[0] :: step, step // 2 % heat.shape[1] :: step].copy()
    if pixels.dtype.kind == "f":
        is_known = np.abs(pixels, dtype=np.float64) < 1e30  # and so neither NaN nor a fill value
        if not is_known.all():
            pixels[~is_known] = np.median(pixels[is_known]) if is_known.any() else 0
    return pixels


def is_flat(thumbnail: np.ndarray) -> bool:
    """Whether a frame shows nothing but one value, noise and dead pixels, as behind a shutter."""
    pixels = thumbnail.astype(np.float32)
    smooth = cv2.medianBlur(pixels, 3)
    low, high = cv2.minMaxLoc(cv2.blur(smooth, (5, 5)))[:2]
    rounding = 0 if thumbnail.dtype.kind == "f" else 0.5
    grain = np.sort(cv2.absdiff(pixels, smooth)[::4, ::4], axis=None)
    return high - low <= max(_FLAT * float(grain[len(grain) // 2]), rounding)
