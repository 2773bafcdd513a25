"""`peddet evaluate`, and the tables that it prints."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from peddet.cli import options
from peddet.cli.console import table
from peddet.errors import say

_DETECTIONS_HELP = "COCO results, a folder of YOLO text with confidences, or peddet's .jsonl. May be repeated."


def evaluate(
    labels: Annotated[Path, typer.Argument(metavar="LABELS", help="COCO, YOLO, VOC, KAIST, CVAT or MOT labels.")],
    models: options.Models = None,
    detections: Annotated[list[Path] | None, typer.Option(metavar="PATH", help=_DETECTIONS_HELP)] = None,
    person: options.Person = None,
    detections_class: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="The class number of people in --detections.")
    ] = None,
    ignore_under: Annotated[
        float, typer.Option(metavar="PX", min=0, callback=options.finite, help="Ignore people shorter than this.")
    ] = 30,
    aspect: Annotated[
        str, typer.Option(metavar="RATIO|keep", help="Set each width to RATIO times the height.")
    ] = "0.41",
    min_height: options.MinHeight = None,
    max_candidates: options.MaxCandidates = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw miss-rate curves: .png, .svg or .pdf.")
    ] = None,
    reliability: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw how often each confidence is right.")
    ] = None,
    mistakes: Annotated[
        Path | None, typer.Option(metavar="PAGE.html", help="Write a page of misses and false alarms, with causes.")
    ] = None,
    by: Annotated[
        Literal["dataset", "sequence", "kind", "shape"] | None, typer.Option(help="Break the figures down by this.")
    ] = None,
    camera: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A camera's TOML file, for the miss rate by distance.")
    ] = None,
    scene: Annotated[
        bool, typer.Option("--scene", help="Learn each sequence's ground as it goes, as `detect` does.")
    ] = False,
    threads: options.FrameThreads = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON line for each detector.")] = False,
) -> None:
    """Score and compare models or other detectors' results on labelled frames."""
    from peddet.evaluation.curve import Protocol
    from peddet.runs import evaluate as job

    request = job.Request(
        labels,
        Protocol(ignore_under, aspect=_ratio(aspect)),
        models=models or (),
        detections=detections or (),
        person=person or (),
        detections_class=detections_class,
        min_height=min_height,
        max_candidates=max_candidates,
        by=by,
        camera=camera,
        plot=plot,
        reliability=reliability,
        mistakes=mistakes,
        scene=scene,
        threads=threads,
    )
    done = job.evaluate(request)
    rates = "Miss rates: the geometric mean over 0.01 to 1 false alarms a frame, and the one at 0.1."
    if as_json:  # standard output holds nothing else
        say(f"{done.heading}.\n{rates}")
        for figures in done.figures:
            print(json.dumps({**figures, "protocol": str(request.protocol), "synthetic": done.synthetic}))
    else:
        print(f"{done.heading}.\n{rates}")
        for figures in done.figures:
            print(f"\n{breakdown_table(figures, at_threshold=bool(by or camera))}")
        if len(done.figures) > 1:
            print(f"\n{comparison_table(done.figures)}")
    job.write_outputs(request, done)


def _ratio(text: str) -> float | None:
    try:
        ratio = None if text == "keep" else float(text)
    except ValueError:
        ratio = math.nan
    if ratio is not None and not 0 < ratio < math.inf:
        raise typer.BadParameter("expected a positive number or keep", param_hint="--aspect")
    return ratio


Figures = Mapping[str, Any]

_SCORES = {
    "log_average_miss_rate": ("log-average miss %", "{:.2f}"),
    "miss_rate_at_0.1_fppi": ("miss % at 0.1", "{:.2f}"),
    "ap50": ("AP50", "{:.3f}"),
}
_ALL = {"frames": ("frames", "{:,}"), "people": ("people", "{:,}"), **_SCORES}
_ALL["candidate_recall"] = ("candidate recall", "{:.3f}")
_AT_THRESHOLD = {"miss_rate": ("missed %", "{:.1f}"), "fppi": ("false alarms", "{:.3f}")}


def breakdown_table(figures: Figures, at_threshold: bool = False) -> str:
    """Sequences, if they were asked for, take the place of data sets."""
    groups = [("all", figures), *figures.get("by_sequence", figures["by_dataset"]).items()]
    groups += [*figures["by_height"].items(), *figures.get("by_distance", {}).items()]
    groups += [*figures.get("by_kind", {}).items(), *figures.get("by_shape", {}).items()]
    further = _AT_THRESHOLD if at_threshold and figures["at_threshold"] else {}
    if further and "by_kind" in figures:
        further = further | {"loosely_found": ("loosely found %", "{:.1f}")}
    rows = [[f"  {group}", *_cells(row, _ALL), *_cells(row["at_threshold"], further)] for group, row in groups]
    lines = [table([[figures["name"], *(title for title, _ in (_ALL | further).values())], *rows])]
    if point := figures["at_threshold"]:
        rates = f"{point['fppi']:.3f} false alarms a frame, {point['miss_rate']:.1f}% missed"
        lines.append(f"  at its default confidence of {point['confidence']:.2f}: {rates}")
    coco = "AP50 {ap50:.3f}, AP50:95 {ap50_95:.3f}".format(**figures["coco"])
    lines.append(f"  as COCO scores it, with boxes as they are and people of all sizes: {coco}")
    if "by_shape" in figures:
        lines.append("  upright, wide and cut: matched with boxes as they are")
    if "loosely_found" in further:
        lines.append("  loosely found: matched, or a box lies 60% inside the label and is 60% as tall")
    return "\n".join(lines)


def comparison_table(everyone: Sequence[Figures]) -> str:
    rows = [["compared", *(title for title, _ in _SCORES.values()), "against the first", "95% interval"]]
    for figures in everyone:
        change = figures["difference"]
        interval = "{:+.2f} to {:+.2f}".format(*change["interval"]) if change and change["interval"] else "-"
        difference = f"{change['log_average_miss_rate']:+.2f}" if change else "-"
        rows.append([f"  {figures['name']}", *_cells(figures, _SCORES), difference, interval])
    return table(rows)


def _cells(figures: Figures, columns: Mapping[str, tuple[str, str]]) -> list[str]:
    return ["-" if figures.get(key) is None else form.format(figures[key]) for key, (_, form) in columns.items()]
