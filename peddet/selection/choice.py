"""Choosing one member of a front."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from peddet.errors import PeddetError

CLOSE_ENOUGH = 0.5  # points of miss rate


def useful(front: np.ndarray) -> np.ndarray:
    """The members that neither accept nor reject everything."""
    rates = [(front[f"{split}_fpr"], front[f"{split}_fnr"]) for split in ("val", "test")]
    return front[~np.any([abs(fpr - fnr) == 1 for fpr, fnr in rates], axis=0)]


def within(front: np.ndarray, limits: Mapping[str, float], run: Path) -> np.ndarray:
    """The useful members that keep to an upper limit on each named column."""
    members = useful(front)
    if not len(members):
        raise PeddetError(run, "every member accepts or rejects everything", "search again with more labelled frames")
    excess = np.zeros(len(members))
    for column, limit in limits.items():
        # Relative to the limit, so that rates and counts compare; the column's spread stands in near zero.
        excess += (members[column] - limit).clip(0) / max(limit + 0.01 * np.ptp(members[column]), 1e-12)
    if excess.min() > 0:
        nearest = members[excess.argmin()]
        figures = ", ".join(f"{column} {nearest[column]:.4g}" for column in limits)
        cause = f"no member meets the limits, and the nearest is {nearest['id']} with {figures}"
        raise PeddetError(run, cause, f"loosen them, or take it with --id {nearest['id']}")
    return members[excess == 0]


def best(members: np.ndarray) -> np.void:
    """The fewest support vectors within half a point of the lowest miss rate."""
    miss_rate = members["log_average_miss_rate"]
    return np.sort(members[miss_rate <= miss_rate.min() + CLOSE_ENOUGH], order=["n_sv", "log_average_miss_rate", "id"])[
        0
    ]
