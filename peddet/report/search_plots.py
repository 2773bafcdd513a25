"""Plots of a search: its front, its archive, its trials and its kernel."""

from collections.abc import Mapping, Sequence

import numpy as np
import plotly.graph_objects as go
from matplotlib.collections import PatchCollection
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from matplotlib.patches import Wedge

from peddet.detection.features import contours
from peddet.search import indicators

# No button may send the plot anywhere, and the wheel belongs to the page.
CONFIG = {"displaylogo": False, "showSendToCloud": False, "scrollZoom": False, "responsive": True}

_HOVER = (
    "member %{customdata[0]}<br>false positive rate %{x:.4f}<br>false negative rate %{y:.4f}<br>%{z} vectors"
    "<br>miss rate %{customdata[1]:.1f}%<br>%{customdata[2]:.3f} false alarms a frame<extra></extra>"
)

SPLIT_COLOURS = {"val": "C0", "test": "C1", "extern": "C2"}


def interactive_front(front: np.ndarray, chosen: np.ndarray) -> str:
    """An element with the id "front", and plotly itself."""
    miss_rates = front["log_average_miss_rate"].round(2)
    # A range of at least a point shows no rounding noise, and the worst tenth does not flatten the rest.
    least = float(miss_rates.min())
    most = max(float(np.percentile(miss_rates, 90)), least + 1)
    bar = {"title": {"text": "miss rate, %", "side": "top"}, "orientation": "h", "thickness": 12, "len": 0.6}
    colours = {"color": miss_rates.tolist(), "cmin": least, "cmax": most, "colorscale": "Viridis"}
    figure = go.Figure(
        [
            _trace(front, "members", {"size": 3.5, "colorbar": bar | {"y": 0, "yanchor": "top"}, **colours}),
            _trace(chosen, "chosen", {"size": 7, "color": "red", "symbol": "diamond"}),
        ]
    )
    scene = {
        "xaxis_title": "false positive rate",
        "yaxis_title": "false negative rate",
        "zaxis_title": "support vectors",
        "aspectmode": "cube",
        "camera_eye": {"x": 1.7, "y": 1.4, "z": 0.55},
    }
    figure.update_layout(template="plotly_white", scene=scene, showlegend=False, margin=dict.fromkeys("lrtb", 0))
    return figure.to_html(full_html=False, include_plotlyjs=True, div_id="front", config=CONFIG)


def _trace(table: np.ndarray, name: str, marker: dict) -> go.Scatter3d:
    x, y, z = indicators.objectives(table, "test").T.tolist()
    details = table[["id", "log_average_miss_rate", "fppi"]].tolist()
    return go.Scatter3d(
        x=x, y=y, z=z, name=name, mode="markers", marker=marker, customdata=details, hovertemplate=_HOVER
    )


def archive_progress(trial: np.ndarray) -> Figure:
    """The paper's figure 7: one trial's archive after the first generation and after the last."""
    archives = list(indicators.archives(trial, "test"))
    figure = Figure((10, 4.8))
    figure.subplots_adjust(0.04, 0.08, 1, 0.94, 0.1)
    most = max(archive["n_sv"].max(initial=1) for archive in archives)
    for place, generation in enumerate((min(1, len(archives) - 1), len(archives) - 1), 1):
        fpr, fnr, vectors = indicators.objectives(archives[generation], "test").T
        axes = figure.add_subplot(1, 2, place, projection="3d")
        axes.scatter(fpr, fnr, vectors, c=vectors, vmin=0, vmax=most, s=9, depthshade=False)
        axes.set(xlabel="false positive rate", ylabel="false negative rate", zlabel="support vectors")
        axes.set(xlim=(0, 1), ylim=(0, 1), zlim=(0, most), title=f"after generation {generation}: {len(fpr)} members")
        axes.view_init(20, 35)
    return figure


def attainment_curves(evaluated: np.ndarray) -> Figure:
    """The paper's figure 8: the rates on `test` that the best, half and all of the trials reached."""
    fronts = [indicators.non_dominated(trial, "test") for trial in indicators.trials(evaluated)]
    grid = indicators.non_dominated(evaluated[evaluated["trial"] == indicators.GRID_TRIAL], "test")
    styles = [("best trial", "C0", "-"), ("median", "C1", "-"), ("worst", "C3", "-")]
    curves = list(zip(indicators.attainment(fronts, "test"), styles, strict=True))
    if len(fronts) == 1:
        curves = [(curves[0][0], ("the one trial: best, median and worst", "C0", "-"))]
    if len(grid):
        curves.append((indicators.attainment([grid], "test")[0], ("grid", "0.5", "--")))

    figure = Figure((6.4, 4.4), layout="constrained")
    axes = figure.subplots()
    for points, (label, colour, line) in curves:
        fpr, fnr = np.vstack([points, [1, points[-1, 1]]]).T
        axes.step(fpr, 1 - fnr, where="post", label=label, color=colour, linestyle=line, linewidth=1.2)
    axes.set_xscale("symlog", linthresh=1e-3, linscale=0.4)
    axes.set(xlabel="false positive rate", ylabel="true positive rate", xlim=(0, 1), ylim=(0, 1.01))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    return figure


def hypervolume_history(evaluated: np.ndarray, training_rows: int) -> Figure:
    figure = Figure((6.4, 4.4), layout="constrained")
    axes = figure.subplots()
    for number, trial in enumerate(indicators.trials(evaluated)):
        for split, role in (("val", "fitness"), ("test", "archive")):
            volumes = [indicators.hypervolume(a, split, training_rows) for a in indicators.archives(trial, split)]
            axes.plot(
                volumes, ".-", markersize=2, color=SPLIT_COLOURS[split], label=None if number else f"{split} ({role})"
            )
    axes.set(xlabel="generation (0 is the grid)", ylabel="hypervolume")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    return figure


def splits_side_by_side(front: np.ndarray, chosen: np.void | np.ndarray, volumes: Mapping[str, float]) -> Figure:
    figure = Figure((11, 3.8), layout="constrained")
    panels = figure.subplots(1, len(volumes), sharex=True, sharey=True)
    for axes, (split, volume) in zip(panels, volumes.items(), strict=True):
        dots = axes.scatter(front[f"{split}_fpr"], front[f"{split}_fnr"], c=front["n_sv"], s=10)
        axes.plot(chosen[f"{split}_fpr"], chosen[f"{split}_fnr"], "r*", markersize=14, label="chosen")
        axes.set_xscale("symlog", linthresh=1e-3, linscale=0.4)
        axes.set(xlabel="false positive rate", xlim=(-1e-4, 1.2), title=f"{split}: hypervolume {volume:.3f}")
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("false negative rate")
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
