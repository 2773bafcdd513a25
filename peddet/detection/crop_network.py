"""A small convolutional network that scores a crop of each candidate, and moves it onto its person."""

from dataclasses import dataclass, field

import numpy as np

from peddet import boxes
from peddet.compute.jit import compiled
from peddet.compute.onnx_graph import OnnxGraph
from peddet.detection.features import resampling
from peddet.detection.segmentation.segmenter import Candidates

CROP_HEIGHT, CROP_WIDTH = 64, 32
PERSON_HEIGHT = 48  # px of a crop
CONTRAST_FLOOR = 0.01  # added to a crop's deviation, so that noise alone stays faint
EMBEDDING_SIZE = 64
MAX_MOVE = 0.5  # in the units of boxes.offsets
# A mirrored look is a second opinion on a box that the first look has placed, so the box goes half of the way.
_MIRRORED_MOVE = np.array([-0.5, 0.5, 0.5], np.float32)


@dataclass(frozen=True, eq=False)
class CropScores:
    embedding: np.ndarray
    log_odds: np.ndarray  # of a person
    boxes: np.ndarray  # moved onto them

    @classmethod
    def of(cls, rows: np.ndarray, candidates: np.ndarray, mirrored: bool) -> "CropScores":
        """From the network's rows for these candidates."""
        moves = rows[:, EMBEDDING_SIZE + 1 :].clip(-MAX_MOVE, MAX_MOVE)
        if mirrored:
            moves = moves * _MIRRORED_MOVE
        return cls(rows[:, :EMBEDDING_SIZE], rows[:, EMBEDDING_SIZE], boxes.moved(candidates, moves))


@dataclass(frozen=True)
class Shortlist:
    """How the network thins out the segmenter's candidates."""

    network_weight: float = 0.25  # of its log-odds beside the segmenter's score, which holds up better on new cameras
    fewest: int = 10  # candidates that go on to the SVM
    plausible: float = -1.0  # in a crowd, as many go on as have higher log-odds than this


@dataclass(frozen=True, eq=False)
class CropNetwork:
    graph: OnnxGraph  # from crops to rows of the embedding, the log-odds and three offsets
    shortlist: Shortlist = field(default_factory=Shortlist)
    mirrors: bool = False  # the second look is at the mirrored crop, on which the network makes other mistakes

    def shortlisted(self, image: np.ndarray, candidates: Candidates) -> Candidates:
        scored = self.score(image, candidates.boxes)
        scores = (candidates.scores + self.shortlist.network_weight * scored.log_odds) / 2
        count = max(self.shortlist.fewest, int((scored.log_odds > self.shortlist.plausible).sum()))
        return Candidates.distinct(scored.boxes, scores, count)

    def score(self, image: np.ndarray, candidates: np.ndarray, mirrored: bool = False) -> CropScores:
        batch = crops(image, candidates)  # even of none, so that a warm-up on noise compiles it
        if mirrored:
            batch = np.ascontiguousarray(batch[..., ::-1])
        rows = self.graph.run(batch) if len(batch) else np.empty((0, EMBEDDING_SIZE + 4), np.float32)
        return CropScores.of(rows, candidates, mirrored)

    def second_look(self, image: np.ndarray, shortlisted: np.ndarray) -> CropScores:
        return self.score(image, shortlisted, self.mirrors)

    def check(self) -> None:
        """Raises ValueError unless the graph maps crops to finite rows of the right width."""
        self.graph.check(np.zeros((2, 1, CROP_HEIGHT, CROP_WIDTH), np.float32), (2, EMBEDDING_SIZE + 4))


def crops(image: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """(n, 1, 64, 32) float32: each candidate with its surroundings, standardised."""
    out = resampling.patches(image, candidates, boxes.heights(candidates) / PERSON_HEIGHT, CROP_HEIGHT, CROP_WIDTH)
    _standardise(out.reshape(-1, CROP_HEIGHT * CROP_WIDTH))
    return out[:, None]


@compiled
def _standardise(rows: np.ndarray) -> None:
    for n in range(len(rows)):
        values, total, squares = rows[n], np.float32(0), np.float32(0)
        for k in range(len(values)):
            total += values[k]
        mean = np.float32(total / len(values))
        for k in range(len(values)):
            values[k] -= mean
            squares += values[k] * values[k]
        gain = np.float32(1 / (np.sqrt(squares / len(values)) + CONTRAST_FLOOR))
        for k in range(len(values)):
            values[k] *= gain
