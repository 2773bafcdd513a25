"""From a table's rows to a search problem: which rows train, which judge, and which only report."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from peddet.errors import warn
from peddet.files import modelfile
from peddet.search import objectives
from peddet.search.fitness import Fold, Problem, Rows, both_classes_first
from peddet.search.recipe import MAX_ROWS, SHARES, SearchRecipe, stratified_parts
from peddet.tables.model import Scaling
from peddet.tables.rates import Repeats
from peddet.tables.two_class import Table

KIND = "table"
POOLED_SPLITS = ("train", "val", "test")
SMALL_TABLE = 2000  # rows
SMALL_CLASS = 100
OUTER_FOLDS = 5
MAX_OUTER_FOLDS = 10


@dataclass(frozen=True, eq=False)
class PreparedTable:
    """A table file, split and standardised, as its run folder keeps it."""

    about: dict[str, Any]  # names, label and classes
    scaling: Scaling
    rows: dict[str, Rows]
    groups: np.ndarray | None  # of the rows that train
    pooled: bool  # all rows but extern's train, and cross-validation stands in for val and test
    notes: Sequence[str]  # on rows that repeat

    @classmethod
    def of(cls, table: Table, recipe: SearchRecipe, may_pool: bool) -> "PreparedTable":
        """Splits that the user made are not to be pooled."""
        rng = np.random.default_rng(recipe.seed)
        scaling = Scaling.of(table.features[table.splits == 0])
        places = {}
        for place, name in enumerate(SHARES):
            inside = np.flatnonzero(table.splits == place)
            limit = min(recipe.rows, MAX_ROWS) if name == "train" else MAX_ROWS
            places[name] = inside[np.sort(both_classes_first(table.positive[inside], rng)[:limit])]
        rows = {name: rows_of(table.features[k], table.positive[k], scaling) for name, k in places.items()}

        pool = np.concatenate([places[name] for name in POOLED_SPLITS])
        wanted = may_pool and recipe.informed and objectives.needs_held_out_rows(recipe.goals)
        pooled = bool(wanted and len(pool) <= recipe.rows and is_small(table.positive[pool]))
        groups = None
        if table.groups is not None:
            groups = np.unique(table.groups, return_inverse=True)[1][pool if pooled else places["train"]]
        about = {"names": table.names, "label": table.label, "classes": table.classes}
        return cls(about, scaling, rows, groups, pooled, table.notes)

    def problem(self, recipe: SearchRecipe) -> Problem:
        """Raises ValueError if cross-validation is wanted and cannot be done."""
        train = Rows.joined([self.rows[name] for name in POOLED_SPLITS]) if self.pooled else self.rows["train"]
        miss_weight = 0.5 if recipe.informed else None
        problem = Problem(train, self.rows["val"], self.rows["test"], recipe.goals, miss_weight=miss_weight)
        folds = stratified_folds(train.labels > 0, self.groups, recipe.folds, recipe.seed)
        if self.pooled and not folds:
            raise ValueError("cross-validation needs training rows of each class in two folds")
        return with_folds(problem, folds, judge_by_folds=self.pooled)

    def save(self, path: Path) -> None:
        arrays = dict(vars(self.scaling))
        for name, rows in self.rows.items():
            arrays |= {f"{name}.features": rows.features, f"{name}.labels": rows.labels}
        if self.groups is not None:
            arrays["groups"] = self.groups
        modelfile.save(path, KIND, {"about": self.about, "pooled": self.pooled, "notes": self.notes}, arrays)

    @classmethod
    def load(cls, path: Path) -> "PreparedTable":
        header, arrays = modelfile.load(path, KIND)
        rows = {name: Rows.of(arrays[f"{name}.features"], arrays[f"{name}.labels"]) for name in SHARES}
        scaling = Scaling(arrays["mean"], arrays["spread"])
        return cls(
            header["about"], scaling, rows, arrays.get("groups"), header.get("pooled", False), header.get("notes", ())
        )


@dataclass(frozen=True, eq=False)
class NumberedRows(Rows):
    places: np.ndarray  # in the user's X


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows that ParetoSVC is given."""

    features: np.ndarray
    positive: np.ndarray
    weights: np.ndarray
    places: np.ndarray  # in the user's X
    groups: np.ndarray | None
    folds: list[Fold] | None = None  # the user's own

    @classmethod
    def of(
        cls,
        features: np.ndarray,
        positive: np.ndarray,
        weights: np.ndarray,
        groups: np.ndarray | None,
        splits: Iterable[Fold] | None,
        may_merge: bool,
    ) -> "Sample":
        """Without the rows of weight 0, and with a median weight of 1, which the range of the costs assumes.

        Equal rows stay together, also in `splits`, which are the user's own folds.
        """
        folds = None if splits is None else list(splits)
        sample = cls(features, positive, weights, np.arange(len(positive)), groups, folds)
        sample = sample._only(np.flatnonzero(weights > 0))._with_copies_together()
        if may_merge:
            sample = sample._merged()
        if sample.positive.all() or not sample.positive.any():
            raise ValueError("expected two classes, and only 1 class has rows whose weight is not zero")
        return replace(sample, weights=sample.weights / np.median(sample.weights))

    @property
    def uses_folds(self) -> bool:
        return self.folds is not None or is_small(self.positive)

    def _only(self, chosen: np.ndarray) -> "Sample":
        groups = None if self.groups is None else self.groups[chosen]
        folds = None if self.folds is None else folds_within(self.folds, chosen)
        return Sample(
            self.features[chosen], self.positive[chosen], self.weights[chosen], self.places[chosen], groups, folds
        )

    def _with_copies_together(self) -> "Sample":
        repeats = Repeats.of(self.features)
        if not repeats.are_copies:
            return self
        warn("ParetoSVC", f"{repeats}; to make a row count more, give sample_weight or class_weight")
        folds = None if self.folds is None else folds_within(self.folds, repeats.first)  # copies follow the first
        return replace(self, groups=repeats.joined_with(self.groups), folds=folds)

    def _merged(self) -> "Sample":
        """Equal rows that the user's folds treat alike become one, so that a weight of 2 is exactly two rows."""
        if self.folds is None:
            return self
        every = np.arange(len(self.positive))
        roles = [np.isin(every, part) for fold in self.folds for part in fold]
        keys = np.column_stack([*roles, self.positive, self.features])
        _, firsts, places = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        return replace(self._only(firsts), weights=np.bincount(places.ravel(), self.weights))


