"""What a stream hands from one step to the next."""

from dataclasses import dataclass

import numpy as np

from peddet.detection.detections import Detections
from peddet.detection.finder import View
from peddet.sources.source import Frame
from peddet.tracking.ground_filter import Vehicle


@dataclass(frozen=True, eq=False)
class FrameResult:
    frame: Frame
    view: View
    found: Detections
    candidates: np.ndarray  # this and `toned_rows` are as in Findings
    toned_rows: np.ndarray
    time: float | None  # seconds on the stream's clock
    vehicle: Vehicle
    search_seconds: float = 0


class Step:
    """Sees each frame's result, in order and on one thread, so it may remember earlier ones."""

    def see(self, result: FrameResult) -> FrameResult:
        return result

    def finish(self) -> None:
        """Called after the source's last frame."""
