"""How good the front of a search for SVMs is: its archives, hypervolume and attainment curves."""

from collections.abc import Iterator, Sequence

import moocore
import numpy as np

from peddet.search import measurements
from peddet.search.measurements import GRID_TRIAL
from peddet.search.objectives import DEFAULT, columns

REFERENCE_POINT = np.array([0.5, 0.5, 1.0])


def objectives(table: np.ndarray, split: str, names: Sequence[str] = DEFAULT) -> np.ndarray:
    return measurements.points(table, columns(names, split))


def non_dominated(table: np.ndarray, split: str, names: Sequence[str] = DEFAULT) -> np.ndarray:
    """The converged SVMs that no other beats on a split."""
    return measurements.non_dominated(table[table["converged"] > 0], columns(names, split))


def hypervolume(table: np.ndarray, split: str, training_rows: int) -> float:
    """The share of the box under REFERENCE_POINT that is dominated, with support vectors as a share of rows."""
    points = objectives(table[table["converged"] > 0], split) / (1, 1, training_rows)
    if not len(points):
        return 0.0
    return float(moocore.hypervolume(points, ref=REFERENCE_POINT) / REFERENCE_POINT.prod())


def trials(table: np.ndarray) -> list[np.ndarray]:
    """Each trial's rows, the grid's included."""
    numbers = np.setdiff1d(table["trial"], [GRID_TRIAL]).tolist() or [GRID_TRIAL]
    return [table[np.isin(table["trial"], (GRID_TRIAL, number))] for number in numbers]


def archives(trial: np.ndarray, split: str) -> Iterator[np.ndarray]:
    """One trial's non-dominated rows after each generation, from the grid on."""
    archive = trial[:0]
    for generation in np.split(trial, np.flatnonzero(np.diff(trial["generation"])) + 1):
        archive = non_dominated(np.concatenate([archive, generation]), split)
        yield archive


def attainment(fronts: Sequence[np.ndarray], split: str) -> list[np.ndarray]:
    """The (false positive, false negative) rates that the best trial, half of them, and all of them reached."""
    points = np.vstack([objectives(front, split)[:, :2] for front in fronts])
    sets = np.repeat(np.arange(len(fronts)), [len(front) for front in fronts])
    return [moocore.eaf(points, sets=sets, percentiles=[share])[:, :2] for share in (50 / len(fronts), 50, 100)]
