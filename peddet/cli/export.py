"""`peddet export`"""

from pathlib import Path
from typing import Annotated

import typer

from peddet.cli import options
from peddet.cli.console import counted


def export(
    size: Annotated[str, typer.Option(metavar="WxH", help="The size of the frames that the graph will take.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The .onnx file to write.")],
    model: Annotated[str, typer.Argument(metavar="[MODEL]", help="accurate, classic, paper or a file.")] = "accurate",
) -> None:
    """Write the whole detector as one ONNX graph.

    It goes from a raw frame to the final boxes, and runs without Python or peddet.
    """
    from peddet.runs import export as job

    width, height = options.frame_size(size)
    exported = job.export(model, width, height, output)
    agreement = exported.agreement
    print(f"wrote {output}: frame (1, 1, {height}, {width}) to detections ({exported.rows}, 5)")
    checked = f"on {job.CHECKED_FRAMES} synthetic frames"
    if agreement.expected or agreement.extra:
        given = f"{agreement.matched} of the library's {counted(agreement.expected, 'box', 'boxes')}"
        print(f"{checked}, the graph gives {given}, and {counted(agreement.extra, 'other')}")
    else:
        print(f"{checked}, neither the graph nor the library finds anyone, so no boxes were compared")
    graph_ms, library_ms = 1e3 * exported.graph_seconds, 1e3 * exported.library_seconds
    print(f"a frame takes {graph_ms:.1f} ms in the graph and {library_ms:.1f} ms in the library, on one thread")
    print(f"terms: {exported.terms}")
