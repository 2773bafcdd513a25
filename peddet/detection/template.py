"""Segmentation by a learned template, which ranks the vertical structures of a frame."""

from dataclasses import dataclass

import numpy as np

from peddet import boxes
from peddet.detection import cells
from peddet.detection.footing import Footing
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
GATE_SHARE = 0.15  # of each level's windows, those with the most vertical structure
GATE_MINIMUM = 400  # windows: small levels are cheap, and one near person can fill them
HOPELESS = -1.1  # a score beyond the margin on the side of the background

_LINE = COLUMNS * cells.CHANNELS
_PADDED_LINE = 64  # whole vectors, with no scalar remainder


@dataclass(frozen=True, eq=False)
class Template:
    weights: np.ndarray  # (SIZE + 1,) scores a window
    alignment: np.ndarray  # (SIZE + 1, 3) moves it onto the person

    def propose(self, image: np.ndarray, min_height: float, limit: int, footing: Footing | None = None) -> Candidates:
        scan = Scan(image, min_height, footing)
        places, scores = scan.peaks(self.weights, PEAKS_PER_CANDIDATE * limit)
        if footing:  # a full search leaves these out too, as clutter elsewhere outranks them
            places, scores = places[scores > HOPELESS], scores[scores > HOPELESS]
        aligned = boxes.moved(scan.windows.boxes(places), linear.predict(self.alignment, scan.features(places)))
        return Candidates.distinct(aligned, scores, limit, footing)


class Scan:
    """One frame's normalised cells and vertical structure, on every level."""

    def __init__(self, image: np.ndarray, min_height: float, footing: Footing | None = None) -> None:
        self.windows = Windows(image, min_height, footing)
        self._levels = [(cells.normalised(planes), vertical_structure(planes)) for planes in self.windows.planes()]

    def peaks(self, weights: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        lines, step = _quantised(weights)
        bias = float(weights[SIZE])
        levels = zip(self._levels, self.windows.coverage.tolist(), strict=True)
        maps = (_respond(features, lines, step, bias, gate, _cutoff(gate, part)) for (features, gate), part in levels)
        return best_peaks(maps, count)

    def features(self, places: np.ndarray) -> np.ndarray:
        """(n, SIZE) cell features of the windows at (n, 3) places."""
        out = np.empty((len(places), SIZE), np.float32)
        for level, (features, _) in enumerate(self._levels):
            _gather(features, level, places, out)
        return out


@compiled
def vertical_structure(planes: np.ndarray) -> np.ndarray:
    """For each window, the smaller of its body's summed rising and summed falling horizontal gradient."""
    _, rows, columns = planes.shape
    rising, falling = cells.horizontal_edges(planes)
    # cells.window_sums would do, but with the sizes constant these loops unroll, and take half the time.
    tall_rising, tall_falling = _down_the_body(rising), _down_the_body(falling)
    gate = np.empty((rows - ROWS + 1) * columns, np.float32)
    for k in range(len(gate)):
        up = down = np.float32(0)
        for across in range(1, BODY_COLUMNS + 1):
            up += tall_rising[k + across]
            down += tall_falling[k + across]
        gate[k] = min(up, down)
    return gate.reshape(-1, columns)[:, : columns - COLUMNS + 1]


@compiled
def _down_the_body(plane: np.ndarray) -> np.ndarray:
    rows, columns = plane.shape
    flat, sums = plane.ravel(), np.empty((rows - ROWS + 1) * columns + BODY_COLUMNS, np.float32)
    for k in range(len(sums)):
        total = np.float32(0)
        for down in range(1, BODY_ROWS + 1):
            total += flat[np.uint64(k + down * columns)]
        sums[k] = total
    return sums


def _cutoff(gate: np.ndarray, coverage: float) -> float:
    # A band along the road has more than its share of a level's vertical structure.
    share = max(GATE_SHARE / coverage**0.5, GATE_MINIMUM / gate.size)
    if share >= 1:
        return 0.0
    sample = gate[::3, ::4].ravel()
    rank = int((1 - share) * len(sample))
    return float(np.partition(sample, rank)[rank])


def _quantised(weights: np.ndarray) -> tuple[np.ndarray, float]:
    """The window's weights as int16 lines, and the score that one step of their sum is worth."""
    size = abs(weights[:SIZE])
    step = max(size.max() / 2**14, size.sum() * 3 * cells.UNIT / 2**30, 1e-20)  # no sum can overflow
    lines = np.zeros((ROWS, _PADDED_LINE), np.int16)
    lines[:, :_LINE] = np.rint(weights[:SIZE] / step).reshape(ROWS, _LINE)
    return lines.ravel(), float(step / cells.UNIT)


@compiled
def _respond(
    features: np.ndarray, weights: np.ndarray, step: float, bias: float, gate: np.ndarray, cutoff: float
) -> np.ndarray:
    scores = np.full(gate.shape, UNSCORED)
    flat, stride = features.ravel(), features.shape[1] * cells.CHANNELS
    passed = np.empty(gate.shape[1], np.int64)
    for row in range(gate.shape[0]):
        count = 0
        for column in range(gate.shape[1]):  # no branch here: it would often be mispredicted
            passed[count] = column
            count += gate[row, column] > cutoff
        for column in passed[:count]:
            start, total = row * stride + column * cells.CHANNELS, np.int32(0)
            for k in range(_PADDED_LINE):
                for line in range(ROWS):
                    # An unsigned index spares numba's check for negative ones, which stops vectorisation.
                    feature = flat[np.uint64(start + line * stride + k)]
                    total = np.int32(total + feature * weights[line * _PADDED_LINE + k])
            scores[row, column] = total * step + bias
    return scores


@compiled
def _gather(features: np.ndarray, level: int, places: np.ndarray, out: np.ndarray) -> None:
    for n in range(len(places)):
        if places[n, 0] == level:
            for line in range(ROWS):
                source, target = features[places[n, 1] + line, places[n, 2] :].ravel(), out[n, line * _LINE :]
                for k in range(_LINE):
                    target[k] = source[k] / cells.UNIT
