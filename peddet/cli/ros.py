"""`peddet ros`"""

import os
from pathlib import Path
from typing import Annotated

import typer

from peddet.cli import options
from peddet.cli.console import complain, counted, say


def with_ros_arguments_last(arguments: list[str]) -> list[str]:
    """Moves behind a -- what stands between --ros-args and the next --. A launch file always appends that flag."""
    own: list[str] = []
    for_ros: list[str] = []
    taker = own
    for argument in arguments:
        if argument == "--":
            taker = own
            continue
        if argument == "--ros-args":
            taker = for_ros
        taker.append(argument)
    return [*own, "--", *for_ros]


def ros(
    ros_arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[--ros-args ...]", help="ROS's own arguments.")
    ] = None,
    topic: Annotated[str, typer.Option(metavar="NAME", help="The camera's image topic.")] = "image_raw",
    model: options.Model = "accurate",
    confidence: options.Confidence = None,
    min_height: options.MinHeight = None,
    max_candidates: options.MaxCandidates = None,
    threads: options.Threads = 1,
    track: Annotated[bool, typer.Option("--track", help="Follow people over frames, and give them ids.")] = False,
    palette: options.Palette = None,
    crop: options.Crop = None,
    exclude: options.Exclude = None,
    no_scene: options.NoScene = False,
    camera: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A camera's TOML. A published CameraInfo replaces its lens.")
    ] = None,
    warn: options.Warn = False,
    speed: options.Speed = None,
    warn_time: options.WarnTime = None,
    vehicle_width: options.VehicleWidth = None,
    candidates: Annotated[bool, typer.Option("--candidates", help="Draw segmentation beside detections.")] = False,
) -> None:
    """Run as a ROS 2 node.

    It publishes /peddet/detections, /peddet/image, /diagnostics and, with --warn, /peddet/warning.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", str(threads))  # before numpy is imported, as in detect
    from peddet.deploy.ros_node import Options
    from peddet.runs import ros as job
    from peddet.streaming.following import Tracking
    from peddet.streaming.tally import Tally

    vehicle = {"speed": speed, "warn_time": warn_time, "vehicle_width": vehicle_width}
    tracking = Tracking.from_flags(track=track, warn=warn, has_camera=camera is not None, **vehicle)
    limits = {"confidence": confidence, "min_height": min_height, "max_candidates": max_candidates}
    detector = options.detector(model, crop=crop, exclude=exclude, camera=camera, palette=palette, **limits)
    tally = Tally(complain)
    job.serve(detector, Options(topic, tracking, candidates, ros_arguments or (), scene=not no_scene), threads, tally)
    say(f"{counted(tally.frames, 'frame')}, {counted(tally.boxes, 'detection')}")
    raise typer.Exit(tally.status)
