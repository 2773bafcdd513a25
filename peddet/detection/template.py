"""Segmentation by a learned template, which ranks the vertical structures of a frame."""

from dataclasses import dataclass

import numpy as np

from peddet import boxes
from peddet.detection import cells
from peddet.detection.windows import (
    BODY_COLUMNS,
    BODY_ROWS,
    COLUMNS,
    PEAKS_PER_CANDIDATE,
    ROWS,
    UNSCORED,
    Candidates,
    Windows,
    best_peaks,
)
from peddet.jit import compiled
from peddet.svm import linear

SIZE = ROWS * COLUMNS * cells.CHANNELS
GATE_SHARE = 0.2  # of each level's windows, those with the most vertical structure
GATE_MINIMUM = 400  # windows: small levels are cheap, and one near person can fill them

_LINE = COLUMNS * cells.CHANNELS
_PADDED_LINE = 64  # whole vectors, with no scalar remainder


@dataclass(frozen=True, eq=False)
class Template:
    weights: np.ndarray  # (SIZE + 1,) scores a window
    alignment: np.ndarray  # (SIZE + 1, 3) moves it onto the person

    def propose(self, image: np.ndarray, min_height: float, limit: int) -> Candidates:
        scan = Scan(image, min_height)
        places, scores = scan.peaks(self.weights, PEAKS_PER_CANDIDATE * limit)
        aligned = boxes.moved(scan.windows.boxes(places), linear.predict(self.alignment, scan.features(places)))
        return Candidates.distinct(aligned, scores, limit)


class Scan:
    """One frame's normalised cells and vertical structure, on every level."""

    def __init__(self, image: np.ndarray, min_height: float) -> None:
        self.windows = Windows(image, min_height)
        self._levels = [(cells.normalised(planes), vertical_structure(planes)) for planes in self.windows.planes()]

    def peaks(self, weights: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        maps = (_respond(features, weights, gate, _cutoff(gate)) for features, gate in self._levels)
        return best_peaks(maps, count)

    def features(self, places: np.ndarray) -> np.ndarray:
        """(n, SIZE) cell features of the windows at (n, 3) places."""
        out = np.empty((len(places), SIZE), np.float32)
        for level, (features, _) in enumerate(self._levels):
            _gather(features, level, places, out)
        return out


def vertical_structure(planes: np.ndarray) -> np.ndarray:
    """For each window, the smaller of its body's summed rising and summed falling horizontal gradient."""
    rising, falling = (cells.window_sums(edges, BODY_ROWS, BODY_COLUMNS) for edges in cells.horizontal_edges(planes))
    return np.minimum(rising[1:-1, 1:-1], falling[1:-1, 1:-1])


def _cutoff(gate: np.ndarray) -> float:
    share = max(GATE_SHARE, GATE_MINIMUM / gate.size)
    if share >= 1:
        return 0.0
    sample = gate[::2, ::3].ravel()
    rank = int((1 - share) * len(sample))
    return float(np.partition(sample, rank)[rank])


@compiled
def _respond(features: np.ndarray, weights: np.ndarray, gate: np.ndarray, cutoff: float) -> np.ndarray:
    scores = np.full(gate.shape, UNSCORED)
    flat, stride = features.ravel(), features.shape[1] * cells.CHANNELS
    padded = np.zeros(ROWS * _PADDED_LINE, np.float32)
    for k in range(SIZE):
        padded[k // _LINE * _PADDED_LINE + k % _LINE] = weights[k]
    for row in range(gate.shape[0]):
        for column in range(gate.shape[1]):
            if gate[row, column] > cutoff:
                start, total = row * stride + column * cells.CHANNELS, weights[SIZE]
                for k in range(_PADDED_LINE):
                    for line in range(ROWS):
                        # An unsigned index spares numba's check for negative ones, which stops vectorisation.
                        total += flat[np.uint64(start + line * stride + k)] * padded[line * _PADDED_LINE + k]
                scores[row, column] = total
    return scores


@compiled
def _gather(features: np.ndarray, level: int, places: np.ndarray, out: np.ndarray) -> None:
    for n in range(len(places)):
        if places[n, 0] == level:
            for line in range(ROWS):
                source, target = features[places[n, 1] + line, places[n, 2] :].ravel(), out[n, line * _LINE :]
                for k in range(_LINE):
                    target[k] = source[k]
