"""Segmentation by a learned template, which ranks the vertical structures of a frame.

Its features are each cell's gradients, set against the contrast around it. A gate skips windows with little structure.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from peddet import boxes
from peddet.compute import simd
from peddet.compute.jit import compiled, inlined
from peddet.compute.simd import LANES, Vector
from peddet.detection.segmentation import cells, windows
from peddet.detection.segmentation.cells import DIAGONAL, DIRECTIONS, INTENSITY, MAGNITUDE
from peddet.detection.segmentation.segmenter import Candidates, Segmenter
from peddet.detection.segmentation.windows import (
    BODY_COLUMNS,
    BODY_ROWS,
    COLUMNS,
    PEAKS_PER_CANDIDATE,
    ROWS,
    UNSCORED,
    Windows,
    best_peaks,
)
from peddet.files import modelfile
from peddet.svm import linear

CHANNELS = 10
UNIT = 1024  # a feature of 1 as an integer; no feature's size passes 3
SPILL = 0.15  # of a cell's gradients to each neighbour, so that a small shift changes little
CONTRAST_FLOOR = 0.3  # keeps noise in flat regions from being amplified into structure
HALF_MAGNITUDE = 1.5  # the cell magnitude that reads as half of full strength


@compiled
def normalised(planes: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """(rows + 1, columns, 10) int16 features of each cell, relative to the contrast of its 3x3 neighbourhood.

    The channels are the eight directions, the gradient's magnitude, and warmth above the neighbours, in
    steps of 1 / UNIT. The last row is spare, so that a reader can fetch whole vectors past the end.
    `wanted` has a flag for each row's runs of LANES cells. A cell is right if it and both its sides are wanted.
    """
    _, rows, columns = planes.shape
    # Both have room to load past their ends.
    lines = np.zeros((MAGNITUDE + 1, columns + 2 + LANES), np.float32)
    magnitudes = np.empty((2, rows, columns), np.float32)
    for row in range(rows):
        for x in range(0, columns, LANES):
            simd.store(lines, (0, x + 1), _blend_down(planes, MAGNITUDE, row, x, SPILL))
        lines[0, 0], lines[0, columns + 1] = lines[0, 1], lines[0, columns]
        for x in range(0, columns, LANES):
            simd.store(magnitudes, (0, row, x), _blend_across(lines, 0, x, SPILL))

    features = np.empty((rows + 1, columns * CHANNELS // 2), np.float32)  # two channels in each value's bits
    starts = np.empty(wanted.shape[1], np.int64)
    for row in range(rows):
        count = 0
        for run in range(wanted.shape[1]):  # no branch here: it would often be mispredicted
            starts[count] = run * LANES
            count += wanted[row, run]
        for run in range(count):
            x = starts[run]
            for plane in range(DIRECTIONS):
                simd.store(lines, (plane, x + 1), _blend_down(planes, plane, row, x, SPILL))
            simd.store(lines, (INTENSITY, x + 1), _blend_down(planes, INTENSITY, row, x, 1 / 3))
            simd.store(lines, (MAGNITUDE, x + 1), _blend_down(magnitudes, 0, row, x, 1 / 3))
        for line in range(MAGNITUDE + 1):
            lines[line, 0], lines[line, columns + 1] = lines[line, 1], lines[line, columns]
        for run in range(count):
            x = starts[run]
            gain = 1 / (_blend_across(lines, MAGNITUDE, x, 1 / 3) + CONTRAST_FLOOR)
            warmth = (
                simd.load_unchecked(planes, (INTENSITY, row, x)) - _blend_across(lines, INTENSITY, x, 1 / 3)
            ) * gain
            magnitude = simd.load_unchecked(magnitudes, (0, row, x))
            last = simd.paired(
                2 * UNIT * magnitude / (magnitude + HALF_MAGNITUDE), 2 * UNIT * warmth / (1 + abs(warmth))
            )
            east, south = _directions(lines, 0, x, gain), _directions(lines, 2, x, gain)
            west, north = _directions(lines, 4, x, gain), _directions(lines, 6, x, gain)
            by_cell = simd.interleave((east, south, west, north, last))
            for k in range(len(by_cell)):
                simd.store(features, (row, len(by_cell) * x + k * LANES), by_cell[k])
    return features.view(np.int16).reshape(rows + 1, columns, CHANNELS)


@inlined
def _directions(lines: np.ndarray, axis: int, x: int, gain: Vector) -> Vector:
    """The features of an axis and of the diagonal after it."""
    along, beside = _blend_across(lines, axis, x, SPILL), _blend_across(lines, axis + 1, x, SPILL)
    return simd.paired(np.sqrt(along * (UNIT**2 * gain)), np.sqrt(beside * (UNIT**2 * DIAGONAL * gain)))


@inlined
def _blend_down(planes: np.ndarray, plane: int, row: int, x: int, side: float) -> Vector:
    """The filter [side, 1 - 2 side, side], repeating the plane's edges."""
    above, below = max(row - 1, 0), min(row + 1, planes.shape[1] - 1)
    sides = simd.load_unchecked(planes, (plane, above, x)) + simd.load_unchecked(planes, (plane, below, x))
    return side * sides + (1 - 2 * side) * simd.load_unchecked(planes, (plane, row, x))


