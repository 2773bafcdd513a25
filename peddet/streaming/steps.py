"""The one list of steps that follow the detector, and the public Tracker, which is that list with an `update`.

The steps need no picture and no model. A frame's Detections and its Stamp are all that they read, so both can be
stored and run through them again with other settings.
"""

import math
from dataclasses import dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from peddet.detection.detections import Detections, as_detections, changed, source_boxes, upright_boxes
from peddet.errors import PeddetError, UsageError, warn
from peddet.road.camera import Camera, named_camera
from peddet.sources.motion import MotionLog
from peddet.streaming.agreement import Agreement
from peddet.streaming.clock import Clock, Stamp
from peddet.streaming.health import HealthCheck
from peddet.streaming.metres import Metres
from peddet.streaming.motion import MAX_SPEED, MAX_YAW_RATE, UNKNOWN, Motion, Vehicle
from peddet.streaming.scene import Scene
from peddet.streaming.tracking import Tracking
from peddet.streaming.views import Views
from peddet.streaming.warning import VEHICLE_WIDTH, WARN_TIME, CollisionWarning, Watch, without_seconds

if TYPE_CHECKING:
    import supervision

_GIVE_TIMES = "give the frames' rate with --fps (fps, or each frame's time, in Python)"


@dataclass(frozen=True)
class Settings:
    """What a user asks of the steps."""

    scene: bool = False
    track: bool = False
    warn: bool = True  # whether tracked results have `velocity` and `warning`, which files then show
    needs_times: bool = False  # whether warnings were asked for, so that frames without times are refused
    warn_time: float = WARN_TIME
    vehicle_width: float = VEHICLE_WIDTH
    speed: float | None = None  # the vehicle's, wherever none is measured
    motion: str | None = None  # a table's path or a bag's topic
    fps: float | None = None  # in place of the source's own times
    reports_seconds: bool = False  # whether the user sees seconds, and so must hear that they are assumed

    @classmethod
    def from_flags(cls, *, track: bool, warn: bool, has_camera: bool, **given: float | None) -> "Settings":
        """`given` holds the flags `speed`, `warn_time` and `vehicle_width`, with None for those left out."""
        numbers: dict = {name: value for name, value in given.items() if value is not None}
        if warn and not has_camera:
            raise UsageError("--warn", "needs --camera", "`peddet calibrate` writes a camera's file")
        for name in numbers:
            is_used = warn or (name == "speed" and track and has_camera)
            if not is_used:
                raise UsageError(f"--{name.replace('_', '-')}", "has no effect here", "add --camera and --warn")
        return cls(track=track or warn, warn=warn, needs_times=warn, **numbers)


class Outcome(NamedTuple):
    found: Detections
    time: float  # seconds on the stream's clock
    vehicle: Vehicle


class Steps:
    """For the frames of one source, in order. `camera` serves boxes whose detector had none."""

    def __init__(
        self,
        settings: Settings,
        camera: Camera | None = None,
        camera_name: str = "the camera",
        *,
        log: MotionLog | None = None,
        is_video: bool = True,
    ) -> None:
        self._settings = settings
        self._source = ""
        self._has_times = bool(settings.fps)
        self._said_untimed = False
        self._views = Views(camera, camera_name)
        self._clock = Clock(settings.fps, reports_seconds=settings.reports_seconds, tracks=settings.track)
        self._motion = Motion(log, settings.speed)
        self._health = HealthCheck(tracks=settings.track, is_video=is_video or settings.track or bool(settings.fps))
        self._scene = Scene()
        self._metres = Metres()
        self._tracking = Tracking() if settings.track else None
        self._agreement = Agreement()
        self._warning = CollisionWarning(settings.warn_time, settings.vehicle_width)
        self._watch = Watch()

    def see(
        self, found: Detections, stamp: Stamp, measured: Vehicle = UNKNOWN, picture: np.ndarray | None = None
    ) -> Outcome:
        """`measured` is what sensors say now, and `picture` is for boxes that have no view."""
        outcome = self._see_upright(upright_boxes(found), stamp, measured, picture)
        return outcome._replace(found=source_boxes(outcome.found, found.view)) if found.view else outcome

    def _see_upright(self, found: Detections, stamp: Stamp, measured: Vehicle, picture: np.ndarray | None) -> Outcome:
        self._source = stamp.source
        self._has_times |= stamp.time is not None or stamp.header_ns is not None
        if self._settings.needs_times and not self._has_times:
            raise PeddetError(stamp.source, "has no times, so there can be no warnings", _GIVE_TIMES)
        found = self._views.completed(found, picture)
        view = found.view
        assert view is not None
        if not self._settings.scene:
            found = changed(found, view=replace(view, scene_weight=0))

        tick = self._clock.see(stamp, view.shape)
        vehicle = self._motion.see(stamp, tick, measured, self._agreement.verdict)
        health, is_repeat, is_doubted = self._health.see(view, tick, vehicle, stamp.source)
        found = self._scene.see(found)
        found = self._metres.see(found)
        if self._tracking is None:
            return Outcome(found if health == "ok" else replace(found, health=health), tick.time, vehicle)

        tracking, warning = self._tracking, self._warning
        focal_length = self._metres.focal_length
        proven = self._motion.proven(vehicle)
        tracking.see(found, tick, proven, is_repeat=is_repeat, focal_length=focal_length, warned=warning.warned)
        self._metres.learn(tracking.standing(), tick, proven.speed)
        self._agreement.see(tracking.tracks, found, self._motion.claimed, tick.time, warning.warned)
        warning.see(tracking.tracks, proven, tick.interval, tracking.age, self._agreement.excused)
        is_timed = stamp.time is not None or bool(self._settings.fps)
        is_watched = self._watch.see(view, tick, health, is_timed=is_timed, picture_age=tracking.age) and not is_doubted
        found = warning.marked(tracking.report(warning.warned), health, is_watched)
        if not self._has_times and found.ttc is not None:
            found = without_seconds(found)
            if len(found) and not self._said_untimed:
                self._said_untimed = True
                warn(stamp.source, f"has no times, so nobody has a time to collision or an all-clear; {_GIVE_TIMES}")
        if not self._settings.warn:
            found = changed(found, velocity=None, warning=None)
            if not found.stale:
                found = changed(found, status="unchecked")
        return Outcome(found, tick.time, vehicle)

    def finish(self) -> None:
        """Call it after the source's last frame."""
        self._motion.finish(self._source)


