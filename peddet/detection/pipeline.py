"""The stages of a detector that do not depend on which SVM is chosen."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from peddet import boxes
from peddet.boxes import Suppression
from peddet.detection.classifier import Classifier
from peddet.detection.crop_network import EMBEDDING_SIZE, CropNetwork
from peddet.detection.features import FEATURE_VERSIONS, Features, latest_version
from peddet.detection.segmentation.segmenter import Candidates, Segmenter
from peddet.svm import linear

RESEARCH_ONLY = "for research and prototypes, as most of its data states no licence; for a product, train on your own"


@dataclass(frozen=True, eq=False)
class Provenance:
    """Whatever reuses a learned stage inherits this with it."""

    terms: tuple[str, ...] = ()  # of use, from all the data and models behind it but the user's own
    seen: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))  # digests of the training frames

    def joined(self, other: "Provenance") -> "Provenance":
        return Provenance(tuple(dict.fromkeys(self.terms + other.terms)), np.union1d(self.seen, other.seen))

    @property
    def terms_in_words(self) -> str:
        return "; also ".join(self.terms) or "only those of the frames that it was trained on"


HEIGHT_RANGE = (12, 10_000)
SMALL_FRAME_ROWS = 200  # a frame with fewer costs less to search for small people than a large one does for the usual
MAX_REFINEMENT = 0.5  # in the units of boxes.offsets

Timer = Callable[[str], None]  # is told the name of each stage as it ends


def untimed(stage: str) -> None:
    pass


@dataclass(frozen=True, eq=False)
class Described:
    """A frame's candidates, with all that an SVM needs to judge them."""

    image: np.ndarray  # tone-normalised
    candidates: np.ndarray  # (n, 4) as they were proposed, best first
    features: np.ndarray
    prior: np.ndarray  # the score of the stages before the SVM
    refined: np.ndarray  # where each box belongs

    @cached_property
    def clipped(self) -> np.ndarray:
        """The refined boxes within the image."""
        height, width = self.image.shape
        return self.refined.clip(0, (width, height, width, height))


@dataclass(frozen=True, eq=False)
class Pipeline:
    name: str
    segmenter: Segmenter
    min_height: float
    max_candidates: int
    crop_network: CropNetwork | None = None  # shortlists and moves candidates, and extends their descriptor
    refinement: np.ndarray | None = None  # linear weights from the descriptor to boxes.offsets
    inherited_svms: tuple[Classifier, ...] = ()  # of the models that it was adapted from, oldest first
    suppression: Suppression = field(default_factory=Suppression)
    feature_version: int = field(default_factory=latest_version)
    provenance: Provenance = field(default_factory=Provenance)
    small_frame_share: float = 1.0  # of min_height, down to which small frames are searched

    @property
    def features(self) -> Features:
        return FEATURE_VERSIONS[self.feature_version]

    @property
    def size(self) -> int:
        """The length of the SVM's input."""
        if self.crop_network:
            return self.features.size + EMBEDDING_SIZE
        return self.features.size

    def min_height_in(self, rows: int) -> float:
        """The height of the smallest people that are searched for in a frame of so many rows."""
        if rows < SMALL_FRAME_ROWS:
            return max(self.small_frame_share * self.min_height, HEIGHT_RANGE[0])
        return self.min_height

    def run(self, frame: np.ndarray, timer: Timer = untimed) -> Described:
        """Tone, segmentation and the descriptor."""
        image = self.features.normalise(frame)
        timer("tone")
        candidates = self.propose(image)
        timer("segmentation")
        described = self.describe(image, candidates)
        timer("descriptor")
        return described

    def propose(self, image: np.ndarray) -> Candidates:
        candidates = self.segmenter.propose(image, self.min_height_in(len(image)), self.max_candidates)
        if self.crop_network:
            return self.crop_network.shortlisted(image, candidates)
        return candidates

    def describe(self, image: np.ndarray, candidates: Candidates) -> Described:
        features = self.features.describe(image, candidates.boxes)
        refined, prior = candidates.boxes, candidates.scores
        if self.crop_network:
            scored = self.crop_network.second_look(image, refined)
            features = np.hstack([features, scored.embedding])
            refined = scored.boxes
            prior = prior + self.crop_network.second_weight * scored.log_odds
        if self.refinement is not None:
            moves = linear.predict(self.refinement, features).clip(-MAX_REFINEMENT, MAX_REFINEMENT)
            refined = boxes.moved(refined, moves)
        for inherited in self.inherited_svms:
            prior = inherited.margin(features, prior)
        return Described(image, candidates.boxes, features, prior, refined)
