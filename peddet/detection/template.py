"""Segmentation by a learned template, which ranks the vertical structures of a frame."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from peddet import boxes, simd
from peddet.detection import cells, contrast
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
from peddet.simd import LANES
from peddet.svm import linear

SIZE = ROWS * COLUMNS * contrast.CHANNELS
GATE_SHARE = 0.15  # of each level's windows, those with the most vertical structure
GATE_MINIMUM = 400  # windows: small levels are cheap, and one near person can fill them
HOPELESS = -1.1  # a score beyond the margin on the side of the background

_LINE = COLUMNS * contrast.CHANNELS
_PADDED_LINE = 64  # whole vectors, with no scalar remainder


@dataclass(frozen=True, eq=False)
class Template:
    weights: np.ndarray  # (SIZE + 1,) scores a window
    alignment: np.ndarray  # (SIZE + 1, 3) moves it onto the person

    def propose(self, image: np.ndarray, min_height: float, limit: int, footing: Footing | None = None) -> Candidates:
        scan = Scan(image, min_height, self.weights, PEAKS_PER_CANDIDATE * limit, footing)
        places, scores = scan.places, scan.scores
        if footing:  # a full search leaves these out too, as clutter elsewhere outranks them
            places, scores = places[scores > HOPELESS], scores[scores > HOPELESS]
        aligned = boxes.moved(scan.windows.boxes(places), linear.predict(self.alignment, scan.features(places)))
        return Candidates.distinct(aligned, scores, limit, footing)


class Scan:
    """One frame's normalised cells on every level, and a template's `count` highest peaks in them."""

    def __init__(
        self, image: np.ndarray, min_height: float, weights: np.ndarray, count: int, footing: Footing | None = None
    ) -> None:
        self.windows = Windows(image, min_height, footing)
        self._levels: list[np.ndarray] = []
        self.places, self.scores = best_peaks(self._score_maps(weights), count, floor=float(UNSCORED))

    def _score_maps(self, weights: np.ndarray) -> Iterator[np.ndarray]:
        # A level is scored as soon as it is made, while its cells are in cache.
        lines, step = _quantised(weights)
        for planes, coverage in zip(self.windows.planes(), self.windows.coverage, strict=True):
            gate = vertical_structure(planes)
            self._levels.append(contrast.normalised(planes))
            yield _respond(self._levels[-1], lines, step, float(weights[SIZE]), gate, _cutoff(gate, coverage))

    def features(self, places: np.ndarray) -> np.ndarray:
        """(n, SIZE) cell features of the windows at (n, 3) places."""
        out = np.empty((len(places), SIZE), np.float32)
        for level in set(places[:, 0].tolist()):
            _gather(self._levels[level], level, places, out)
        return out


@compiled
def vertical_structure(planes: np.ndarray) -> np.ndarray:
    """For each window, the smaller of its body's summed rising and summed falling horizontal gradient."""
    rising = cells.window_sums(planes, cells.RISING, BODY_ROWS, BODY_COLUMNS)
    falling = cells.window_sums(planes, cells.FALLING, BODY_ROWS, BODY_COLUMNS)
    gate = np.empty((planes.shape[1] - ROWS + 1, planes.shape[2] - COLUMNS + 1), np.float32)
    for row in range(len(gate)):
        for x in range(0, gate.shape[1], LANES):
            body = row + 1, x + 1
            simd.store(gate, (row, x), min(simd.peek(rising, body), simd.peek(falling, body)))
    return gate


def _cutoff(gate: np.ndarray, coverage: float) -> float:
    # A band along the road has more than its share of a level's vertical structure.
    share = max(GATE_SHARE / coverage**0.5, GATE_MINIMUM / gate.size)
    if share >= 1:
        return 0.0
    sample = gate[::3, ::4].flatten()
    rank = int((1 - share) * len(sample))
    sample.partition(rank)
    return float(sample[rank])


def _quantised(weights: np.ndarray) -> tuple[np.ndarray, float]:
    """The window's weights as int16 lines, and the score that one step of their sum is worth."""
    size = abs(weights[:SIZE])
    step = max(size.max() / 2**14, size.sum() * 3 * contrast.UNIT / 2**30, 1e-20)  # no sum can overflow
    lines = np.zeros((ROWS, _PADDED_LINE), np.int16)
    lines[:, :_LINE] = np.rint(weights[:SIZE] / step).reshape(ROWS, _LINE)
    return lines.ravel(), float(step / contrast.UNIT)


@compiled
def _respond(
    features: np.ndarray, weights: np.ndarray, step: float, bias: float, gate: np.ndarray, cutoff: float
) -> np.ndarray:
    scores, passed = np.empty(gate.shape, np.float32), np.empty(gate.shape[1], np.int64)
    flat, stride = features.ravel(), features.shape[1] * contrast.CHANNELS
    for row in range(len(gate)):
        count = 0
        for x in range(0, gate.shape[1], LANES):
            simd.store(scores, (row, x), UNSCORED)
            columns = simd.above(simd.load(gate, (row, x)), cutoff)
            while columns:
                passed[count] = x + simd.lowest_bit(columns)
                columns &= columns - 1
                count += 1
        for k in range(count):
            start = row * stride + passed[k] * contrast.CHANNELS
            scores[row, passed[k]] = simd.dot(flat, start, stride, weights, ROWS, _PADDED_LINE) * step + bias
    return scores


@compiled
def _gather(features: np.ndarray, level: int, places: np.ndarray, out: np.ndarray) -> None:
    flat, stride = features.ravel(), features.shape[1] * contrast.CHANNELS
    for n in range(len(places)):
        if places[n, 0] == level:
            start = places[n, 1] * stride + places[n, 2] * contrast.CHANNELS
            for line in range(ROWS):
                for k in range(_LINE):
                    # Unsigned indices spare numba's check for negative ones, which stops vectorisation.
                    value = flat[np.uint64(start + line * stride + k)]
                    out[n, np.uint64(line * _LINE + k)] = np.float32(value) * np.float32(1 / contrast.UNIT)
