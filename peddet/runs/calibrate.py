"""The job of `peddet calibrate`: from a drive past people to a camera's file."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, PngImagePlugin
from tqdm import tqdm

from peddet import boxes
from peddet.compute.threads import cores, limited
from peddet.detection.detections import upright_boxes
from peddet.detection.detector import Detector
from peddet.errors import PeddetError, UsageError, warn
from peddet.files import atomic
from peddet.output import drawing
from peddet.road import calibration
from peddet.road.calibration import CalibrationError, Estimate, Sightings
from peddet.road.camera import Camera, as_toml, other_size_that_fits, road_in_frame
from peddet.road.intrinsics import read_intrinsics
from peddet.sources.heat.pixels import rotated
from peddet.sources.source import Source
from peddet.streaming.events import Tally
from peddet.streaming.steps import Settings
from peddet.streaming.stream import FrameResult, Stream, search_pool

CONFIDENT = 0.6
LEAST_HEIGHT = 30  # pixels. Smaller people tend to get boxes that are too tall
BORDER = 2  # pixels from the frame's edge within which a person may be cut
SOFTWARE = "peddet calibrate"  # the mark of its pictures


@dataclass(frozen=True)
class Request:
    output: Path
    intrinsics: Path | None
    focal_length: float | None
    field_of_view: float | None
    height: float | None
    other_inputs: Sequence[Path] = ()
    topic: str | None = None  # of a ROS bag
    threads: int | None = None

    @cached_property
    def picture(self) -> Path:
        """Beside the output, and never in the place of a picture that is the user's own."""
        usual = self.output.with_suffix(".png")
        return usual if _is_free_or_ours(usual) else self.output.with_suffix(".peddet.png")


def calibrate(detector: Detector, names: Sequence[str], request: Request, tally: Tally) -> Estimate | None:
    """Writes the camera's file and a picture. Gives None if no frame could be read, which the tally has been told."""
    camera = _unmounted_camera(request)
    sources = tally.find(names, topic=request.topic)
    inputs = [*request.other_inputs, *filter(None, [request.intrinsics])]
    inputs += [file for source in sources for file in source.files]
    atomic.check_outputs([request.output, request.picture], inputs)

    sightings = Sightings()
    busiest: tuple[np.ndarray, np.ndarray] | None = None  # the frame with the most people, and their boxes
    for result in _detected(detector, sources, request.threads or cores(), tally):
        frame = replace(result.frame, image=rotated(result.frame.image, result.area.rotation))
        if busiest is None:
            _check_lens(camera, frame.image.shape, str(request.intrinsics))
        elif frame.image.shape[:2] != busiest[0].shape[:2]:
            raise PeddetError(frame.source, "has another frame size than the frames before", "give one camera's frames")
        people, feet = _whole_people(result)
        sightings.add(people, feet)
        if busiest is None or len(people) > len(busiest[1]):
            busiest = frame.image, people
        if sightings.is_full:
            break
    if busiest is None:
        return None

    image, people = busiest
    try:
        found = calibration.estimate(sightings, camera.road(image.shape), request.height)
        camera = _mounted(camera, found, image.shape)
    except CalibrationError as error:
        raise PeddetError(", ".join(map(_spelled, sources)), *error.args) from None
    if found.doubt:
        warn("the drive", f"{found.doubt}; check --height, as the pitch rests on it")
    if found.pitch_margin > camera.pitch_tolerance / 2:
        warn(request.output, "the pitch is rough; a longer drive past people both near and far would narrow it")
    atomic.write(request.output, f"# {describe(found)}\n{as_toml(camera)}")
    drawn = drawing.camera_check(image, camera.road(image.shape), people)
    _write_picture(request.picture, drawn)
    return found


def describe(found: Estimate) -> str:
    height = f"height {found.height:.2f} +/- {found.height_margin:.2f} m"
    if not found.height_margin:
        height = f"height {found.height:g} m as given"
    pitch = f"pitch {found.pitch:.2f} +/- {found.pitch_margin:.2f} degrees down"
    return f"{pitch}, {height} (95% intervals, from about {found.people:,} people)"


