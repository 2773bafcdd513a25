"""Adapting a model to another camera, without the data that it learned from.

Each change is tried on whole recordings that it did not learn from, and kept only if it wins by more than chance.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from peddet.compute.threads import map_frames
from peddet.detection.classifier import Calibration, Classifier
from peddet.detection.model import Model
from peddet.detection.pipeline import Pipeline
from peddet.detection.segmentation import Template
from peddet.detection.storage import load_model, save_model
from peddet.evaluation import curve, labelled
from peddet.evaluation.curve import Curve, Matches, Protocol, match
from peddet.evaluation.labelled import LabelledFrame, LabelledSet
from peddet.files import modelfile
from peddet.search.fitness import Rows
from peddet.search.run_folder import RunFolder
from peddet.svm import linear
from peddet.svm.solver import compress
from peddet.training import mining, pipelines
from peddet.training.comparison import Comparison, calibrate, miss_rate, scored_boxes, verdict_on_extern, with_threshold
from peddet.training.mining import ViewSampler, spread
from peddet.training.pipelines import AMPLE_PEOPLE, CAUTIOUS_FUSIONS, FUSION, REFINEMENT_PENALTY
from peddet.training.recipe import Recipe
from peddet.training.splits import Splits
from peddet.training.views import View

BOXES, SVM, SEGMENTER = "moving the boxes", "a new SVM", "moving the segmenter"
SVM_FUSION = max(CAUTIOUS_FUSIONS)  # the starting model's score weighs this many times the new SVM's


@dataclass(frozen=True)
class SegmenterLearning:
    examples: Callable[[Any, View, np.random.Generator], Any]  # what one view teaches a segmenter
    moved: Callable[[Any, Sequence[Any], ViewSampler], Any]  # by those examples, and by new views of their frames


# A segmenter of any other kind stays as it is.
SEGMENTER_LEARNING = {Template.kind: SegmenterLearning(pipelines.examples_for, pipelines.moved)}


@dataclass(frozen=True, eq=False)
class Examples:
    """What the starting model makes of one view. Every change and every fold learns from these."""

    rows: Rows  # people and hard negatives
    offsets: np.ndarray  # from the box of each positive row to its person
    for_segmenter: Any

    @classmethod
    def of(cls, start: Model, view: View, rng: np.random.Generator) -> "Examples":
        pipeline = inheriting(start)
        constant = Classifier(mining.constant_svm(pipeline.size, mining.DOUBT), FUSION)
        rows, offsets = mining.examples(pipeline, constant, view, rng)
        learning = SEGMENTER_LEARNING.get(pipeline.segmenter.kind)
        return cls(rows, offsets, learning.examples(pipeline.segmenter, view, rng) if learning else None)


@dataclass(frozen=True, eq=False)
class TrainingSet:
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


Change = Callable[[Model, TrainingSet], Model]


def changes_for(start: Model) -> dict[str, Change]:
    """By name, from the mildest to the boldest."""
    changes: dict[str, Change] = {BOXES: with_moved_boxes, SVM: with_new_svm}
    if start.pipeline.segmenter.kind in SEGMENTER_LEARNING:
        changes[SEGMENTER] = with_moved_segmenter
    return changes


def inheriting(model: Model) -> Pipeline:
    """The pipeline for one more SVM, whose earlier score is the whole model's."""
    return replace(model.pipeline, inherited_svms=(*model.pipeline.inherited_svms, model.classifier))


def with_moved_boxes(model: Model, training_set: TrainingSet) -> Model:
    """Boxes follow the user's habits of labelling."""
    rows, offsets = training_set.rows, np.vstack([one.offsets for one in training_set.examples])
    # Small sets need stronger regularisation.
    weights = linear.fit_ridge(rows.features[rows.labels > 0], offsets, 10 * REFINEMENT_PENALTY)
    if model.pipeline.refinement is not None:
        weights += model.pipeline.refinement
    return replace(model, pipeline=replace(model.pipeline, refinement=weights))


