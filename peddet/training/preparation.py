"""From four splits of labelled frames to all that the search and the choice of a model need."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from peddet.compute.threads import map_frames
from peddet.detection import storage
from peddet.detection.classifier import Classifier
from peddet.detection.model import Model
from peddet.detection.pipeline import Pipeline
from peddet.errors import PeddetError, say
from peddet.evaluation.curve import Curve, Matches, Protocol, match, reached
from peddet.evaluation.labelled import LabelledFrame
from peddet.files import modelfile
from peddet.search.fitness import Problem, Rows
from peddet.search.recipe import MAX_ROWS
from peddet.training import mining
from peddet.training.augment.augmentation import Augmentation
from peddet.training.mining import ViewSampler, spread
from peddet.training.pipelines import TrainingPlan, training_plan
from peddet.training.recipe import Recipe
from peddet.training.splits import Splits
from peddet.training.views import View

MAX_FRAMES = 1500  # of a split, described and kept in memory


@dataclass(frozen=True, eq=False)
class HeldOut:
    """A split's candidates as `Model.detect` has them before its SVM, so that many SVMs can be judged as detectors."""

    frames: Sequence[LabelledFrame]
    pipeline: Pipeline
    features: np.ndarray  # of every candidate, frame after frame
    prior: np.ndarray
    labels: np.ndarray  # 0 where unclear
    refined: np.ndarray
    ends: np.ndarray  # where each frame's candidates end
    reached: np.ndarray  # for each person, whether segmentation proposed them

    @classmethod
    def describe(cls, frames: Sequence[LabelledFrame], pipeline: Pipeline, jobs: int, title: str) -> "HeldOut":
        def columns(frame: LabelledFrame) -> tuple[np.ndarray, ...]:
            described = pipeline.run(frame.read())
            labels = View.of(frame, described.image).shaped(pipeline.segmenter.aspect).label(described.candidates)
            in_reach = reached(frame, described.candidates, Protocol(pipeline.min_height))
            return described.features, described.prior, labels, described.clipped, in_reach

        parts = map_frames(columns, frames, jobs, title)
        features, prior, labels, refined, in_reach = (np.concatenate(column) for column in zip(*parts, strict=True))
        ends = np.cumsum([len(part[0]) for part in parts])
        return cls(frames, pipeline, features, prior, labels, refined, ends, in_reach)

    def census(self) -> dict[str, float]:
        return {
            "frames": len(self.frames),
            "people": len(self.reached),
            "candidates": len(self.labels),
            "on_people": int((self.labels > 0).sum()),
            "out_of_reach": float((~self.reached).sum() / max(len(self.reached), 1)),
        }

    def figures(self, classifier: Classifier) -> dict[str, float]:
        """As a whole detector: over all thresholds, and then where the score changes sign."""
        curve = self.curve(classifier, Protocol())
        hits, false_alarms = curve.counts_at(0)
        return {
            "log_average_miss_rate": 100 * curve.log_average_miss_rate(),
            "fppi": false_alarms / curve.frames,
            "precision": hits / max(hits + false_alarms, 1),
            "recall": hits / curve.people,
        }

    def rows(self) -> Rows:
        return Rows.of(self.features, self.labels, self.prior)[self.labels != 0]

    def matches(self, classifier: Classifier, protocol: Protocol) -> list[Matches]:
        scores = classifier.score(self.features, self.prior)
        starts = self.ends[:-1]
        by_frame = zip(self.frames, np.split(self.refined, starts), np.split(scores, starts), strict=True)
        suppress = self.pipeline.suppression.apply
        return [match(frame, *suppress(found, own_scores), protocol) for frame, found, own_scores in by_frame]

    def curve(self, classifier: Classifier, protocol: Protocol) -> Curve:
        return Curve.of(self.matches(classifier, protocol))


