"""The loop of `peddet detect`: frames in, results out, and a count of both."""

import itertools
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import numpy as np
from tqdm import tqdm

from peddet.cli.console import complain, counted, say
from peddet.detection.finder import Finder
from peddet.errors import PeddetError
from peddet.output import destinations
from peddet.output.destinations import Job, Result
from peddet.sources.finding import find_sources
from peddet.sources.frame import Frame
from peddet.sources.live import PATIENCE
from peddet.sources.source import Listener, Source

INTERRUPTED = 130


@dataclass
class Tally:
    frames: int = 0
    dropped: int | None = None  # of a live source
    people: int = 0
    seconds: float = 0
    detecting: float = 0
    written: list[str] = field(default_factory=list)
    status: int = 0

    def fail(self, error: PeddetError) -> None:
        complain(error)
        self.status = self.status or 1

    def find(self, names: Sequence[str], patience: float = PATIENCE) -> list[Source]:
        found = []
        for named in names:
            try:
                found += find_sources(named, patience)
            except PeddetError as error:
                self.fail(error)
        return found

    def listener(self) -> Listener:
        return Listener(self.fail, lambda subject, message: complain(f"{subject}: {message}"))

    def summary(self) -> str:
        dropped = "" if self.dropped is None else f" ({self.dropped:,} more dropped)"
        counts = f"{counted(self.frames, 'frame')}{dropped}, {counted(self.people, 'person', 'people')} found in them"
        speed = f"{self.frames / self.seconds:.0f} frames a second ({self.frames / self.detecting:.0f} detecting alone)"
        return "\n".join([f"{counts}, {speed}", *(f"wrote {name}" for name in self.written)])


@dataclass
class Loop:
    finder: Finder
    tally: Tally
    listener: Listener
    track: bool
    draw_candidates: bool
    encoder_threads: int
    show: Callable[[np.ndarray, float | None], None] | None = None
    _arrival: float = 0

    def run(self, job: Job) -> None:
        if job.is_live:  # compiling must not hold up frames that will not wait
            self.finder.warmup((0, 0))
        results = (result for source in job.sources for result in self._results(source))
        first = next(results, None)
        if first is None:  # earlier results stay as they are
            return
        started, title = self._arrival, job.sources[0].name
        with destinations.opened(job, self.encoder_threads) as write:
            everything = itertools.chain([first], results)
            for result in tqdm(everything, title, _total(job), unit="frame", leave=False, disable=None):
                write(result)
                self._count(result)
                if self.show:
                    self.show(result.picture, None if job.is_live else result.frame.time)
                if self.listener.stop.is_set():
                    break
        self.tally.seconds += time.perf_counter() - started
        self.tally.written += [str(place) for place in job.destinations if place.path != destinations.STANDARD_OUTPUT]

    def _results(self, source: Source) -> Iterator[Result]:
        for frame, sighting in self.finder.follow(self._timed(source), self.listener, self.track):
            self.tally.detecting += time.perf_counter() - self._arrival
            yield Result(source, frame, sighting.found, sighting.candidates if self.draw_candidates else None)

    def _timed(self, source: Source) -> Iterator[Frame]:
        for frame in source.frames(self.listener):
            if not (self._arrival or source.is_live):
                self.finder.warmup((0, 0))
            self._arrival = time.perf_counter()
            yield frame

    def _count(self, result: Result) -> None:
        self.tally.frames += 1
        self.tally.people += len(result.found)
        if result.source.is_live:
            self.tally.dropped = result.frame.index + 1 - self.tally.frames


@contextmanager
def stopping_between_frames(listener: Listener, tally: Tally) -> Iterator[None]:
    """Ctrl-C in the middle of a write would spoil the file, so the first one only asks the loop to stop."""

    def ask(number: int, frame: object) -> None:
        if listener.stop.is_set():
            raise KeyboardInterrupt
        tally.status = INTERRUPTED
        listener.stop.set()

    before = {number: signal.signal(number, ask) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if tally.status == INTERRUPTED:
        say("interrupted; keeping the frames done so far")


def _total(job: Job) -> int | None:
    with suppress(PeddetError):  # reading the frames will report it
        counts = [source.count() for source in job.sources]
        return sum(filter(None, counts)) if all(counts) else None
    return None
