"""Rounds of augmented views of the training frames, and the SVM's rows and hard negatives that are mined from them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

import numpy as np

from peddet import boxes
from peddet.compute.threads import map_frames
from peddet.detection.classifier import Classifier
from peddet.detection.features import FEATURE_VERSIONS, Features, latest_version
from peddet.detection.pipeline import Pipeline
from peddet.evaluation.labelled import LabelledFrame
from peddet.search.fitness import Hyperparameters, Rows
from peddet.svm import linear
from peddet.svm.gaussian import GaussianSVM
from peddet.training.augment.augmentation import Augmentation
from peddet.training.views import View

Item = TypeVar("Item")
Output = TypeVar("Output")

MAX_VIEWS_A_FRAME = 8  # in one round: more variations of a small set add little


@dataclass(frozen=True)
class ViewSampler:
    """Runs work over variations of frames, with results that do not depend on the number of threads."""

    frames: Sequence[LabelledFrame]
    views: int  # in one round: frames repeat when there are fewer, and are sampled when there are more
    rng: np.random.Generator
    jobs: int
    augmentation: Augmentation = field(default_factory=Augmentation)
    features: Features = field(default_factory=lambda: FEATURE_VERSIONS[latest_version()])

    def map(self, work: Callable[[View, np.random.Generator], Output], title: str) -> list[Output]:
        """One round."""

        def on_one_view(draw: tuple[int, np.random.Generator]) -> Output:
            place, rng = draw
            return work(self.augmentation.view(self.frames[place], rng, self.features.normalise), rng)

        count = min(self.views, MAX_VIEWS_A_FRAME * len(self.frames))
        order = np.resize(self.rng.permutation(len(self.frames)), count).tolist()
        return map_frames(on_one_view, list(zip(order, self.rng.spawn(count), strict=True)), self.jobs, title)


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """At most `count` of them, evenly spaced."""
    places = np.linspace(0, len(items), min(len(items), count), endpoint=False, dtype=int)
    return [items[place] for place in places.tolist()]


NEGATIVES_A_FRAME = 16
EASY = -0.8  # negatives whose margin is lower teach nothing
DOUBT = -0.5  # the value of the first round's SVM for every candidate
UNTUNED_ROWS, UNTUNED_COST = 5000, 2.0


@dataclass(frozen=True, eq=False)
class Mined:
    rows: Rows
    offsets: np.ndarray  # from each positive row's box to its person
    untuned_svm: Classifier  # tells hard rows from easy ones

    def with_refinement(self, pipeline: Pipeline, penalty: float) -> Pipeline:
        """The pipeline with a linear regression that moves its boxes onto these people."""
        weights = linear.fit_ridge(self.rows.features[self.rows.labels > 0], self.offsets, penalty)
        if pipeline.refinement is not None:
            weights = pipeline.refinement + weights
        return replace(pipeline, refinement=weights)


def mine(sampler: ViewSampler, pipeline: Pipeline, fusion: float, rounds: int) -> Mined | None:
    """Each round adds the people, and the negatives that the last SVM was unsure of. None if a class is absent."""
    untuned = Classifier(constant_svm(pipeline.size, DOUBT), fusion)
    found: list[tuple[Rows, np.ndarray]] = []
    for number in range(1, rounds + 1):
        found += sampler.map(partial(examples, pipeline, untuned), f"candidates, round {number} of {rounds}")
        rows = Rows.joined([part for part, _ in found])
        if len(np.unique(rows.labels)) < 2:
            return None
        untuned = Classifier(untuned_settings(rows).fit(rows.shuffled(UNTUNED_ROWS, sampler.rng)).svm, fusion)
    return Mined(rows, np.vstack([offsets for _, offsets in found]), untuned)


def constant_svm(size: int, value: float) -> GaussianSVM:
    """It has no vectors, so the earlier stages' score alone ranks the candidates."""
    no_vectors = np.empty((0, size), np.float32)
    return GaussianSVM(no_vectors, no_vectors[:, 0], value, np.ones(size, np.float32))


def untuned_settings(rows: Rows) -> Hyperparameters:
    return Hyperparameters(UNTUNED_COST, UNTUNED_COST, np.full(rows.features.shape[1], rows.natural_scale, np.float32))


def examples(pipeline: Pipeline, untuned: Classifier, view: View, rng: np.random.Generator) -> tuple[Rows, np.ndarray]:
    """One view's people and hard negatives, and the offsets of the people."""
    view = view.shaped(pipeline.segmenter.aspect)
    described = pipeline.describe(view.image, pipeline.propose(view.image))
    rows = Rows.of(described.features, view.label(described.candidates), described.prior)
    positives = np.flatnonzero(rows.labels > 0)
    negatives = np.flatnonzero(rows.labels < 0)
    scores = untuned.margin(rows.features[negatives], rows.prior[negatives])
    hard = negatives[scores >= min(EASY, scores.max(initial=-np.inf))]  # the hardest counts even if easy

    chosen = np.r_[positives, rng.permutation(hard)[:NEGATIVES_A_FRAME]]
    people = view.nearest_people(described.candidates[positives])
    return rows[chosen], boxes.offsets(described.refined[positives], people)
