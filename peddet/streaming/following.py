"""The step that follows people over frames, and what users may ask of it."""

from dataclasses import dataclass, replace

from peddet.errors import Notify, UsageError
from peddet.streaming.step import FrameResult, Step
from peddet.tracking.collision import VEHICLE_WIDTH, WARN_TIME
from peddet.tracking.tracker import Tracker, send_notices


@dataclass(frozen=True)
class Tracking:
    warn: bool = True  # whether results have `velocity`, `predicted` and `warning`, which files then show
    speed: float | None = None
    warn_time: float = WARN_TIME
    vehicle_width: float = VEHICLE_WIDTH

    @classmethod
    def from_flags(cls, *, track: bool, warn: bool, has_camera: bool, **given: float | None) -> "Tracking | None":
        """`given` holds the flags `speed`, `warn_time` and `vehicle_width`, with None for those left out."""
        settings = {name: value for name, value in given.items() if value is not None}
        if warn and not has_camera:
            raise UsageError("--warn", "needs --camera", "`peddet calibrate` writes a camera's file")
        for name in settings:
            if name == "speed" and track and has_camera:
                continue
            if not warn:
                raise UsageError(f"--{name.replace('_', '-')}", "has no effect here", "add --camera and --warn")
        return cls(warn, **settings) if track or warn else None


class Following(Step):
    def __init__(self, tracking: Tracking, notify: Notify) -> None:
        self._tracking = tracking
        self._tracker = Tracker(warn_time=tracking.warn_time, vehicle_width=tracking.vehicle_width)
        send_notices(self._tracker, notify)

    def see(self, result: FrameResult) -> FrameResult:
        measured = result.vehicle
        speed = self._tracking.speed if measured.speed is None else measured.speed
        found = self._tracker.update(result.found, result.time, speed, measured.yaw_rate)
        if not self._tracking.warn:
            found = replace(found, velocity=None, predicted=None, warning=None)
        return replace(result, found=found)
