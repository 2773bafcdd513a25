"""One source's frames on their way through the detector and the steps."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from peddet.compute.processes import Pool
from peddet.detection.detections import Detections
from peddet.detection.detector import Detector, Findings, SearchArea, search, search_area, warn_if_crowded
from peddet.errors import PeddetError, UsageError, warn, without_repeats
from peddet.road.camera import FrameSizeError
from peddet.sources.heat.pixels import CropError
from peddet.sources.heat.reader import HeatReader
from peddet.sources.source import Control, Frame, Silence, Source
from peddet.streaming import motion
from peddet.streaming.clock import FPS_RANGE, Stamp
from peddet.streaming.motion import Vehicle
from peddet.streaming.steps import Settings, Steps
from peddet.streaming.survey import FormatAdvice, SizeAdvice, WayUp

SearchPool = Pool[SearchArea, Findings]


@dataclass(frozen=True, eq=False)
class FrameResult:
    frame: Frame
    area: SearchArea
    findings: Findings  # as the detector gave them
    found: Detections  # after the steps
    time: float  # seconds on the stream's clock
    vehicle: Vehicle


def search_pool(detector: Detector, processes: int) -> closing[SearchPool]:
    """One serves all the sources of a command."""
    return closing(Pool(partial(search, detector), processes))


def check_settings(sources: Sequence[Source], settings: Settings) -> None:
    if settings.fps is not None and not FPS_RANGE[0] <= settings.fps <= FPS_RANGE[1]:
        raise ValueError(f"fps must be between {FPS_RANGE[0]} and {FPS_RANGE[1]}, got {settings.fps}")
    if (log := settings.motion) is None:
        return
    if settings.speed is not None:
        raise UsageError("--speed", "cannot be used with --motion", "give only one of them")
    if len(sources) > 1 and any(motion.is_table(log, source) for source in sources):
        raise UsageError(log, f"is the log of one recording, but there are {len(sources)}", "run them one by one")


def steps_for(source: Source, settings: Settings, detector: Detector) -> Steps:
    """With the source's motion log, if it has one."""
    is_on_road = settings.track and detector.camera is not None
    log = motion.find_log(source, settings.motion, is_wanted=is_on_road and settings.speed is None)
    if log is not None:
        settings = replace(settings, reports_seconds=True)
    return Steps(settings, detector.camera, log=log, is_video=source.is_video)


@dataclass(frozen=True)
class Stream:
    detector: Detector
    source: Source
    settings: Settings
    control: Control
    pool: SearchPool | None = None
    measure: Callable[[], Vehicle] = Vehicle  # asks the sensors of a live vehicle

    def results(self, frames: Iterable[Frame] | None = None) -> Iterator[FrameResult]:
        """Of all the source's frames, or of `frames` where the caller picks or counts them."""
        if frames is None:
            frames = self.source.frames(self.control, with_silences=True)
        return without_repeats(self._results(frames))

    def _results(self, frames: Iterable[Frame]) -> Iterator[FrameResult]:
        steps = steps_for(self.source, self.settings, self.detector)
        is_video = self.source.is_video or self.settings.track or bool(self.settings.fps)
        way_up = WayUp(self.detector, is_video, self.control.on_error)
        size_advice, advice = SizeAdvice(self.detector), FormatAdvice()
        latest: FrameResult | None = None
        searched = self._searched(self._areas(frames, way_up, is_video))
        for frame, area, findings in way_up.upright(searched, may_wait=bool(self.source.files)):
            if latest is not None and isinstance(frame, Silence):
                yield _silent(latest, frame)
                continue
            size_advice.see(area, findings.found, frame.source)
            found, time, vehicle = steps.see(findings.found, Stamp.of(frame), self.measure())
            warn_if_crowded(self.detector, findings.found, frame.source)
            advice.see(area, findings, frame.source)
            if self.settings.fps:
                frame = replace(frame, time=time)
            latest = FrameResult(frame, area, findings, found, time, vehicle)
            yield latest
        steps.finish()
        advice.finish()

    def _searched(self, frames: Iterable[tuple[Frame, SearchArea]]) -> Iterator[tuple[Frame, SearchArea, Findings]]:
        if self.pool is None or self.source.is_live:  # a live frame that waited for later ones would only be stale
            yield from ((frame, area, search(self.detector, area)) for frame, area in frames)
            return
        waiting: deque[Frame] = deque()

        def areas() -> Iterator[SearchArea]:
            for frame, area in frames:
                waiting.append(frame)
                yield area

        for area, findings in self.pool.map(areas()):
            yield waiting.popleft(), area, findings

    def _areas(self, frames: Iterable[Frame], way_up: WayUp, is_video: bool) -> Iterator[tuple[Frame, SearchArea]]:
        """Frames that the crop or the camera does not fit are left out, with one error for each run of them."""
        palette_reader = HeatReader(self.detector.palette)
        refusal = None
        for frame in frames:
            if not is_video:  # each still may be from another camera
                palette_reader = HeatReader(self.detector.palette)
            reader = HeatReader() if frame.radiometric else palette_reader
            try:
                yield (
                    frame,
                    search_area(self.detector, frame.image, reader, frame.source, frame.pixel_aspect, way_up.rotation),
                )
            except CropError as error:
                if frame.source != refusal:
                    refusal = frame.source
                    remedy = "give x, y, width and height within it"
                    self.control.on_error(PeddetError(frame.source, str(error), remedy))
            except FrameSizeError as error:
                if str(error) != refusal:
                    refusal = str(error)
                    self.control.on_error(error)


def _silent(latest: FrameResult, silence: Silence) -> FrameResult:
    """It has the columns of the latest result, and nobody in it."""
    warn(silence.source, "has sent no frame for too long, so there is no all-clear until it does")
    nobody = replace(latest.found[:0], health="silent", view=latest.found.view)
    time = max(silence.time or 0, latest.time)
    return replace(latest, frame=silence, found=nobody, time=time)
