"""Training one SVM and measuring it."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Event

import numpy as np

from peddet.search import objectives
from peddet.search.measurements import Measured
from peddet.search.rows import Rows
from peddet.svm.gaussian import GaussianSVM
from peddet.svm.radius_margin import radius_margin
from peddet.svm.solver import Fit, fit_svm

Fold = tuple[np.ndarray, np.ndarray]  # the indices of the rows that train, and of those left out


@dataclass(frozen=True, eq=False)
class Hyperparameters:
    """The kernel is exp(-(x - z) A (x - z)) with A = axes diag(scales) axes^T. No axes are the features' own."""

    c_pos: float
    c_neg: float
    scales: np.ndarray
    fusion: float = 0.0  # the weight of the rows' prior score in the decision
    axes: np.ndarray | None = None
    offset: float = 0.0  # is added to the bias after fitting
    fold_scales: Sequence[np.ndarray] = ()  # scales that were learned from rows are learned anew in each fold

    @property
    def gamma(self) -> float:
        return float(np.exp(np.log(self.scales[self.scales > 0], dtype=np.float64).mean()))

    @property
    def used(self) -> np.ndarray:
        """Which features the kernel depends on."""
        return np.asarray(self.scales > 0 if self.axes is None else self.axes.any(axis=1))

    @property
    def feature_scales(self) -> np.ndarray:
        """The diagonal of A."""
        return self.scales if self.axes is None else self.axes**2 @ self.scales

    def in_fold(self, number: int) -> "Hyperparameters":
        return replace(self, scales=self.fold_scales[number]) if self.fold_scales else self

    def turned(self, rows: Rows) -> np.ndarray:
        """The features along the axes, which is how a fitted SVM takes them."""
        return rows.features if self.axes is None else rows.features @ self.axes

    def fit(self, rows: Rows, abandon: Event | None = None) -> Fit:
        fit = fit_svm(
            self.turned(rows),
            rows.labels,
            c_pos=self.c_pos,
            c_neg=self.c_neg,
            scales=self.scales,
            weights=rows.weights,
            abandon=abandon,
        )
        return replace(fit, svm=fit.svm.shifted(self.offset)) if self.offset else fit

    def scores(self, svm: GaussianSVM, rows: Rows) -> np.ndarray:
        return svm.decide(self.turned(rows)) + self.fusion * rows.prior.astype(np.float64)

    def error_rates(self, svm: GaussianSVM, rows: Rows, split: str, overall: bool = False) -> Measured:
        return _error_rates(rows, self.scores(svm, rows), split, overall)

    def radius_margin(self, svm: GaussianSVM, rows: Rows) -> Measured:
        """The bounds of an SVM that was fitted to these rows. They are of its own bias."""
        return radius_margin(svm.shifted(-self.offset), self.turned(rows), rows.labels)


@dataclass(frozen=True, eq=False)
class HeldOutScores:
    """Rows, with scores from SVMs that did not train on them."""

    rows: Rows
    scores: np.ndarray
    settings: Hyperparameters
    svms: Sequence[GaussianSVM]
    scored_by: np.ndarray  # each row's place in `svms`

    @classmethod
    def of(cls, settings: Hyperparameters, svms: Sequence[GaussianSVM], parts: Sequence[Rows]) -> "HeldOutScores":
        """Each SVM scores its own part."""
        scores = np.concatenate([settings.scores(svm, rows) for svm, rows in zip(svms, parts, strict=True)])
        scored_by = np.repeat(np.arange(len(parts)), [len(rows) for rows in parts])
        return cls(parts[0] if len(parts) == 1 else Rows.joined(parts), scores, settings, svms, scored_by)


Scorer = Callable[[HeldOutScores], float]  # greater is better


