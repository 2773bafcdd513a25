"""The members of a table's front: their figures, the choice of one within limits, and the model that it becomes."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from threading import Event

import numpy as np
from sklearn.metrics import roc_curve

from peddet.errors import warn
from peddet.search import fitness, measurements, objectives
from peddet.search.fitness import Hyperparameters, Problem, Rows
from peddet.search.front import Front, deciding_columns, excess, figures, pick_member, useful
from peddet.search.measurements import Measured
from peddet.search.recipe import SearchRecipe
from peddet.search.run_folder import RunFolder
from peddet.svm.gaussian import GaussianSVM
from peddet.svm.solver import compress
from peddet.tables import rates
from peddet.tables.model import Decision, Scaling, TableModel
from peddet.tables.splitting import PreparedTable


def judge(front: Front, problem: Problem, extern: Rows | None, jobs: int) -> Front:
    """Add each member's overall errors, features and radius-margin bounds, and its rates on `extern`."""
    train = problem.train
    held_out = {} if problem.cross_validated else {"val": problem.val, "test": problem.test}
    if extern:
        held_out["extern"] = extern

    def measure(settings: Hyperparameters, abandon: Event) -> Measured:
        svm = settings.fit(train, abandon).svm
        measured = {"n_features": settings.used.sum(), **settings.radius_margin(svm, train)}
        for split, rows in held_out.items():
            measured |= settings.error_rates(svm, rows, split, overall=True)
        return measured

    measured = list(fitness.map_fits(measure, front.members, fitness.affordable_jobs(jobs, len(train))))
    return replace(front, table=measurements.with_columns(front.table, measured))


def held_out_scores(settings: Hyperparameters, problem: Problem) -> tuple[Rows, np.ndarray]:
    """The rows that judged a member in the search, and its scores for them."""
    if not problem.cross_validated:
        return problem.test, settings.scores(settings.fit(problem.train).svm, problem.test)
    scores = [
        settings.scores(settings.in_fold(number).fit(kept).svm, left_out)
        for number, (kept, left_out) in enumerate(problem.fold_rows)
    ]
    return Rows.joined([left_out for _, left_out in problem.fold_rows]), np.concatenate(scores)


def decision_of(settings: Hyperparameters, svm: GaussianSVM, scaling: Scaling) -> Decision:
    """A fitted member on the table's own numbers, without the features that it does not read."""
    used = settings.used
    used_scaling = Scaling(scaling.mean[used], scaling.spread[used])
    if settings.axes is not None:
        return Decision(used, used_scaling, settings.axes[used], svm)
    return Decision(used, used_scaling, None, replace(svm, vectors=svm.vectors[:, used], scales=svm.scales[used]))


def assemble(
    prepared: PreparedTable, problem: Problem, front: Front, recipe: SearchRecipe, selection: "Selection"
) -> tuple[np.void, TableModel]:
    """The member that ParetoSVC would take too, and its model."""
    chosen = choose(front, recipe.goals, selection, problem.train, problem.train)
    member, settings, svm = chosen.member, chosen.settings, chosen.svm
    extern = prepared.rows["extern"]
    fpr, fnr = rates.rates_of(extern, settings.scores(svm, extern))
    figures = ("c_pos", "c_neg", "gamma", "t_rm", "t_dm", "test_error", "extern_error", "extern_fpr", "extern_fnr")
    card = {
        "training_rows": len(problem.train),
        "search": {key: getattr(recipe, key) for key in ("objectives", "seed", "kernel", "population", "generations")},
        "member": {"id": int(member["id"]), **{key: float(f"{member[key]:.4g}") for key in figures}},
        "on_extern": {"false_positives": str(fpr), "false_negatives": str(fnr)},
    }
    decision = decision_of(settings, svm, prepared.scaling)
    slope = rates.log_odds_slope(*held_out_scores(settings, problem))
    return member, TableModel(decision, **prepared.about, card=card, log_odds_slope=slope)


def warn_of_few_rows(prepared: PreparedTable, folder: RunFolder) -> None:
    labels = prepared.rows["extern"].labels
    for name, count in zip(prepared.about["classes"], ((labels < 0).sum(), (labels > 0).sum()), strict=True):
        if count < rates.FEW_ROWS:
            warn(folder.path, f"class {name!r} has too few rows in extern ({count}) for its error rate to say much")


LIMITS = {"max_fpr": "test_fpr", "max_fnr": "test_fnr", "max_sv": "n_sv", "max_features": "n_features"}
COMPRESSIONS_TRIED = 8

_GROW_WITH_ROWS = ("n_sv", "cost", "f1", "f2")


class LimitsNotMet(ValueError):
    """No member keeps to the limits."""


@dataclass(frozen=True)
class Selection:
    rule: str
    limits: Mapping[str, float]  # by the keys of LIMITS
    id: int | None = None


@dataclass(frozen=True, eq=False)
class Chosen:
    member: np.void
    settings: Hyperparameters
    svm: GaussianSVM


def check_limits(limits: Mapping[str, float], goals: Sequence[str]) -> None:
    for name, limit in limits.items():
        if name not in LIMITS:
            raise TypeError(f"select() got an unexpected keyword argument {name!r}")
        if not limit >= 0:
            raise ValueError(f"{name} must be 0 or more, got {limit!r}")
        if name in ("max_fpr", "max_fnr") and limit > 1:
            raise ValueError(f"{name} is a share from 0 to 1, got {limit!r}; for {limit:g}%, give {limit / 100:g}")
        if name in ("max_fpr", "max_fnr") and not objectives.needs_held_out_rows(goals):
            raise ValueError(
                f"{name} needs rates on held-out rows, and the objectives {', '.join(goals)} measure them only on "
                'the training rows; add "fpr" and "fnr" to the objectives'
            )


