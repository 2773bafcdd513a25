"""Honest error rates on a table: repeated rows, counts and intervals, and probabilities from scores."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from peddet.search.fitness import Rows

FEWEST_DISTINCT = 10  # rows; a table with fewer is a tally of a few cases
CHANCE_TWINS = 5  # with this many expected of each row, 99% of new rows are repeats too


@dataclass(frozen=True, eq=False)
class Repeats:
    first: np.ndarray  # for each row, the place of the first row with its features
    by_chance: bool  # the features take so few values that new rows will be repeats too

    @classmethod
    def of(cls, features: np.ndarray) -> "Repeats":
        places: dict[bytes, int] = {}
        # Adding zero turns -0.0 into 0.0.
        first = np.array([places.setdefault((row + 0.0).tobytes(), k) for k, row in enumerate(features)], np.int64)
        repeated = len(places) < len(features)
        return cls(first, repeated and _repeat_by_chance(features[list(places.values())], len(features)))

    @property
    def count(self) -> int:
        return int((self.first != np.arange(len(self.first))).sum())

    @property
    def are_copies(self) -> bool:
        return self.count > 0 and not self.by_chance

    def joined_with(self, groups: np.ndarray | None) -> np.ndarray | None:
        """Each row's group, such that the given groups stay whole and copies stay together."""
        if not self.are_copies:
            return groups
        if groups is None:
            return self.first
        own = np.unique(groups, return_inverse=True)[1]
        links = coo_matrix((np.ones(len(own)), (own, own[self.first])), shape=(own.max() + 1,) * 2)
        joined = connected_components(links, directed=False)[1][own]
        # A row that most groups hold, such as a blank one, would leave nothing to split. Its copies follow the first.
        if np.bincount(joined).max() > max(len(own) / 2, np.bincount(own).max()):
            return own[self.first]
        return joined

    def __str__(self) -> str:
        counts = f"{self.count:,} of the {len(self.first):,} rows repeat the features of an earlier row"
        if self.by_chance:
            return f"{counts}, as chance explains with so few values, so they are split like any others"
        return f"{counts}, and equal rows stay on one side of every split"


def _repeat_by_chance(distinct: np.ndarray, rows: int) -> bool:
    """Whether a row would expect several twins among so many, if each feature took its value independently."""
    if len(distinct) < FEWEST_DISTINCT:
        return True
    twins = float(rows)
    for column in distinct.T:
        counts = np.unique(column, return_counts=True)[1]
        twins *= float(counts @ (counts - 1)) / (len(column) * (len(column) - 1))
        if twins < CHANCE_TWINS:
            return False
    return True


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
