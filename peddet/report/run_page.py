"""The report of a run on labelled frames, with the plots of its front, archive, trials and kernel."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import plotly.graph_objects as go
from matplotlib.collections import PatchCollection
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from matplotlib.patches import Wedge

from peddet.detection.classifier import Classifier
from peddet.detection.features import contours
from peddet.detection.model import Model
from peddet.evaluation import mistakes
from peddet.evaluation.comparison import trained_on
from peddet.evaluation.curve import Protocol
from peddet.report import rendering
from peddet.report.evaluation import cause_counts, miss_rate_plot, worst
from peddet.report.rendering import in_percent, panel, percent, share
from peddet.search import front
from peddet.search.front import Front, hypervolume, trials, useful
from peddet.search.run_folder import RunFolder
from peddet.training.comparison import Comparison, Scored, cautions
from peddet.training.preparation import Prepared
from peddet.training.recipe import Recipe

SPLITS = ("extern", "test", "val")
THRESHOLDS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)

NO_MEMBER = -1  # the id of a run's model that has no SVM from the search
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
    chosen_id = NO_MEMBER if result.member is None else int(result.member["id"])
    members = _as_exported(front.table, result, chosen_id, prepared)
    exportable = members[np.isin(members["id"], [*useful(front.table)["id"], chosen_id])]
    marked = members[members["id"] == chosen_id]
    volumes = {split: hypervolume(front.table, split, rows) for split in SPLIT_COLOURS}
    on_test = mistakes.find(result.scored["test"].frames, Protocol(), model.threshold, model, jobs)
    first_trial = trials(evaluated)[0]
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
        own=marked[0],
        front_size=len(front.table),
        exportable=len(useful(front.table)),
        inherited_vectors=_vectors(prepared.pipeline.inherited_svms),
        members=np.sort(exportable, order=["log_average_miss_rate", "id"]),
        interactive_front=interactive_front(exportable, chosen_id),
        archives=[archive_progress(first_trial, [generation]) for generation in (1, -1)],
        attainment=attainment_curves(evaluated),
        hypervolume=hypervolume_history(evaluated, rows),
        splits={split: splits_side_by_side(members, marked, {split: v}) for split, v in volumes.items()},
        scales=kernel_scales(model.classifier.svm.scales[: contours.SIZE]),
    )


def _as_exported(front: np.ndarray, result: RunModel, chosen_id: int, prepared: Prepared) -> np.ndarray:
    """The front with the vectors of all of each model's SVMs, and with model.npz in its member's row or in its own."""
    model, members = result.model, front.copy()
    members["n_sv"] += _vectors(prepared.pipeline.inherited_svms)
    if result.member is None:
        members = np.concatenate([members, np.zeros(1, members.dtype)])
        members["id"][-1] = chosen_id
    classifier = prepared.classifier_of(model)
    figures: dict[str, float] = {"n_sv": _vectors([model.classifier, *model.pipeline.inherited_svms])}
    for split in SPLITS:
        rows = prepared.rows[split]
        accepted = model.calibration.confidence(classifier.score(rows.features, rows.prior)) >= model.threshold
        figures[f"{split}_fpr"], figures[f"{split}_fnr"] = rows.error_rates(np.where(accepted, 1, -1))
    for prefix, scored in (("", result.scored["test"]), ("extern_", result.scored["extern"])):
        figures[f"{prefix}log_average_miss_rate"] = scored.miss_rate
        figures[f"{prefix}fppi"] = scored.at()["fppi"]
        figures[f"{prefix}recall"] = 1 - scored.at()["miss_rate"] / 100
    for column, value in figures.items():
        members[column][members["id"] == chosen_id] = value
    return members


def _vectors(classifiers: Sequence[Classifier]) -> int:
    return sum(len(one.svm.vectors) for one in classifiers)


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


# No button may send the plot anywhere, and the wheel belongs to the page.
CONFIG = {"displaylogo": False, "showSendToCloud": False, "scrollZoom": False, "responsive": True}

SPLIT_COLOURS = {"val": "C0", "test": "C1", "extern": "C2"}


def interactive_front(members: np.ndarray, chosen_id: int | None) -> str:
    """An element with the id "front", and plotly itself."""
    miss_rates = members["log_average_miss_rate"].round(2)
    is_chosen = members["id"] == chosen_id
    # A range of at least a point shows no rounding noise, and the worst tenth does not flatten the rest.
    least = float(miss_rates.min())
    most = max(float(np.percentile(miss_rates, 90)), least + 1)
    bar = {"title": {"text": "log-average miss rate", "side": "top"}, "orientation": "h", "thickness": 12, "len": 0.8}
    bar |= {"y": 0, "yanchor": "top", "ticksuffix": "%"}
    colours = {"color": miss_rates[~is_chosen].tolist(), "cmin": least, "cmax": most, "colorscale": "Viridis"}
    figure = go.Figure(
        [
            _trace(members[~is_chosen], "members", {"size": 3.5, "colorbar": bar, **colours}),
            _trace(members[is_chosen], "chosen", {"size": 7, "color": "red", "symbol": "diamond"}),
        ]
    )
    scene = {
        "xaxis": {"title": "false positive rate", "ticksuffix": "%"},
        "yaxis": {"title": "false negative rate", "ticksuffix": "%"},
        "zaxis_title": "support vectors",
        "aspectmode": "cube",
        "camera_eye": {"x": 1.7, "y": 1.4, "z": 0.55},
    }
    figure.update_layout(template="plotly_white", scene=scene, showlegend=False, margin=dict.fromkeys("lrtb", 0))
    return figure.to_html(full_html=False, include_plotlyjs=True, div_id="front", config=CONFIG)


def _trace(members: np.ndarray, name: str, marker: dict) -> go.Scatter3d:
    x, y, z = (front.objective_values(members, "test") * (100, 100, 1)).T.tolist()
    tips = [
        ("model.npz" if one["id"] == NO_MEMBER else f"member {one['id']}")
        + f", on test<br>log-average miss rate {percent(one['log_average_miss_rate'])}"
        f"<br>people missed {share(1 - one['recall'])}<br>{one['fppi']:.3f} false alarms a frame"
        f"<br>{one['n_sv']} vectors"
        for one in members
    ]
    hover = {"hovertext": tips, "hoverinfo": "text", "customdata": members["id"].tolist()}
    return go.Scatter3d(x=x, y=y, z=z, name=name, mode="markers", marker=marker, **hover)


def archive_progress(trial: np.ndarray, generations: Sequence[int] = (1, -1)) -> Figure:
    """The paper's figure 7: one trial's archive after the first generation and after the last."""
    archives = list(front.archives(trial, "test"))
    figure = panel(len(generations), taller=0.5)
    most = max(archive["n_sv"].max(initial=1) for archive in archives)
    for place, wanted in enumerate(generations, 1):
        generation = min(wanted, len(archives) - 1) % len(archives)
        fpr, fnr, vectors = front.objective_values(archives[generation], "test").T
        axes = figure.add_subplot(1, len(generations), place, projection="3d")
        axes.scatter(fpr, fnr, vectors, c=vectors, vmin=0, vmax=most, s=9, depthshade=False)
        axes.set(xlabel="false positive rate", ylabel="false negative rate", zlabel="support vectors")
        axes.set(xlim=(0, 1), ylim=(0, 1), zlim=(0, most), title=f"after generation {generation}: {len(fpr)} members")
        axes.set(xticks=(0, 0.4, 0.8), yticks=(0, 0.4, 0.8))  # the two axes meet at 1
        in_percent(axes.xaxis, axes.yaxis)
        axes.view_init(20, 35)
        axes.set_box_aspect(None, zoom=0.85)  # or the labels fall outside the picture
    return figure


def attainment_curves(evaluated: np.ndarray) -> Figure:
    """The paper's figure 8: the rates on `test` that the best, half and all of the trials reached."""
    fronts = [front.front_of(trial, "test") for trial in front.trials(evaluated)]
    grid = front.front_of(evaluated[evaluated["trial"] == front.GRID_TRIAL], "test")
    styles = [("best trial", "C0", "-"), ("median", "C1", "-"), ("worst", "C3", "-")]
    curves = list(zip(front.attainment(fronts, "test"), styles, strict=True))
    if len(fronts) == 1:
        curves = [(curves[0][0], ("the one trial", "C0", "-"))]
    if len(grid):
        curves.append((front.attainment([grid], "test")[0], ("grid", "0.5", "--")))

    figure = panel()
    axes = figure.subplots()
    for points, (label, colour, line) in curves:
        fpr, fnr = np.vstack([points, [1, points[-1, 1]]]).T
        axes.step(fpr, 1 - fnr, where="post", label=label, color=colour, linestyle=line, linewidth=1.2)
    axes.set_xscale("symlog", linthresh=1e-3, linscale=0.4)
    axes.set(xlabel="false positive rate", ylabel="true positive rate", xlim=(0, 1), ylim=(0, 1.01))
    in_percent(axes.xaxis, axes.yaxis)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    return figure


