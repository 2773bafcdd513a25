"""A camera above a flat road, and its TOML file."""

import json
import math
import sys
from collections.abc import Sequence
from dataclasses import Field, dataclass, fields
from numbers import Real
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np

from peddet.errors import PeddetError, reading, warn
from peddet.road import lens
from peddet.road.ground import Road

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_PITCH = 45  # degrees
MAX_FILE_BYTES = 2**20
SAME_SHAPE = 0.01  # the share by which a resized frame's proportions may differ from the original's
OFF_CENTRE = 1.2  # a principal point this many times too far from the corner, or too near, is of another frame size

_USUAL_SCALES = (1 / 8, 1 / 4, 1 / 3, 1 / 2, 2 / 3, 3 / 4, 4 / 3, 3 / 2, 2, 3, 4, 8)

_RANGES = {
    "height": (0.1, 50, "metres"),
    "focal_length": (40, 100_000, "pixels (millimetres / the pixel pitch in millimetres)"),
    "field_of_view": (2, 150, "degrees"),
    "pitch": (-MAX_PITCH, MAX_PITCH, "degrees"),
    "horizon": (-100_000, 100_000, "pixels"),
    "pitch_tolerance": (0, 30, "degrees"),
    "pixel_aspect": (0.25, 4, "(a pixel's width over its height)"),
}


class FrameSizeError(PeddetError, ValueError):
    """A frame that the camera cannot have taken."""


