"""The job of `peddet detect`: frames in, results out."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from peddet import boxes
from peddet.compute import jit
from peddet.compute.threads import behind, cores, limited
from peddet.detection import crop_network
from peddet.detection.detector import Detector
from peddet.detection.features import contours
from peddet.detection.features.resampling import Framing
from peddet.detection.pipeline import Pipeline
from peddet.errors import PeddetError, UsageError, warn
from peddet.evaluation import labels
from peddet.files import atomic
from peddet.output import drawing, writers
from peddet.output.writers import FrameOutput, Job
from peddet.sources.finding import stills_joined
from peddet.sources.source import Excerpt, Frame, Source
from peddet.streaming.events import Tally
from peddet.streaming.steps import Settings
from peddet.streaming.stream import FrameResult, SearchPool, Stream, check_settings, search_pool


@dataclass(frozen=True)
class Options:
    outputs: Sequence[str]  # with none, each source gets outputs that are named after it
    other_inputs: Sequence[Path]  # files beside the sources that no output may replace
    stream: Settings
    draw_candidates: bool
    show: bool
    threads: int | None  # with 1, decoding, detection and writing take turns
    patience: float  # seconds for which a live source may send nothing
    topic: str | None = None  # of a ROS bag
    events: Path | None = None  # where the warnings and faults are listed
    excerpt: Excerpt | None = None  # of each source
    pictures_in_bags: bool = False


def detect(detector: Detector, names: Sequence[str], options: Options, tally: Tally) -> None:
    """A source that fails is told to the tally, and the others still run."""
    sources = tally.find(names, options.patience, options.topic)
    if not sources:
        return
    if options.stream.track or options.stream.fps:  # nobody can be followed over one frame
        sources = stills_joined(sources)
    live = [source for source in sources if source.is_live]
    if live and len(sources) > 1:
        raise UsageError(live[0].name, "a live source must be the only one", "start a command for each")
    check_settings(sources, options.stream)
    _spare_labels([*options.outputs, *filter(None, [options.events])])
    jobs = writers.plan(sources, options.outputs, options.other_inputs, options.pictures_in_bags)
    events = writers.beside_any_recording(options.events) if options.events and live else options.events
    if events:
        _check_events(events, jobs, options)
        jobs = [replace(job, lists_events=True) for job in jobs]

    stop = tally.control.stop
    with ExitStack() as stack:
        stack.enter_context(limited((options.threads or 1) if live else 1))
        stack.enter_context(tally.stopping_between_frames())
        loop = _Loop(detector, options, tally, stack.enter_context(search_pool(detector, options.threads or cores())))
        if options.show:
            loop.show = stack.enter_context(drawing.window("peddet", stop.set))
        for job in jobs:
            if not stop.is_set():
                loop.run(job)
    if events and tally.frames:
        is_complete = bool(live) or not stop.is_set()
        tally.written.append(writers.write_events(events, tally.events.episodes, is_complete))


def _spare_labels(outputs: Sequence[str | Path]) -> None:
    for path in (Path(name).expanduser() for name in outputs):
        if labels.holds_labels(path):
            raise UsageError(path, "holds labels, which results never replace", "choose another output")


def _check_events(path: Path, jobs: Sequence[Job], options: Options) -> None:
    if path.suffix.lower() != ".csv":
        raise UsageError(path, "is no .csv file", "name one for --events")
    if any(place.path.resolve() == path.resolve() for job in jobs for place in job.destinations):
        raise UsageError(path, "is named for both the results and the events", "choose another output")
    footage = [file for job in jobs for source in job.sources for file in source.files]
    atomic.check_outputs([path], [*footage, *options.other_inputs])
    if not (options.stream.track and options.stream.warn):
        warn(path, "will list faults only; add --camera and --warn for warnings")


@dataclass
class _Loop:
    detector: Detector
    options: Options
    tally: Tally
    pool: SearchPool
    show: Callable[[np.ndarray, float | None], None] | None = None
    _is_warm: bool = False

    def run(self, job: Job) -> None:
        if job.is_live:  # compiling must not hold up frames that will not wait
            self._warm_up()
        detecting = self.tally.detecting
        results = ((source, result) for source in job.sources for result in self._results(source))
        first = next(results, None)
        if first is None:  # earlier results stay as they are
            return
        started = time.perf_counter() - (self.tally.detecting - detecting)  # when the first frame came
        # Formatting text holds the GIL, so another thread would only add the cost of handing over.
        overlapped = behind if job.draws and self.options.threads != 1 else nullcontext
        with ExitStack() as stack:
            outputs = writers.Outputs(job, self.options.threads or 0, stack)
            with overlapped(outputs.write) as write:
                self._write_each(itertools.chain([first], results), job, write)
            # Stopping is the usual end of a live source.
            self.tally.written += outputs.finish(complete=job.is_live or not self.tally.control.stop.is_set())
        self.tally.seconds += time.perf_counter() - started

    def _write_each(
        self, results: Iterator[tuple[Source, FrameResult]], job: Job, write: Callable[[FrameOutput], None]
    ) -> None:
        total = None if self.options.excerpt else _total(job)
        for source, result in tqdm(results, job.sources[0].name, total, unit="frame", leave=False, disable=None):
            frame, found = result.frame, result.found
            candidates = result.findings.candidates if self.options.draw_candidates else None
            output = FrameOutput(source, frame, found, candidates, result.area.road, result.vehicle.speed)
            write(output)
            if found.health != "silent":
                self.tally.count(source, found)
            self.tally.events.see(source, frame.source, result.time, found, result.vehicle)
            if job.is_live and not self.options.excerpt:
                self.tally.dropped = frame.index + 1 - self.tally.frames
            if self.show:
                self.show(output.picture, None if job.is_live else frame.time)
            if self.tally.control.stop.is_set():
                return

    def _results(self, source: Source) -> Iterator[FrameResult]:
        stream = Stream(self.detector, source, self.options.stream, self.tally.control, self.pool)
        for result in stream.results(self._frames(source)):
            self.tally.detecting += result.findings.seconds
            yield result

    def _frames(self, source: Source) -> Iterator[Frame]:
        for frame in source.frames(replace(self.tally.control, excerpt=self.options.excerpt), with_silences=True):
            self._warm_up()  # only now, so that a bad file is refused without compiling
            yield frame

    def _warm_up(self) -> None:
        if not self._is_warm:
            compile_on_cores(self.detector.model.pipeline, self.options.threads or cores())
            self.detector.warmup((0, 0))
            self._is_warm = True


def _total(job: Job) -> int | None:
    with suppress(PeddetError):  # reading the frames will report it
        counts = [source.count() for source in job.sources]
        if all(counts):
            return sum(filter(None, counts))
    return None


def compile_on_cores(pipeline: Pipeline, cores: int) -> None:
    """Compiles tone and segmentation here, while other cores take the later stages, the slowest to compile first."""
    no_boxes, image = np.empty((0, 4)), np.zeros((2, 2), np.float32)
    later: list[Callable[[], object]] = []
    if pipeline.features.describe is contours.describe:
        later.append(partial(contours.described, np.empty((0, 1, 1), np.float32)))
    if pipeline.crop_network:
        later.append(partial(crop_network.crops, image, Framing.of(no_boxes)))
    else:
        later.append(partial(contours.patches, image, no_boxes))
    later.append(partial(boxes.suppress, no_boxes, np.empty(0), overlap=0.5, of_smaller=False))

    side = min(2 * round(pipeline.min_height), 4096)  # with room for a person
    noise = np.random.default_rng(0).integers(0, 256, (side, side), np.uint8)
    with jit.helped_by(later[: cores - 1]):
        pipeline.propose(pipeline.features.normalise(noise))
