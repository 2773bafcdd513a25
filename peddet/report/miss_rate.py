"""The plot of misses against false alarms."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from peddet.evaluation.curve import REFERENCE_RATES, Curve

_RATES = (3e-3, 10)  # the range of false alarms a frame that is drawn


def miss_rate_plot(
    curves: Sequence[tuple[str, Curve]],
    title: str,
    thresholds: Sequence[float] = (),
    styles: Sequence[Mapping[str, Any]] = (),
) -> Figure:
    """A dot marks each of `thresholds` on the curve in the same place of `curves`."""
    figure = Figure((6.4, 4.6), layout="constrained")
    axes = figure.subplots()
    lines = []
    for (name, curve), style in zip_longest(curves, styles):
        _, rates, miss_rates = curve.points()
        label = f"{100 * curve.log_average_miss_rate():.1f}%  {name}"
        xs, ys = [*rates.clip(1e-4), max(_RATES[1], rates[-1])], 100 * miss_rates[[*range(len(rates)), -1]]
        lines += axes.step(xs, ys, where="post", label=label, **(style or {}))
    for (_, curve), line, threshold in zip(curves, lines, thresholds, strict=False):
        hits, false_alarms = curve.counts_at(threshold)
        point = max(false_alarms / curve.frames, _RATES[0]), 100 * (1 - hits / curve.people)
        axes.plot(*point, "o", color=line.get_color(), clip_on=False)
    axes.axvspan(REFERENCE_RATES[0], REFERENCE_RATES[-1], color="0.94", zorder=0)
    axes.set_yscale("symlog", linthresh=1, linscale=0.25)  # so that a curve that reaches 0 stays in view
    axes.set(xscale="log", xlim=_RATES, ylim=(-0.2, 105))
    axes.set(xlabel="false alarms a frame", ylabel="people missed")
    axes.set_title(title, fontsize="small", parse_math=False, wrap=True)
    axes.set_xticks((ticks := [0.01, 0.1, 1, 10]), map(str, ticks))
    axes.set_yticks((ticks := [0, 1, 2, 5, 10, 20, 50, 100]), [f"{tick}%" for tick in ticks])
    axes.yaxis.set_minor_locator(NullLocator())
    axes.grid(alpha=0.3)
    for text in axes.legend(title="log-average miss rate (shaded range)", loc="best").get_texts():
        text.set_parse_math(False)
    return figure