@dataclass(kw_only=True, slots=True)
class Camera:
    """Where a camera sits and what it sees. Pixels are the source's, before any crop.

    Give `height`, and `focal_length` or `field_of_view`. `pitch` may be set anew before each frame.

    Args:
        height: metres above the road. The other arguments are the keys of a camera's file: see docs/road.md.

    Example:
        >>> import peddet
        >>> peddet.Camera(height=1.2, focal_length=750, pitch=1.0)
        Camera(height=1.2, focal_length=750, pitch=1.0)
    """

    height: float
    """Metres above the road."""
    focal_length: float | None = None
    """Pixels."""
    field_of_view: float | None = None
    """Degrees across the frame's width."""
    principal_point: tuple[float, float] | None = None
    """x and y in pixels. None is the frame's centre."""
    pitch: float | None = None
    """Degrees, positive when looking down. None is level, or what `horizon` implies."""
    horizon: float | None = None
    """The row of the horizon, as another way to give the first pitch."""
    pitch_tolerance: float = 1.5
    """Degrees by which the true pitch may differ before the scene doubts people for being off the ground."""
    size: tuple[int, int] | None = None
    """The width and height of the frame that the other pixels refer to. They are scaled to suit a resized frame."""
    distortion: tuple[float, ...] | None = None
    """The lens's coefficients, in OpenCV's order."""
    distortion_model: str = "plumb_bob"
    """Either plumb_bob, with 4, 5 or 8 coefficients, or fisheye, with 4."""
    pixel_aspect: float = 1.0
    """A pixel's width over its height. `focal_length` counts pixel heights."""

    def __post_init__(self) -> None:
        if self.pitch is not None and self.horizon is not None:
            raise ValueError("give pitch or horizon, not both")
        self._check()
        if not self._lens.is_possible(self._edge):
            raise ValueError(
                f"no lens has the distortion {self.distortion!r}; its decimal points may have become commas"
            )

    def __repr__(self) -> str:
        return f"Camera({', '.join(f'{name}={value!r}' for name, value in _given(self).items())})"

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Camera":
        """Read a TOML file whose keys are this class's arguments.

        Args:
            path: the file.

        Returns:
            The camera that it describes.

        Raises:
            PeddetError: the file is missing, is not TOML, or holds an unknown key or an impossible value.

        Example:
            >>> import pathlib, peddet
            >>> _ = pathlib.Path("car.toml").write_text("height = 1.2\\nfocal_length = 750")
            >>> peddet.Camera.load("car.toml")
            Camera(height=1.2, focal_length=750)
        """
        with reading(path), Path(path).expanduser().open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise PeddetError(path, "is past the limit of 1 MiB", "name a camera's TOML file")
        try:
            settings = tomllib.loads(content.decode("utf-8-sig"))
        except UnicodeDecodeError:
            raise PeddetError(path, "is not UTF-8 text", "save it as UTF-8") from None
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise PeddetError(path, f"is not TOML ({error})", "write lines such as height = 1.2") from None
        known = [field.name for field in fields(cls)]
        if unknown := [key for key in settings if key not in known]:
            raise PeddetError(path, f"has the unknown key {unknown[0]!r}", f"use {', '.join(known)}")
        if "height" not in settings:
            raise PeddetError(path, "has no height", "add the camera's height above the road, in metres")
        try:
            return cls(**settings)
        except ValueError as error:
            raise PeddetError(path, str(error), "correct the file") from None

    def road(self, shape: tuple[int, ...]) -> "Road":
        """The geometry of one frame of this height and width, at the present pitch.

        Args:
            shape: the frame's height and width in pixels.

        Returns:
            A flat road, whose `locate(xs, feet)` turns pixels into metres ahead and to the left.

        Raises:
            PeddetError: the camera has a `size`, and the frame's proportions are different.

        Example:
            >>> import numpy as np, peddet
            >>> road = peddet.Camera(height=1.2, focal_length=750, pitch=1.0).road((512, 640))
            >>> np.round(road.locate(np.array([245]), np.array([288])), 1).tolist()
            [[19.9], [2.0]]
        """
        self._check()
        width, height = self.size or (shape[1], shape[0])
        scale = shape[1] / width
        if abs(shape[0] / (scale * height) - 1) > SAME_SHAPE:
            cause = f"describes {width}x{height} frames, which cannot be scaled to {shape[1]}x{shape[0]}"
            raise FrameSizeError("the camera", cause, "calibrate it on frames of this size")
        optics = self._lens
        focal = self.focal_length or self._focal_length_across(width, optics)
        x, y = (width / 2, height / 2) if self.principal_point is None else self.principal_point
        if (degrees := self.pitch) is not None:  # read once, since another thread may set it
            pitch = math.radians(degrees)
        elif self.horizon is not None:
            pitch = -math.atan(optics.undistort(np.zeros(1), np.array([(self.horizon - y) / focal]))[1][0])
        else:
            pitch = 0.0
        tolerance = math.radians(self.pitch_tolerance)
        return Road(self.height, scale * focal, scale * x, scale * y, pitch, tolerance, optics, self.pixel_aspect)

    @property
    def _lens(self) -> lens.Lens:
        return lens.Lens(self.distortion_model, () if self.distortion is None else tuple(self.distortion))

    @property
    def _edge(self) -> float:
        """Half the frame's width in focal lengths, roughly, or 0 if that is unknown."""
        if self.focal_length is None:
            return math.radians(self.field_of_view or 0) / 2
        if self.size is not None:
            return self.size[0] / 2 / self.focal_length
        return 0 if self.principal_point is None else self.principal_point[0] / self.focal_length

    def _focal_length_across(self, width: float, optics: lens.Lens) -> float:
        edge = math.tan(math.radians(self.field_of_view or 0) / 2)
        return self.pixel_aspect * width / 2 / float(optics.distort(np.array([edge]), np.zeros(1))[0][0])

    def _check(self) -> None:
        if (self.focal_length is None) == (self.field_of_view is None):
            raise ValueError("give one of focal_length and field_of_view")
        for name, (least, most, unit) in _RANGES.items():
            value = getattr(self, name)
            if value is None and name not in ("height", "pitch_tolerance", "pixel_aspect"):
                continue
            if not _between(value, least, most):
                raise ValueError(f"{name} must be between {least} and {most} {unit}, got {value!r}")
        if not _none_or_numbers(self.principal_point, (2,), -1e5, 1e5):
            raise ValueError(f"principal_point must be x and y in pixels, got {self.principal_point!r}")
        if not _none_or_numbers(self.size, (2,), 1, 1e5):
            raise ValueError(f"size must be a width and a height in pixels, got {self.size!r}")
        if self.distortion_model not in list(lens.MODELS):
            raise ValueError(f"distortion_model must be {' or '.join(lens.MODELS)}, got {self.distortion_model!r}")
        counts = lens.MODELS[self.distortion_model]
        if not _none_or_numbers(self.distortion, counts, -1e6, 1e6):
            expected = " or ".join(map(str, counts))
            raise ValueError(f"{self.distortion_model} distortion must be {expected} numbers, got {self.distortion!r}")


