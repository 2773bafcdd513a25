"""The report of a run on a table."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from peddet.report import rendering
from peddet.report.rendering import share
from peddet.search import measurements, objectives
from peddet.search.fitness import Hyperparameters
from peddet.search.front import Front, deciding_columns, useful
from peddet.search.recipe import SearchRecipe
from peddet.search.run_folder import RunFolder
from peddet.tables.model import TableModel
from peddet.tables.rates import FEW_ROWS
from peddet.tables.splitting import PreparedTable
from peddet.training.comparison import disagree

_FEATURES_LISTED = 30
_UNEQUAL = 1.5  # the ratio of the largest scale to the least, from which a ranking says something
# Each column's title, and what it means.
_TERMS = {
    "test_fpr": ("false positive rate, {held_out}", "The share of the rows of {negative} that are called {positive}."),
    "test_fnr": ("false negative rate, {held_out}", "The share of the rows of {positive} that are called {negative}."),
    "extern_fpr": ("false positive rate, on extern", "The same share among extern's rows of {negative}."),
    "extern_fnr": ("false negative rate, on extern", "The same share among extern's rows of {positive}."),
    "test_error": ("error, {held_out}", "The share of all rows that are misclassified."),
    "smoothed_error": (
        "smoothed balanced error",
        "The mean of the two rates, where a row near the threshold counts as partly wrong. Luck moves it less.",
    ),
    "train_error": ("training error", "The share of its own training rows that the SVM misclassifies."),
    "cv_error": ("cross-validation error", "The mean error on the rows that each fold leaves out."),
    "cv_train_error": ("training error in the folds", "The mean error on the rows that each fold trains on."),
    "n_sv": ("support vectors", "The training rows that the SVM keeps. A prediction's time grows with them."),
    "n_features": ("features", "How many of the table's features the SVM reads."),
    "cost": ("cost", "Support vectors times features."),
    "f1": ("margin term f1", "The squared radius of the data over the squared margin. It is not the F1 score."),
    "f2": ("slack term f2", "How far the training rows reach into the margin, summed."),
    "t_rm": ("radius-margin bound", "f1 + f2, which estimates the number of errors from the training rows alone."),
    "t_dm": ("diameter-margin bound", "4 f1 + f2, which prefers a smoother SVM."),
    "gamma": ("gamma", "The geometric mean of the kernel's scales."),
}
# Headings that fit a phone's columns. Any other column has its own name.
_HEADINGS = {
    "test_fpr": "FPR",
    "test_fnr": "FNR",
    "extern_fpr": "extern FPR",
    "extern_fnr": "extern FNR",
    "test_error": "error",
    "n_sv": "vectors",
    "n_features": "features",
}


def write_report(
    folder: RunFolder,
    recipe: SearchRecipe,
    evaluated: np.ndarray,
    front: Front,
    chosen: np.void,
    prepared: PreparedTable,
    model: TableModel,
) -> None:
    goals = objectives.columns(recipe.goals, "test")
    shown = dict.fromkeys([*goals, "test_fpr", "test_fnr", "n_sv", "extern_fpr", "extern_fnr"])
    if objectives.RADIUS_MARGIN & set(recipe.goals) or recipe.choose in ("t-rm", "t-dm"):
        shown |= dict.fromkeys(["t_rm", "t_dm"])
    if "smoothed_error" in measurements.names_of(front.table.dtype):
        shown["smoothed_error"] = None
    held_out = "cross-validated" if prepared.pooled else "on test"
    titles = {column: title.format(held_out=held_out) for column, (title, _) in _TERMS.items()}
    classes = prepared.about["classes"]
    rendering.render(
        folder,
        "table_page.html",
        recipe=recipe,
        about=prepared.about,
        pooled=prepared.pooled,
        on_extern=model.card["on_extern"],
        counts={name: (len(part), int((part.labels > 0).sum())) for name, part in prepared.rows.items()},
        few_rows=FEW_ROWS,
        evaluated=evaluated,
        chosen=chosen,
        notes=prepared.notes,
        cautions=_cautions(chosen, held_out, classes),
        rule=_rule(recipe, front.table, titles),
        front_size=len(front.table),
        members=np.sort(useful(front.table), order=goals),
        goals=[titles[column] for column in goals],
        columns=[_column(column, titles, classes) for column in shown],
        cell=_cell,
        pairs=_pairs(evaluated, front.table, chosen, goals, titles),
        rates=[_rates(front.table, chosen, classes, *one) for one in (("test", held_out), ("extern", "on extern"))],
        features=_ranked_features(front.settings[chosen["id"]], prepared.about["names"]),
        used_names=_abridged(model.used_names),
    )


def _rule(recipe: SearchRecipe, front: np.ndarray, titles: Mapping[str, str]) -> str:
    if recipe.choose == "knee":
        return "the least sum of the objectives, each scaled from 0 to 1 over the front."
    columns = deciding_columns(recipe.choose, recipe.goals, front.dtype)
    rule = f"the least {' plus '.join(titles[column] for column in columns)}."
    if columns == ["smoothed_error"]:
        rule += " That is the mean of the two error rates, where a row near the threshold counts as partly wrong."
    return rule


def _ranked_features(settings: Hyperparameters, names: Sequence[str]) -> list[tuple[str, float]]:
    """The features with the largest scales, or none if all scales are about equal."""
    scales = settings.feature_scales
    if scales.max() < _UNEQUAL * scales[scales > 0].min():
        return []
    return [(names[k], scales[k]) for k in np.argsort(-scales, kind="stable")[:_FEATURES_LISTED] if scales[k] > 0]


def _abridged(names: Sequence[str]) -> str:
    shown = ", ".join(names[:_FEATURES_LISTED])
    if len(names) > _FEATURES_LISTED:
        return f"{shown} and {len(names) - _FEATURES_LISTED:,} more"
    return shown


def _cautions(chosen: np.void, held_out: str, classes: Sequence[str]) -> list[str]:
    said = []
    for rate, rows in zip(("fpr", "fnr"), classes, strict=True):
        own, fair = chosen[f"test_{rate}"], chosen[f"extern_{rate}"]
        if fair == 1:
            said.append(f"The model gets all of extern's rows of {rows} wrong. Export another member, or add some.")
        elif disagree(100 * own, 100 * fair):
            said.append(
                f"The splits disagree widely: the model gets {share(fair)} of the rows of {rows} wrong on extern, and "
                f"{share(own)} {held_out}. Expect either on new rows."
            )
    return said


def _column(name: str, titles: Mapping[str, str], classes: Sequence[str]) -> dict[str, str]:
    heading = _HEADINGS.get(name, name.replace("_", " "))
    meaning = _TERMS[name][1].format(negative=classes[0], positive=classes[1])
    return {"name": name, "heading": heading, "title": titles[name], "meaning": meaning}


def _is_rate(column: str) -> bool:
    return column.endswith(("_fpr", "_fnr", "_error"))


def _cell(member: np.void, column: str) -> str:
    return share(member[column]) if _is_rate(column) else f"{round(member[column], 1):,g}"


def _rates(front: np.ndarray, chosen: np.void, classes: Sequence[str], split: str, title: str) -> Figure:
    figure = rendering.panel()
    axes = figure.subplots()
    dots = axes.scatter(front[f"{split}_fpr"], front[f"{split}_fnr"], c=front["n_sv"], s=12)
    axes.plot(chosen[f"{split}_fpr"], chosen[f"{split}_fnr"], "r*", markersize=14, label="chosen")
    axes.set_xlabel(f"false positive rate:\n{classes[0]} called {classes[1]}")
    axes.set_ylabel(f"false negative rate:\n{classes[1]} called {classes[0]}")
    axes.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04), title=title)
    rendering.in_percent(axes.xaxis, axes.yaxis)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.colorbar(dots, label="support vectors")
    return figure


def _pairs(
    evaluated: np.ndarray, front: np.ndarray, chosen: np.void, goals: Sequence[str], titles: Mapping[str, str]
) -> list[Figure]:
    figures = []
    for x, y in list(itertools.combinations(goals, 2)) or [("gamma", goals[0])]:
        figures.append(rendering.panel())
        axes = figures[-1].add_subplot(xlabel=titles[x], ylabel=titles[y])
        axes.plot(evaluated[x], evaluated[y], ".", color="0.8", markersize=3, label="every SVM")
        axes.plot(front[x], front[y], "o", markersize=3.5, label="the front")
        axes.plot(chosen[x], chosen[y], "r*", markersize=14, label="chosen")
        axes.set_xscale("log" if x in ("f1", "gamma") else "linear")
        rendering.in_percent(*(axis for axis, column in ((axes.xaxis, x), (axes.yaxis, y)) if _is_rate(column)))
    figures[0].axes[0].legend()
    return figures
