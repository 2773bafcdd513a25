"""Options that several commands share."""

import math
import re
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from peddet.errors import UsageError

if TYPE_CHECKING:
    from peddet.detection.detector import Detector
    from peddet.sources.source import Excerpt


def finite(value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise typer.BadParameter("must be a finite number")
    return value


def frame_size(size: str) -> tuple[int, int]:
    sides = re.fullmatch(r"([1-9]\d{0,5})[xX]([1-9]\d{0,5})", size)
    if not sides:
        raise typer.BadParameter("expected a width and height such as 640x512", param_hint="--size")
    return int(sides[1]), int(sides[2])


def _region(text: str, option: str) -> tuple[int, ...]:
    if not re.fullmatch(r"(\s*\d{1,9}\s*,){3}\s*\d{1,9}\s*", text):
        raise typer.BadParameter("expected X,Y,W,H in pixels, such as 0,0,640,512", param_hint=option)
    return tuple(map(int, text.split(",")))


def detector(model: str, *, crop: str | None = None, **settings: Any) -> "Detector":
    from peddet.detection.detector import Detector

    if crop is not None:
        settings["crop"] = _region(crop, "--crop")
    settings["exclude"] = [_region(region, "--exclude") for region in settings.get("exclude") or ()]
    try:
        return Detector(model, **settings)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def excerpt(start: float | None, end: float | None, fps: float | None) -> "Excerpt | None":
    from peddet.sources.source import Excerpt

    if end is not None and end <= (start or 0):
        raise UsageError("--end", "is not after --start", "give both in seconds from the first frame")
    return Excerpt([(start or -math.inf, end or math.inf)], fps) if start or end else None


_PALETTES = "white-hot, black-hot, ironbow, rainbow, jet, turbo, inferno, magma, plasma, viridis or hot."

Model = Annotated[str, typer.Option("--model", "-m", metavar="NAME|FILE", help="accurate, classic, paper or a file.")]
Confidence = Annotated[
    float | None, typer.Option(metavar="P", min=0, max=1, callback=finite, help="Report boxes from this confidence up.")
]
Palette = Annotated[str | None, typer.Option(metavar="NAME", help=_PALETTES)]
Crop = Annotated[str | None, typer.Option(metavar="X,Y,W,H", help="Use only this part of each frame.")]
Rotate = Annotated[
    int | None,
    typer.Option(metavar="0|90|180|270", help="Turn the picture clockwise for the search (default as noticed)."),
]
Exclude = Annotated[
    list[str] | None,
    typer.Option(metavar="X,Y,W,H", help="Report nobody in this region, such as a bonnet. May be repeated."),
]
NoScene = Annotated[bool, typer.Option("--no-scene", help="Judge each frame alone, and do not learn the ground.")]
FrameThreads = Annotated[
    int | None,
    typer.Option(metavar="N", min=1, max=256, help="Search N frames of a recording at once (default one a core)."),
]
Topic = Annotated[str | None, typer.Option(metavar="NAME", help="The image topic of a ROS bag that has several.")]
Person = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="The name of the person class. May be repeated.")
]
Models = Annotated[
    list[str] | None,
    typer.Option(
        "--model", "-m", metavar="NAME|FILE", help="accurate, classic, paper or a model file. May be repeated."
    ),
]
MinHeight = Annotated[
    float | None,
    typer.Option(metavar="PX", min=12, max=10_000, callback=finite, help="The height of the smallest people to find."),
]
MaxCandidates = Annotated[
    int | None, typer.Option(metavar="N", min=1, max=10_000, help="How many regions of a frame the SVM judges.")
]
Warn = Annotated[
    bool, typer.Option("--warn", help="Warn of people in the vehicle's path. Needs --camera, and implies --track.")
]
Speed = Annotated[
    float | None, typer.Option(metavar="M/S", min=0, max=150, callback=finite, help="The vehicle's steady speed.")
]
WarnTime = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS", min=0.1, max=10, callback=finite, help="How long before a collision to warn (default 2)."
    ),
]
VehicleWidth = Annotated[
    float | None, typer.Option(metavar="M", min=0.1, max=10, callback=finite, help="The vehicle's width (default 1.8).")
]
Fps = Annotated[
    float | None,
    typer.Option(
        metavar="N", min=0.01, max=1000, callback=finite, help="Frames a second, in place of the stated rate."
    ),
]
Start = Annotated[
    float | None, typer.Option(metavar="SECONDS", min=0, callback=finite, help="Begin this long after the first frame.")
]
End = Annotated[
    float | None, typer.Option(metavar="SECONDS", min=0, callback=finite, help="Stop this long after the first frame.")
]
Threads = Annotated[int, typer.Option(metavar="N", min=1, max=256, help="Threads for OpenCV and BLAS.")]
Choose = Annotated[
    Literal["best", "t-rm", "t-dm", "knee"] | None,
    typer.Option(help="Which member to take: the most accurate, the least radius-margin bound, or the knee."),
]
Vectors = Annotated[
    int | None,
    typer.Option(metavar="N", min=1, max=4000, help="Refit the member on all rows, then compress it to N vectors."),
]
FalseAlarms = Annotated[
    float | None,
    typer.Option(metavar="RATE", min=0, callback=finite, help="Set the threshold to this many false alarms a frame."),
]