@inlined
def _blend_across(lines: np.ndarray, line: int, x: int, side: float) -> Vector:
    sides = simd.load_unchecked(lines, (line, x)) + simd.load_unchecked(lines, (line, x + 2))
    return side * sides + (1 - 2 * side) * simd.load_unchecked(lines, (line, x + 1))


FEWEST_WINDOWS = 400  # of a level: small ones are cheap, and one near person can fill them


@compiled
def vertical_structure(planes: np.ndarray) -> np.ndarray:
    """For each window, the smaller of its body's summed rising and summed falling horizontal gradient."""
    rising = cells.window_sums(planes, cells.RISING, BODY_ROWS, BODY_COLUMNS)
    falling = cells.window_sums(planes, cells.FALLING, BODY_ROWS, BODY_COLUMNS)
    structure = np.empty((planes.shape[1] - ROWS + 1, planes.shape[2] - COLUMNS + 1), np.float32)
    for row in range(len(structure)):
        for x in range(0, structure.shape[1], LANES):
            body = row + 1, x + 1
            simd.store(structure, (row, x), min(simd.load_unchecked(rising, body), simd.load_unchecked(falling, body)))
    return structure


def gate_cutoff(structure: np.ndarray, share: float) -> float:
    """What about `share` of a level's windows exceed."""
    share = max(share, FEWEST_WINDOWS / structure.size)
    if share >= 1:
        return 0.0
    sample = structure[::3, ::4].flatten()
    rank = int((1 - share) * len(sample))
    sample.partition(rank)
    return float(sample[rank])


