"""The moments of a drive that deserve a look: its warnings and faults, and its near misses or passers-by."""

import math
from dataclasses import dataclass, field

import numpy as np

from peddet import boxes
from peddet.detection.detections import Detections
from peddet.streaming.clock import LONGEST_GAP
from peddet.streaming.events import WARNING, Episode, Events
from peddet.streaming.motion import STANDING
from peddet.streaming.steps import Outcome
from peddet.streaming.tracking import HIDDEN_MEMORY_SECONDS

NEAR_MISS, PERSON = "near-miss", "person"

# Someone who is never warned of is nearly missed if they are due to pass so close, so soon, in so many frames.
NEAR_METRES, NEAR_SECONDS, NEAR_FRAMES = 1.0, 2.0, 3


@dataclass
class Moment(Episode):
    least_ttc: float = math.nan
    least_distance: float = math.nan
    clearance: float = math.nan  # the least metres by which the person was due to pass the vehicle's side
    frame: int = 0  # counted from the first that was searched: where it begins, or where a passer-by is largest
    clip: str = ""  # its path in the review's folder
    clip_start: float = 0  # seconds, on the drive's clock
    series: list[list[float]] = field(default_factory=list)  # the time, distance and ttc, through the clip

    def extend(self, time: float, ttc: float, distance: float, clearance: float) -> None:
        self.end = time
        self.least_ttc = _least(self.least_ttc, ttc)
        self.least_distance = _least(self.least_distance, distance)
        self.clearance = _least(self.clearance, clearance)


def _least(known: float, new: float) -> float:
    return new if math.isnan(known) or new < known else known


@dataclass
class _Person:
    last_seen: float  # in the drive's seconds, which never run backward
    moment: Moment | None = None  # their near miss or their passing
    near_frames: int = 0
    tallest: float = 0
    was_warned: bool = False


class Moments:
    """Of one drive. Without a `vehicle_width` there are no warnings, and everyone who passes is a moment."""

    def __init__(self, source: str, vehicle_width: float | None) -> None:
        self.frames = self.people = 0
        self.seconds = self.sound_seconds = 0.0  # the second is the time without a fault
        self._source = source
        self._vehicle_width = vehicle_width
        self._events = Events()
        self._moments: list[Moment] = []
        self._ongoing: list[tuple[Episode, Moment]] = []
        self._people: dict[int, _Person] = {}
        self._latest: float | None = None

    def see(self, outcome: Outcome) -> None:
        found, time = outcome.found, outcome.time
        interval = 0 if self._latest is None else max(time - self._latest, 0)
        self._latest = time
        self.seconds += interval
        if not found.stale and interval <= LONGEST_GAP:
            self.sound_seconds += interval

        self._follow_episodes(outcome)
        if len(found):
            self._follow_people(outcome)
        for track, person in list(self._people.items()):
            if self.seconds - person.last_seen > 2 * HIDDEN_MEMORY_SECONDS:
                self._let_go(track)
        self.frames += 1

    def finish(self) -> list[Moment]:
        """All of them, in the order of their starts."""
        for track in list(self._people):
            self._let_go(track)
        return sorted(self._moments, key=lambda moment: (moment.start, moment.kind, moment.track or 0))

    def _follow_episodes(self, outcome: Outcome) -> None:
        known = len(self._events.episodes)
        self._events.see(self, self._source, outcome.time, outcome.found, outcome.vehicle)
        for episode in self._events.episodes[known:]:
            self._moments.append(Moment(**vars(episode), frame=self.frames))
            self._ongoing.append((episode, self._moments[-1]))
        self._ongoing = [(episode, moment) for episode, moment in self._ongoing if episode.end == outcome.time]
        for episode, moment in self._ongoing:
            moment.end = episode.end

    def _follow_people(self, outcome: Outcome) -> None:
        found = outcome.found
        assert found.tracker_id is not None and found.predicted is not None
        heights = boxes.heights(found.xyxy) * ~found.predicted
        is_moving = outcome.vehicle.speed is None or outcome.vehicle.speed >= STANDING
        warnings = {moment.track: moment for _, moment in self._ongoing if moment.kind == WARNING}
        for track, height, measures in zip(found.tracker_id.tolist(), heights, self._measures(found), strict=True):
            self.people = max(self.people, track)  # ids count from 1
            person = self._people.setdefault(track, _Person(self.seconds))
            person.last_seen = self.seconds
            ttc, distance, clearance = measures
            if track in warnings:
                person.was_warned = True
                warnings[track].extend(outcome.time, *measures)
            elif self._vehicle_width is None:
                person.moment = person.moment or self._begun(PERSON, outcome.time, track, ttc, distance)
                person.moment.end = outcome.time
                if height > person.tallest:
                    person.tallest, person.moment.frame = height, self.frames
            elif is_moving and ttc <= NEAR_SECONDS and clearance <= NEAR_METRES:
                person.moment = person.moment or self._begun(NEAR_MISS, outcome.time, track, ttc, distance)
                person.moment.extend(outcome.time, *measures)
                person.near_frames += 1

    def _measures(self, found: Detections) -> list[list[float]]:
        """Each person's time to collision, distance and clearance."""
        if self._vehicle_width is None or found.velocity is None:
            return [[math.nan] * 3] * len(found)
        assert found.ttc is not None and found.distance is not None and found.lateral is not None
        passing = found.lateral + found.velocity[:, 1] * found.ttc
        clearance = (abs(passing) - self._vehicle_width / 2).clip(min=0)
        return np.column_stack([found.ttc, found.distance, clearance]).tolist()

    def _begun(self, kind: str, time: float, track: int, ttc: float, distance: float) -> Moment:
        return Moment(kind, self._source, time, time, track, ttc, distance, frame=self.frames)

    def _let_go(self, track: int) -> None:
        person = self._people.pop(track)
        if person.moment is None or person.was_warned:
            return
        if person.moment.kind == PERSON or person.near_frames >= NEAR_FRAMES:
            self._moments.append(person.moment)
