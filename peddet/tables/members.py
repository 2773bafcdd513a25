"""The members of a table's front: their further figures, and the models that they become."""

from dataclasses import replace
from threading import Event

import numpy as np

from peddet.errors import warn
from peddet.search import measurements, workers
from peddet.search.fitness import Hyperparameters, Problem
from peddet.search.front import Front
from peddet.search.measurements import Measured
from peddet.search.recipe import SearchRecipe
from peddet.search.rows import Rows
from peddet.search.run_folder import RunFolder
from peddet.svm.gaussian import GaussianSVM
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

    measured = list(workers.map_fits(measure, front.members, workers.affordable_jobs(jobs, len(train))))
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
    prepared: PreparedTable, problem: Problem, front: Front, member: np.void, recipe: SearchRecipe
) -> TableModel:
    settings = front.settings[member["id"]]
    svm = settings.fit(problem.train).svm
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
    return TableModel(decision, **prepared.about, card=card, log_odds_slope=slope)


def warn_of_few_rows(prepared: PreparedTable, folder: RunFolder) -> None:
    labels = prepared.rows["extern"].labels
    for name, count in zip(prepared.about["classes"], ((labels < 0).sum(), (labels > 0).sum()), strict=True):
        if count < rates.FEW_ROWS:
            warn(folder.path, f"class {name!r} has too few rows in extern ({count}) for its error rate to say much")
