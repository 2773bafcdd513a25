"""Training one SVM and measuring it."""

import time
from dataclasses import dataclass
from threading import Event

import numpy as np

from peddet.selection.rows import Rows
from peddet.svm.gaussian import GaussianSVM
from peddet.svm.solver import Fit, fit_svm

Measured = dict[str, float]


@dataclass(frozen=True, eq=False)
class Hyperparameters:
    c_pos: float
    c_neg: float
    scales: np.ndarray
    fusion: float = 0.0  # the weight of the rows' prior score in the decision

    @property
    def gamma(self) -> float:
        return float(np.exp(np.log(self.scales, dtype=np.float64).mean()))

    def fit(self, rows: Rows, abandon: Event | None = None) -> Fit:
        return fit_svm(
            rows.features, rows.labels, c_pos=self.c_pos, c_neg=self.c_neg, scales=self.scales, abandon=abandon
        )

    def error_rates(self, svm: GaussianSVM, rows: Rows, split: str) -> Measured:
        rates = rows.error_rates(svm.decide(rows.features) + self.fusion * rows.prior.astype(np.float64))
        return dict(zip((f"{split}_fpr", f"{split}_fnr"), rates, strict=True))


@dataclass(frozen=True, eq=False)
class Problem:
    """All that a search may see."""

    train: Rows
    val: Rows
    test: Rows


def evaluate(problem: Problem, settings: Hyperparameters, abandon: Event | None = None) -> Measured:
    start = time.perf_counter()
    fit = settings.fit(problem.train, abandon)
    return {
        "c_pos": settings.c_pos,
        "c_neg": settings.c_neg,
        "gamma": settings.gamma,
        "fusion": settings.fusion,
        "n_sv": len(fit.support),
        "converged": fit.converged,
        **settings.error_rates(fit.svm, problem.val, "val"),
        **settings.error_rates(fit.svm, problem.test, "test"),
        "seconds": time.perf_counter() - start,
    }
