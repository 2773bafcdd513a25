"""The warning step: whether a person's predicted path meets the vehicle's."""

import math
from collections.abc import Set
from dataclasses import replace
from typing import Any

import numpy as np

from peddet.detection.detections import Detections, Health, Status, View, changed
from peddet.streaming.clock import SLOW_STEP, Tick
from peddet.streaming.ground_filter import SLOWEST_APPROACH, GroundFilter
from peddet.streaming.motion import STANDING, UNKNOWN, Vehicle
from peddet.streaming.track import CONFIRMING_FRAMES, Track

WARN_TIME, VEHICLE_WIDTH = 2.0, 1.8  # seconds and metres, unless the user says otherwise
HALF_A_PERSON, LIMBS = 0.25, 0.15  # metres: the least that someone reaches to each side, and what a box adds to that
# Anyone this near is in danger at any speed, and too near for their approach to be measured.
CLOSE, CREEPING = 3.0, 0.1  # metres, and the metres a second from which a vehicle moves at all
SWAYING = 0.5  # metres a second sideways, under which someone so near stays where they are
DOUBT_ALLOWED = 0.3  # metres. Where the path is less certain than this, it must meet the vehicle more squarely
# A warning ends only when the path is clear by this much more, so that it does not flicker.
RELEASE_METRES, RELEASE_SECONDS = 0.4, 0.7
# Someone who walks towards the lane may still stop at the kerb, so their warning can wait.
ROOM_TO_STOP = 0.6  # metres that they must have left before the vehicle's path
LAST_CALL = 0.6  # the share of the warning time at which the wait ends, unless they are slowing
RUNNING = 1.8  # metres a second, from which nobody is expected to stop
WATCHED_SECONDS = 0.4  # for which they must have been in view before the warning fell due
SETTLING_SECONDS = 0.3  # of sound frames, in which anyone in view would have been confirmed
LOST_SECONDS = 2.0  # after someone who vanished during their warning would have been reached, before the road is clear
OLDEST_PICTURE = 0.25  # seconds for which a repeated picture still vouches for the road

_METRES = ("distance", "distance_error", "lateral", "ttc", "velocity")


def without_seconds(people: Detections) -> Detections:
    """For frames that have no times. People keep their metres, and nobody is known to be out of the way."""
    assert people.ttc is not None and people.velocity is not None
    unknown = {"ttc": people.ttc * np.nan, "velocity": people.velocity * np.nan}
    return changed(
        people, **unknown, warning=np.ones(len(people), bool), status="fault" if people.stale else "unchecked"
    )


class Watch:
    """Whether the road has been watched well enough, and for long enough, to be called clear."""

    def __init__(self) -> None:
        self._frames, self._seconds = 0, 0.0

    def see(self, view: View, tick: Tick, health: Health, *, is_timed: bool, picture_age: float) -> bool:
        is_sound = health == "ok" and view.thumbnail is not None and picture_age <= OLDEST_PICTURE
        if not (is_sound and is_timed and view.road is not None):
            self._frames, self._seconds = 0, 0.0
        elif not self._frames or tick.is_new_recording or tick.interval > SLOW_STEP:
            self._frames, self._seconds = 1, 0.0
        elif not picture_age:
            self._frames += 1
            self._seconds += tick.interval
        return self._frames >= CONFIRMING_FRAMES and self._seconds >= SETTLING_SECONDS


