"""The report of a run on labelled frames."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from peddet.detection.features import contours
from peddet.detection.model import Model
from peddet.evaluation import mistakes
from peddet.evaluation.comparison import trained_on
from peddet.evaluation.matching import Protocol
from peddet.report import rendering, search_plots
from peddet.report.miss_rate import miss_rate_plot
from peddet.report.mistakes import cause_counts, worst
from peddet.report.search_plots import SPLIT_COLOURS
from peddet.search import choice, indicators
from peddet.search.front import Front
from peddet.search.run_folder import RunFolder
from peddet.training.comparison import Comparison, Scored, cautions
from peddet.training.preparation import Prepared
from peddet.training.recipe import Recipe

SPLITS = ("extern", "test", "val")
THRESHOLDS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)

FEW_FALSE_ALARMS = 5  # a rate that rests on fewer is little more than a guess
MISTAKES_SHOWN = 12  # of each kind


@dataclass(frozen=True, eq=False)
class RunModel:
    """A run's own model, and how it scored."""

    model: Model
    member: np.void | None  # that it was made from
    select_options: str  # with which `select` gives it again
    scored: Mapping[str, Scored]  # on each held-out split


@dataclass(frozen=True, eq=False)
class Rival:
    """The model that a run's own has to beat."""

    name: str
    comparisons: Mapping[str, Comparison]
    on_extern: Scored
    verdict: str


def write_report(
    folder: RunFolder,
    recipe: Recipe,
    prepared: Prepared,
    evaluated: np.ndarray,
    front: Front,
    result: RunModel,
    rival: Rival,
    jobs: int,
) -> None:
    model, rows = result.model, len(prepared.problem.train)
    chosen_id = None if result.member is None else int(result.member["id"])
    members = _as_exported(front.table, result, prepared)
    exportable = members[np.isin(members["id"], choice.useful(front.table)["id"])]
    marked = members[members["id"] == chosen_id]
    volumes = {split: indicators.hypervolume(front.table, split, rows) for split in SPLIT_COLOURS}
    on_test = mistakes.find(result.scored["test"].frames, Protocol(), model.threshold, model, jobs)
    first_trial = indicators.trials(evaluated)[0]
    rendering.render(
        folder,
        "run_page.html",
        folder=folder,
        recipe=recipe,
        model=model,
        result=result,
        rival=rival,
        cautions=cautions(result.scored),
        synthetic=folder.read_manifest()["synthetic"],
        protocol=Protocol(),
        familiar=trained_on(model, result.scored["extern"].frames),
        held_out=SPLITS,
        curves=_curves(result, rival),
        thresholds=sorted({*THRESHOLDS, model.threshold}),
        few_false_alarms=FEW_FALSE_ALARMS,
        cause_counts=cause_counts(on_test),
        galleries=worst(on_test, MISTAKES_SHOWN),
        census=prepared.census,
        rows=rows,
        evaluated=evaluated,
        chosen_id=chosen_id,
        front_size=len(members),
        members=np.sort(exportable, order=["log_average_miss_rate", "id"]),
        interactive_front=search_plots.interactive_front(exportable, chosen_id) if len(exportable) else None,
        archives=[search_plots.archive_progress(first_trial, [generation]) for generation in (1, -1)],
        attainment=search_plots.attainment_curves(evaluated),
        hypervolume=search_plots.hypervolume_history(evaluated, rows),
        splits={split: search_plots.splits_side_by_side(members, marked, {split: v}) for split, v in volumes.items()},
        scales=search_plots.kernel_scales(model.classifier.svm.scales[: contours.SIZE]),
    )


def _as_exported(front: np.ndarray, result: RunModel, prepared: Prepared) -> np.ndarray:
    """The front, in which the chosen member has the figures of model.npz, with its own threshold and any refit."""
    if result.member is None:
        return front
    model = result.model
    figures: dict[str, float] = {"n_sv": len(model.classifier.svm.vectors)}
    for split in SPLITS:
        rows = prepared.rows[split]
        accepted = model.calibration.confidence(model.classifier.score(rows.features, rows.prior)) >= model.threshold
        figures[f"{split}_fpr"], figures[f"{split}_fnr"] = rows.error_rates(np.where(accepted, 1, -1))
    for prefix, scored in (("", result.scored["test"]), ("extern_", result.scored["extern"])):
        figures[f"{prefix}log_average_miss_rate"] = scored.miss_rate
        figures[f"{prefix}fppi"] = scored.at()["fppi"]
        figures[f"{prefix}recall"] = 1 - scored.at()["miss_rate"] / 100
    members = front.copy()
    for column, value in figures.items():
        members[column][members["id"] == result.member["id"]] = value
    return members


def _curves(result: RunModel, rival: Rival) -> Figure:
    named = [(split, result.scored[split].curve) for split in SPLITS]
    styles = [{"color": SPLIT_COLOURS[split], "linewidth": 2.5 if split == "extern" else 1} for split in SPLITS]
    named.append((f"{rival.name} on extern", rival.on_extern.curve))
    styles.append({"color": "black", "linewidth": 1, "linestyle": "--"})
    figure = miss_rate_plot(named, "Dots mark the default threshold.", [result.model.threshold] * len(SPLITS), styles)
    figure.set_size_inches(rendering.PANEL[0], rendering.PANEL[1] + 1.4)
    if legend := figure.axes[0].get_legend():  # inside so small a plot, it would hide the curves
        legend.set(loc="upper center", bbox_to_anchor=(0.5, -0.17), frame_on=False)
    return figure
