"""A small convolutional network that scores a crop of each candidate, and moves it onto its person."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar

import numpy as np

from peddet import boxes
from peddet.compute.jit import compiled
from peddet.compute.onnx_graph import OnnxGraph
from peddet.detection.features import resampling
from peddet.detection.features.resampling import Framing
from peddet.detection.segmentation.channels import HEAT_RANGE
from peddet.detection.segmentation.segmenter import CANDIDATE_RANGE, SAME_CANDIDATE_IOU, Candidates
from peddet.files.modelfile import number

CROP_HEIGHT, CROP_WIDTH = 64, 32
STEP = 1 / 48  # between a crop's pixels, as a share of the candidate's length
CONTRAST_FLOOR = 0.01  # added to a crop's deviation, so that noise alone stays faint
EMBEDDING_SIZE = 64
MAX_MOVE, MAX_WIDENING = 0.5, 1.0  # in the units of `moves`

CROP_NETWORKS: dict[str, type["CropNetwork"]] = {}  # by kind


@dataclass(frozen=True, eq=False)
class CropScores:
    embedding: np.ndarray
    log_odds: np.ndarray  # of a person
    boxes: np.ndarray  # moved onto them


@dataclass(frozen=True)
class Shortlist:
    """How the network thins out the segmenter's candidates."""

    network_weight: float = 0.25  # of its log-odds beside the segmenter's score, which holds up better on new cameras
    fewest: int = 10  # candidates that go on to the SVM
    plausible: float = -1.0  # in a crowd, as many go on as have higher log-odds than this


