"""The whole detector, from a raw frame to its final boxes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from peddet import boxes
from peddet.deploy.operators import NotExportable
from peddet.deploy.stages import contours, crop_network, learned, suppression, tone, windows
from peddet.deploy.stages.resampling import Halvings
from peddet.deploy.tracing import Tensor, portable
from peddet.detection.classifier import Calibration, Classifier
from peddet.detection.model import Model
from peddet.detection.pipeline import MAX_REFINEMENT, Described, Pipeline
from peddet.detection.segmentation import EdgePairs, LearnedSegmenter, Template
from peddet.detection.segmentation.learned import UprightSegmenter
from peddet.detection.segmentation.segmenter import Candidates
from peddet.svm import linear
from peddet.svm.gaussian import GaussianSVM


def decide(svm: GaussianSVM, features: Tensor) -> Tensor:
    if not len(svm.vectors):
        return 0 * features[:, 0] + svm.bias
    # Measuring from a point among the data keeps float32 accurate.
    origin, stretch = svm.vectors.mean(axis=0), np.sqrt(svm.scales)
    points, vectors = (features - origin) * stretch, (svm.vectors - origin) * stretch
    exponents = points @ (2 * vectors.T) - (points * points).sum(axis=1, keepdims=True) - (vectors**2).sum(axis=1)
    return (np.exp(exponents) * svm.coefficients).sum(axis=1) + svm.bias


def score(classifier: Classifier, features: Tensor, prior: Tensor) -> Tensor:
    return decide(classifier.svm, features) + classifier.fusion * prior


def margin(classifier: Classifier, features: Tensor, prior: Tensor) -> Tensor:
    return score(classifier, features, prior) / (1 + classifier.fusion)


def calibrated(calibration: Calibration, scores: Tensor) -> Tensor:
    # onnxruntime's Sigmoid is only an approximation, which gives low scores no order.
    return 1 / (1 + np.exp(-(calibration.slope * scores + calibration.intercept)))


@dataclass(frozen=True)
class Features:
    normalise: Callable[[Tensor], Tensor]  # from the graph's input to a (height, width) image
    describe: Callable[[Halvings, Tensor], Tensor]


# A model can be exported if its feature version and its segmenter's kind are here.
FEATURE_VERSIONS = {1: Features(tone.normalise, contours.describe)}
SEGMENTERS: dict[str, Callable[..., Candidates]] = {
    EdgePairs.kind: windows.by_edge_pairs,
    LearnedSegmenter.kind: learned.propose,
    Template.kind: windows.by_template,
    UprightSegmenter.kind: learned.propose,
}


def detect(model: Model, frame: Tensor) -> Tensor:
    """(max_candidates, 5): each box over the model's threshold with its confidence, best first, and then zeros."""
    pipeline = model.pipeline
    _check(pipeline)
    halvings = Halvings(FEATURE_VERSIONS[pipeline.feature_version].normalise(frame))
    candidates = suppression.never_empty(_propose(pipeline, halvings))
    described = _describe(pipeline, halvings, candidates)
    scores = score(model.classifier, described.features, described.prior)
    scores = suppression.only(suppression.present(candidates.scores), scores)
    kept = suppression.apply(pipeline.suppression, described.clipped, scores)
    return _rows(model, kept)


def _check(pipeline: Pipeline) -> None:
    if pipeline.feature_version not in FEATURE_VERSIONS:
        raise NotExportable(f"uses feature version {pipeline.feature_version}, which has no ONNX graph")
    if pipeline.segmenter.kind not in SEGMENTERS:
        raise NotExportable(f"uses the segmenter {pipeline.segmenter.kind!r}, which has no ONNX graph")
    if portable() and not isinstance(pipeline.segmenter, LearnedSegmenter):
        raise NotExportable(f"uses the segmenter {pipeline.segmenter.kind!r}, which has no portable graph")


def _rows(model: Model, kept: Candidates) -> Tensor:
    count = model.pipeline.max_candidates
    confidence = calibrated(model.calibration, kept.scores)
    sure = suppression.present(kept.scores) & (confidence >= model.threshold)
    people = suppression.best(Candidates(kept.boxes, suppression.only(sure, confidence)), count)
    scores = people.scores[:, None]
    rows = np.where(suppression.present(scores), np.hstack([people.boxes, scores]), 0)
    return np.concatenate([rows, np.zeros((count, 5))])[:count].reshape(count, 5)


def _propose(pipeline: Pipeline, halvings: Halvings) -> Candidates:
    propose = SEGMENTERS[pipeline.segmenter.kind]
    min_height = pipeline.min_height_in(len(halvings.image))
    candidates = propose(pipeline.segmenter, halvings.image, min_height, pipeline.max_candidates)
    if pipeline.crop_network:
        return crop_network.shortlisted(pipeline.crop_network, halvings, candidates, pipeline.max_candidates)
    return candidates


def _describe(pipeline: Pipeline, halvings: Halvings, candidates: Candidates) -> Described:
    features = FEATURE_VERSIONS[pipeline.feature_version].describe(halvings, candidates.boxes)
    refined, prior = candidates.boxes, candidates.scores
    if pipeline.crop_network:
        scored = crop_network.score(pipeline.crop_network, halvings, refined, pipeline.crop_network.mirrors)
        features = np.hstack([features, scored.embedding])
        refined = scored.boxes
        prior = prior + pipeline.crop_network.second_weight * scored.log_odds
    if pipeline.refinement is not None:
        moves = linear.predict(pipeline.refinement, features).clip(-MAX_REFINEMENT, MAX_REFINEMENT)
        refined = boxes.moved(refined, moves)
    for inherited in pipeline.inherited_svms:
        prior = margin(inherited, features, prior)
    return Described(halvings.image, candidates.boxes, features, prior, refined)