def with_new_svm(model: Model, training_set: TrainingSet) -> Model:
    """An untuned SVM adds its vote, at a small weight."""
    rng = training_set.sampler.rng
    rows = training_set.rows.shuffled(training_set.max_rows, rng)
    svm = mining.untuned_settings(rows).fit(rows).svm
    if training_set.vectors:
        svm = compress(svm, training_set.vectors, rows.features, rng)
    # Where the new SVM scores 0, confidences stay as they were.
    slope = model.calibration.slope * (1 + model.classifier.fusion) / SVM_FUSION
    calibration = Calibration(slope, model.calibration.intercept)
    return replace(model, pipeline=inheriting(model), classifier=Classifier(svm, SVM_FUSION), calibration=calibration)


def with_moved_segmenter(model: Model, training_set: TrainingSet) -> Model:
    segmenter = model.pipeline.segmenter
    examples = [one.for_segmenter for one in training_set.examples]
    moved = SEGMENTER_LEARNING[segmenter.kind].moved(segmenter, examples, training_set.sampler)
    return replace(model, pipeline=replace(model.pipeline, segmenter=moved))


FOLDS = 3
AMPLE_RECORDINGS = 20  # with people in val and test, which then judge alone
STRETCHES = 12  # of time, that stand in for recordings where there is only one


