"""The people found in one frame."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Detections:
    """Parallel arrays, most confident first. Index, slice or mask it like an array."""

    xyxy: np.ndarray
    """(n, 4) float64: x1, y1, x2, y2 in the frame's pixels."""
    confidence: np.ndarray
    """(n,) float64 between 0 and 1."""

    def __post_init__(self) -> None:
        xyxy, confidence = np.asarray(self.xyxy, np.float64), np.asarray(self.confidence, np.float64)
        if not xyxy.size:
            xyxy = xyxy.reshape(0, 4)
        if xyxy.shape[1:] != (4,) or confidence.shape != xyxy.shape[:1]:
            raise ValueError(f"expected (n, 4) boxes and (n,) confidences, got {xyxy.shape} and {confidence.shape}")
        object.__setattr__(self, "xyxy", xyxy)
        object.__setattr__(self, "confidence", confidence)

    def __len__(self) -> int:
        return len(self.confidence)

    def __getitem__(self, index: Any) -> "Detections":
        chosen = np.atleast_1d(np.arange(len(self))[index])
        return Detections(self.xyxy[chosen], self.confidence[chosen])

    def __iter__(self) -> Iterator["Detections"]:
        return (self[index] for index in range(len(self)))
