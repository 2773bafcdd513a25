"""The settings of a search for SVMs, and the four splits of its data, whether that is frames or a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from peddet.search import objectives

SHARES = {"train": 0.55, "val": 0.15, "test": 0.15, "extern": 0.15}

Data = Path | Mapping[str, Path]  # one file or folder, or a file for each split


def stratified_parts(
    positive: np.ndarray, groups: np.ndarray | None, shares: Sequence[float], rng: np.random.Generator
) -> np.ndarray:
    """Each row's part. Whole groups go, largest first, to the part that most lacks rows of their classes."""
    group_of = np.arange(len(positive)) if groups is None else np.unique(groups, return_inverse=True)[1]
    sizes = np.column_stack([np.bincount(group_of, weights=side) for side in (~positive, positive)])
    sizes = sizes / np.maximum(sizes.sum(axis=0), 1)
    held = np.zeros((len(shares), 2))
    parts = np.empty(len(sizes), np.int64)
    for group in np.lexsort((rng.random(len(sizes)), -sizes.sum(axis=1))):
        parts[group] = np.argmin(held @ sizes[group] / shares)
        held[parts[group]] += sizes[group]
    return parts[group_of]


MAX_ROWS = 40_000


@dataclass(frozen=True)
class SearchRecipe:
    seed: int = 0
    rows: int = 4000  # that each SVM of the search trains on
    objectives: str = ",".join(objectives.DEFAULT)
    folds: int = 5
    kernel: str = "diagonal"
    informed: bool = True  # learned scales, a bias offset, random draws, and folds for a small table
    shared_genes: bool = True  # in a search that is not informed, three genes move all scales at once
    select_features: bool = False
    real_coded: bool = False
    population: int = 50
    generations: int = 30
    trials: int = 1
    choose: str = "best"

    def __post_init__(self) -> None:
        if self.choose not in objectives.RULES:
            raise ValueError(f"choose must be one of {', '.join(objectives.RULES)}, got {self.choose!r}")
        if self.masked and self.real_coded:
            raise ValueError("Chatelain's genes cannot select features; take another preset")
        if self.kernel != "isotropic" and self.real_coded:
            raise ValueError("Chatelain's genes have one gamma; take another preset for another kernel")

    @property
    def goals(self) -> tuple[str, ...]:
        return objectives.parse(self.objectives)

    @property
    def masked(self) -> bool:
        return bool(objectives.COUNTING_FEATURES & set(self.goals)) or self.select_features