class Tracker:
    """Follows people over one camera's frames, and warns of those in the vehicle's path.

    It runs the same steps as `peddet detect --track`. Use one for each camera, from one thread. Frames that are too
    slow to track draw a PeddetWarning, and so does each fault of the picture or the clock, which the results'
    `health` then names.

    Args:
        camera: a Camera or its file, which gives metres to boxes that have none, as those of another detector.
        warn_time: how many seconds before a predicted collision the warning begins.
        vehicle_width: metres. The camera is taken to be at the middle of the vehicle's front.
        scene: learn where the ground is from a Detector's earlier boxes, and doubt those that are off it.

    Example:
        >>> import peddet
        >>> peddet.Tracker(warn_time=2.5)
        <Tracker following 0 people, warn_time=2.5, vehicle_width=1.8>
    """

    def __init__(
        self,
        *,
        camera: Camera | str | PathLike[str] | None = None,
        warn_time: float = WARN_TIME,
        vehicle_width: float = VEHICLE_WIDTH,
        scene: bool = True,
    ) -> None:
        self._camera, name = named_camera(camera)
        self._settings = Settings(scene=scene, track=True, warn_time=warn_time, vehicle_width=vehicle_width)
        self._steps = Steps(self._settings, self._camera, name)
        self._frames = self._people = 0

    def __repr__(self) -> str:
        people = "1 person" if self._people == 1 else f"{self._people} people"
        settings = f"warn_time={self._settings.warn_time:g}, vehicle_width={self._settings.vehicle_width:g}"
        if self.camera:
            settings = f"camera={self.camera!r}, {settings}"
        return f"<Tracker following {people}, {settings}>"

    @property
    def camera(self) -> Camera | None:
        """The camera that it was given, whose pitch may be set between frames."""
        return self._camera

    def update(
        self,
        detections: "Detections | supervision.Detections",
        time: float | None = None,
        speed: float | None = None,
        yaw_rate: float | None = None,
        *,
        frame: np.ndarray | None = None,
    ) -> Detections:
        """Take one frame's boxes, and give the people who are being followed.

        Args:
            detections: a Detector's result, or any other detector's boxes of people, also as supervision's Detections.
                People that a mask removed from a Detector's result are not reported, and the others are tracked as if
                there had been no mask.
            time: the frame's time in seconds on any clock. Without times, people are followed as if at 30 frames a
                second, but they have no `ttc` or `velocity`, every `warning` is true, and `status` is "unchecked".
            speed: the vehicle's, in metres a second. With it, warnings come sooner. A speed of 0 stops the warnings
                of walkers, but only while the picture confirms that the vehicle stands.
            yaw_rate: how fast the vehicle turns, in radians a second to the left. None takes its path as straight.
            frame: the picture in which another detector found the boxes, so that its health is checked too.

        Returns:
            The people who have been seen on three frames or more, with smoothed boxes, `tracker_id` and
            `predicted`. With a camera they also have `distance`, `lateral`, `ttc`, `velocity` and `warning`.
            Its `status` is the one answer for the frame.

        Raises:
            ValueError: a value cannot be right, or the camera has no size and nothing else tells the frame's.

        Example:
            >>> import peddet
            >>> tracker = peddet.Tracker()
            >>> for step in range(8):  # someone stands in the lane, and the car comes on at 10 m/s
            ...     distance = 22.0 - step
            ...     box = [320 - 260 / distance, 256 - 375 / distance, 320 + 260 / distance, 256 + 900 / distance]
            ...     seen = peddet.Detections([box], [0.9], distance=[distance], lateral=[0.0])
            ...     found = tracker.update(seen, time=step / 10, speed=10.0)
            >>> found.tracker_id.tolist(), found.ttc.round(1).tolist(), found.warning.tolist()
            ([1], [1.5], [True])
        """
        detections = as_detections(detections)
        if time is not None and not math.isfinite(time):
            raise ValueError(f"time must be a finite number of seconds, got {time}")
        stamp = Stamp("the tracker", self._frames, None if time is None else float(time))
        found = self._steps.see(detections, stamp, _checked_vehicle(speed, yaw_rate), frame).found
        self._frames, self._people = self._frames + 1, len(found)
        return found


def _checked_vehicle(speed: float | None, yaw_rate: float | None) -> Vehicle:
    if speed is not None and not abs(speed) <= MAX_SPEED:
        raise ValueError(f"speed must be between -{MAX_SPEED} and {MAX_SPEED} metres a second, got {speed}")
    if yaw_rate is not None and not abs(yaw_rate) <= MAX_YAW_RATE:
        raise ValueError(
            f"yaw_rate must be between -{MAX_YAW_RATE} and {MAX_YAW_RATE} radians a second, got {yaw_rate}"
        )
    return Vehicle(speed, yaw_rate)
