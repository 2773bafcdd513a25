"""One source's frames on their way through the detector and the steps."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from peddet.compute.processes import Pool
from peddet.detection.detections import Detections
from peddet.detection.detector import Detector, Findings, SearchArea, search, search_area, warn_if_crowded
from peddet.errors import PeddetError, UsageError, warn, without_repeats
from peddet.road.camera import FrameSizeError
from peddet.sources.heat import counts
from peddet.sources.heat.pixels import CropError
from peddet.sources.heat.reader import HeatReader
from peddet.sources.source import Control, Frame, Source
from peddet.streaming import motion
from peddet.streaming.clock import FPS_RANGE, Stamp
from peddet.streaming.motion import Vehicle
from peddet.streaming.steps import Settings, Steps

FLAT = 0.02  # of the tone range: where nearly all pixels lie within this, nothing can be seen
FEW_LEVELS = 8
NOISY = 0.6  # neighbours differ by this share of what distant pixels do. Noise gives 1.
ENOUGH_FRAMES = 50  # a live source has no end to wait for

_COLUMNS = 32  # that are looked at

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
        return without_repeats(self._results(self.source.frames(self.control) if frames is None else frames))

    def _results(self, frames: Iterable[Frame]) -> Iterator[FrameResult]:
        steps = steps_for(self.source, self.settings, self.detector)
        advice = _FormatAdvice()
        for frame, area, findings in self._searched(frames):
            found, time, vehicle = steps.see(findings.found, Stamp.of(frame), self.measure())
            warn_if_crowded(self.detector, findings.found, frame.source)
            advice.see(area, findings, frame.source)
            if self.settings.fps:
                frame = replace(frame, time=time)
            yield FrameResult(frame, area, findings, found, time, vehicle)
        steps.finish()
        advice.finish()

    def _searched(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, SearchArea, Findings]]:
        if self.pool is None or self.source.is_live:  # a live frame that waited for later ones would only be stale
            yield from ((frame, area, search(self.detector, area)) for frame, area in self._areas(frames))
            return
        waiting: deque[Frame] = deque()

        def areas() -> Iterator[SearchArea]:
            for frame, area in self._areas(frames):
                waiting.append(frame)
                yield area

        for area, findings in self.pool.map(areas()):
            yield waiting.popleft(), area, findings

    def _areas(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, SearchArea]]:
        """Frames that the crop or the camera does not fit are left out, with one error for each run of them."""
        palette_reader = HeatReader(self.detector.palette)
        refusal = None
        for frame in frames:
            reader = HeatReader() if frame.radiometric else palette_reader
            try:
                yield frame, search_area(self.detector, frame.image, reader, frame.source, frame.pixel_aspect)
            except CropError as error:
                if frame.source != refusal:
                    refusal = frame.source
                    remedy = "give x, y, width and height within it"
                    self.control.on_error(PeddetError(frame.source, str(error), remedy))
            except FrameSizeError as error:
                if str(error) != refusal:
                    refusal = str(error)
                    self.control.on_error(error)


class _FormatAdvice:
    """Says what is wrong with how most frames were saved. It watches the first ones, and on until somebody is found."""

    def __init__(self) -> None:
        self._source = ""
        self._flaws: Counter[str | None] = Counter()
        self._anyone = False
        self._watching = True

    def see(self, area: SearchArea, findings: Findings, source: str) -> None:
        if self._watching:
            self._source = source
            self._anyone |= bool(len(findings.found))
            self._flaws[_flaw(area.heat, findings.toned_rows)] += 1
            if self._flaws.total() >= ENOUGH_FRAMES:
                self.finish()
                self._watching &= not self._anyone

    def finish(self) -> None:
        if self._watching and 2 * self._flaws[None] < self._flaws.total():
            self._watching = False
            commonest = next(flaw for flaw, _ in self._flaws.most_common() if flaw)
            outcome = "people may be missed, as" if self._anyone else "nobody was found, and"
            warn(self._source, f"{outcome} the frames {commonest}")


def _flaw(heat: np.ndarray, rows: np.ndarray) -> str | None:
    """What makes a frame unusable, with its likely cause. `rows` are some of its rows after tone."""
    if min(heat.shape) < 4:
        return None
    ranked = np.sort(rows[:, :: max(1, rows.shape[1] // _COLUMNS) | 1], axis=None)
    low, high = ranked[len(ranked) // 50], ranked[-1 - len(ranked) // 50]
    if high - low < FLAT:
        return (
            "are nearly constant; check for a lens cap, a closed shutter or missing data, and leave any large "
            "hot area or border out with --crop"
        )
    if heat.dtype == np.uint8 and heat.shape[1] % 2 == 0 and counts.byte_order(heat.reshape(len(heat), -1, 2)):
        return "look like 16-bit counts that were saved as twice as many bytes; save them as 16 bits"
    if np.count_nonzero(np.diff(ranked)) < FEW_LEVELS:
        return "have only a few grey levels; raw counts may have been cut down to 8 bits, so record all 16"
    if abs(np.diff(rows)).mean() > NOISY * abs(rows - np.roll(rows, rows.size // 2 + rows.shape[1] // 3)).mean():
        return "look like noise; check for a lens cap, and for a wrong pixel format, byte order or width"
    return None
