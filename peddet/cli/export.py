"""`peddet export`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from peddet.cli import options
from peddet.cli.console import counted

if TYPE_CHECKING:
    from peddet.deploy.onnx_file import Form


def export(
    size: Annotated[str, typer.Option(metavar="WxH", help="The size of the frames that the graph will take.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The .onnx file to write.")],
    model: Annotated[str, typer.Argument(metavar="[MODEL]", help="accurate, classic, paper or a file.")] = "accurate",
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

    width, height = options.frame_size(size)
    form: Form = "portable" if portable else "plain"
    if yolo:
        form = "yolo"
    exported = job.export(model, width, height, output, form, max_candidates)
    agreement = exported.agreement
    print(f"wrote {output}: {exported.signature}")
    checked = f"on {job.CHECKED_FRAMES} synthetic frames"
    if agreement.expected or agreement.extra:
        given = f"{agreement.matched} of the library's {counted(agreement.expected, 'box', 'boxes')}"
        print(f"{checked}, the graph gives {given}, and {counted(agreement.extra, 'other')}")
    else:
        print(f"{checked}, neither the graph nor the library finds anyone, so no boxes were compared")
    graph_ms, library_ms = 1e3 * exported.graph_seconds, 1e3 * exported.library_seconds
    print(f"a frame takes {graph_ms:.1f} ms in the graph and {library_ms:.1f} ms in the library, on one thread")
    print(f"terms: {exported.terms}")
