"""Training SVMs on labelled feature vectors and measuring them, one at a time or many at once."""

import time
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from threading import Event
from typing import TypeVar

import numpy as np
from scipy.special import ndtr

from peddet.search import objectives
from peddet.search.measurements import Measured
from peddet.svm.gaussian import GaussianSVM
from peddet.svm.solver import CACHE_BYTES, Fit, fit_svm, radius_margin

SMOOTHING = 1.5


@dataclass(frozen=True, eq=False)
class Rows:
    features: np.ndarray  # (n, d) float32
    labels: np.ndarray  # +1 or -1
    prior: np.ndarray  # an earlier stage's score, which the decision may add to the SVM's
    weights: np.ndarray  # how many rows each stands for, in the error rates and in the costs of a fit

    @classmethod
    def of(cls, features: np.ndarray, labels: np.ndarray, prior: np.ndarray | None = None) -> "Rows":
        prior = np.zeros(len(labels)) if prior is None else prior
        return cls(features.astype(np.float32), labels.astype(np.int8), prior.astype(np.float32), np.ones(len(labels)))

    @staticmethod
    def joined(parts: Sequence["Rows"]) -> "Rows":
        columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in vars(parts[0])}
        return type(parts[0])(**columns)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: np.ndarray | slice) -> "Rows":
        return type(self)(*(column[index] for column in vars(self).values()))

    @property
    def natural_scale(self) -> float:
        """The kernel scale at which two typical rows are exp(-2) alike."""
        return 1 / max(float(self.features.var(axis=0, dtype=np.float64).sum()), 1e-12)

    @property
    def separation(self) -> np.ndarray:
        """For each feature, how many standard deviations apart the classes' means lie."""
        features = self.features.astype(np.float64)
        positive = self.labels > 0
        return abs(features[positive].mean(axis=0) - features[~positive].mean(axis=0)) / (features.std(axis=0) + 1e-12)

    @property
    def imbalance(self) -> float:
        """The weight of the negative rows over that of the positive ones."""
        return float(self.weights[self.labels < 0].sum() / self.weights[self.labels > 0].sum())

    def error(self, scores: np.ndarray) -> float:
        return float(np.average((scores > 0) != (self.labels > 0), weights=self.weights))

    def error_rates(self, scores: np.ndarray) -> tuple[float, float]:
        """The false positive and false negative rates of accepting positive scores."""
        accepted = scores > 0
        positive = self.labels > 0
        return (
            float(np.average(accepted[~positive], weights=self.weights[~positive])),
            float(np.average(~accepted[positive], weights=self.weights[positive])),
        )

    def smoothed_error(self, scores: np.ndarray, miss_weight: float) -> float:
        """The weighted mean of the two error rates, if each score had a little Gaussian noise.

        A row near the threshold counts as half an error on either side of it, so luck moves this less than a count.
        """
        sides = (self.labels < 0, self.labels > 0)
        spread = np.sqrt(np.mean([scores[side].var() for side in sides]))
        noise = SMOOTHING * spread * min(side.sum() for side in sides) ** -0.2  # narrows as a density estimate's does
        wrong = ndtr(-self.labels * scores / max(noise, 1e-12))
        fpr, fnr = (np.average(wrong[side], weights=self.weights[side]) for side in sides)
        return float((1 - miss_weight) * fpr + miss_weight * fnr)

    def shuffled(self, count: int, rng: np.random.Generator) -> "Rows":
        """At most `count` rows at random."""
        return self[both_classes_first(self.labels, rng)[:count]]

    def sample(self, count: int, hardness: np.ndarray, rng: np.random.Generator) -> "Rows":
        """About `count` rows whose weighted error rates estimate those of all rows without bias.

        Nearly all negatives are easy, so they are drawn in proportion to `hardness`, which is positive.
        """
        positive = self.labels > 0
        positives = min(int(positive.sum()), max(count // 2, count - int((~positive).sum())))
        chance = np.full(len(self), positives / positive.sum())
        chance[~positive] = _chances(hardness[~positive], count - positives)
        drawn = rng.random(len(self)) < chance
        rows = self[drawn]
        return Rows(rows.features, rows.labels, rows.prior, rows.weights / chance[drawn])


def both_classes_first(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random order that starts with one row of each class, so that every prefix can train."""
    order = rng.permutation(len(labels))
    firsts = np.unique(labels[order], return_index=True)[1]
    return np.r_[order[firsts], np.delete(order, firsts)]


def _chances(shares: np.ndarray, total: int) -> np.ndarray:
    """Chances that sum to `total` and are proportional to `shares`, except that none passes 1."""
    if total >= len(shares):
        return np.ones(len(shares))
    ordered = np.sort(shares)[::-1]
    factors = (total - np.arange(total)) / np.cumsum(ordered[::-1])[::-1][:total]  # if the first k are certain
    return np.minimum(shares * factors.max(), 1)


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

    def rotated(self, rows: Rows) -> np.ndarray:
        """The features along the axes, which is how a fitted SVM takes them."""
        return rows.features if self.axes is None else rows.features @ self.axes

    def fit(self, rows: Rows, abandon: Event | None = None) -> Fit:
        fit = fit_svm(
            self.rotated(rows),
            rows.labels,
            c_pos=self.c_pos,
            c_neg=self.c_neg,
            scales=self.scales,
            weights=rows.weights,
            abandon=abandon,
        )
        return replace(fit, svm=fit.svm.shifted(self.offset)) if self.offset else fit

    def scores(self, svm: GaussianSVM, rows: Rows) -> np.ndarray:
        return svm.decide(self.rotated(rows)) + self.fusion * rows.prior.astype(np.float64)

    def error_rates(self, svm: GaussianSVM, rows: Rows, split: str, overall: bool = False) -> Measured:
        return _error_rates(rows, self.scores(svm, rows), split, overall)

    def radius_margin(self, svm: GaussianSVM, rows: Rows) -> Measured:
        """The bounds of an SVM that was fitted to these rows. They are of its own bias."""
        return radius_margin(svm.shifted(-self.offset), self.rotated(rows), rows.labels)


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


Output = TypeVar("Output")

KERNEL_BYTES = 2 * CACHE_BYTES  # for the kernel rows of all fits that run at once


def affordable_jobs(jobs: int, rows: int) -> int:
    # Fewer jobs, not smaller caches: a cache's size changes a fit's last digits, and `jobs` must not.
    return min(jobs, KERNEL_BYTES // min(4 * rows**2, CACHE_BYTES))


def map_fits(
    work: Callable[[Hyperparameters, Event], Output], settings: Sequence[Hyperparameters], jobs: int
) -> Generator[Output, None, None]:
    """Results in order, from threads: BLAS and the solver release the GIL. Ctrl-C abandons running fits."""
    abandon = Event()
    pool = ThreadPoolExecutor(jobs)
    try:
        yield from pool.map(lambda one: work(one, abandon), settings)
    finally:
        abandon.set()
        pool.shutdown(cancel_futures=True)


def evaluate_locally(problem: Problem, jobs: int, settings: Sequence[Hyperparameters]) -> list[Measured]:
    return list(map_fits(partial(evaluate, problem), settings, affordable_jobs(jobs, len(problem.train))))
