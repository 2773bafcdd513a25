"""The tables that `peddet evaluate` prints."""

from collections.abc import Mapping, Sequence
from typing import Any

from peddet.cli.console import table

Figures = Mapping[str, Any]

_SCORES = {
    "log_average_miss_rate": ("log-average miss %", "{:.2f}"),
    "miss_rate_at_0.1_fppi": ("miss % at 0.1", "{:.2f}"),
    "ap50": ("AP50", "{:.3f}"),
}
_ALL = {"frames": ("frames", "{:,}"), "people": ("people", "{:,}"), **_SCORES}
_ALL["candidate_recall"] = ("candidate recall", "{:.3f}")
_AT_THRESHOLD = {"miss_rate": ("missed %", "{:.1f}"), "fppi": ("false alarms", "{:.3f}")}


def breakdown(figures: Figures, at_threshold: bool = False) -> str:
    """Sequences, if they were asked for, take the place of data sets."""
    groups = [("all", figures), *figures.get("by_sequence", figures["by_dataset"]).items()]
    groups += [*figures["by_height"].items(), *figures.get("by_distance", {}).items()]
    groups += figures.get("by_kind", {}).items()
    further = _AT_THRESHOLD if at_threshold and figures["at_threshold"] else {}
    if further and "by_kind" in figures:
        further = further | {"loosely_found": ("loosely found %", "{:.1f}")}
    rows = [[f"  {group}", *_cells(row, _ALL), *_cells(row["at_threshold"], further)] for group, row in groups]
    lines = [table([[figures["name"], *(title for title, _ in (_ALL | further).values())], *rows])]
    if point := figures["at_threshold"]:
        rates = f"{point['fppi']:.3f} false alarms a frame, {point['miss_rate']:.1f}% missed"
        lines.append(f"  at its default confidence of {point['confidence']:.2f}: {rates}")
    if "loosely_found" in further:
        lines.append("  loosely found: matched, or a box lies 60% inside the label and is 60% as tall")
    return "\n".join(lines)


def comparison(everyone: Sequence[Figures]) -> str:
    rows = [["compared", *(title for title, _ in _SCORES.values()), "against the first", "95% interval"]]
    for figures in everyone:
        change = figures["difference"]
        interval = "{:+.2f} to {:+.2f}".format(*change["interval"]) if change and change["interval"] else "-"
        difference = f"{change['log_average_miss_rate']:+.2f}" if change else "-"
        rows.append([f"  {figures['name']}", *_cells(figures, _SCORES), difference, interval])
    return table(rows)


def _cells(figures: Figures, columns: Mapping[str, tuple[str, str]]) -> list[str]:
    return ["-" if figures.get(key) is None else form.format(figures[key]) for key, (_, form) in columns.items()]
