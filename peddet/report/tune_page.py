"""The report of a run of `tune`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from peddet.detection.model import Model
from peddet.report import rendering
from peddet.search.run_folder import RunFolder
from peddet.training import tuning
from peddet.training.comparison import Comparison, Scored

MEANINGS = {
    "min_height": "The smallest person that is searched for, in pixels.",
    "scale": "The size at which the segmenter's network sees the frame.",
    "floor": "The log-odds under which the segmenter's network proposes nothing.",
    "gate_share": "The share of all windows that the template scores.",
    "max_candidates": "How many candidates segmentation passes on.",
    "crops": "How many candidates the crop network looks at again and passes to the SVM; more do in a crowd.",
    "vectors": "The support vectors of each SVM.",
    "overlap": "A box that overlaps a better one by more than this is dropped.",
}


@dataclass(frozen=True, eq=False)
class Searched:
    name: str  # of the starting model
    start: Model
    start_ms: float
    frames: int
    evaluated: np.ndarray  # its first row is the starting model
    front: np.ndarray  # fastest first


@dataclass(frozen=True, eq=False)
class Tuned:
    model: Model
    before: Scored  # the starting model on extern
    after: Scored
    cautions: Sequence[str]


def write_report(folder: RunFolder, searched: Searched, max_ms: float | None, tuned: Tuned | None) -> None:
    """Nothing is tuned if no member keeps to the budget."""
    chosen_id = tuned.model.card["tuning"]["member"] if tuned else None
    rendering.render(
        folder,
        "tune_page.html",
        searched=searched,
        max_ms=max_ms,
        tuned=tuned,
        chosen_id=chosen_id,
        on_extern=Comparison.of(tuned.before, tuned.after) if tuned else None,
        synthetic=folder.read_manifest()["synthetic"],
        own_values=tuning.own_values(searched.start),
        meanings=MEANINGS,
        trade_off=_trade_off(searched, max_ms, chosen_id),
    )


def _trade_off(searched: Searched, max_ms: float | None, chosen_id: int | None) -> Figure:
    figure = rendering.panel(taller=0.7)
    axes = figure.subplots()
    evaluated, front = searched.evaluated, searched.front
    start_miss_rate = evaluated["log_average_miss_rate"][0]
    axes.plot(evaluated["ms"], evaluated["log_average_miss_rate"], ".", color="0.75", label="settings tried")
    axes.step(front["ms"], front["log_average_miss_rate"], "o-", where="post", markersize=4, label="the front")
    axes.plot(searched.start_ms, start_miss_rate, "s", color="black", label="the starting model")
    if chosen_id is not None:
        chosen = front[front["id"] == chosen_id]
        axes.plot(chosen["ms"], chosen["log_average_miss_rate"], "D", color="C3", markersize=8, label="chosen")
    if max_ms is not None:
        axes.axvline(max_ms, color="C3", linestyle="--", linewidth=1, label="the budget")
    lowest = front["log_average_miss_rate"].min()
    highest = max(front["log_average_miss_rate"].max(), start_miss_rate)
    axes.set(
        xlabel="ms a frame",
        ylabel="log-average miss rate",
        xlim=(0, None),
        ylim=(max(0.8 * lowest - 1, 0), 1.2 * highest + 1),
    )
    axes.grid(alpha=0.3)
    rendering.in_percent(axes.yaxis, whole=100)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure
