"""The SVMs that no other beats: how good that front is, and choosing one member of it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import moocore
import numpy as np

from peddet.errors import PeddetError
from peddet.search.fitness import Hyperparameters
from peddet.search.measurements import GRID_TRIAL, names_of, non_dominated, points
from peddet.search.objectives import COLUMNS, DEFAULT, RADIUS_MARGIN, column, columns
from peddet.search.run_folder import RunFolder


@dataclass(frozen=True, eq=False)
class Front:
    table: np.ndarray
    settings: Mapping[int, Hyperparameters]  # by id

    @property
    def members(self) -> list[Hyperparameters]:
        return [self.settings[number] for number in self.table["id"].tolist()]

    def save(self, folder: RunFolder, evaluated: np.ndarray) -> None:
        kernels = {"scales": np.array([member.scales for member in self.members])}
        if self.members[0].axes is not None:
            kernels["axes"] = np.array([member.axes for member in self.members])
        folder.save_results(evaluated, self.table, kernels)

    @classmethod
    def load(cls, folder: RunFolder) -> "Front":
        table, kernels = folder.load_front()
        settings = {}
        for place, member in enumerate(table):
            settings[int(member["id"])] = Hyperparameters(
                float(member["c_pos"]),
                float(member["c_neg"]),
                kernels["scales"][place],
                float(member["fusion"]),
                axes=kernels["axes"][place] if "axes" in kernels else None,
                offset=float(member["offset"]) if "offset" in names_of(table.dtype) else 0.0,
            )
        return cls(table, settings)


REFERENCE_POINT = np.array([0.5, 0.5, 1.0])


def objective_values(table: np.ndarray, split: str, names: Sequence[str] = DEFAULT) -> np.ndarray:
    return points(table, columns(names, split))


def front_of(table: np.ndarray, split: str, names: Sequence[str] = DEFAULT) -> np.ndarray:
    """The converged SVMs that no other beats on a split."""
    return non_dominated(table[table["converged"] > 0], columns(names, split))


def hypervolume(table: np.ndarray, split: str, training_rows: int) -> float:
    """The share of the box under REFERENCE_POINT that is dominated, with support vectors as a share of rows."""
    points = objective_values(table[table["converged"] > 0], split) / (1, 1, training_rows)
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
        archive = front_of(np.concatenate([archive, generation]), split)
        yield archive


def attainment(fronts: Sequence[np.ndarray], split: str) -> list[np.ndarray]:
    """The (false positive, false negative) rates that the best trial, half of them, and all of them reached."""
    points = np.vstack([objective_values(front, split)[:, :2] for front in fronts])
    sets = np.repeat(np.arange(len(fronts)), [len(front) for front in fronts])
    return [moocore.eaf(points, sets=sets, percentiles=[share])[:, :2] for share in (50 / len(fronts), 50, 100)]


CLOSE_ENOUGH = 0.5  # points of miss rate


def useful(front: np.ndarray) -> np.ndarray:
    """The members that neither accept nor reject everything."""
    rates = [(front[f"{split}_fpr"], front[f"{split}_fnr"]) for split in ("val", "test")]
    return front[~np.any([abs(fpr - fnr) == 1 for fpr, fnr in rates], axis=0)]


def within(front: np.ndarray, limits: Mapping[str, float], run: Path) -> np.ndarray:
    """The useful members that keep to an upper limit on each named column."""
    members = useful(front)
    if not len(members):
        raise PeddetError(run, "every member accepts or rejects everything", "search again with more labelled data")
    beyond = excess(members, limits)
    if beyond.min() > 0:
        raise beyond_limits(members, limits, run)
    return members[beyond == 0]


def beyond_limits(members: np.ndarray, limits: Mapping[str, float], run: Path) -> PeddetError:
    nearest = members[excess(members, limits).argmin()]
    cause = f"no member meets the limits, and the nearest is {nearest['id']} with {figures(nearest, limits)}"
    return PeddetError(run, cause, f"loosen them, or take it with --id {nearest['id']}")


def excess(members: np.ndarray, limits: Mapping[str, float]) -> np.ndarray:
    """How far each member is beyond the limits."""
    total = np.zeros(len(members))
    for name, limit in limits.items():
        # Relative to the limit, so that rates and counts compare; the column's spread stands in near zero.
        total += (members[name] - limit).clip(0) / max(limit + 0.01 * np.ptp(members[name]), 1e-12)
    return total


def figures(member: np.void, columns: Iterable[str]) -> str:
    return ", ".join(f"{name} {member[name]:.4g}" for name in columns)


def only_member(front: np.ndarray, member_id: int, run: Path) -> np.ndarray:
    members = front[front["id"] == member_id]
    if not len(members):
        raise PeddetError(run, f"the front has no member {member_id}", "take an id from front.csv")
    if not len(useful(members)):
        raise PeddetError(run, f"member {member_id} accepts or rejects everything", "take another id from front.csv")
    return members


def pick_member(members: np.ndarray, rule: str = "best", objectives: Sequence[str] = DEFAULT) -> np.void:
    """The member that a rule prefers and, of equals, the one with the fewest features and support vectors."""
    if rule == "best" and "log_average_miss_rate" in names_of(members.dtype):
        miss_rate = members["log_average_miss_rate"]
        close = members[miss_rate <= miss_rate.min() + CLOSE_ENOUGH]
        return np.sort(close, order=["n_sv", "log_average_miss_rate", "id"])[0]
    if rule == "knee" and set(objectives) >= RADIUS_MARGIN:
        # Both are in one unit. Beyond the largest f2, f1 has a long tail that would pull the knee towards it.
        members = members[members["f1"] <= max(members["f2"].max(), members["f1"].min())]
    features = members["n_features"] if "n_features" in names_of(members.dtype) else members["n_sv"]
    return members[np.lexsort((members["id"], members["n_sv"], features, _badness(members, rule, objectives)))[0]]


def _badness(members: np.ndarray, rule: str, objectives: Sequence[str]) -> np.ndarray:
    if rule == "knee":
        # With each objective spread over 0 to 1, this is the point farthest from the chord between the extremes.
        values = objective_values(members, "test", objectives)
        return ((values - values.min(axis=0)) / np.maximum(np.ptp(values, axis=0), 1e-300)).sum(axis=1)
    return points(members, deciding_columns(rule, objectives, members.dtype)).sum(axis=1).round(12)


def deciding_columns(rule: str, objectives: Sequence[str], layout: np.dtype) -> list[str]:
    """The columns whose least sum a rule takes, for every rule but the knee."""
    if rule != "best":
        return [rule.replace("-", "_")]
    if scorers := [name for name in objectives if name not in COLUMNS]:
        return [column(scorers[0], "test")]
    if "cv-error" in objectives:
        return ["cv_error"]
    if "error" in objectives:
        return ["test_error"]
    if not {"fpr", "fnr"} & set(objectives):
        return ["t_rm"]
    if "smoothed_error" in names_of(layout):
        return ["smoothed_error"]
    return ["test_fpr", "test_fnr"]