@dataclass(frozen=True, eq=False)
class Problem:
    """All that a search may see."""

    train: Rows
    val: Rows
    test: Rows
    objectives: tuple[str, ...] = objectives.DEFAULT
    folds: Sequence[Fold] = ()  # of train, for cross-validation
    fusion: float = 0.0  # the weight of the rows' prior score where the search starts; 0 leaves it out
    cross_validated: bool = False  # the rows that the folds leave out stand in for both val and test
    miss_weight: float | None = None  # of fnr against fpr, from 0 to 1, if the SVM's own decision is what counts
    scorers: Mapping[str, Scorer] = field(default_factory=dict)  # the objectives that are not built in

    @cached_property
    def fold_rows(self) -> list[tuple[Rows, Rows]]:
        return [(self.train[kept], self.train[left_out]) for kept, left_out in self.folds]


def evaluate(problem: Problem, settings: Hyperparameters, abandon: Event | None = None) -> Measured:
    """The figures that every run logs, and those that its objectives add."""
    start = time.perf_counter()
    wanted = set(problem.objectives)
    train = problem.train
    fit = settings.fit(train, abandon)
    in_folds = [settings.in_fold(k).fit(kept, abandon) for k, (kept, _) in enumerate(problem.fold_rows)]
    measured = {
        "c_pos": settings.c_pos,
        "c_neg": settings.c_neg,
        "gamma": settings.gamma,
        "fusion": settings.fusion,
        "n_sv": len(fit.support),
        "converged": all(one.converged for one in (fit, *in_folds)),
        **_held_out(problem, settings, fit, in_folds),
    }
    if "train-error" in wanted:
        measured["train_error"] = train.error(settings.scores(fit.svm, train))
    if wanted & objectives.COUNTING_FEATURES:
        measured |= {"n_features": settings.used.sum(), "cost": settings.used.sum() * len(fit.support)}
    if wanted & objectives.RADIUS_MARGIN:
        measured |= settings.radius_margin(fit.svm, train)
    if wanted & objectives.CROSS_VALIDATED:
        measured |= _fold_errors(problem, settings, in_folds)
    return measured | {"seconds": time.perf_counter() - start}


def _held_out(problem: Problem, settings: Hyperparameters, fit: Fit, in_folds: Sequence[Fit]) -> Measured:
    """The columns of `val` and `test`."""
    if problem.cross_validated:
        left_out = [rows for _, rows in problem.fold_rows]
        scored = dict.fromkeys(("val", "test"), HeldOutScores.of(settings, [one.svm for one in in_folds], left_out))
    else:
        splits = {"val": problem.val, "test": problem.test}
        scored = {split: HeldOutScores.of(settings, [fit.svm], [rows]) for split, rows in splits.items()}
    measured: Measured = {}
    overall = problem.cross_validated or "error" in problem.objectives
    for split, held_out in scored.items():
        measured |= _error_rates(held_out.rows, held_out.scores, split, overall)
        for name, scorer in problem.scorers.items():
            measured[objectives.column(name, split)] = -scorer(held_out)
    if problem.miss_weight is not None:
        measured["smoothed_error"] = scored["test"].rows.smoothed_error(scored["test"].scores, problem.miss_weight)
    return measured


def _error_rates(rows: Rows, scores: np.ndarray, split: str, overall: bool) -> Measured:
    fpr, fnr = rows.error_rates(scores)
    rates = {f"{split}_fpr": fpr, f"{split}_fnr": fnr}
    if overall:
        rates[f"{split}_error"] = rows.error(scores)
    return rates


def _fold_errors(problem: Problem, settings: Hyperparameters, in_folds: Sequence[Fit]) -> Measured:
    errors = [
        [rows.error(settings.scores(fit.svm, rows)) for rows in (left_out, kept)]
        for fit, (kept, left_out) in zip(in_folds, problem.fold_rows, strict=True)
    ]
    cv_error, cv_train_error = np.mean(errors, axis=0).round(12)  # so that equal errors tie
    return {"cv_error": cv_error, "cv_train_error": cv_train_error}
