"""`peddet evaluate`"""

import json
import math
from pathlib import Path
from typing import Annotated, Literal

import typer

from peddet.cli import options, score_tables
from peddet.cli.console import say

_DETECTIONS_HELP = "COCO results, a folder of YOLO text with confidences, or peddet's .jsonl. May be repeated."


def evaluate(
    labels: Annotated[Path, typer.Argument(metavar="LABELS", help="COCO, YOLO, VOC or KAIST: a file or a folder.")],
    models: options.Models = None,
    detections: Annotated[list[Path] | None, typer.Option(metavar="PATH", help=_DETECTIONS_HELP)] = None,
    person: options.Person = None,
    detections_class: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="The number that --detections give to people.")
    ] = None,
    ignore_under: Annotated[
        float, typer.Option(metavar="PX", min=0, callback=options.finite, help="Smaller people do not count.")
    ] = 30,
    aspect: Annotated[str, typer.Option(metavar="RATIO|keep", help="Set box widths to this x height.")] = "0.41",
    min_height: options.MinHeight = None,
    max_candidates: options.MaxCandidates = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the curves: .png, .svg or .pdf.")] = None,
    reliability: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw how often each confidence is right.")
    ] = None,
    mistakes: Annotated[
        Path | None, typer.Option(metavar="PAGE.html", help="Write a page of misses and false alarms, with causes.")
    ] = None,
    by: Annotated[
        Literal["dataset", "sequence", "kind"] | None, typer.Option(help="Give each its figures, at the threshold too.")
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
    from peddet.evaluation.matching import Protocol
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
    done = job.evaluate(request, say)
    rates = "Miss rates: the geometric mean over 0.01 to 1 false alarms a frame, and the one at 0.1."
    if as_json:  # standard output holds nothing else
        say(f"{done.heading}.\n{rates}")
        for figures in done.figures:
            print(json.dumps({**figures, "protocol": str(request.protocol), "synthetic": done.synthetic}))
    else:
        print(f"{done.heading}.\n{rates}")
        for figures in done.figures:
            print(f"\n{score_tables.breakdown(figures, at_threshold=bool(by or camera))}")
        if len(done.figures) > 1:
            print(f"\n{score_tables.comparison(done.figures)}")
    job.write_outputs(request, done, say)


def _ratio(text: str) -> float | None:
    try:
        ratio = None if text == "keep" else float(text)
    except ValueError:
        ratio = math.nan
    if ratio is not None and not 0 < ratio < math.inf:
        raise typer.BadParameter("expected a positive number or keep", param_hint="--aspect")
    return ratio
