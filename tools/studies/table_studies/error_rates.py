"""Chatelain et al.: a front of false acceptance and false rejection, against two single SVMs (their figure 2).

Every method chooses its operating points on val, and those are judged on rows that were not used for selection.
"""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from auc_svm import fit_auc_svm
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

from peddet.cli.console import table
from peddet.search import fitness, svm_search
from peddet.search.encoding import GRID_COSTS
from peddet.search.fitness import Hyperparameters, Problem, Rows
from peddet.search.recipe import stratified_parts
from peddet.search.run_folder import Checkpoints
from peddet.svm.gaussian import GaussianSVM
from peddet.tables.model import Scaling
from peddet.tables.splitting import rows_of
from peddet.training.recipe import TABLE, preset

SHARES = (0.37, 0.37, 0.26)  # as the paper's 7,129, 7,149 and 5,000 patterns
GAMMAS = 4.0 ** np.arange(-3, 2)  # times the natural scale
PAIR_COSTS = (0.001, 0.01, 0.1)
WEIGHTS = (0.1, 0.3, 0.5, 0.7, 0.9)  # of false acceptance, against false rejection


@dataclass(frozen=True)
class Points:
    """Operating points, as (n, 2) rates of false acceptance and false rejection."""

    val: np.ndarray
    extern: np.ndarray

    def loss(self, weight: float) -> float:
        """On extern, of the point that val prefers."""
        costs = (weight, 1 - weight)
        return 100 * float(self.extern[np.argmin(self.val @ costs)] @ costs)


def study(tables: Path, splits: int, images: Path) -> None:
    content = np.loadtxt(tables / "digits-vs-letters.csv", delimiter=",", skiprows=1)
    runs = [_compare(content[:, :-1], content[:, -1] > 0, seed) for seed in range(splits)]
    rows = [["weighted error on extern, %", *(f"w = {weight}" for weight in WEIGHTS)]]
    for method in runs[0]:
        losses = np.array([[run[method].loss(weight) for weight in WEIGHTS] for run in runs])
        spreads = losses.std(axis=0) / np.sqrt(max(splits - 1, 1))
        rows.append([method, *(f"{m:.1f} ± {s:.1f}" for m, s in zip(losses.mean(axis=0), spreads, strict=True))])
    print(table(rows))
    for split in ("val", "extern"):
        pairs = [(getattr(run["NSGA-II"], split), getattr(run["AUC SVM"], split)) for run in runs]
        matched = [(front[:, None] <= curve).all(axis=2).any(axis=0).mean() for front, curve in pairs]
        print(f"on {split}, a member matches or beats {np.mean(matched):.0%} of the AUC SVM's points")
    _figure(runs[0]).savefig(images / "error-rates.png", dpi=90)


def _compare(features: np.ndarray, positive: np.ndarray, seed: int) -> dict[str, Points]:
    parts = stratified_parts(positive, None, SHARES, np.random.default_rng(seed))
    every = rows_of(features, positive, Scaling.of(features[parts == 0]))
    train, val, extern = (every[parts == part] for part in range(3))

    recipe = preset("chatelain", pipeline=TABLE, seed=seed)
    problem = Problem(train, val, val, recipe.goals)  # the paper keeps no archive on a further split
    search = svm_search.make_search(problem, recipe, partial(fitness.evaluate_locally, problem, 1), Checkpoints(None))
    list(search.run())
    svms = [member.fit(train).svm for member in svm_search.front_of(search).members]
    front = Points(*(np.array([rows.error_rates(svm.decide(rows.features)) for svm in svms]) for rows in (val, extern)))

    scales = [np.full(features.shape[1], gamma * train.natural_scale, np.float32) for gamma in GAMMAS]
    on_pairs = (
        fit_auc_svm(train.features, train.labels, cost=c, scales=s) for c, s in itertools.product(PAIR_COSTS, scales)
    )
    plain = (Hyperparameters(cost, cost, s).fit(train).svm for cost, s in itertools.product(GRID_COSTS, scales))
    return {"NSGA-II": front, "AUC SVM": _shifted(on_pairs, val, extern), "shifted bias": _shifted(plain, val, extern)}


def _shifted(svms: Iterable[GaussianSVM], val: Rows, extern: Rows) -> Points:
    """The SVM with the best area under val's ROC curve, at a threshold for each corner of that curve."""
    svm = max(svms, key=lambda one: roc_auc_score(val.labels, one.decide(val.features)))
    on_val, on_extern = svm.decide(val.features), svm.decide(extern.features)
    order = np.argsort(on_val)
    corners = np.flatnonzero(np.diff(val.labels[order]) > 0)
    cuts = (on_val[order][corners] + on_val[order][corners + 1]) / 2
    return Points(
        *(np.array([r.error_rates(s - cut) for cut in cuts]) for r, s in ((val, on_val), (extern, on_extern)))
    )


def _figure(run: dict[str, Points]) -> Figure:
    figure = Figure((9, 3.8), layout="constrained")
    titles = {"val": "val, which chose the points", "extern": "extern, which was held out"}
    for axes, (split, title) in zip(figure.subplots(1, 2, sharex=True, sharey=True), titles.items(), strict=True):
        for method, points in run.items():
            axes.plot(*100 * getattr(points, split).T, "o" if method == "NSGA-II" else "-", markersize=4, label=method)
        axes.set(title=title, xlabel="false acceptance, %", ylabel="false rejection, %")
    axes.legend()
    return figure
