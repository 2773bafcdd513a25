"""The plot of whether a confidence means what it says."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from peddet.evaluation.curve import Curve

EDGES = np.array([0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98, 1])
FEWEST = 5  # boxes that make a point


def reliability(curve: Curve) -> np.ndarray:
    """(n, 3): for each band of confidence, its mean, the share of hits in it, and the count."""
    sums = [np.histogram(curve.scores, EDGES, weights=weights)[0] for weights in (curve.scores, 1.0 * curve.is_hit)]
    counts = np.histogram(curve.scores, EDGES)[0]
    return np.column_stack([*(total / np.maximum(counts, 1) for total in sums), counts])[counts >= FEWEST]


def reliability_plot(curves: Sequence[tuple[str, Curve]], title: str) -> Figure:
    figure = Figure((5, 4.6), layout="constrained")
    axes = figure.subplots()
    axes.plot((0, 1), (0, 1), color="0.7", linewidth=1)
    for name, curve in curves:
        confidence, share, count = reliability(curve).T
        axes.errorbar(confidence, share, np.sqrt(share * (1 - share) / count), fmt="o-", markersize=4, label=name)
    axes.set(xlabel="confidence", ylabel="share of boxes that are people", xlim=(0, 1.01), ylim=(0, 1.01))
    axes.set_title(title, fontsize="small", parse_math=False, wrap=True)
    axes.grid(alpha=0.3)
    for text in axes.legend(loc="upper left").get_texts():
        text.set_parse_math(False)
    return figure