@dataclass(frozen=True, eq=False)
class Prepared:
    pipeline: Pipeline
    rows: dict[str, Rows]  # train's are shuffled, and the others are weighted samples
    val: HeldOut
    test: HeldOut
    census: dict[str, dict[str, Any]]  # of each split
    search_rows: int  # how many of train's rows the search trains on

    @property
    def plan(self) -> TrainingPlan:
        return training_plan(self.pipeline.name, adapting=bool(self.pipeline.inherited_svms))

    @property
    def problem(self) -> Problem:
        train = self.rows["train"][: self.search_rows]
        return Problem(train, self.rows["val"], self.rows["test"], fusion=self.plan.fusion)

    def classifier_of(self, model: Model) -> Classifier:
        """What gives the model's scores on these candidates, also if its SVM is the last that they inherited."""
        if len(model.pipeline.inherited_svms) == len(self.pipeline.inherited_svms):
            return model.classifier
        return Classifier(mining.constant_svm(self.pipeline.size, 0), 1 + model.classifier.fusion)

    def save(self, path: Path) -> None:
        header, arrays = storage.pack_pipeline(self.pipeline)
        parts = {f"{name}.rows": rows for name, rows in self.rows.items()} | {"val": self.val, "test": self.test}
        for name, part in parts.items():
            arrays |= {f"{name}.{column}": getattr(part, column) for column in _columns(type(part))}
        modelfile.save(path, "candidates", header | {"census": self.census, "search_rows": self.search_rows}, arrays)

    @classmethod
    def load(cls, path: Path, splits: Splits) -> "Prepared":
        header, arrays = modelfile.load(path, "candidates")
        pipeline = storage.unpack_pipeline(path, header, arrays)

        def stored(name: str, kind: type) -> dict[str, Any]:
            return {column: arrays[f"{name}.{column}"] for column in _columns(kind)}

        val = HeldOut(spread(splits["val"].frames, MAX_FRAMES), pipeline, **stored("val", HeldOut))
        test = HeldOut(spread(splits["test"].frames, MAX_FRAMES), pipeline, **stored("test", HeldOut))
        rows = {name: Rows(**stored(f"{name}.rows", Rows)) for name in splits}
        return cls(pipeline, rows, val, test, header["census"], header["search_rows"])


def sampler_for(frames: Sequence[LabelledFrame], recipe: Recipe, plan: TrainingPlan, jobs: int) -> ViewSampler:
    kinds = plan.augmentations if recipe.variety is None else recipe.variety.split(",")
    rng = np.random.default_rng(recipe.seed)
    return ViewSampler(frames, recipe.views, rng, jobs, Augmentation.of(kinds, frames, jobs))


def prepare(splits: Splits, recipe: Recipe, jobs: int, pipeline: Pipeline | None = None) -> Prepared:
    """A `pipeline` is taken as it is, and leaves only the SVM to learn."""
    plan = training_plan(recipe.pipeline, adapting=recipe.start is not None)
    sampler = sampler_for(splits["train"].frames, recipe, plan, jobs)
    if pipeline is None:
        pipeline = replace(plan.first_stages(sampler, recipe), name=recipe.pipeline)
    mined = mining.mine(replace(sampler, features=pipeline.features), pipeline, plan.fusion, recipe.mining_rounds)
    if mined is None:
        raise _one_class(splits["train"].path, "train")
    if plan.refinement_penalty is not None and not recipe.guarded:  # there, moving the boxes was judged before
        pipeline = mined.with_refinement(pipeline, plan.refinement_penalty)
    if recipe.rows > MAX_ROWS or (recipe.vectors and len(mined.rows) > MAX_ROWS):
        say(f"To keep within the memory budget, an SVM trains on a sample of at most {MAX_ROWS:,} rows.")

    rows = {"train": mined.rows.shuffled(MAX_ROWS, sampler.rng)}
    held_out, census = {}, {}
    for (name, labels), rng in zip(splits.items(), sampler.rng.spawn(len(splits)), strict=True):
        described = HeldOut.describe(spread(labels.frames, MAX_FRAMES), pipeline, jobs, f"candidates of {name}")
        census[name] = described.census()
        if name in ("val", "test"):
            held_out[name] = described
        if name != "train":
            every = described.rows()
            if len(np.unique(every.labels)) < 2:
                raise _one_class(labels.path, name)
            chance_of_error = expit(4 * mined.untuned_svm.margin(every.features, every.prior)) + 0.005
            rows[name] = every.sample(recipe.held_out_rows, chance_of_error, rng)
    return Prepared(pipeline, rows, held_out["val"], held_out["test"], census, recipe.rows)


def _columns(kind: type) -> list[str]:
    """The fields of Rows or HeldOut that are arrays."""
    return [field.name for field in fields(kind) if field.type is np.ndarray]


def _one_class(path: Path, split: str) -> PeddetError:
    cause = f"the candidates of {split} are all of one class"
    return PeddetError(path, cause, "label whole frames, with people and some background in them")