def hypervolume_history(evaluated: np.ndarray, training_rows: int) -> Figure:
    figure = panel()
    axes = figure.subplots()
    for number, trial in enumerate(front.trials(evaluated)):
        for split, role in (("val", "fitness"), ("test", "archive")):
            volumes = [front.hypervolume(a, split, training_rows) for a in front.archives(trial, split)]
            axes.plot(
                volumes, ".-", markersize=2, color=SPLIT_COLOURS[split], label=None if number else f"{split} ({role})"
            )
    axes.set(xlabel="generation (0 is the grid)", ylabel="hypervolume")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    return figure


def splits_side_by_side(front: np.ndarray, chosen: np.void | np.ndarray, volumes: Mapping[str, float]) -> Figure:
    """A panel for each split in `volumes`. The axes suit every split, so that separate figures compare too."""
    figure = panel(len(volumes))
    panels = figure.subplots(1, len(volumes), sharex=True, sharey=True, squeeze=False)[0]
    top = max(front[f"{split}_fnr"].max(initial=0.01) for split in SPLIT_COLOURS)
    for axes, (split, volume) in zip(panels, volumes.items(), strict=True):
        dots = axes.scatter(front[f"{split}_fpr"], front[f"{split}_fnr"], c=front["n_sv"], s=10)
        if chosen.size:
            axes.plot(chosen[f"{split}_fpr"], chosen[f"{split}_fnr"], "r*", markersize=14, label="model.npz")
        axes.set_xscale("symlog", linthresh=1e-3, linscale=0.4)
        axes.set(xlabel="false positive rate", title=f"{split}: hypervolume {volume:.3f}")
        axes.set(xlim=(-2e-4, 1.2), ylim=(-0.05 * top, 1.05 * top))
        in_percent(axes.xaxis, axes.yaxis)
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("false negative rate")
    if chosen.size:
        panels[0].legend()
    figure.colorbar(dots, ax=panels, label="support vectors")
    return figure