@compiled
def passing_gate(structure: np.ndarray, cutoff: float) -> tuple[np.ndarray, np.ndarray]:
    """The (n, 2) rows and columns of the windows above the cutoff, and the cells that they need.

    Those are flags for runs of LANES cells: all that the windows cover, and one more cell on either side.
    """
    rows, columns = structure.shape
    places, count = np.empty((structure.size, 2), np.int32), 0
    wanted = np.empty((rows + ROWS - 1, -(-(columns + COLUMNS - 1) // LANES)), np.bool_)
    latest = np.full(wanted.shape[1] + 2, -ROWS)  # for each run, after a spare one, the last row that needs it
    for row in range(len(wanted)):
        for run in range(-(-columns // LANES) if row < rows else 0):
            passed = simd.above(simd.load(structure, (row, run * LANES)), cutoff)
            if passed:
                latest[run + 1] = row
                latest[run] = row if passed & 1 else latest[run]
                latest[run + 2] = row if passed >> LANES - COLUMNS else latest[run + 2]
            while passed:
                places[count, 0], places[count, 1] = row, run * LANES + simd.lowest_bit(passed)
                passed &= passed - 1
                count += 1
        for run in range(wanted.shape[1]):
            wanted[row, run] = row - latest[run + 1] < ROWS
    return places[:count], wanted


SIZE = ROWS * COLUMNS * CHANNELS

_LINE = COLUMNS * CHANNELS
_PADDED_LINE = 64  # whole vectors, with no scalar remainder


@dataclass(frozen=True, eq=False)
class Template(Segmenter, kind="template"):
    weights: np.ndarray  # (SIZE + 1,) scores a window
    alignment: np.ndarray  # (SIZE + 1, 3) moves it onto the person
    gate_share: float  # of each level's windows are scored: those with the most vertical structure
    levels_per_octave: int  # of its pyramid

    tunable: ClassVar = {"gate_share": (0.02, 0.2)}

    def propose(self, image: np.ndarray, min_height: float, limit: int) -> Candidates:
        windows = Windows(image, min_height, self.levels_per_octave)
        scan = Scan(windows, self.weights, self.gate_share, PEAKS_PER_CANDIDATE * limit, whole=False)
        places, scores = scan.places, scan.scores
        aligned = boxes.moved(windows.boxes(places), linear.predict(self.alignment, scan.features(places)))
        return Candidates.distinct(aligned, scores, limit)

    def pack(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        settings = {"gate_share": self.gate_share, "levels_per_octave": self.levels_per_octave}
        return settings, {"weights": self.weights, "alignment": self.alignment}

    @classmethod
    def unpack(cls, settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> "Template":
        return cls(
            modelfile.array(arrays, "weights", SIZE + 1),
            modelfile.array(arrays, "alignment", SIZE + 1, 3),
            modelfile.number(settings["gate_share"], 0.001, 1),
            int(modelfile.number(settings["levels_per_octave"], *windows.LEVELS_RANGE)),
        )


class Scan:
    """One frame's normalised cells on every level, and a template's `count` highest peaks in them.

    Only the windows that pass the gate have features, unless the scan is `whole`.
    """

    def __init__(self, windows: Windows, weights: np.ndarray, gate_share: float, count: int, whole: bool) -> None:
        self._levels: list[np.ndarray] = []
        maps = self._score_maps(windows, weights, gate_share, whole)
        self.places, self.scores = best_peaks(maps, count, floor=float(UNSCORED))

    def _score_maps(self, windows: Windows, weights: np.ndarray, share: float, whole: bool) -> Iterator[np.ndarray]:
        # A level is scored as soon as it is made, while its cells are in cache.
        lines, step = _quantised(weights)
        bias = float(weights[SIZE])
        for planes in windows.planes():
            structure = vertical_structure(planes)
            places, wanted = passing_gate(structure, gate_cutoff(structure, share))
            self._levels.append(normalised(planes, np.ones_like(wanted) if whole else wanted))
            yield _respond(self._levels[-1], places, lines, step, bias)

    def features(self, places: np.ndarray) -> np.ndarray:
        """(n, SIZE) cell features of the windows at (n, 3) places."""
        out = np.empty((len(places), SIZE), np.float32)
        for level in set(places[:, 0].tolist()):
            _gather(self._levels[level], level, places, out)
        return out


def _quantised(weights: np.ndarray) -> tuple[np.ndarray, float]:
    """The window's weights as int16 lines, and the score that one step of their sum is worth."""
    size = abs(weights[:SIZE])
    step = max(size.max() / 2**14, size.sum() * 3 * UNIT / 2**30, 1e-20)  # no sum can overflow
    lines = np.zeros((ROWS, _PADDED_LINE), np.int16)
    lines[:, :_LINE] = np.rint(weights[:SIZE] / step).reshape(ROWS, _LINE)
    return lines.ravel(), float(step / UNIT)


@compiled
def _respond(features: np.ndarray, places: np.ndarray, weights: np.ndarray, step: float, bias: float) -> np.ndarray:
    scores = np.full((len(features) - ROWS, features.shape[1] - COLUMNS + 1), UNSCORED)
    flat, stride = features.ravel(), features.shape[1] * CHANNELS
    for n in range(len(places)):
        row, column = places[n, 0], places[n, 1]
        total = simd.dot(flat, row * stride + column * CHANNELS, stride, weights, ROWS, _PADDED_LINE)
        scores[row, column] = total * step + bias
    return scores


@compiled
def _gather(features: np.ndarray, level: int, places: np.ndarray, out: np.ndarray) -> None:
    flat, stride = features.ravel(), features.shape[1] * CHANNELS
    for n in range(len(places)):
        if places[n, 0] == level:
            start = places[n, 1] * stride + places[n, 2] * CHANNELS
            for line in range(ROWS):
                for k in range(_LINE):
                    # Unsigned indices spare numba's check for negative ones, which stops vectorisation.
                    value = flat[np.uint64(start + line * stride + k)]
                    out[n, np.uint64(line * _LINE + k)] = np.float32(value) * np.float32(1 / UNIT)
