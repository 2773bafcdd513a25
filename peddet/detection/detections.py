"""The people found in one frame."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np

_OPTIONAL = {"tracker_id": np.int64, "distance": np.float64, "lateral": np.float64, "ttc": np.float64}


@dataclass(frozen=True, eq=False)
class Hints:
    """What a detector saw beside the people that it reports, for a tracker."""

    threshold: float
    faint: "Detections"  # boxes under it that may still be people
    glimpse: np.ndarray  # a coarse sample of the frame, from 0 to about 1
    shape: tuple[int, ...]  # of the frame


@dataclass(frozen=True, eq=False)
class Detections:
    """Parallel arrays, most confident first. Index, slice or mask it like an array."""

    xyxy: np.ndarray
    """(n, 4) float64: x1, y1, x2, y2 in the frame's pixels."""
    confidence: np.ndarray
    """(n,) float64 between 0 and 1."""
    _: KW_ONLY
    tracker_id: np.ndarray | None = None
    """(n,) int64 from 1, after tracking."""
    distance: np.ndarray | None = None
    """(n,) metres ahead, with a camera. NaN where undefined, as in the next two."""
    lateral: np.ndarray | None = None
    """(n,) metres to the left, with a camera."""
    ttc: np.ndarray | None = None
    """(n,) seconds to collision, with a camera and tracking."""
    _hints: Hints | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        xyxy, confidence = np.asarray(self.xyxy, np.float64), np.asarray(self.confidence, np.float64)
        if not xyxy.size:
            xyxy = xyxy.reshape(0, 4)
        if xyxy.shape[1:] != (4,) or confidence.shape != xyxy.shape[:1]:
            raise ValueError(f"expected (n, 4) boxes and (n,) confidences, got {xyxy.shape} and {confidence.shape}")
        object.__setattr__(self, "xyxy", xyxy)
        object.__setattr__(self, "confidence", confidence)
        for name, column in self._optional().items():
            if np.shape(column) != confidence.shape:
                raise ValueError(f"expected {name} of shape {confidence.shape}, got {np.shape(column)}")
            object.__setattr__(self, name, np.asarray(column, _OPTIONAL[name]))

    def __len__(self) -> int:
        return len(self.confidence)

    def __getitem__(self, index: Any) -> "Detections":
        chosen = np.atleast_1d(np.arange(len(self))[index])
        optional: dict[str, Any] = {name: column[chosen] for name, column in self._optional().items()}
        # Whoever picks some boxes does not want the faint ones either.
        hints = self._hints and replace(self._hints, faint=self._hints.faint[:0])
        return Detections(self.xyxy[chosen], self.confidence[chosen], **optional, _hints=hints)

    def __iter__(self) -> Iterator["Detections"]:
        return (self[index] for index in range(len(self)))

    def _optional(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in _OPTIONAL if getattr(self, name) is not None}
