"""The commands on one finished model: `info`, `benchmark`, `export` and `predict`."""

import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from peddet.cli import options
from peddet.cli.console import table
from peddet.errors import UsageError, say
from peddet.files.text import counted

if TYPE_CHECKING:
    from peddet.deploy.onnx_file import Form


def info(
    model: Annotated[str | None, typer.Argument(metavar="[MODEL]", help="A model's name or file.")] = None,
) -> None:
    """Describe a model, or all the shipped ones."""
    from peddet.detection import storage

    print("\n\n".join(map(_describe, [model] if model else storage.SHIPPED)))


def _describe(name: str) -> str:
    from peddet.detection import storage
    from peddet.detection.pipeline import SMALL_FRAME_ROWS
    from peddet.files import modelfile
    from peddet.tables.model import KIND, TableModel

    if modelfile.load(storage.locate(name), None)[0]["kind"] == KIND:
        table = TableModel.load(storage.locate(name))
        about = {"label": table.label, "negative": table.classes[0], "positive": table.classes[1]}
        sizes = {"features": table.used_names, "vectors": len(table.decision.svm.vectors)}
        return "\n".join([name, *_lines({**about, **sizes, **table.card}, "  ")])
    model = storage.load_model(name)
    facts = {
        "file": storage.locate(name),
        "pipeline": model.pipeline.name,
        "looks_for": f"people from {model.pipeline.min_height:g} px",
        "in_small_frames": f"from {model.pipeline.min_height_in(SMALL_FRAME_ROWS - 1):.0f} px",
        "candidates_a_frame": model.pipeline.max_candidates,
        "vectors": len(model.classifier.svm.vectors),
        "default_confidence": f"{model.threshold:.3f}",
        "terms": model.pipeline.provenance.terms_in_words,
        **model.card,
    }
    return "\n".join([name, *_lines(facts, "  ")])


def _lines(facts: Mapping[str, Any], indent: str) -> Iterator[str]:
    for key, value in facts.items():
        label = f"{indent}{key.replace('_', ' ')}:"
        if isinstance(value, Mapping):
            yield label
            yield from _lines(value, indent + "  ")
        else:
            yield f"{label} {', '.join(map(str, value)) if isinstance(value, list) else value}"


def benchmark(
    models: options.Models = None,
    size: Annotated[str, typer.Option(metavar="WxH", help="Resize frames to this size.")] = "640x512",
    source: Annotated[str | None, typer.Option(help="Take frames from here, not from synthetic scenes.")] = None,
    frames: Annotated[int, typer.Option(metavar="N", min=1, help="How many calls to time.")] = 300,
    threads: options.Threads = 1,
    min_height: options.MinHeight = None,
    max_candidates: options.MaxCandidates = None,
    crop: options.Crop = None,
    camera: Annotated[Path | None, typer.Option(metavar="FILE", help="A camera's TOML, to time distances too.")] = None,
) -> None:
    """Time a frame on this machine, stage by stage."""
    import numpy as np

    from peddet.compute.threads import limited
    from peddet.detection import storage
    from peddet.runs.benchmark import frames_to_time, time_stages
    from peddet.sources.heat.pixels import CropError
    from peddet.sources.source import check_size

    width, height = options.frame_size(size)
    check_size("--size", width, height)
    settings = {"min_height": min_height, "max_candidates": max_candidates, "camera": camera}
    detectors = [(name, options.detector(name, crop=crop, **settings)) for name in models or storage.SHIPPED]
    images = frames_to_time(source, (width, height), frames)

    print(f"{frames} frames of {width}x{height} from {source or 'synthetic scenes'}, {counted(threads, 'thread')}")
    for name, detector in detectors:
        try:
            with limited(threads):
                stages = time_stages(detector, images)
        except CropError as error:
            raise UsageError("--crop", str(error), "give x, y, width and height within --size") from None
        rows = [
            [f"  {stage}", *(f"{ms:.2f}" for ms in 1e3 * np.percentile(t, (50, 99)))] for stage, t in stages.items()
        ]
        print(f"\n{table([[name, 'median ms', '99th percentile'], *rows])}")
        print(f"  {1 / np.median(stages['whole call']):.0f} frames a second")


def export(
    size: Annotated[str, typer.Option(metavar="WxH", help="The size of the frames that the graph will take.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The .onnx file to write.")],
    named: Annotated[str | None, typer.Argument(metavar="[MODEL]", help="The same as --model.")] = None,
    model: options.Model = "accurate",
    portable: Annotated[
        bool, typer.Option("--portable", help="A static graph in floats, for OpenVINO, OpenCV and accelerators.")
    ] = False,
    yolo: Annotated[
        bool, typer.Option("--yolo", help="The portable graph with ultralytics' input, output and metadata.")
    ] = False,
    max_candidates: options.MaxCandidates = None,
) -> None:
    """Write the whole detector as one ONNX graph.

    It goes from a raw frame to the final boxes, and runs without Python or peddet.
    """
    from peddet.runs import export as job

    if named and model not in (named, "accurate"):
        raise typer.BadParameter(f"the model is already named as {named}", param_hint="--model")
    width, height = options.frame_size(size)
    form: Form = "portable" if portable else "plain"
    if yolo:
        form = "yolo"
    exported = job.export(named or model, width, height, output, form, max_candidates)
    agreement = exported.agreement
    print(f"wrote {output}: {exported.signature}")
    print(f"it reports at most {exported.most_people} people in a frame; --max-candidates changes that")
    checked = f"on {job.CHECKED_FRAMES} synthetic frames"
    if agreement.expected or agreement.extra:
        given = f"{agreement.matched} of the library's {counted(agreement.expected, 'box', 'boxes')}"
        print(f"{checked}, the graph gives {given}, and {counted(agreement.extra, 'other')}")
    else:
        print(f"{checked}, neither the graph nor the library finds anyone, so no boxes were compared")
    graph_ms, library_ms = 1e3 * exported.graph_seconds, 1e3 * exported.library_seconds
    print(f"a frame takes {graph_ms:.1f} ms in the graph and {library_ms:.1f} ms in the library, on one thread")
    print(f"terms: {exported.terms}")


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model from a run on a table.")],
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="CSV, .npz or LIBSVM, with or without labels.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="CSV", help="Write here, not to standard output.")
    ] = None,
) -> None:
    """Classify the rows of a table."""
    from peddet.files import atomic, delimited
    from peddet.runs import predict as job
    from peddet.tables.model import TableModel

    atomic.check_outputs([output] if output and str(output) != "-" else [], [model, table])
    made = job.predict(TableModel.load(model), table)
    rows = zip(made.rows.tolist(), made.classes.tolist(), made.scores.tolist(), strict=True)
    text = delimited.as_text([("row", "prediction", "score"), *rows])
    if output and str(output) != "-":
        atomic.write(output, text)
        say(f"wrote {output}")
    else:
        sys.stdout.buffer.write(text.encode())
    if len(made.right):
        say(f"{1 - made.right.mean():.1%} of {counted(len(made.right), 'labelled row')} are misclassified")
