"""Rows with equal features. If one trains and its copy judges, an SVM that memorises looks flawless."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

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