def choose(front: Front, goals: Sequence[str], selection: Selection, train: Rows, refit: Rows) -> Chosen:
    """The front's SVMs trained on `train`. The chosen one trains on `refit`, unless that passes the cap."""
    members = front.table if selection.id is None else front.table[front.table["id"] == selection.id]
    if not len(members):
        raise LimitsNotMet(f"no member of front_ meets {{'id': {selection.id}}}")
    usable = useful(members)
    if len(usable) or selection.limits:
        members = usable
    cap = selection.limits.get("max_sv", np.inf)
    members = _within(members, {name: limit for name, limit in selection.limits.items() if name != "max_sv"})
    if len(small := members[members["n_sv"] <= cap]):
        member = pick_member(small, selection.rule, goals)
        settings = front.settings[member["id"]]
        svm = settings.fit(refit).svm
        if len(svm.vectors) > cap:
            svm = _capped(settings, settings.fit(train).svm, cap, train)
        return Chosen(member, settings, svm)

    # Every row inside the margin is a support vector, so on a noisy table only a reduced set can be small.
    for _ in range(min(COMPRESSIONS_TRIED, len(members)) if cap >= 1 else 0):
        member = pick_member(members, selection.rule, goals)
        if chosen := _compressed(member, front.settings[member["id"]], selection, train):
            return chosen
        members = members[members["id"] != member["id"]]
    raise LimitsNotMet(f"no member of front_ meets {dict(selection.limits)}{_nearest(usable, selection.limits)}")


def counterpart(front: Front, problem: Problem, selection: Selection, member: np.void, share: float) -> Chosen:
    """What stands for `member` in the front of another search, whose `problem` has a share of the rows.

    That is what the same selection gives there. But that front is sparser, so for an id or a limit on a rate it is the
    most similar SVM, with its threshold moved to the member's rates.
    """
    goals, train = problem.objectives, problem.train
    limits = {name: limit * share if name == "max_sv" else limit for name, limit in selection.limits.items()}
    read = [] if selection.rule == "knee" else deciding_columns(selection.rule, goals, front.table.dtype)
    if (
        selection.id is None
        and set(limits) <= {"max_sv"}
        and set(read) <= set(measurements.names_of(front.table.dtype))
    ):
        with suppress(LimitsNotMet):
            return choose(front, goals, Selection(selection.rule, limits), train, train)

    columns = objectives.columns(goals, "test")
    target = [member[column] * share if column in _GROW_WITH_ROWS else member[column] for column in columns]
    nearest = front.table[_most_like(measurements.points(front.table, columns), target)]
    settings = front.settings[nearest["id"]]
    if problem.cross_validated:
        shift = _shift_towards(member, *held_out_scores(settings, problem))
        settings = replace(settings, offset=settings.offset + shift)
    svm = _capped(settings, settings.fit(train).svm, selection.limits.get("max_sv", np.inf), train)
    return Chosen(nearest, settings, svm)


def _most_like(points: np.ndarray, target: Sequence[float]) -> int:
    """Differences are relative, so that counts and rates compare, except among rates near zero."""
    return int(np.argmin((abs(points - target) / (abs(points) + np.abs(target) + 0.05)).sum(axis=1)))


def _shift_towards(member: np.void, rows: Rows, scores: np.ndarray) -> float:
    """The least change to the scores that brings their two error rates nearest to the member's."""
    fpr, tpr, thresholds = roc_curve(rows.labels, scores, sample_weight=rows.weights, drop_intermediate=False)
    # A point of the curve holds for every cut from its own threshold down to the next.
    upper, lower = np.r_[scores.max() + 1, thresholds[1:]], np.r_[thresholds[1:], scores.min() - 1]
    point = _most_like(np.column_stack([fpr, 1 - tpr]), [member["test_fpr"], member["test_fnr"]])
    if lower[point] <= 0 < upper[point]:
        return 0.0
    return -float(lower[point] + upper[point]) / 2


def _within(members: np.ndarray, limits: Mapping[str, float]) -> np.ndarray:
    for name, limit in limits.items():
        members = members[members[LIMITS[name]] <= limit]
    return members


def _capped(settings: Hyperparameters, svm: GaussianSVM, cap: float, train: Rows) -> GaussianSVM:
    if len(svm.vectors) <= cap:
        return svm
    return compress(svm, int(cap), settings.rotated(train), np.random.default_rng(0))


def _compressed(member: np.void, settings: Hyperparameters, selection: Selection, train: Rows) -> Chosen | None:
    """None if the member's rates, with what compressing adds to them on the training rows, pass their limits."""
    whole = settings.fit(train).svm
    reduced = _capped(settings, whole, selection.limits["max_sv"], train)
    before, after = (np.array(train.error_rates(settings.scores(svm, train))) for svm in (whole, reduced))
    for name, added in zip(("max_fpr", "max_fnr"), after - before, strict=True):
        if member[LIMITS[name]] + added > selection.limits.get(name, np.inf):
            return None
    return Chosen(member, settings, reduced)


def _nearest(members: np.ndarray, limits: Mapping[str, float]) -> str:
    if not len(members):
        return ", as each accepts or rejects everything"
    columns = {LIMITS[name]: limit for name, limit in limits.items()}
    nearest = members[excess(members, columns).argmin()]
    return f"; the nearest is {nearest['id']}, with {figures(nearest, columns)}"
