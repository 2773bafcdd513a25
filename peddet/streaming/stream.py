"""One source's frames on their way to results. All that is remembered between frames belongs to this object."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from time import perf_counter

from peddet.compute import processes
from peddet.detection.finder import Finder, Findings, View
from peddet.errors import Notify, PeddetError
from peddet.road.camera import FrameSizeError
from peddet.sources.heat.pixels import CropError
from peddet.sources.heat.reader import HeatReader
from peddet.sources.source import Frame, Listener, Notices, Source
from peddet.streaming.checks import Crowding, UnusableFrames
from peddet.streaming.following import Following, Tracking
from peddet.streaming.health import PictureHealth
from peddet.streaming.scene import Scene
from peddet.streaming.step import FrameResult, Step
from peddet.streaming.timing import Replay, Timing, motion_log
from peddet.tracking.ground_filter import Vehicle


@dataclass(frozen=True)
class Settings:
    tracking: Tracking | None = None
    motion: Callable[[float | None], Vehicle] = lambda time: Vehicle()  # as measured now
    motion_log: str | None = None  # a table's path or a bag's topic, for a recording
    fps: float | None = None  # in place of the source's own times
    reports_seconds: bool = False  # also without a camera
    scene: bool = False
    threads: int = 1  # frames of a recording that are searched at once


def steps_for(finder: Finder, source: Source, settings: Settings, notify: Notify) -> list[Step]:
    is_on_road = bool(settings.tracking and finder.camera)
    wants_speed = is_on_road and settings.tracking is not None and settings.tracking.speed is None
    log = motion_log(source, settings.motion_log, wants_speed, notify)
    steps: list[Step] = [Timing(settings.fps, is_on_road or settings.reports_seconds or log is not None, notify)]
    if log:
        steps.append(Replay(log, notify))
    steps += [Crowding(finder, notify), UnusableFrames(notify)]
    if settings.scene and finder.model.scene_weight:
        steps.append(Scene(finder.model.scene_weight, finder.confidence))
    if settings.tracking:
        steps.append(Following(settings.tracking, notify))
    elif source.is_video or settings.fps:
        steps.append(PictureHealth())
    return steps


class Stream:
    def __init__(self, finder: Finder, source: Source, listener: Listener, settings: Settings | None = None) -> None:
        self._finder = finder
        self._source = source
        self._listener = listener
        self._settings = settings or Settings()
        self._notices = Notices(listener.on_notice)
        self._file = source.name  # that holds the frame which the steps are seeing
        self._steps = steps_for(finder, source, self._settings, lambda notice: self._notices.add(self._file, notice))

    def results(self, frames: Iterable[Frame] | None = None) -> Iterator[FrameResult]:
        """Of all the source's frames, or of `frames` where the caller picks or counts them."""
        waiting: deque[tuple[Frame, View]] = deque()

        def views() -> Iterator[View]:
            for frame, view in self._views(self._source.frames(self._listener) if frames is None else frames):
                waiting.append((frame, view))
                yield view

        # A live frame that waited for the ones after it would only be stale.
        threads = 1 if self._source.is_live else self._settings.threads
        for findings, seconds in processes.in_order(self._searched, views(), threads):
            frame, view = waiting.popleft()
            self._file = frame.source
            result = FrameResult(frame, view, *findings, frame.time, self._settings.motion(frame.time), seconds)
            for step in self._steps:
                result = step.see(result)
            yield result
        for step in self._steps:
            step.finish()

    def _searched(self, view: View) -> tuple[Findings, float]:
        started = perf_counter()
        return self._finder.find(view), perf_counter() - started

    def _views(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, View]]:
        """Frames that the crop or the camera does not fit are left out, with one error for each run of them."""
        palette_reader = HeatReader(self._finder.palette)
        refusal = None
        for frame in frames:
            reader = HeatReader() if frame.radiometric else palette_reader
            notify = partial(self._notices.add, frame.source)
            try:
                yield frame, self._finder.view(frame.image, reader, notify, frame.pixel_aspect)
            except CropError as error:
                if frame.source != refusal:
                    refusal = frame.source
                    remedy = "give x, y, width and height within it"
                    self._listener.on_error(PeddetError(frame.source, str(error), remedy))
            except FrameSizeError as error:
                if str(error) != refusal:
                    refusal = str(error)
                    self._listener.on_error(error)
