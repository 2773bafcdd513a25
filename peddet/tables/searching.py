"""ParetoSVC's searches: scikit-learn's scorers as objectives, the search for the front, and those that check it."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer, get_scorer_names, pairwise_distances_argmin
from sklearn.utils import _safe_indexing  # public, despite its name
from tqdm import tqdm

from peddet.search import fitness, nsga2, objectives, svm_search
from peddet.search.fitness import Fold, HeldOutScores, Hyperparameters, Problem, Rows, evaluate
from peddet.search.front import Front
from peddet.search.measurements import Measured
from peddet.search.recipe import SearchRecipe
from peddet.search.run_folder import Checkpoints
from peddet.tables.rates import log_odds_slope
from peddet.tables.splitting import NumberedRows

Objectives = str | Callable[..., float] | Iterable[str | Callable[..., float]]


def parse(given: Objectives) -> tuple[tuple[str, ...], dict[str, Callable[..., float]]]:
    """The names of all objectives, and the scorers among them. A built-in name wins over a scorer's."""
    if isinstance(given, str):
        given = [name.strip() for name in given.split(",")]
    elif callable(given):
        given = [given]
    names: list[str] = []
    scorers: dict[str, Callable[..., float]] = {}
    for one in given:
        if not isinstance(one, str):
            name = f"score_{len(scorers) + 1}" if "score" in scorers else "score"
            scorers[name] = one
            names.append(name)
        elif one not in objectives.COLUMNS and one in get_scorer_names():
            scorers[one] = get_scorer(one)
            names.append(one)
        else:
            names += objectives.parse([one])
    if not names:
        raise ValueError("objectives must name at least one objective")
    return tuple(dict.fromkeys(names)), scorers


@dataclass(frozen=True, eq=False)
class ScorerOnRows:
    """Calls a scorer as scikit-learn does: with a classifier, and the held-out rows of the user's own X and y."""

    scorer: Callable[..., float]
    X: Any
    y: Any
    standardise: Callable[[Any], np.ndarray]  # from rows like X's to what the SVMs take
    classes: np.ndarray
    sign: int  # -1 if the positive class is the first of `classes`

    def __call__(self, held_out: HeldOutScores) -> float:
        rows = held_out.rows
        assert isinstance(rows, NumberedRows)
        weighted = {"sample_weight": rows.weights} if np.ptp(rows.weights) else {}
        X, y = _safe_indexing(self.X, rows.places), _safe_indexing(self.y, rows.places)
        value = self.scorer(_Classifier(self, held_out), X, y, **weighted)
        if not np.isfinite(value):
            raise ValueError(f"the scorer {self.scorer!r} returned {value}, and a search needs finite numbers")
        return float(value)


class _Classifier(ClassifierMixin, BaseEstimator):
    """The SVM that a scorer judges. Under cross-validation it stands for the SVMs of all folds."""

    def __init__(self, asker: ScorerOnRows, held_out: HeldOutScores) -> None:
        self.asker = asker
        self.held_out = held_out
        self.classes_ = asker.classes

    def decision_function(self, X: Any) -> np.ndarray:
        held_out = self.held_out
        features = self.asker.standardise(X)
        if np.array_equal(features, held_out.rows.features):
            return self.asker.sign * held_out.scores
        # A row that the scorer derived from a held-out one must meet an SVM that did not train on that one.
        scored_by = held_out.scored_by[pairwise_distances_argmin(features, held_out.rows.features)]
        rows, scores = Rows.of(features, np.zeros(len(features))), np.empty(len(features))
        for place, svm in enumerate(held_out.svms):
            scores[scored_by == place] = held_out.settings.scores(svm, rows[scored_by == place])
        return self.asker.sign * scores

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[(self.decision_function(X) > 0).astype(int)]

    def predict_proba(self, X: Any) -> np.ndarray:
        log_odds = log_odds_slope(self.held_out.rows, self.held_out.scores) * self.decision_function(X)
        return expit(np.column_stack([-log_odds, log_odds]))


OUTER_SHORTER = 6  # an outer search has this many times fewer generations
TIME_SHARE = 0.4  # of a time limit for the main search, and again for the outer ones; the rest judges the front
QUIET_SECONDS = 5


@dataclass(frozen=True, eq=False)
class OuterSearch:
    """A search on one fold's training rows. It holds indices, so that the rows are not kept once for each fold."""

    front: Front
    fold: Fold
    inner_folds: Sequence[Fold]  # of the fold's training rows, if they gave the front its rates

    def problem(self, rows: Rows, goals: tuple[str, ...]) -> Problem:
        train = rows[self.fold[0]]
        return Problem(train, train, train, goals, self.inner_folds, cross_validated=bool(self.inner_folds))


@dataclass(frozen=True, eq=False)
class Searched:
    front: Front
    history: np.ndarray
    outer: list[OuterSearch]


def search(
    problem: Problem,
    outer: Sequence[tuple[Problem, Fold]],
    recipe: SearchRecipe,
    checkpoints: Sequence[Checkpoints],
    *,
    jobs: int,
    max_time: float | None,
    verbose: bool | None,
) -> Searched:
    """`checkpoints` are the main search's, and then each outer one's."""
    shorter = replace(recipe, generations=math.ceil(recipe.generations / OUTER_SHORTER))
    seconds = math.inf if max_time is None else TIME_SHARE * max_time
    plans = [(problem, recipe, seconds), *((inner, shorter, seconds / len(outer)) for inner, _ in outer)]
    quiet = verbose is not None and not verbose
    with tqdm(desc="ParetoSVC", total=0, unit="SVM", delay=0 if verbose else QUIET_SECONDS, disable=quiet) as bar:
        evaluators = [_Evaluator(one, jobs, bar) for one, _, _ in plans]
        searches = [
            svm_search.make_search(one, its_recipe, evaluator, stored)
            for (one, its_recipe, _), evaluator, stored in zip(plans, evaluators, checkpoints, strict=True)
        ]
        bar.total = sum(one.remaining() for one in searches)
        for one, evaluator, (_, _, allowed) in zip(searches, evaluators, plans, strict=True):
            evaluator.deadline = time.monotonic() + allowed
            nsga2.advance(one, progress=False, deadline=evaluator.deadline)
    front, *others = map(svm_search.front_of, searches)
    if not len(front.table):
        raise ValueError("no SVM converged; check the labels for contradictions")
    checks = [
        OuterSearch(other, fold, inner.folds if inner.cross_validated else ())
        for other, (inner, fold) in zip(others, outer, strict=True)
        if len(other.table)
    ]
    return Searched(front, searches[0].table, checks)


@dataclass
class _Evaluator:
    """Counts each SVM, and ends a generation early at the deadline."""

    problem: Problem
    jobs: int
    bar: tqdm
    deadline: float = math.inf

    def __call__(self, settings: Sequence[Hyperparameters]) -> list[Measured]:
        jobs = fitness.affordable_jobs(self.jobs, len(self.problem.train))
        measured = []
        with closing(fitness.map_fits(partial(evaluate, self.problem), settings, jobs)) as results:
            for result in results:
                measured.append(result)
                self.bar.update()
                if result["converged"] and time.monotonic() > self.deadline:
                    break
        return measured
