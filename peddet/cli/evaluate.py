"""`peddet evaluate`"""

import json
import math
from pathlib import Path
from typing import Annotated, Literal

import typer

from peddet import atomic
from peddet.cli import options, score_tables
from peddet.cli.console import say

_DETECTIONS_HELP = "COCO results, a folder of YOLO text with confidences, or peddet's .jsonl. May be repeated."


def evaluate(
    labels: Annotated[Path, typer.Argument(metavar="LABELS", help="COCO, YOLO or Pascal VOC: a file or a folder.")],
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
        Literal["dataset", "sequence"] | None, typer.Option(help="Give the figures of each, at the threshold too.")
    ] = None,
    camera: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A camera's TOML file, for the miss rate by distance.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON line for each detector.")] = False,
) -> None:
    """Score and compare models or other detectors' results on labelled frames."""
    from peddet.compute.threads import limited
    from peddet.detector import finder_of
    from peddet.evaluation import comparison, distances
    from peddet.evaluation.matching import Protocol
    from peddet.evaluation.summary import curve_of
    from peddet.road.camera import Camera
    from peddet.runs import evaluating

    protocol = Protocol(ignore_under, aspect=_ratio(aspect))
    plots = [path for path in (plot, reliability) if path]
    evaluating.check_outputs(plots, mistakes)
    truth = evaluating.read_truth(labels, person or (), protocol)
    names = models or ([] if detections else ["accurate"])
    inputs = [labels, *map(Path, names), *(detections or ()), *([camera] if camera else ())]
    evaluating.protect_inputs([*plots, *([mistakes] if mistakes else ())], truth, inputs)
    if mistakes:
        truth.check_images()
    bands = distances.bands(truth.frames, Camera.load(camera), str(camera), protocol) if camera else None
    detectors = [options.detector(name, min_height=min_height, max_candidates=max_candidates) for name in names]
    stored = [comparison.from_file(path, truth, detections_class) for path in detections or ()]
    with limited():
        outputs = [
            comparison.from_model(name, finder_of(one).model, truth) for name, one in zip(names, detectors, strict=True)
        ]
    outputs += stored

    for note in truth.notes:
        say(f"{labels}: {note}")
    if by == "dataset" and not any(frame.dataset for frame in truth.frames):
        say(f"{labels}: names no data sets; give each image a `dataset`, or use --by sequence")
    heading = f"{labels.resolve().name}{' (synthetic)' if truth.synthetic else ''}: {protocol}"
    rates = "Miss rates: the geometric mean over 0.01 to 1 false alarms a frame, and the one at 0.1."
    if as_json:  # standard output holds nothing else
        say(f"{heading}.\n{rates}")
    else:
        print(f"{heading}.\n{rates}")
    scored = comparison.compare(outputs, truth, protocol, by_sequence=by == "sequence", distance_bands=bands)
    for figures in scored:
        line = {**figures, "protocol": str(protocol), "synthetic": truth.synthetic}
        print(json.dumps(line) if as_json else f"\n{score_tables.breakdown(figures, at_threshold=bool(by or camera))}")
    if len(scored) > 1 and not as_json:
        print(f"\n{score_tables.comparison(scored)}")
    if plots:
        from peddet.report.miss_rate import miss_rate_plot
        from peddet.report.reliability import reliability_plot

        curves = [(output.name, curve_of(output.frames, protocol)) for output in outputs]
        for target, draw in ((plot, miss_rate_plot), (reliability, reliability_plot)):
            if target:
                with atomic.replacing(target) as file:
                    draw(curves, heading).savefig(file, format=target.suffix[1:].lower(), dpi=130)
                say(f"wrote {target}")
    if mistakes:
        from peddet.report.mistakes import write_page

        with limited():
            write_page(mistakes, heading, outputs, protocol)
        say(f"wrote {mistakes}")


def _ratio(text: str) -> float | None:
    try:
        ratio = None if text == "keep" else float(text)
    except ValueError:
        ratio = math.nan
    if ratio is not None and not 0 < ratio < math.inf:
        raise typer.BadParameter("expected a positive number or keep", param_hint="--aspect")
    return ratio
