"""`peddet evaluate`"""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from tqdm import tqdm

from peddet import atomic
from peddet.cli import options
from peddet.cli.console import say, table
from peddet.errors import UsageError

if TYPE_CHECKING:
    from peddet.datasets.labelled import LabelledSet
    from peddet.detection.detector import Detector
    from peddet.evaluation.summary import Attempt

_COLUMNS = {
    "frames": ("frames", "{:,}"),
    "people": ("people", "{:,}"),
    "log_average_miss_rate": ("log-average miss %", "{:.2f}"),
    "miss_rate_at_0.1_fppi": ("miss % at 0.1", "{:.2f}"),
    "ap50": ("AP50", "{:.3f}"),
    "candidate_recall": ("candidate recall", "{:.3f}"),
}


def evaluate(
    labels: Annotated[Path, typer.Argument(metavar="LABELS", help="A COCO label file.")],
    models: options.Models = None,
    detections: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="COCO results to score. May be repeated.")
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
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON line for each detector.")] = False,
) -> None:
    """Score models or other detectors' results against labelled frames."""
    from peddet.datasets import coco
    from peddet.detection.detector import Detector
    from peddet.evaluation.matching import Protocol
    from peddet.evaluation.summary import Attempt, curve_of, require_people, summarise

    protocol = Protocol(ignore_under, aspect=_ratio(aspect))
    plots = [path for path in (plot, reliability) if path]
    for path in plots:
        if path.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise UsageError(path, "unknown kind of plot", "use .png, .svg or .pdf")
    truth = coco.read_labels(labels)
    require_people(truth, protocol, "label some, or lower --ignore-under")
    atomic.refuse_overwriting(plots, [labels, *(frame.path for frame in truth.frames)])
    names = models or ([] if detections else ["default"])
    detectors = [Detector(name, 0, min_height, max_candidates=max_candidates) for name in names]
    thresholds = {name: Detector(name).confidence for name in names}
    stored = [
        (
            str(path),
            [Attempt(frame, *found) for frame, found in zip(truth.frames, coco.read_results(path, truth), strict=True)],
        )
        for path in detections or ()
    ]
    entrants = [(name, _attempts(name, detector, truth)) for name, detector in zip(names, detectors, strict=True)]
    entrants += stored

    heading = f"{labels.name}{' (synthetic)' if truth.synthetic else ''}: {protocol}"
    rates = "Miss rates: the geometric mean over 0.01 to 1 false alarms a frame, and the one at 0.1."
    (say if as_json else print)(f"{heading}.\n{rates}")
    for name, attempts in entrants:
        figures = summarise(attempts, protocol, thresholds.get(name))
        line = {"name": name, "protocol": str(protocol), "synthetic": truth.synthetic, **figures}
        print(json.dumps(line) if as_json else f"\n{_table(name, figures)}")
    if plots:
        from peddet.report.miss_rate import miss_rate_plot
        from peddet.report.reliability import reliability_plot

        curves = [(name, curve_of(attempts, protocol)) for name, attempts in entrants]
        for target, draw in ((plot, miss_rate_plot), (reliability, reliability_plot)):
            if target:
                with atomic.replacing(target) as file:
                    draw(curves, heading).savefig(file, format=target.suffix[1:].lower(), dpi=130)
                say(f"wrote {target}")


def _ratio(text: str) -> float | None:
    try:
        ratio = None if text == "keep" else float(text)
    except ValueError:
        ratio = math.nan
    if ratio is not None and not 0 < ratio < math.inf:
        raise typer.BadParameter("expected a positive number or keep", param_hint="--aspect")
    return ratio


def _attempts(name: str, detector: "Detector", truth: "LabelledSet") -> list["Attempt"]:
    from peddet.evaluation.summary import Attempt
    from peddet.threads import limited

    truth.check_images()
    attempts = []
    with limited():
        for frame in tqdm(truth.frames, name, unit="frame", leave=False, disable=None):
            found, candidates = detector.with_candidates(frame.read())
            attempts.append(Attempt(frame, found.xyxy, found.confidence, candidates))
    return attempts


def _table(name: str, figures: dict[str, Any]) -> str:
    groups = [("all", figures), *figures["by_dataset"].items(), *figures["by_height"].items()]
    rows = [
        [f"  {group}", *("-" if row[key] is None else form.format(row[key]) for key, (_, form) in _COLUMNS.items())]
        for group, row in groups
    ]
    lines = [table([[name, *(title for title, _ in _COLUMNS.values())], *rows])]
    if point := figures["at_threshold"]:
        rates = f"{point['fppi']:.3f} false alarms a frame, {point['miss_rate']:.1f}% missed"
        lines.append(f"  at its default confidence of {point['confidence']:.2f}: {rates}")
    return "\n".join(lines)