def kernel_scales(scales: np.ndarray) -> Figure:
    """A rosette in each cell of the body, with a petal for each gradient direction."""
    places: Sequence[tuple[int, ...]] = list(np.ndindex(contours.GRID_ROWS, contours.GRID_COLUMNS, contours.ANGLES))
    petals = [Wedge((column + 1, row + 1), 0.47, 45 * angle - 22.5, 45 * angle + 22.5) for row, column, angle in places]
    logs = np.ma.log2(scales)  # features that are switched off stay blank
    doublings = logs - logs.mean()
    norm = CenteredNorm(halfrange=max(float(abs(doublings).max()), 1))
    rosettes = PatchCollection(petals, array=doublings, cmap="RdBu_r", norm=norm, edgecolor="0.7", linewidth=0.3)
    figure = Figure((4.4, 5.6), layout="constrained")
    axes = figure.subplots()
    axes.add_collection(rosettes)
    axes.set(xlim=(0.5, contours.GRID_COLUMNS + 0.5), ylim=(contours.GRID_ROWS + 0.5, 0.5), aspect=1)
    axes.set(xticks=[], yticks=[1, contours.GRID_ROWS], yticklabels=["head", "feet"])
    figure.colorbar(rosettes, label="log2 of scale / geometric mean")
    return figure
