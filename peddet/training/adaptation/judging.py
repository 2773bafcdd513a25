"""Trying each change on held-out recordings, and keeping only those that win by more than chance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from peddet.compute.threads import map_frames
from peddet.datasets.splits import Splits
from peddet.detection.classifier import Calibration
from peddet.detection.model import Model
from peddet.evaluation import intervals
from peddet.evaluation.curve import Curve
from peddet.evaluation.matching import Matches, Protocol, match
from peddet.training.adaptation import changes
from peddet.training.adaptation.changes import Change, Examples, Lesson
from peddet.training.adaptation.folds import Folds
from peddet.training.calibration import calibrate, scored_boxes
from peddet.training.comparison import Comparison, miss_rate
from peddet.training.recipe import Recipe
from peddet.training.sampling import ViewSampler, spread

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
class _Contender:
    """One model for each lesson, and what those of the folds found in the frames that they did not learn from."""

    models: Sequence[Model]
    matches: Sequence[Matches]
    every_size: Sequence[Matches]


def adapt(start: Model, splits: Splits, recipe: Recipe, jobs: int, say: Callable[[str], None]) -> Adapted:
    """Each change must beat the starting model with the changes that were kept before it. `extern` is not used."""
    judge = _Judge(start, Folds.of(splits), recipe, jobs)
    best = judge.contender([start] * len(judge.lessons))
    people = sum(len(frame.people) for frame in best.matches)
    possible = changes.changes_for(start)
    judgements: dict[str, Judgement] = {}
    waiting = list(possible)
    dropped: list[str] = []
    while waiting:
        name = waiting.pop(0)
        if obstacle := judge.obstacle(name, people):
            judgements[name] = Judgement(False, obstacle)
        else:
            challenger = judge.changed(best, possible[name])
            judgements[name] = judge.judgement(best, challenger)
            if judgements[name].kept:
                best = challenger
                waiting, dropped = waiting + dropped, []  # they may help now
            else:
                dropped.append(name)
        say(_in_words(name, judgements[name]))
    model = best.models[judge.final]
    calibration = better_calibration(model.calibration, best.every_size, judge.groups)
    model = replace(model, calibration=calibration or model.calibration)
    return Adapted(
        model, judgements, calibration is not None, Curve.of(best.every_size), people, judge.folds.recordings
    )


class _Judge:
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

        def lesson(allowed: np.ndarray) -> Lesson:
            own = [one for place, one in examples if allowed[learned_from[place]]]
            own_frames = [folds.frames[place] for place in np.flatnonzero(allowed).tolist()]
            again = replace(sampler, frames=own_frames, views=round(SECOND_ROUND * recipe.views), rng=rng.spawn(1)[0])
            return Lesson(own, again, MAX_ROWS if recipe.vectors else recipe.rows, recipe.vectors)

        taught = [folds.folds != fold for fold in range(folds.count)]
        self.final = 0 if np.array_equal(taught[0], folds.in_train) else folds.count  # which lesson is train
        if self.final:
            taught.append(folds.in_train)
        self.lessons = [lesson(allowed) for allowed in taught]

    def obstacle(self, change: str, people: int) -> str | None:
        """Why a change cannot be tried, if it cannot."""
        if people < FEWEST_PEOPLE:
            return f"fewer than {FEWEST_PEOPLE} people could judge it"
        if not all(lesson.has_both_classes for lesson in self.lessons):
            return "too few candidates lie on people to learn from"
        if change == changes.SEGMENTER and self.folds.recordings < FEWEST_RECORDINGS:
            return f"it needs people from {FEWEST_RECORDINGS} recordings besides those of extern"
        return None

    def changed(self, contender: _Contender, change: Change) -> _Contender:
        return self.contender([change(*pair) for pair in zip(contender.models, self.lessons, strict=True)])

    def contender(self, models: Sequence[Model]) -> _Contender:
        def matched(place: int) -> tuple[Matches, Matches]:
            frame = self.folds.frames[place]
            found = scored_boxes(models[self.folds.folds[place]], frame.read())
            return match(frame, *found, Protocol()), match(frame, *found, self._every_size)

        matches, every_size = zip(*map_frames(matched, self._judging.tolist(), self._jobs, "judging"), strict=True)
        return _Contender(models, matches, every_size)

    def judgement(self, best: _Contender, challenger: _Contender) -> Judgement:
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
    if len(names) < intervals.FEWEST_GROUPS:
        return None
    changes = np.zeros(len(names))
    for half in (names[::2], names[1::2]):
        held_out = np.isin(groups, half)
        fitted = calibrate(Curve.of([matches[place] for place in np.flatnonzero(~held_out).tolist()]))
        for place in np.flatnonzero(held_out).tolist():
            change = _squared_error(fitted, matches[place]) - _squared_error(own, matches[place])
            changes[names == groups[place]] += change
    resampled = np.random.default_rng(0).choice(changes, (intervals.DRAWS, len(changes))).sum(axis=1)
    _, highest = intervals.interval(resampled)
    return calibrate(Curve.of(matches)) if highest < 0 else None


def _squared_error(calibration: Calibration, frame: Matches) -> float:
    return float(((calibration.confidence(frame.scores) - (frame.person >= 0)) ** 2).sum())
