"""The changes that adapting may make to a model, and what each learns from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from peddet.detection.classifier import Calibration, Classifier
from peddet.detection.model import Model
from peddet.detection.pipeline import Pipeline
from peddet.detection.segmentation import Template
from peddet.search.rows import Rows
from peddet.svm import linear
from peddet.svm.reduced_set import compress
from peddet.training import mining, template
from peddet.training.pipelines import CAUTIOUS_FUSIONS, FUSION, REFINEMENT_PENALTY
from peddet.training.recipe import Recipe
from peddet.training.sampling import ViewSampler
from peddet.training.views import View

BOXES, SVM, SEGMENTER = "moving the boxes", "a new SVM", "moving the segmenter"
SVM_FUSION = max(CAUTIOUS_FUSIONS)  # the starting model's score weighs this many times the new SVM's


@dataclass(frozen=True)
class SegmenterLearning:
    examples: Callable[[Any, View, np.random.Generator], Any]  # what one view teaches a segmenter
    moved: Callable[[Any, Sequence[Any], ViewSampler], Any]  # by those examples, and by new views of their frames


# A segmenter of any other kind stays as it is.
SEGMENTER_LEARNING = {Template.kind: SegmenterLearning(template.examples_for, template.moved)}


@dataclass(frozen=True, eq=False)
class Examples:
    """What the starting model makes of one view. Every change and every fold learns from these."""

    rows: Rows  # people and hard negatives
    offsets: np.ndarray  # from the box of each positive row to its person
    for_segmenter: Any

    @classmethod
    def of(cls, start: Model, view: View, rng: np.random.Generator) -> "Examples":
        pipeline = inheriting(start)
        doubting = Classifier(mining.constant_svm(pipeline.size, mining.DOUBT), FUSION)
        rows, offsets = mining.examples(pipeline, doubting, view, rng)
        learning = SEGMENTER_LEARNING.get(pipeline.segmenter.kind)
        return cls(rows, offsets, learning.examples(pipeline.segmenter, view, rng) if learning else None)


@dataclass(frozen=True, eq=False)
class Lesson:
    """The examples of the frames that a change may learn from."""

    examples: Sequence[Examples]
    sampler: ViewSampler  # of those frames
    max_rows: int  # for an SVM
    vectors: int | None  # to which it is compressed

    @property
    def rows(self) -> Rows:
        return Rows.joined([one.rows for one in self.examples])

    @property
    def has_both_classes(self) -> bool:
        return bool(self.examples) and len(np.unique(self.rows.labels)) == 2


Change = Callable[[Model, Lesson], Model]


def changes_for(start: Model) -> dict[str, Change]:
    """By name, from the mildest to the boldest."""
    changes: dict[str, Change] = {BOXES: with_moved_boxes, SVM: with_new_svm}
    if start.pipeline.segmenter.kind in SEGMENTER_LEARNING:
        changes[SEGMENTER] = with_moved_segmenter
    return changes


def inheriting(model: Model) -> Pipeline:
    """The pipeline for one more SVM, whose earlier score is the whole model's."""
    return replace(model.pipeline, inherited_svms=(*model.pipeline.inherited_svms, model.classifier))


def with_moved_boxes(model: Model, lesson: Lesson) -> Model:
    """Boxes follow the user's habits of labelling."""
    rows, offsets = lesson.rows, np.vstack([one.offsets for one in lesson.examples])
    # Here a few people adjust what many have taught.
    weights = linear.fit_ridge(rows.features[rows.labels > 0], offsets, 10 * REFINEMENT_PENALTY)
    if model.pipeline.refinement is not None:
        weights += model.pipeline.refinement
    return replace(model, pipeline=replace(model.pipeline, refinement=weights))


def with_new_svm(model: Model, lesson: Lesson) -> Model:
    """An untuned SVM adds its vote, at a small weight."""
    rng = lesson.sampler.rng
    rows = lesson.rows.shuffled(lesson.max_rows, rng)
    svm = mining.untuned_settings(rows).fit(rows).svm
    if lesson.vectors:
        svm = compress(svm, lesson.vectors, rows.features, rng)
    # Where the new SVM is silent, confidences stay as they were.
    slope = model.calibration.slope * (1 + model.classifier.fusion) / SVM_FUSION
    calibration = Calibration(slope, model.calibration.intercept)
    return replace(model, pipeline=inheriting(model), classifier=Classifier(svm, SVM_FUSION), calibration=calibration)


def with_moved_segmenter(model: Model, lesson: Lesson) -> Model:
    segmenter = model.pipeline.segmenter
    examples = [one.for_segmenter for one in lesson.examples]
    moved = SEGMENTER_LEARNING[segmenter.kind].moved(segmenter, examples, lesson.sampler)
    return replace(model, pipeline=replace(model.pipeline, segmenter=moved))


def unjudged(start: Model, sampler: ViewSampler, recipe: Recipe) -> Pipeline:
    """Every change at once, which is how runs without the setting `guarded` must resume."""
    pipeline = start.pipeline
    segmenter = pipeline.segmenter
    if isinstance(segmenter, Template):
        sampler = replace(sampler, features=pipeline.features)
        segmenter = template.train_template(sampler, recipe.template_rounds, start=segmenter)
    return replace(inheriting(start), segmenter=segmenter)