@dataclass(frozen=True, eq=False)
class Division:
    scaling: Scaling
    rows: Rows  # all of them
    problem: Problem
    outer: list[tuple[Problem, Fold]]  # where all rows train
    extern: Rows | None = None  # where they do not


def divide(sample: Sample, goals: tuple[str, ...], recipe: SearchRecipe, **details: object) -> Division:
    """`details` are further fields of the Problem."""
    parts = _parts(sample, goals, recipe.seed)
    trains = np.ones(len(sample.positive), bool) if parts is None else parts == 0
    scaling = Scaling.of(sample.features[trains])
    plain = rows_of(sample.features, sample.positive, scaling)
    rows = NumberedRows(plain.features, plain.labels, plain.prior, sample.weights, sample.places)
    groups = None if sample.groups is None else sample.groups[trains]
    if sample.folds is None:
        folds = stratified_folds(sample.positive[trains], groups, recipe.folds, recipe.seed)
    else:
        folds = usable_folds(sample.folds, sample.positive)

    if parts is not None:
        train, val, test, extern = (rows[parts == part] for part in range(len(SHARES)))
        problem = Problem(train, val, test, goals, **details)  # type: ignore[arg-type]
        return Division(scaling, rows, with_folds(problem, folds, judge_by_folds=False), [], extern)
    problem = Problem(rows, rows, rows, goals, **details)  # type: ignore[arg-type]
    problem = with_folds(problem, folds, judge_by_folds=True)
    if objectives.needs_held_out_rows(goals) and not problem.cross_validated:
        warn("ParetoSVC", "a class has too few rows or groups to hold some out, so rates are of training rows")
    return Division(scaling, rows, problem, outer_problems(problem, folds, groups, recipe.seed))