def named_camera(camera: Camera | str | PathLike[str] | None) -> tuple[Camera | None, str]:
    """The camera that a user gave or named the file of, and what messages call it."""
    if camera is None or isinstance(camera, Camera):
        return camera, "the camera"
    return Camera.load(camera), fspath(camera)


def road_in_frame(camera: Camera, shape: tuple[int, ...], name: str) -> Road:
    """`camera.road`, which also refuses a camera with no `size` that was evidently meant for a larger frame."""
    try:
        road = camera.road(shape)
    except FrameSizeError as error:
        raise FrameSizeError(name, *error.args[1:]) from None
    if camera.size is None and not (0 < road.centre_x < shape[1] and 0 < road.centre_y < shape[0]):
        point = f"({road.centre_x:g}, {road.centre_y:g})"
        cause = f"has its principal point {point} outside the {shape[1]}x{shape[0]} frame"
        raise FrameSizeError(name, cause, "add size = [width, height] of the frames that it describes")
    size = (shape[1], shape[0]) if camera.size is None else camera.size
    if camera.principal_point is not None and (fitting := other_size_that_fits(camera.principal_point, size)):
        cause = f"has a principal point that fits frames of {fitting}, and not {size[0]}x{size[1]}"
        warn(name, f"{cause}; unless the frames are cropped, distances will be wrong until that is its size")
    return road


def other_size_that_fits(principal_point: Sequence[float], size: Sequence[int]) -> str | None:
    """Such as "about 640x512", if the point is the centre of a larger or a smaller frame than this one."""
    across, down = (2 * centre / side for centre, side in zip(principal_point, size, strict=True))
    is_larger, is_smaller = min(across, down) > OFF_CENTRE, max(across, down) < 1 / OFF_CENTRE
    if not (is_larger or is_smaller) or not math.isfinite(across + down):
        return None
    scale = min(_USUAL_SCALES, key=lambda usual: abs((across + down) / 2 / usual - 1))
    if abs((across + down) / 2 / scale - 1) < 0.08:
        across = down = scale
    return f"about {across * size[0]:.0f}x{down * size[1]:.0f}"


def as_toml(camera: Camera) -> str:
    # TOML spells numbers, plain strings and lists of them as JSON does.
    return "".join(f"{name} = {json.dumps(value)}\n" for name, value in _given(camera).items())


def _given(camera: Camera) -> dict[str, Any]:
    return {field.name: getattr(camera, field.name) for field in fields(camera) if not _is_default(camera, field)}


def _is_default(camera: Camera, field: Field) -> bool:
    value = getattr(camera, field.name)
    return value is None or (isinstance(value, Real | str) and value == field.default)


def _none_or_numbers(value: object, counts: tuple[int, ...], least: float, most: float) -> bool:
    if value is None:
        return True
    numbers = np.array(value, object)
    return numbers.ndim == 1 and len(numbers) in counts and all(_between(number, least, most) for number in numbers)


def _between(value: object, least: float, most: float) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and least <= value <= most  # type: ignore[operator]
