"""Segmentation by a small convolutional network on gradient cells.

The network knows people of about 14 to 150 px. Larger ones are found on levels that are each a quarter of the last.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import cv2
import numpy as np

from peddet import boxes
from peddet.compute.jit import compiled
from peddet.compute.onnx_graph import OnnxGraph
from peddet.detection.features import resampling
from peddet.detection.segmentation import channels
from peddet.detection.segmentation.segmenter import SAME_CANDIDATE_IOU, Candidates, Segmenter
from peddet.files import modelfile

STRIDE = 8  # px between outputs: log-odds, right and down in strides, and the logs of height and width
TYPICAL_HEIGHT = 48  # px, of a box whose logs are 0. Its width is that of the usual person
LOG_HEIGHTS, LOG_WIDTHS = (-2.0, 2.0), (-2.0, 3.0)
BLOCK = 32  # px, the network's coarsest stride: its input is padded with zeros to whole blocks
COMFORTABLE, TALLEST = 28, 128  # px of a level
COARSE_SHORTEST = 20  # px of a coarser level, under which people are left to the level before
HEIGHT_SLACK = 0.85  # the share of the least height that a box may have
# Every candidate costs a crop. Those with faint log-odds are worth it only while there are few others.
FAINT = -1.0


@dataclass(frozen=True, eq=False)
class LearnedSegmenter(Segmenter, kind="postures"):
    graph: OnnxGraph  # from (1, inputs, rows, columns) cell channels to (1, outputs, rows / 2, columns / 2)
    floor: float = -1.5  # the log-odds under which nothing is proposed
    scale: float = 1.0  # shrinks every level, which saves time and loses the smallest people first

    tunable: ClassVar = {"scale": (0.5, 1.0), "floor": (0.0, -2.0)}
    aspect: ClassVar[float | None] = None
    inputs: ClassVar[int] = channels.COUNT
    outputs: ClassVar[int] = 5
    shortest: ClassVar[int] = 16  # px: the frame is enlarged to find smaller people
    faint_places: ClassVar[int] = 20
    same_iou: ClassVar[float] = 0.7  # broad boxes on two neighbours overlap by much

    def propose(self, image: np.ndarray, min_height: float, limit: int) -> Candidates:
        found, scores = [np.empty((0, 4))], [np.empty(0, np.float32)]
        least = HEIGHT_SLACK * min_height
        for level, step in levels(image, min_height, self.scale, self.shortest):
            own, log_odds = decoded(self.graph.run(network_input(level, self.inputs))[0], self.floor)
            own *= step
            large_enough = boxes.lengths(own) >= least
            found.append(own[large_enough])
            scores.append(log_odds[large_enough])
            least = 4 * step * COARSE_SHORTEST
        best = Candidates.distinct(np.concatenate(found), np.concatenate(scores), limit, self.same_iou)
        count = max(self.faint_places, np.count_nonzero(best.scores > FAINT))
        return Candidates(best.boxes[:count], best.scores[:count])

    def pack(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {"floor": self.floor, "scale": self.scale}, {"graph": np.frombuffer(self.graph.content, np.uint8)}

    @classmethod
    def unpack(cls, settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> "LearnedSegmenter":
        graph = OnnxGraph(arrays["graph"].tobytes())
        graph.check(np.zeros((1, cls.inputs, 8, 16), np.float32), (1, cls.outputs, 4, 8))
        return cls(graph, modelfile.number(settings["floor"]), modelfile.number(settings.get("scale", 1), 0.1, 1))


class UprightSegmenter(LearnedSegmenter, kind="learned"):
    """That of stored models whose network sees no heat and gives no width."""

    aspect = boxes.PERSON_ASPECT
    inputs = channels.CONTRASTS
    outputs = 4
    shortest = 20
    faint_places = 14
    same_iou = SAME_CANDIDATE_IOU


def levels(
    image: np.ndarray, min_height: float, scale: float = 1.0, shortest: int = LearnedSegmenter.shortest
) -> Iterator[tuple[np.ndarray, float]]:
    """The images that the network is given, each with the frame's pixels to one of its own."""
    if len(image) < HEIGHT_SLACK * min_height or image.shape[1] < boxes.PERSON_ASPECT * min_height:
        return
    step = 2.0 ** max(math.floor(math.log2(min_height / COMFORTABLE)), 0)
    if min_height < shortest:
        step = 0.5
    level = _resized(image, step)
    if scale < 1 and level.size:
        level = resampling.resized(level, *scaled_size(level.shape, scale))
        step /= scale
    while level.size:
        yield level, step
        if len(level) <= TALLEST:
            return
        level = _resized(level, 4)
        step *= 4


def scaled_size(shape: tuple[int, ...], scale: float) -> tuple[int, int]:
    """The width and height of a level at that scale."""
    return max(round(shape[1] * scale), 1), max(round(shape[0] * scale), 1)


def _resized(image: np.ndarray, step: float) -> np.ndarray:
    """Enlarged bilinearly, or shrunk to the means of whole blocks."""
    if step == 1:
        return image
    if step < 1:
        return cv2.resize(image, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_LINEAR)
    rows, columns = (int(side // step) for side in image.shape)
    whole = image[: int(rows * step), : int(columns * step)]
    while whole.size and len(whole) > rows:  # OpenCV halves much faster than it shrinks by four
        whole = cv2.resize(whole, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return whole


def network_input(level: np.ndarray, count: int = channels.COUNT) -> np.ndarray:
    """(1, count, rows, columns): the level's first cell channels, in whole blocks."""
    cells = channels.channels(level)[:count]
    _, rows, columns = cells.shape
    below, beside = (-side % (BLOCK // channels.CELL) for side in (rows, columns))
    if not below and not beside:
        return cells[None]
    padded = np.zeros((1, count, rows + below, columns + beside), np.float32)  # np.pad takes twice as long
    padded[0, :, :rows, :columns] = cells
    return padded


@compiled
def decoded(outputs: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """The boxes and log-odds of the outputs whose log-odds exceed `floor`."""
    _, rows, columns = outputs.shape
    found, scores, count = np.empty((rows * columns, 4)), np.empty(rows * columns, np.float32), 0
    for row in range(rows):
        for column in range(columns):
            if outputs[0, row, column] > floor:
                x, y = (column + outputs[1, row, column] + 0.5) * STRIDE, (row + outputs[2, row, column] + 0.5) * STRIDE
                log_width = log_height = min(max(outputs[3, row, column], LOG_HEIGHTS[0]), LOG_HEIGHTS[1])
                if len(outputs) > 4:
                    log_width = min(max(outputs[4, row, column], LOG_WIDTHS[0]), LOG_WIDTHS[1])
                half_height = TYPICAL_HEIGHT * math.exp(log_height) / 2
                half_width = boxes.PERSON_ASPECT * TYPICAL_HEIGHT * math.exp(log_width) / 2
                found[count, 0], found[count, 1] = x - half_width, y - half_height
                found[count, 2], found[count, 3] = x + half_width, y + half_height
                scores[count] = outputs[0, row, column]
                count += 1
    return found[:count], scores[:count]
