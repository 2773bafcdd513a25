"""ParetoSVC's searches: one that makes the front, and those that check it on rows that it did not see."""

import math
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from tqdm import tqdm

from peddet.search import nsga2, svm_search, workers
from peddet.search.checkpoints import Checkpoints
from peddet.search.fitness import Fold, Hyperparameters, Problem, evaluate
from peddet.search.front import Front
from peddet.search.measurements import Measured
from peddet.search.recipe import SearchRecipe
from peddet.search.rows import Rows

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
        jobs = workers.affordable_jobs(self.jobs, len(self.problem.train))
        measured = []
        with closing(workers.map_fits(partial(evaluate, self.problem), settings, jobs)) as results:
            for result in results:
                measured.append(result)
                self.bar.update()
                if result["converged"] and time.monotonic() > self.deadline:
                    break
        return measured
