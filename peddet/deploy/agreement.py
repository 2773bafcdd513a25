"""How closely an exported graph follows the library."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from peddet import boxes
from peddet.detection.detections import Detections

SAME_BOX_IOU = 0.85

Run = Callable[[np.ndarray], np.ndarray]  # a graph in some runtime, from its input to its output


def graph_detections(run: Run, image: np.ndarray) -> Detections:
    rows = run(image.astype(np.float32)[None, None])
    rows = rows[rows.any(axis=1)]
    return Detections(rows[:, :4], rows[:, 4])


def yolo_detections(run: Run, image: np.ndarray) -> Detections:
    """Of a graph in ultralytics' layout, for an 8-bit image."""
    rows = run(np.tile(image / np.float32(255), (1, 3, 1, 1)))[0].T
    rows = rows[rows.any(axis=1)]
    centres, halves = rows[:, :2], rows[:, 2:4] / 2
    return Detections(np.hstack([centres - halves, centres + halves]), rows[:, 4])


@dataclass(frozen=True)
class Agreement:
    expected: int  # boxes that the library gives
    matched: int  # of those, the ones that the graph gives too
    extra: int  # boxes that only the graph gives

    @classmethod
    def of(cls, library: Iterable[Detections], graph: Iterable[Detections]) -> "Agreement":
        expected = matched = extra = 0
        for wanted, given in zip(library, graph, strict=True):
            same = boxes.iou(wanted.xyxy, given.xyxy) >= SAME_BOX_IOU
            expected += len(wanted)
            matched += np.count_nonzero(same.any(axis=1))
            extra += np.count_nonzero(~same.any(axis=0))
        return cls(expected, int(matched), int(extra))

    @property
    def differing(self) -> int:
        return self.expected - self.matched + self.extra
