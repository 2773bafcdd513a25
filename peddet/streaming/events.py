"""What happened in a run: its warnings and faults as episodes, its counts, its errors and its exit status."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from peddet.compute.signals import INTERRUPTED, on_request_to_stop
from peddet.detection.detections import Detections
from peddet.errors import PeddetError, complain
from peddet.sources.finding import find_sources, joined_parts
from peddet.sources.live import PATIENCE
from peddet.sources.source import Control, Source
from peddet.streaming.clock import LONGEST_GAP
from peddet.streaming.motion import UNKNOWN, Vehicle

WARNING, MOTION = "warning", "motion"


@dataclass
class Episode:
    kind: str  # WARNING, MOTION while a log is not used, or a state of health
    source: str
    start: float  # seconds
    end: float
    track: int | None = None
    ttc: float = math.nan  # this and the distance are those at the start
    distance: float = math.nan


@dataclass
class Events:
    """Of one source after another."""

    episodes: list[Episode] = field(default_factory=list)  # in the order of their starts
    fault_frames: Counter[str] = field(default_factory=Counter)
    watched_seconds: float | None = None  # in which a warning could be given. None if none were asked for.
    _open: dict[tuple[str, int | None], Episode] = field(default_factory=dict)
    _source: object = None
    _latest: float = 0

    @property
    def warnings(self) -> int:
        return sum(episode.kind == WARNING for episode in self.episodes)

    def see(self, source: object, file: str, time: float, found: Detections, vehicle: Vehicle = UNKNOWN) -> None:
        """`file` holds this frame of `source`, and `time` is on the stream's clock."""
        interval = time - self._latest
        if source is not self._source:
            self._source, self._open, interval = source, {}, 0
        self._latest = time
        if found.warning is not None:
            is_watched = not found.stale and 0 < interval <= LONGEST_GAP
            self.watched_seconds = (self.watched_seconds or 0) + interval * is_watched
        if found.stale:
            self.fault_frames[found.health] += 1

        current = {}
        doubts = [Episode(MOTION, file, time, time)] if vehicle.doubt else []
        for begun in doubts + _begun(file, time, found):
            key = (begun.kind, begun.track)
            current[key] = self._open.get(key, begun)
            current[key].end = time
            if current[key] is begun:
                self.episodes.append(begun)
        self._open = current


def _begun(source: str, time: float, found: Detections) -> list[Episode]:
    """The episodes that this frame would begin. A fault sets every `warning`, and is none."""
    if found.stale:
        return [Episode(found.health, source, time, time)]
    if found.warning is None or not found.warning.any():
        return []
    assert found.tracker_id is not None and found.ttc is not None and found.distance is not None
    people = (column[found.warning].tolist() for column in (found.tracker_id, found.ttc, found.distance))
    return [Episode(WARNING, source, time, time, *person) for person in zip(*people, strict=True)]


@dataclass
class Tally:
    frames: int = 0
    dropped: int | None = None  # of a live source
    boxes: int = 0
    last_ids: dict[object, int] = field(default_factory=dict)  # of each tracked source, whose ids count from 1
    events: Events = field(default_factory=Events)
    seconds: float = 0
    detecting: float = 0
    written: list[str] = field(default_factory=list)
    status: int = 0

    def __post_init__(self) -> None:
        self.control = Control(self.fail)  # for all the command's sources

    def count(self, source: object, found: Detections) -> None:
        self.frames += 1
        self.boxes += len(found)
        if found.tracker_id is not None:
            self.last_ids[source] = int(found.tracker_id.max(initial=self.last_ids.get(source, 0)))

    def fail(self, error: PeddetError) -> None:
        complain(error)
        self.status = self.status or 1

    def find(self, names: Sequence[str], patience: float = PATIENCE, topic: str | None = None) -> list[Source]:
        found = []
        for named in names:
            try:
                found += find_sources(named, patience, topic)
            except PeddetError as error:
                self.fail(error)
        return joined_parts(found, topic) if len(names) > 1 else found

    @contextmanager
    def stopping_between_frames(self) -> Iterator[None]:
        """Ctrl-C in the middle of a write would spoil the file, so the first one only asks the loop to stop."""

        def stop() -> None:
            self.status = INTERRUPTED
            self.control.stop.set()

        with on_request_to_stop(stop):
            yield
        if self.status == INTERRUPTED:
            complain("interrupted; keeping the frames done so far")
