"""The job of `peddet evaluate`: models and stored detections, scored on one labelled set."""

import os
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from peddet.compute.threads import cores, limited
from peddet.detection.detector import Detector
from peddet.errors import PeddetError, UsageError, say, warn
from peddet.evaluation import comparison, labels, mistakes, summary
from peddet.evaluation.curve import Protocol
from peddet.evaluation.labelled import LabelledSet
from peddet.evaluation.summary import Figures, curve_of, require_people
from peddet.files import atomic
from peddet.road.camera import Camera

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
PAGE_SUFFIXES = (".html", ".htm")


@dataclass(frozen=True)
class Request:
    """The fields are the command's options."""

    labels: Path
    protocol: Protocol
    models: Sequence[str] = ()
    detections: Sequence[Path] = ()
    person: Collection[str] = ()
    detections_class: int | None = None
    min_height: float | None = None
    max_candidates: int | None = None
    by: str | None = None
    camera: Path | None = None
    plot: Path | None = None
    reliability: Path | None = None
    mistakes: Path | None = None
    scene: bool = False
    threads: int | None = None


@dataclass(frozen=True, eq=False)
class Evaluation:
    heading: str
    synthetic: bool
    outputs: Sequence[comparison.DetectorOutput]
    figures: Sequence[Figures]  # of each output


def evaluate(request: Request) -> Evaluation:
    """Everything that can be checked is checked before a model runs."""
    protocol, camera = request.protocol, request.camera
    names = request.models or ([] if request.detections else ["accurate"])
    if request.scene and not names:
        raise UsageError("--scene", "has no effect on stored detections", "name a --model, or leave it out")
    _check_suffixes(request)
    truth = _read_truth(request)
    _protect_inputs(request, truth)
    if request.mistakes:
        truth.check_images()
    bands = summary.groups_by_distance(truth.frames, Camera.load(camera), str(camera), protocol) if camera else None
    detectors = [Detector(name, min_height=request.min_height, max_candidates=request.max_candidates) for name in names]
    models = [detector.model for detector in detectors]
    stored = [comparison.from_file(path, truth, request.detections_class) for path in request.detections]
    with limited():
        how = request.threads or cores(), request.scene
        outputs = [comparison.from_model(*named, truth, *how) for named in zip(names, models, strict=True)] + stored

    for note in truth.notes:
        say(f"{request.labels}: {note}")
    for output in outputs:
        sure = mistakes.SURELY_A_PERSON if output.model else mistakes.sure_score(output.frames, protocol)
        if doubt := mistakes.unfinished_notice(truth.frames, output.frames, protocol, sure):
            warn(request.labels, doubt)
            break
    if request.by == "dataset" and not any(frame.dataset for frame in truth.frames):
        say(f"{request.labels}: names no data sets; give each image a `dataset`, or use --by sequence")
    kinds = summary.groups_by_kind(truth.frames, protocol) if request.by == "kind" else None
    if kinds and len(kinds) == 1:
        remedy = "give each label a `kind` attribute, or name several classes with --person"
        say(f"{request.labels}: has one kind of person; {remedy}")
    heading = f"{request.labels.resolve().name}{' (synthetic)' if truth.synthetic else ''}: {protocol}"
    if request.scene:
        heading += ", each sequence's scene learned by the models"
    figures = comparison.compare(outputs, truth, protocol, by=request.by, distance_bands=bands, kinds=kinds)
    return Evaluation(heading, truth.synthetic, outputs, figures)


def write_outputs(request: Request, done: Evaluation) -> None:
    """The plots and the page that were asked for. Only these load matplotlib."""
    if request.plot or request.reliability:
        from peddet.report.evaluation import miss_rate_plot, reliability_plot
        from peddet.report.rendering import save

        curves = [(output.name, curve_of(output.frames, request.protocol)) for output in done.outputs]
        for target, draw in ((request.plot, miss_rate_plot), (request.reliability, reliability_plot)):
            if target:
                with atomic.replacing(target) as file:
                    save(draw(curves, done.heading), file, target.suffix[1:].lower(), dpi=130)
                say(f"wrote {target}")
    if request.mistakes:
        from peddet.report.evaluation import write_page

        with limited():
            write_page(request.mistakes, done.heading, done.outputs, request.protocol)
        say(f"wrote {request.mistakes}")


def _check_suffixes(request: Request) -> None:
    for path in (request.plot, request.reliability):
        if path and path.suffix.lower() not in PLOT_SUFFIXES:
            raise UsageError(path, "unknown kind of plot", "use .png, .svg or .pdf")
    if request.mistakes and request.mistakes.suffix.lower() not in PAGE_SUFFIXES:
        raise UsageError(request.mistakes, "the mistakes are written as a web page", "end its name in .html")


def _read_truth(request: Request) -> LabelledSet:
    try:
        truth = labels.read(request.labels, request.person, only_val=True)
    except PeddetError:
        _refuse_table(request.labels)
        raise
    require_people(truth, request.protocol, "label some, or lower --ignore-under")
    return truth


def _protect_inputs(request: Request, truth: LabelledSet) -> None:
    outputs = [request.plot, request.reliability, request.mistakes]
    inputs = [request.labels, truth.path, request.camera, *map(Path, request.models), *request.detections]
    inputs += [path for frame in truth.frames for path in (frame.path, frame.pixels)]
    atomic.check_outputs(filter(None, outputs), filter(None, inputs))


def _refuse_table(path: Path) -> None:
    from peddet.tables import formats

    suffix = path.suffix.lower()
    if suffix not in formats.SUFFIXES or not os.path.isfile(path):  # noqa: PTH113 - it never raises
        return
    if labels.is_label_file(path) or labels.holds_labels(path):
        return
    remedy = f"score a table's model with `peddet predict MODEL {shlex.quote(str(path))}`"
    if suffix == ".txt":
        remedy += ", or for YOLO labels name their folder"
    elif suffix == ".npz":
        remedy += ", or give a detector with --model"
    raise PeddetError(path, "looks like a table, and `evaluate` takes labelled frames", remedy) from None
