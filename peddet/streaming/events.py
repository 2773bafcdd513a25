"""Warnings, faults and failures of the motion log as episodes, each from its first frame to its last."""

import math
from collections import Counter
from dataclasses import dataclass, field

from peddet.detection.detections import Detections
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
