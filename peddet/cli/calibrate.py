"""`peddet calibrate`"""

from pathlib import Path
from typing import Annotated

import typer

from peddet.cli import options
from peddet.cli.console import complain, say


def calibrate(
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE...", help="A drive past people, near and far.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The camera's TOML file to write.")],
    intrinsics: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The lens's calibration from ROS or OpenCV.")
    ] = None,
    focal_length: Annotated[float | None, typer.Option(metavar="PX", help="Or the focal length.")] = None,
    field_of_view: Annotated[
        float | None, typer.Option(metavar="DEG", help="Or the angle across the frame's width.")
    ] = None,
    height: Annotated[
        float | None, typer.Option(metavar="M", help="The camera's height above the road, if you know it.")
    ] = None,
    model: options.Model = "accurate",
    palette: options.Palette = None,
    crop: options.Crop = None,
    exclude: options.Exclude = None,
    threads: options.FrameThreads = None,
    topic: options.Topic = None,
) -> None:
    """Estimate a camera's pitch and height from people, and write its file.

    A picture with the horizon and distance marks is written beside it, as a PNG of the same name if that is free.
    """
    from peddet.detection import storage
    from peddet.runs import calibrate as job
    from peddet.streaming.tally import Tally

    lens = (intrinsics, focal_length, field_of_view)
    request = job.Request(output, *lens, height, [storage.locate(model)], topic, threads)
    tally = Tally(complain)
    found = job.calibrate(options.detector(model, palette=palette, crop=crop, exclude=exclude), sources, request, tally)
    if found is not None:
        print(job.describe(found))
        say(f"wrote {output}\nwrote {request.picture}; look at it to check the horizon")
    raise typer.Exit(tally.status)