class CollisionWarning:
    def __init__(self, warn_time: float = WARN_TIME, vehicle_width: float = VEHICLE_WIDTH) -> None:
        if not 0.1 <= warn_time <= 10:
            raise ValueError(f"warn_time must be between 0.1 and 10 seconds, got {warn_time}")
        if not 0.1 <= vehicle_width <= 10:
            raise ValueError(f"vehicle_width must be between 0.1 and 10 metres, got {vehicle_width}")
        self.warn_time = warn_time
        self.vehicle_width = vehicle_width
        self.warned: Set[int] = frozenset()  # the ids of the people in the vehicle's path
        self._lost: dict[int, float] = {}  # by id, the seconds for which one of them who is not seen still counts
        self._is_unsure = False  # whether anyone may be in the way, though there is no ground for a warning

    def see(self, tracks: list[Track], vehicle: Vehicle, seconds: float, delay: float, excused: Set[int]) -> None:
        """`seconds` have passed since the frame before, and `delay` is the tracks' age while the picture repeats.

        Whoever is in the path by the picture alone is warned of too, unless their id is `excused`.
        """
        warned = set()
        for track in tracks:
            if not track.confirmed or track.ground is None:
                continue
            has_second_opinion = vehicle.is_known and track.id not in excused
            if self._is_in_danger(track, track.ground, vehicle, delay):
                warned.add(track.id)
            elif has_second_opinion and self._is_in_danger(track, track.ground.unaided, UNKNOWN, delay):
                warned.add(track.id)
                track.ground = track.ground.unaided  # so that their metres and seconds are those of the warning
        self.warned = warned
        people = (track.ground for track in tracks if track.ground and (track.confirmed or track.seen_now))
        self._is_unsure = any(self._may_be_in_the_way(person, vehicle) for person in people)
        self._note_losses(tracks, seconds)

    def _note_losses(self, tracks: list[Track], seconds: float) -> None:
        self._lost = {number: left - seconds for number, left in self._lost.items() if left > seconds}
        for track in tracks:
            # Noted in every frame of a warning, since a track may be gone at once, as when the clock jumps.
            if track.id in self.warned and track.ground is not None:
                closing = max(-track.ground.velocity[0], STANDING)
                self._lost[track.id] = track.ground.position[0] / closing + LOST_SECONDS
            elif track.seen_now:
                self._lost.pop(track.id, None)

    def marked(self, people: Detections, health: Health, is_watched: bool) -> Detections:
        """With `warning` and `status`. During a fault nobody has metres, or is known to be out of the way."""
        assert people.tracker_id is not None
        if people.distance is None:
            return people if health == "ok" else replace(people, health=health)
        if health == "ok":
            warning = np.array([one in self.warned for one in people.tracker_id.tolist()], bool)
            status: Status = (
                "clear" if is_watched and not (self.warned or self._is_unsure or self._lost) else "unchecked"
            )
            return changed(people, warning=warning, status="warning" if warning.any() else status)
        unknown: dict[str, Any] = {name: getattr(people, name) * np.nan for name in _METRES}
        return replace(people, **unknown, warning=np.ones(len(people), bool), health=health)

    def _is_in_danger(self, track: Track, person: GroundFilter, vehicle: Vehicle, delay: float) -> bool:
        already = track.id in self.warned
        if self._is_in_path(person, vehicle, delay, already):
            return True
        return (already or track.seen_now) and self._is_close(person, vehicle, already)

    def _reach(self, person: GroundFilter, already: bool) -> float:
        """Metres from the vehicle's middle within which the person's middle must pass to be hit."""
        half_width = HALF_A_PERSON if math.isnan(person.width) else max(HALF_A_PERSON, person.width / 2 - LIMBS)
        return self.vehicle_width / 2 + half_width + (RELEASE_METRES if already else 0)

    def _is_close(self, person: GroundFilter, vehicle: Vehicle, already: bool) -> bool:
        ahead, left = person.position
        if ahead - person.distance_error > CLOSE + already * RELEASE_METRES:
            return False
        closing = -person.velocity[0]
        if (
            vehicle.speed is not None and vehicle.speed < CREEPING
        ) or closing < -SLOWEST_APPROACH - person.closing_error:
            return False
        when = min(max(ahead, 0) / max(closing, CREEPING), self.warn_time)
        sideways = person.sideways_speed if abs(person.sideways_speed) > SWAYING else 0
        return abs(left + sideways * when) <= self._reach(person, already)

    def _may_be_in_the_way(self, person: GroundFilter, vehicle: Vehicle) -> bool:
        """Whether they could be reached within the warning time, and are in the lane at any moment until then."""
        ahead, left = person.position
        rate, drift = person.velocity
        closing = max(person.closing_error - rate, vehicle.speed or 0, CREEPING)
        if ahead > max(CLOSE, closing * self.warn_time):
            return False
        later = left + drift * min(ahead / max(-rate, vehicle.speed or 0, CREEPING), self.warn_time)
        reach = self._reach(person, already=True)
        return min(left, later) <= reach and max(left, later) >= -reach

    def _is_in_path(self, person: GroundFilter, vehicle: Vehicle, delay: float, already: bool) -> bool:
        if math.isnan(person.time_to_collision):
            return False
        if vehicle.speed is not None and vehicle.speed < STANDING:
            return False
        limit = self.warn_time + delay + (RELEASE_SECONDS if already else 0)
        if (crossing := person.crossing(limit)) is None:
            return False
        when, where = crossing
        reach = self._reach(person, already)
        if already:
            return abs(where) <= reach
        doubt = max(person.crossing_error(when) - DOUBT_ALLOWED, 0)
        if abs(where) > reach - doubt:
            return False
        time_left = when - delay
        room = abs(where - person.sideways_speed * time_left) - reach  # by which they are missed if they stop now
        return not self._may_yet_stop(person, room, time_left)

    def _may_yet_stop(self, person: GroundFilter, room: float, time_left: float) -> bool:
        appeared_suddenly = person.age + time_left < self.warn_time + WATCHED_SECONDS
        if appeared_suddenly or room < ROOM_TO_STOP or abs(person.sideways_speed) >= RUNNING:
            return False
        return person.is_slowing or time_left > LAST_CALL * self.warn_time
