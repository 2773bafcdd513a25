"""The commands that watch footage: `detect`, `review`, `ros` and `calibrate`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from peddet.cli import options
from peddet.cli.console import about_detecting
from peddet.errors import say
from peddet.files.text import counted

_SOURCE_HELP = "Videos, images, ROS bags, folders or globs; or one camera number, device, stream or - for a pipe."
_OUTPUT_HELP = (
    "Write this and nothing else: .jsonl, .csv, .json (COCO results), .txt (MOTChallenge), .mcap (ROS 2), "
    ".mp4, an image, a folder/ of stills, or - for JSON Lines on standard output. May be repeated."
)


def detect(
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE...", help=_SOURCE_HELP)],
    output: Annotated[list[str] | None, typer.Option("--output", "-o", metavar="OUT", help=_OUTPUT_HELP)] = None,
    model: options.Model = "accurate",
    confidence: options.Confidence = None,
    min_height: options.MinHeight = None,
    max_candidates: options.MaxCandidates = None,
    threads: options.FrameThreads = None,
    track: Annotated[bool, typer.Option("--track", help="Follow people over frames, and give them ids.")] = False,
    palette: options.Palette = None,
    crop: options.Crop = None,
    exclude: options.Exclude = None,
    rotate: options.Rotate = None,
    no_scene: options.NoScene = False,
    topic: options.Topic = None,
    camera: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A camera's TOML file, which adds distances.")
    ] = None,
    warn: options.Warn = False,
    speed: options.Speed = None,
    motion: Annotated[
        str | None, typer.Option(metavar="LOG.csv|TOPIC", help="The vehicle's speed and yaw rate over time.")
    ] = None,
    fps: options.Fps = None,
    start: options.Start = None,
    end: options.End = None,
    events: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="List each warning and fault here.")] = None,
    warn_time: options.WarnTime = None,
    vehicle_width: options.VehicleWidth = None,
    candidates: Annotated[bool, typer.Option("--candidates", help="Also draw the candidate regions.")] = False,
    mcap_pictures: Annotated[
        bool, typer.Option("--mcap-pictures", help="Put the annotated pictures into an .mcap output too.")
    ] = False,
    show: Annotated[bool, typer.Option("--show", help="Also show the frames in a window.")] = False,
    give_up: Annotated[
        float,
        typer.Option(
            metavar="SECONDS", min=0.1, callback=options.finite, help="Stop after this long without a live frame."
        ),
    ] = 30,
) -> None:
    """Find people in videos, images and live streams.

    Without -o, NAME.peddet.mp4 (or annotated stills) and NAME.peddet.jsonl go into the current folder.
    """
    # OpenBLAS starts a thread for each core when it is imported, and they spin before any limit can reach them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from peddet.detection import storage
    from peddet.runs import detect as job
    from peddet.streaming.events import Tally
    from peddet.streaming.steps import Settings

    vehicle = {"speed": speed, "warn_time": warn_time, "vehicle_width": vehicle_width}
    settings = Settings.from_flags(track=track, warn=warn, has_camera=camera is not None, **vehicle)
    limits = {"confidence": confidence, "min_height": min_height, "max_candidates": max_candidates}
    detector = options.detector(
        model, crop=crop, exclude=exclude, rotate=rotate, camera=camera, palette=palette, **limits
    )
    asked = job.Options(
        outputs=output or (),
        other_inputs=[path for path in (storage.locate(model), camera, motion and Path(motion).expanduser()) if path],
        stream=replace(settings, scene=not no_scene, motion=motion, fps=fps, reports_seconds=events is not None),
        draw_candidates=candidates,
        show=show,
        threads=threads,
        patience=give_up,
        topic=topic,
        events=events.expanduser() if events else None,
        excerpt=options.excerpt(start, end, fps),
        pictures_in_bags=mcap_pictures,
    )
    tally = Tally()
    job.detect(detector, sources, asked, tally)
    if tally.frames:
        say(about_detecting(tally))
    raise typer.Exit(tally.status)


def review(
    drives: Annotated[list[str], typer.Argument(metavar="DRIVE...", help="Videos, ROS bags, and folders of them.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="A new folder, or a review to add to.")
    ] = Path("review"),
    camera: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A camera's TOML file. Without it, each person is an event.")
    ] = None,
    warn: Annotated[bool, typer.Option("--warn", hidden=True)] = False,  # as for detect, though a camera implies it
    warn_time: options.WarnTime = None,
    vehicle_width: options.VehicleWidth = None,
    speed: options.Speed = None,
    motion: Annotated[
        str | None,
        typer.Option(metavar="LOG.csv|TOPIC", help="In place of drive.csv beside drive.mp4, or a bag's own."),
    ] = None,
    model: options.Model = "accurate",
    confidence: options.Confidence = None,
    min_height: options.MinHeight = None,
    max_candidates: options.MaxCandidates = None,
    palette: options.Palette = None,
    crop: options.Crop = None,
    exclude: options.Exclude = None,
    rotate: options.Rotate = None,
    no_scene: options.NoScene = False,
    topic: options.Topic = None,
    fps: options.Fps = None,
    start: options.Start = None,
    end: options.End = None,
    threads: options.FrameThreads = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, whose workers share this disk.")
    ] = None,
) -> None:
    """Turn many drives into one page of warnings, near misses and faults, each with a clip.

    The folder keeps what the model saw, so another --warn-time, camera or log needs no new search.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # before numpy is imported, as in detect
    from peddet.detection import storage
    from peddet.road.camera import named_camera
    from peddet.runs import review as job
    from peddet.runs.review_drive import Method
    from peddet.streaming.steps import Settings

    vehicle = {"speed": speed, "warn_time": warn_time, "vehicle_width": vehicle_width}
    wants_warnings = warn or camera is not None
    settings = Settings.from_flags(track=True, warn=wants_warnings, has_camera=camera is not None, **vehicle)
    settings = replace(settings, scene=not no_scene, motion=motion, fps=fps, reports_seconds=True)
    search: dict[str, Any] = {"confidence": confidence, "min_height": min_height, "max_candidates": max_candidates}
    search |= {"palette": palette, "crop": crop, "exclude": exclude or None, "rotate": rotate}
    detector, excerpt = options.detector(model, **search), options.excerpt(start, end, fps)
    key = job.search_key(storage.locate(model), **search, topic=topic, excerpt=excerpt and (start, end, fps))
    method = Method(detector, excerpt, key, settings, *named_camera(camera))
    reviewed = job.review(drives, job.Options(output, method, model, topic, threads, scheduler))
    if reviewed.drives:
        say(job.describe(reviewed, output, wants_warnings))
    raise typer.Exit(reviewed.status)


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
    rotate: options.Rotate = None,
    no_scene: options.NoScene = False,
    camera: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A camera's TOML. A published CameraInfo replaces its lens.")
    ] = None,
    warn: options.Warn = False,
    speed: options.Speed = None,
    warn_time: options.WarnTime = None,
    vehicle_width: options.VehicleWidth = None,
    candidates: Annotated[bool, typer.Option("--candidates", help="Also draw the candidate regions.")] = False,
) -> None:
    """Run as a ROS 2 node.

    It publishes /peddet/detections, /peddet/image, /diagnostics and, with --warn, /peddet/warning and /peddet/status.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", str(threads))  # before numpy is imported, as in detect
    from peddet.deploy.ros_node import Options, serve_until_stopped
    from peddet.streaming.events import Tally
    from peddet.streaming.steps import Settings

    vehicle = {"speed": speed, "warn_time": warn_time, "vehicle_width": vehicle_width}
    settings = Settings.from_flags(track=track, warn=warn, has_camera=camera is not None, **vehicle)
    limits = {"confidence": confidence, "min_height": min_height, "max_candidates": max_candidates}
    detector = options.detector(
        model, crop=crop, exclude=exclude, rotate=rotate, camera=camera, palette=palette, **limits
    )
    tally = Tally()
    asked = Options(topic, replace(settings, scene=not no_scene), candidates, ros_arguments or ())
    serve_until_stopped(detector, asked, threads, tally)
    say(f"{counted(tally.frames, 'frame')}, {counted(tally.boxes, 'detection')}")
    raise typer.Exit(tally.status)


def calibrate(
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE...", help="A drive past people, near and far.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The camera's TOML file to write.")],
    intrinsics: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The lens's calibration from ROS or OpenCV.")
    ] = None,
    focal_length: Annotated[
        float | None, typer.Option(metavar="PX", help="The focal length, without --intrinsics.")
    ] = None,
    field_of_view: Annotated[
        float | None, typer.Option(metavar="DEG", help="The horizontal angle of view, without --intrinsics.")
    ] = None,
    height: Annotated[
        float | None, typer.Option(metavar="M", help="The camera's height above the road, if you know it.")
    ] = None,
    model: options.Model = "accurate",
    palette: options.Palette = None,
    crop: options.Crop = None,
    exclude: options.Exclude = None,
    rotate: options.Rotate = None,
    threads: options.FrameThreads = None,
    topic: options.Topic = None,
) -> None:
    """Estimate a camera's pitch and height from people, and write its file.

    A picture with the horizon and distance marks is written beside it, as a PNG of the same name if that is free.
    """
    from peddet.detection import storage
    from peddet.runs import calibrate as job
    from peddet.streaming.events import Tally

    lens = (intrinsics, focal_length, field_of_view)
    request = job.Request(output, *lens, height, [storage.locate(model)], topic, threads)
    tally = Tally()
    detector = options.detector(model, palette=palette, crop=crop, exclude=exclude, rotate=rotate)
    found = job.calibrate(detector, sources, request, tally)
    if found is not None:
        print(job.describe(found))
        say(f"wrote {output}\nwrote {request.picture}; look at it to check the horizon")
    raise typer.Exit(tally.status)
