"""Training one SVM and measuring it."""

import time
from dataclasses import dataclass

import numpy as np

from peddet.selection.rows import Rows
from peddet.svm.gaussian import GaussianSVM
from peddet.svm.solver import Fit, fit_svm


@dataclass(frozen=True, eq=False)
class Hyperparameters:
    c_pos: float
    c_neg: float
    scales: np.ndarray
    fusion: float = 0.0  # the weight of the rows' prior score in the decision

    @property
    def gamma(self) -> float:
        return float(np.exp(np.log(self.scales, dtype=np.float64).mean()))

    def fit(self, rows: Rows) -> Fit:
        return fit_svm(rows.features, rows.labels, c_pos=self.c_pos, c_neg=self.c_neg, scales=self.scales)

    def error_rates(self, svm: GaussianSVM, rows: Rows) -> tuple[float, float]:
        return rows.error_rates(svm.decide(rows.features) + self.fusion * rows.prior.astype(np.float64))


@dataclass(frozen=True, eq=False)
class Problem:
    """All that a search may see."""

    train: Rows
    val: Rows
    test: Rows


MEASURES = ("c_pos", "c_neg", "gamma", "fusion", "n_sv", "converged", "seconds")
RATES = ("val_fpr", "val_fnr", "test_fpr", "test_fnr")


def evaluate(problem: Problem, settings: Hyperparameters) -> tuple[float, ...]:
    """MEASURES, then RATES."""
    start = time.perf_counter()
    fit = settings.fit(problem.train)
    rates = (*settings.error_rates(fit.svm, problem.val), *settings.error_rates(fit.svm, problem.test))
    given = (settings.c_pos, settings.c_neg, settings.gamma, settings.fusion)
    return (*given, len(fit.support), fit.converged, time.perf_counter() - start, *rates)