@dataclass(frozen=True, eq=False)
class Folds:
    """The frames of train, val and test. Those of each fold judge what was learned from all the others."""

    frames: Sequence[LabelledFrame]
    in_train: np.ndarray
    groups: np.ndarray  # each frame's recording, or its stretch of the only one
    folds: np.ndarray  # each frame's fold, or -1 if it is never held out
    recordings: int  # that show people

    @classmethod
    def of(cls, splits: Splits) -> "Folds":
        parts = [splits[name].frames for name in ("train", "val", "test")]
        named = labelled.named_sequences(LabelledSet(Path(), [frame for part in parts for frame in part])).frames
        in_train = np.arange(len(named)) < len(parts[0])
        people = np.array([len(Protocol().truth(frame)[0]) for frame in named])
        groups = _numbered(map(_recording, named))
        recordings = len(set(groups[people > 0]))
        if recordings < 2:
            groups = np.argsort(labelled.sequences_in_time(named)) * STRETCHES // len(named)
            folds = _balanced_folds(groups * FOLDS // STRETCHES, people, FOLDS)
        elif set(groups[in_train]) & set(groups[~in_train]):  # the splits are blocks of the same recordings
            folds = _balanced_folds(groups, people, FOLDS)
        else:
            # val and test are one fold, so the model that is learned from train is itself judged.
            folds = np.where(in_train, -1, 0)
            if len(set(groups[~in_train & (people > 0)])) < AMPLE_RECORDINGS:
                folds[in_train] = 1 + _balanced_folds(groups[in_train], people[in_train], FOLDS - 1)
        return cls(named, in_train, groups, folds, recordings)

    @property
    def count(self) -> int:
        return int(self.folds.max()) + 1


def _recording(frame: LabelledFrame) -> tuple[str, str]:
    """Blocks of one recording show the same places and people, so they count as one."""
    dataset, sequence = frame.recording
    return dataset, re.sub(r" block \d+$", "", sequence)


def _numbered(names: Iterable[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = defaultdict(lambda: len(numbers))
    return np.array([numbers[name] for name in names])


def _balanced_folds(groups: np.ndarray, people: np.ndarray, most: int) -> np.ndarray:
    """Each frame's fold. Whole groups go, largest first, to the fold with the fewest people, so that all have some."""
    sizes = np.bincount(groups, people)
    totals = np.zeros(min(most, int(np.count_nonzero(sizes))))
    fold_of_group = np.zeros(len(sizes), np.int64)
    for place, group in enumerate(np.argsort(-sizes, kind="stable")):
        fold = totals.argmin() if sizes[group] else place % len(totals)
        fold_of_group[group] = fold
        totals[fold] += sizes[group]
    return fold_of_group[groups]


MAX_JUDGING_FRAMES = 1500
MAX_ROWS = 10_000  # of an SVM that is then compressed
SECOND_ROUND = 0.4  # of the first round's views, for a change that looks again
FEWEST_PEOPLE = 30  # held out, for any change to be tried
FEWEST_RECORDINGS = 3  # for the segmenter to move: on fewer it learns their places, which no fold can show
LEAST_GAIN = 0.5  # points of miss rate
TOLERATED_LOSS = 1.0  # points in any one fold


@dataclass(frozen=True)
class Judgement:
    kept: bool
    reason: str
    comparison: Comparison | None = None  # of the model without the change and with it, unless it was not tried


@dataclass(frozen=True, eq=False)
class Adapted:
    model: Model  # with the changes that won, as learned from train; its threshold is still to be fitted
    judgements: dict[str, Judgement]
    recalibrated: bool
    curve: Curve  # of its scores for people of every size, each frame's from a model that did not learn from it
    people: int  # that judged, and their recordings
    recordings: int


@dataclass(frozen=True, eq=False)
class _FoldModels:
    """One model for each training set, and what those of the folds found in the frames that they did not learn from."""

    models: Sequence[Model]
    matches: Sequence[Matches]
    every_size: Sequence[Matches]


def adapt(start: Model, splits: Splits, recipe: Recipe, jobs: int, say: Callable[[str], None]) -> Adapted:
    """Each change must beat the starting model with the changes that were kept before it. `extern` is not used."""
    validation = _CrossValidation(start, Folds.of(splits), recipe, jobs)
    best = validation.scored([start] * len(validation.training_sets))
    people = sum(len(frame.people) for frame in best.matches)
    possible = changes_for(start)
    judgements: dict[str, Judgement] = {}
    waiting = list(possible)
    dropped: list[str] = []
    while waiting:
        name = waiting.pop(0)
        if obstacle := validation.obstacle(name, people):
            judgements[name] = Judgement(False, obstacle)
        else:
            challenger = validation.changed(best, possible[name])
            judgements[name] = validation.judgement(best, challenger)
            if judgements[name].kept:
                best = challenger
                waiting, dropped = waiting + dropped, []  # they may help now
            else:
                dropped.append(name)
        say(_in_words(name, judgements[name]))
    model = best.models[validation.final]
    calibration = better_calibration(model.calibration, best.every_size, validation.groups)
    model = replace(model, calibration=calibration or model.calibration)
    return Adapted(
        model, judgements, calibration is not None, Curve.of(best.every_size), people, validation.folds.recordings
    )


class _CrossValidation:
    def __init__(self, start: Model, folds: Folds, recipe: Recipe, jobs: int) -> None:
        self.folds = folds
        self._jobs = jobs
        self._every_size = Protocol(min(start.pipeline.min_height, Protocol().min_height))
        held_out = np.flatnonzero(folds.folds >= 0)
        in_order = held_out[np.argsort(folds.groups[held_out], kind="stable")]
        self._judging = np.array(spread(in_order.tolist(), MAX_JUDGING_FRAMES))
        self.groups = folds.groups[self._judging]

        learned_from = np.flatnonzero(folds.in_train | (folds.count > 1)).tolist()
        rng = np.random.default_rng(recipe.seed)
        frames = [folds.frames[place] for place in learned_from]
        sampler = ViewSampler(frames, recipe.views, rng, jobs, features=start.pipeline.features)
        examples = sampler.map_with_places(partial(Examples.of, start), "examples")

        def training_set(allowed: np.ndarray) -> TrainingSet:
            own = [one for place, one in examples if allowed[learned_from[place]]]
            own_frames = [folds.frames[place] for place in np.flatnonzero(allowed).tolist()]
            again = replace(sampler, frames=own_frames, views=round(SECOND_ROUND * recipe.views), rng=rng.spawn(1)[0])
            return TrainingSet(own, again, MAX_ROWS if recipe.vectors else recipe.rows, recipe.vectors)

        trained_on = [folds.folds != fold for fold in range(folds.count)]
        self.final = 0 if np.array_equal(trained_on[0], folds.in_train) else folds.count  # which set is train
        if self.final:
            trained_on.append(folds.in_train)
        self.training_sets = [training_set(allowed) for allowed in trained_on]

    def obstacle(self, change: str, people: int) -> str | None:
        """Why a change cannot be tried, if it cannot."""
        if people < FEWEST_PEOPLE:
            return f"fewer than {FEWEST_PEOPLE} people are held out to test it"
        if not all(training_set.has_both_classes for training_set in self.training_sets):
            return "too few candidates lie on people to learn from"
        if change == SEGMENTER and self.folds.recordings < FEWEST_RECORDINGS:
            return f"it needs people from {FEWEST_RECORDINGS} recordings besides those of extern"
        return None

    def changed(self, current: _FoldModels, change: Change) -> _FoldModels:
        return self.scored([change(*pair) for pair in zip(current.models, self.training_sets, strict=True)])

    def scored(self, models: Sequence[Model]) -> _FoldModels:
        def matched(place: int) -> tuple[Matches, Matches]:
            frame = self.folds.frames[place]
            found = scored_boxes(models[self.folds.folds[place]], frame.read())
            return match(frame, *found, Protocol()), match(frame, *found, self._every_size)

        matches, every_size = zip(*map_frames(matched, self._judging.tolist(), self._jobs, "judging"), strict=True)
        return _FoldModels(models, matches, every_size)

    def judgement(self, best: _FoldModels, challenger: _FoldModels) -> Judgement:
        comparison = Comparison.between(best.matches, challenger.matches, self.groups.tolist())
        if comparison.after > comparison.before - LEAST_GAIN:
            return Judgement(False, f"it gains less than {LEAST_GAIN:g} points", comparison)
        if not comparison.is_better:
            return Judgement(False, "its gain may be chance", comparison)
        # With few recordings the interval is too narrow, as it cannot show how much they differ.
        for fold in range(self.folds.count):
            places = np.flatnonzero(self.folds.folds[self._judging] == fold).tolist()
            old, new = ([one.matches[place] for place in places] for one in (best, challenger))
            if any(len(frame.people) for frame in old) and miss_rate(new) > miss_rate(old) + TOLERATED_LOSS:
                return Judgement(False, "it does harm on some recordings", comparison)
        return Judgement(True, "it wins by more than chance", comparison)


def _in_words(change: str, judgement: Judgement) -> str:
    if judgement.comparison is None:
        return f"Not tried: {change}, as {judgement.reason}."
    figures = f"held-out miss rate {judgement.comparison.before:.1f}% to {judgement.comparison.after:.1f}%"
    if judgement.comparison.interval:
        figures += ", 95% interval {:+.1f} to {:+.1f}".format(*judgement.comparison.interval)
    return f"{'Kept' if judgement.kept else 'Dropped'}: {change}, as {judgement.reason} ({figures})."


def better_calibration(own: Calibration, matches: Sequence[Matches], groups: np.ndarray) -> Calibration | None:
    """A new calibration, if on held-out groups of frames it has a lower Brier score by more than chance."""
    names = np.unique(groups)
    if len(names) < curve.FEWEST_GROUPS:
        return None
    changes = np.zeros(len(names))
    for half in (names[::2], names[1::2]):
        held_out = np.isin(groups, half)
        fitted = calibrate(Curve.of([matches[place] for place in np.flatnonzero(~held_out).tolist()]))
        for place in np.flatnonzero(held_out).tolist():
            change = _squared_error(fitted, matches[place]) - _squared_error(own, matches[place])
            changes[names == groups[place]] += change
    resampled = np.random.default_rng(0).choice(changes, (curve.DRAWS, len(changes))).sum(axis=1)
    _, highest = curve.interval(resampled)
    return calibrate(Curve.of(matches)) if highest < 0 else None


def _squared_error(calibration: Calibration, frame: Matches) -> float:
    return float(((calibration.confidence(frame.scores) - (frame.person >= 0)) ** 2).sum())


def judge_changes(
    folder: RunFolder, start: Model, labels: Splits, recipe: Recipe, jobs: int, say: Callable[[str], None]
) -> None:
    """Unless the folder holds their results already."""
    if _model_file(folder).exists() and _curve_file(folder).exists():
        return
    adapted = adapt(start, labels, recipe, jobs, say)
    card = {
        "changes": {name: _record(judgement) for name, judgement in adapted.judgements.items()},
        "judged_on": {"frames": adapted.curve.frames, "people": adapted.people, "recordings": adapted.recordings},
        "recalibrated": adapted.recalibrated,
    }
    curve = adapted.curve
    counts = {"people": curve.people, "frames": curve.frames}
    modelfile.save(_curve_file(folder), "curve", counts, {"scores": curve.scores, "is_hit": curve.is_hit})
    save_model(_model_file(folder), replace(adapted.model, card=card))


def pipeline_to_search(folder: RunFolder) -> Pipeline:
    """The stages that won, ready for each SVM of the search to take the place of a new one."""
    model = load_model(_model_file(folder))
    return model.pipeline if has_new_svm(model) else inheriting(model)


def winner(folder: RunFolder, false_alarms: float) -> Model:
    """The starting model with the changes that won, and a threshold for that many false alarms a frame."""
    model = load_model(_model_file(folder))
    counts, arrays = modelfile.load(_curve_file(folder), "curve")
    curve = Curve(arrays["scores"], arrays["is_hit"], counts["people"], counts["frames"])
    return with_threshold(model, curve, false_alarms)


def kept_changes(model: Model) -> list[str]:
    return [name for name, judgement in model.card["changes"].items() if judgement["kept"]]


def has_new_svm(model: Model) -> bool:
    return SVM in kept_changes(model)


def rule(model: Model, start: str) -> str:
    """Why the winner is the run's model."""
    if kept := kept_changes(model):
        return f"This is {start}, adapted to your labels by {' and by '.join(kept)}. Nothing else clearly helped."
    return f"This is {start} with a threshold for your labels. No other change clearly helped on held-out frames."


def verdict(model: Model, comparisons: Mapping[str, Comparison], start: str) -> str:
    """What a run came to and, unless it is a sure gain, what labels would help."""
    if "changes" not in model.card:  # the run is not guarded
        return verdict_on_extern(comparisons, start)
    if not kept_changes(model):
        fitted = "confidences and a threshold" if model.card["recalibrated"] else "a threshold"
        outcome = f"No change beat {start} by more than chance, so model.npz is that model with {fitted} for your set."
        return f"{outcome} {_advice(model.card['judged_on'])}"
    outcome = f"Kept: {', '.join(kept_changes(model))}. {verdict_on_extern(comparisons, start)}"
    if comparisons["extern"].is_better:
        return outcome
    return f"{outcome} {_advice(model.card['judged_on'])}"


def _advice(judged_on: Mapping[str, int]) -> str:
    recordings, people = judged_on["recordings"], judged_on["people"]
    if recordings < 2 * curve.FEWEST_GROUPS:
        return (
            f"Frames from more drives, in other places and weather, would help most: {2 * curve.FEWEST_GROUPS} "
            f"recordings with people can show a small gain, and this set has {recordings}."
        )
    if people < AMPLE_PEOPLE:
        return f"More labelled people would help most: aim for {AMPLE_PEOPLE} or more. This set holds out {people}."
    return "Labels would help most on frames where the model errs. Check also that every person has a box."


def _record(judgement: Judgement) -> dict[str, Any]:
    record = {"kept": judgement.kept, "reason": judgement.reason, "before": None, "after": None, "interval": None}
    if (comparison := judgement.comparison) is None:
        return record
    interval = [round(end, 2) for end in comparison.interval] if comparison.interval else None
    return record | {"before": round(comparison.before, 2), "after": round(comparison.after, 2), "interval": interval}


def _model_file(folder: RunFolder) -> Path:
    return folder.state / "adapted.npz"


def _curve_file(folder: RunFolder) -> Path:
    return folder.state / "adapted-curve.npz"