@dataclass(frozen=True, eq=False)
class CropNetwork(ABC):
    """Thins out a segmenter's candidates, places their boxes, and describes them for the SVM.

    As with a segmenter, a subclass's `kind` stands for its arithmetic in model files.
    """

    graph: OnnxGraph  # from crops to rows of the embedding, the log-odds and the moves
    shortlist: Shortlist = field(default_factory=Shortlist)
    mirrors: bool = False  # the second look is at the mirrored crop, on which the network makes other mistakes
    second_weight: float = 0.0  # of that look's log-odds, which are added to the candidate's score

    kind: ClassVar[str]
    planes: ClassVar[int]  # it takes so many of those of `crops`
    outputs: ClassVar[int]
    same_iou: ClassVar[float]  # from which two moved boxes are one candidate

    def __init_subclass__(cls, kind: str) -> None:
        cls.kind = kind
        CROP_NETWORKS[kind] = cls

    @abstractmethod
    def placed(self, candidates: np.ndarray, framing: Framing, moves: np.ndarray, mirrored: bool) -> np.ndarray:
        """The moved boxes. A mirrored look is a second opinion on a placed box, which goes half of the way."""

    def shortlisted(self, image: np.ndarray, candidates: Candidates) -> Candidates:
        scored = self.score(image, candidates.boxes)
        scores = (candidates.scores + self.shortlist.network_weight * scored.log_odds) / 2
        count = max(self.shortlist.fewest, int((scored.log_odds > self.shortlist.plausible).sum()))
        return Candidates.distinct(scored.boxes, scores, count, self.same_iou)

    def second_look(self, image: np.ndarray, shortlisted: np.ndarray) -> CropScores:
        return self.score(image, shortlisted, self.mirrors)

    def score(self, image: np.ndarray, candidates: np.ndarray, mirrored: bool = False) -> CropScores:
        framing = Framing.of(candidates)
        batch = crops(image, framing, mirrored)[:, : self.planes]  # even of none, so that a warm-up compiles it
        rows = self.graph.run(batch) if len(batch) else np.empty((0, self.outputs), np.float32)
        return self.decoded(rows, candidates, framing, mirrored)

    def decoded(self, rows: np.ndarray, candidates: np.ndarray, framing: Framing, mirrored: bool) -> CropScores:
        """From the network's rows for these candidates."""
        placed = self.placed(candidates, framing, rows[:, EMBEDDING_SIZE + 1 :], mirrored)
        return CropScores(rows[:, :EMBEDDING_SIZE], rows[:, EMBEDDING_SIZE], placed)

    def pack(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Its entries in a model file's header, and its arrays."""
        header = {
            "crop_network": self.kind,
            "shortlist": asdict(self.shortlist),
            "mirrors": self.mirrors,
            "second_weight": self.second_weight,
        }
        return header, {"crop_network": np.frombuffer(self.graph.content, np.uint8)}

    @classmethod
    def unpack(cls, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> "CropNetwork":
        """The reverse of `pack`. Raises KeyError, TypeError or ValueError for a damaged file."""
        settings = header["shortlist"]
        fewest = int(number(settings["fewest"], *CANDIDATE_RANGE))
        shortlist = Shortlist(number(settings["network_weight"], 0), fewest, number(settings["plausible"]))
        graph = OnnxGraph(arrays["crop_network"].tobytes())
        graph.check(np.zeros((2, cls.planes, CROP_HEIGHT, CROP_WIDTH), np.float32), (2, cls.outputs))
        return cls(graph, shortlist, bool(header.get("mirrors", False)), number(header.get("second_weight", 0), 0))


class PostureNetwork(CropNetwork, kind="postures"):
    """Boxes people as they are, in any posture."""

    planes = 3
    outputs = EMBEDDING_SIZE + 5
    same_iou = 0.8

    def placed(self, candidates: np.ndarray, framing: Framing, moves: np.ndarray, mirrored: bool) -> np.ndarray:
        shift = moves[:, :2].clip(-MAX_MOVE, MAX_MOVE) * framing.spans
        if mirrored:
            shift = shift * np.array([-1.0, 1.0])
        length = np.exp(moves[:, 2:3].clip(-MAX_MOVE, MAX_MOVE))
        breadth = boxes.PERSON_ASPECT * np.exp(moves[:, 3:].clip(-MAX_WIDENING, MAX_WIDENING))
        size = np.concatenate([breadth, length], axis=1) * framing.spans
        placed = boxes.around(framing.centres + framing.to_image(shift), framing.to_image(size))
        return (placed + candidates) / 2 if mirrored else placed


class UprightNetwork(CropNetwork, kind="upright"):
    """That of stored models whose network sees no heat and gives no width."""

    planes = 1
    outputs = EMBEDDING_SIZE + 4
    same_iou = SAME_CANDIDATE_IOU

    def placed(self, candidates: np.ndarray, framing: Framing, moves: np.ndarray, mirrored: bool) -> np.ndarray:
        moves = moves.clip(-MAX_MOVE, MAX_MOVE)
        if mirrored:
            moves = moves * np.array([-0.5, 0.5, 0.5], np.float32)
        return boxes.moved(candidates, moves)


def moves(candidates: np.ndarray, people: np.ndarray) -> np.ndarray:
    """(n, 4) in each candidate's crop: its person's shift across and down it, and their log length and breadth."""
    framing = Framing.of(candidates)
    shift = framing.to_image(boxes.centres(people) - framing.centres) / framing.spans
    breadth, length = (framing.to_image(boxes.sizes(people)) / framing.spans).T
    return np.column_stack([shift, np.log(length), np.log(breadth / boxes.PERSON_ASPECT)])


def crops(image: np.ndarray, framing: Framing, mirrored: bool = False) -> np.ndarray:
    """(n, 3, 64, 32) float32 of each candidate with its surroundings: standardised, as heat, and its box's shape."""
    patches = resampling.patches(image, framing, STEP, CROP_HEIGHT, CROP_WIDTH)
    if mirrored:
        patches = np.ascontiguousarray(patches[..., ::-1])
    planes = _planes(patches.reshape(-1, CROP_HEIGHT * CROP_WIDTH), shapes(framing))
    return planes.reshape(-1, 3, CROP_HEIGHT, CROP_WIDTH)


def shapes(framing: Framing) -> np.ndarray:
    """What a crop no longer shows of its box: 0 for someone who stands, 1 for a square, and 2 for someone who lies."""
    squeeze = framing.spans[:, 0] / framing.spans[:, 1] - 1
    return np.where(framing.turned, 2 - squeeze, squeeze)


@compiled
def _planes(patches: np.ndarray, shape: np.ndarray) -> np.ndarray:
    count, size = patches.shape
    out = np.empty((count, 3, size), np.float32)
    coldest, hottest = np.float32(HEAT_RANGE[0]), np.float32(HEAT_RANGE[1])
    for n in range(count):
        values, total, squares = patches[n], np.float32(0), np.float32(0)
        for k in range(size):
            total += values[k]
        mean = np.float32(total / size)
        for k in range(size):
            squares += (values[k] - mean) * (values[k] - mean)
        gain, own_shape = np.float32(1 / (np.sqrt(squares / size) + CONTRAST_FLOOR)), np.float32(shape[n])
        for k in range(size):
            out[n, 0, k] = (values[k] - mean) * gain
            out[n, 1, k] = min(max(values[k], coldest), hottest)
            out[n, 2, k] = own_shape
    return out
