"""`peddet benchmark`"""

from pathlib import Path
from typing import Annotated

import typer

from peddet.cli import options
from peddet.cli.console import counted, table
from peddet.errors import UsageError


def benchmark(
    models: options.Models = None,
    size: Annotated[str, typer.Option(metavar="WxH", help="Frames are resized to this.")] = "640x512",
    source: Annotated[str | None, typer.Option(help="Take frames from here, not from synthetic scenes.")] = None,
    frames: Annotated[int, typer.Option(metavar="N", min=1, help="How many calls to time.")] = 300,
    threads: options.Threads = 1,
    min_height: options.MinHeight = None,
    max_candidates: options.MaxCandidates = None,
    crop: options.Crop = None,
    camera: Annotated[Path | None, typer.Option(metavar="FILE", help="A camera's TOML: search only the road.")] = None,
) -> None:
    """Time a frame on this machine, stage by stage."""
    import numpy as np

    from peddet.compute.threads import limited
    from peddet.detection import storage
    from peddet.heat.pixels import CropError
    from peddet.runs.benchmark import frames_to_time, time_stages
    from peddet.sources.frame import check_size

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
