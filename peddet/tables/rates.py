"""Error rates with their counts and intervals, and probabilities from scores."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from peddet.search.rows import Rows
from peddet.tables.repeats import Repeats

FEW_ROWS = 30  # of a class; below it, an interval is typically wider than 25 points

_Z = 1.959964  # 95%


@dataclass(frozen=True)
class Rate:
    """How often the rows of one class are misclassified."""

    rate: float
    rows: int
    independent_rows: float  # how many equally weighted rows, none a copy of another, would tell as much

    @classmethod
    def of(cls, wrong: np.ndarray, weights: np.ndarray, originals: np.ndarray) -> "Rate":
        """Copies of a row share a number in `originals`."""
        if not len(wrong):
            return cls(np.nan, 0, 0)
        totals = np.bincount(originals, weights)
        return cls(float(np.average(wrong, weights=weights)), len(wrong), float(totals.sum() ** 2 / (totals @ totals)))

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval."""
        if not self.rows:
            return 0.0, 1.0
        pull = _Z**2 / self.independent_rows
        centre = (self.rate + pull / 2) / (1 + pull)
        half = float(np.sqrt(pull * self.rate * (1 - self.rate) + pull**2 / 4)) / (1 + pull)
        return max(centre - half, 0.0), min(centre + half, 1.0)

    def __str__(self) -> str:
        low, high = self.interval
        counts = f"{round(self.rate * self.rows):,} of {self.rows:,}"
        return f"{counts} ({self.rate:.1%}; 95% interval {low:.1%} to {high:.1%})"


def rates_of(rows: Rows, scores: np.ndarray) -> tuple[Rate, Rate]:
    """The false positive rate and the false negative rate."""
    repeats = Repeats.of(rows.features)
    originals = repeats.first if repeats.are_copies else np.arange(len(rows))
    positive = rows.labels > 0
    wrong = (scores > 0) != positive
    fpr, fnr = (Rate.of(wrong[side], rows.weights[side], originals[side]) for side in (~positive, positive))
    return fpr, fnr


def log_odds_slope(rows: Rows, scores: np.ndarray) -> float:
    """How fast the log-odds of the positive class rise with the score, by Platt's method."""
    positive = rows.labels > 0
    targets = np.where(positive, (positive.sum() + 1) / (positive.sum() + 2), 1 / ((~positive).sum() + 2))
    spread = max(float(scores.std()), 1e-6)
    inputs = np.column_stack([scores / spread, np.ones(len(scores))])
    weights = rows.weights / rows.weights.sum()

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = inputs @ line
        gradient = weights * (expit(log_odds) - targets) @ inputs
        return weights @ (np.logaddexp(0, log_odds) - targets * log_odds), gradient

    # The slope stays positive even on noise, so that probabilities keep the order of the scores.
    return float(minimize(loss, [1, 0], jac=True, bounds=[(1e-3, None), (None, None)]).x[0]) / spread
