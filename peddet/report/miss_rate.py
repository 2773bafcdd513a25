"""The plot of misses against false alarms."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from peddet.evaluation.curve import REFERENCE_RATES, Curve


def miss_rate_plot(curves: Sequence[tuple[str, Curve]], title: str) -> Figure:
    figure = Figure((6.4, 4.6), layout="constrained")
    axes = figure.subplots()
    for name, curve in curves:
        _, rates, miss_rates = curve.points()
        label = f"{100 * curve.log_average_miss_rate():.1f}%  {name}"
        axes.step(
            [*rates.clip(1e-4), max(10, rates[-1])],
            100 * miss_rates[[*range(len(rates)), -1]],
            where="post",
            label=label,
        )
    axes.axvspan(REFERENCE_RATES[0], REFERENCE_RATES[-1], color="0.94", zorder=0)
    axes.set(xscale="log", yscale="log", xlim=(3e-3, 10), ylim=(1, 100))
    axes.set(xlabel="false alarms a frame", ylabel="people missed, %")
    axes.set_title(title, fontsize="small", parse_math=False)
    axes.set_yticks((ticks := [1, 2, 5, 10, 20, 50, 100]), map(str, ticks))
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.3)
    for text in axes.legend(title="log-average miss rate (shaded range)", loc="lower left").get_texts():
        text.set_parse_math(False)
    return figure
