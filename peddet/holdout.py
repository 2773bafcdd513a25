"""The four splits of every run, whether on frames or on a table."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

SHARES = {"train": 0.55, "val": 0.15, "test": 0.15, "extern": 0.15}

Data = Path | Mapping[str, Path]  # one file or folder, or a file for each split


def deal(
    positive: np.ndarray, groups: np.ndarray | None, shares: Sequence[float], rng: np.random.Generator
) -> np.ndarray:
    """Each row's part. Whole groups go, largest first, to the part that is furthest short of their classes."""
    group_of = np.arange(len(positive)) if groups is None else np.unique(groups, return_inverse=True)[1]
    sizes = np.column_stack([np.bincount(group_of, weights=side) for side in (~positive, positive)])
    sizes = sizes / np.maximum(sizes.sum(axis=0), 1)
    held = np.zeros((len(shares), 2))
    parts = np.empty(len(sizes), np.int64)
    for group in np.lexsort((rng.random(len(sizes)), -sizes.sum(axis=1))):
        parts[group] = np.argmin(held @ sizes[group] / shares)
        held[parts[group]] += sizes[group]
    return parts[group_of]