def _spelled(source: Source) -> str:
    return str(source.files[0]) if len(source.files) == 1 else source.name


def _unmounted_camera(request: Request) -> Camera:
    """The lens, with a height that only stands in until it is known."""
    ways = (request.intrinsics, request.focal_length, request.field_of_view)
    if sum(way is not None for way in ways) != 1:
        raise UsageError("the lens", "must be given in one way", "use --intrinsics, --focal-length or --field-of-view")
    if request.output.suffix.lower() != ".toml":
        raise UsageError(request.output, "is not a TOML file's name", "use a name such as car.toml")
    lens: dict[str, Any] = {"focal_length": request.focal_length, "field_of_view": request.field_of_view}
    if request.intrinsics is not None:
        lens = read_intrinsics(request.intrinsics)
    try:
        return Camera(height=1.0 if request.height is None else request.height, **lens)
    except ValueError as error:
        raise UsageError("the camera", str(error), "correct the option") from None


def _check_lens(camera: Camera, shape: tuple[int, ...], name: str) -> None:
    size = shape[1], shape[0]
    if not camera.size and camera.principal_point and (fitting := other_size_that_fits(camera.principal_point, size)):
        cause = f"has a principal point that fits frames of {fitting}, and these are {size[0]}x{size[1]}"
        raise PeddetError(name, cause, "add the image_width and image_height that it was calibrated at")
    road_in_frame(camera, shape, name)


def _is_free_or_ours(picture: Path) -> bool:
    try:
        with Image.open(picture) as image:
            return image.info.get("Software") == SOFTWARE
    except (OSError, ValueError, Image.DecompressionBombError):
        return not os.path.lexists(picture)


def _write_picture(path: Path, bgr: np.ndarray) -> None:
    mark = PngImagePlugin.PngInfo()
    mark.add_text("Software", SOFTWARE)
    with atomic.replacing(path) as file:
        Image.fromarray(bgr[..., ::-1]).save(file, "PNG", pnginfo=mark)


def _detected(detector: Detector, sources: Sequence[Source], threads: int, tally: Tally) -> Iterator[FrameResult]:
    control = tally.control
    with limited(), tally.stopping_between_frames(), search_pool(detector, threads) as pool:
        for source in sources:
            frames = tqdm(source.frames(control), source.name, unit="frame", leave=False, disable=None)
            for result in Stream(detector, source, Settings(), control, pool).results(frames):
                yield result
                if control.stop.is_set():
                    return


def _whole_people(result: FrameResult) -> tuple[np.ndarray, np.ndarray]:
    """The boxes of the upright people who are surely that and clear of the border, and the rows of their feet."""
    found = upright_boxes(result.found)
    assert found.feet is not None and found.view is not None
    room = np.hstack([found.xyxy[:, :2] - found.view.searched[:2], found.view.searched[2:] - found.xyxy[:, 2:]])
    is_whole = (room > BORDER).all(axis=1) & found.upright & np.isfinite(found.feet)
    usable = is_whole & (found.confidence >= CONFIDENT) & (boxes.heights(found.xyxy) >= LEAST_HEIGHT)
    return found.xyxy[usable], found.feet[usable]


def _mounted(camera: Camera, found: Estimate, shape: tuple[int, ...]) -> Camera:
    """The whole camera, in the pixels of the frames that it was calibrated on."""
    road = camera.road(shape)
    try:
        return replace(
            camera,
            height=round(found.height, 3),
            pitch=round(found.pitch, 2),
            focal_length=round(road.focal_length, 3),
            field_of_view=None,
            principal_point=(round(road.centre_x, 3), round(road.centre_y, 3)),
            size=(shape[1], shape[0]),
        )
    except ValueError as error:
        raise CalibrationError(f"shows people who fit no camera ({error})", "record them on a flat road") from None