def _parts(sample: Sample, goals: tuple[str, ...], seed: int) -> np.ndarray | None:
    """Each row's place among train, val, test and extern, or None if all rows train."""
    if sample.uses_folds or not objectives.needs_held_out_rows(goals):
        return None
    parts = stratified_parts(sample.positive, sample.groups, list(SHARES.values()), np.random.default_rng(seed))
    if all(len(np.unique(sample.positive[parts == part])) == 2 for part in range(len(SHARES))):
        return parts
    return None


def rows_of(features: np.ndarray, positive: np.ndarray, scaling: Scaling) -> Rows:
    return Rows.of(scaling.apply(features), np.where(positive, 1, -1))


def is_small(positive: np.ndarray) -> bool:
    """Whether a held-out share of these rows would be too few to tell hundreds of SVMs apart."""
    return len(positive) <= SMALL_TABLE or min(positive.sum(), (~positive).sum()) < SMALL_CLASS


def stratified_folds(positive: np.ndarray, groups: np.ndarray | None, count: int, seed: int) -> list[Fold]:
    """Stratified folds of whole groups. There are none unless each class is in two of them."""
    parts = stratified_parts(positive, groups, [1] * count, np.random.default_rng(seed))
    if min(len(np.unique(parts[side])) for side in (positive, ~positive)) < 2:
        return []
    return [(np.flatnonzero(parts != part), np.flatnonzero(parts == part)) for part in np.unique(parts)]


def usable_folds(folds: Sequence[Fold], positive: np.ndarray) -> list[Fold]:
    """Those that train on both classes. There are none unless both classes are also left out somewhere."""
    usable = [(kept, left_out) for kept, left_out in folds if len(left_out) and _has_both(positive[kept])]
    if usable and _has_both(positive[np.concatenate([left_out for _, left_out in usable])]):
        return usable
    return []


def folds_within(folds: Sequence[Fold], chosen: np.ndarray) -> list[Fold]:
    """The folds' share of the rows with these indices, as indices into those rows."""
    return [(np.flatnonzero(np.isin(chosen, kept)), np.flatnonzero(np.isin(chosen, out))) for kept, out in folds]


def with_folds(problem: Problem, folds: Sequence[Fold], judge_by_folds: bool) -> Problem:
    """The problem with folds where it needs them. Raises ValueError if an objective needs some and there are none."""
    needed = objectives.CROSS_VALIDATED & set(problem.objectives)
    if needed and not folds:
        raise ValueError("cross-validation needs training rows of each class in two folds")
    cross_validated = judge_by_folds and bool(folds) and objectives.needs_held_out_rows(problem.objectives)
    return replace(problem, folds=folds if needed or cross_validated else (), cross_validated=cross_validated)


def outer_problems(
    problem: Problem, folds: Sequence[Fold], groups: np.ndarray | None, seed: int
) -> list[tuple[Problem, Fold]]:
    """For nested cross-validation: the problem on each fold's training rows alone, with that fold."""
    positive = problem.train.labels > 0
    if len(folds) > MAX_OUTER_FOLDS:
        folds = stratified_folds(positive, groups, OUTER_FOLDS, seed)
    nested = []
    for kept, left_out in folds:
        inner = usable_folds(folds_within(folds, kept), positive[kept])
        if len(inner) < 2:
            inner = stratified_folds(positive[kept], None if groups is None else groups[kept], OUTER_FOLDS - 1, seed)
        if inner or not problem.folds:
            rows = problem.train[kept]
            smaller = replace(problem, train=rows, val=rows, test=rows)
            nested.append((with_folds(smaller, inner, judge_by_folds=True), (kept, left_out)))
    return nested


def _has_both(positive: np.ndarray) -> bool:
    return bool(positive.any() and not positive.all())
