"""The agreement step: whether the picture bears out what is said of the vehicle's motion.

Everyone is also followed by the picture alone, and a warning from that stands whatever a log says. The log can only
excuse someone, by explaining what the picture shows: a walker before a vehicle that is seen to stand, or someone
beside a bend who only seems to cross. So a wrong log may add a warning, but takes none away.
"""

import math
from collections import deque
from collections.abc import Set

import cv2
import numpy as np

from peddet.detection.detections import Detections, View
from peddet.streaming.ground_filter import GroundFilter
from peddet.streaming.motion import STANDING, Vehicle, Verdict
from peddet.streaming.track import Track

SETTLED = 0.5  # seconds for which someone must be followed before their velocity says anything
ON_FOOT = 2.5  # metres a second
METRES_ERROR = 0.3  # the share by which the picture's speeds may be off, as through a wrong pitch
NOT_CROSSING = 0.6  # metres a second sideways
LAST_EXCUSE = 1.0  # seconds before contact, from which a bend excuses nobody

STILL_SECONDS = (0.7, 1.5)  # the least and the most over which a background is compared
STILL_LIKENESS = 0.92  # the correlation of its edges. A flat or noisy one falls short, and so proves nothing.


class Agreement:
    def __init__(self) -> None:
        self.verdict = Verdict()
        self.excused: Set[int] = frozenset()  # the ids of those whom the picture alone is not to warn of
        self._contradiction = ""
        self._crossing: set[int] = set()  # the ids of those who have moved sideways, if the log is right
        self._standstill = _Standstill()

    def see(self, tracks: list[Track], found: Detections, claimed: Vehicle, time: float, warned: Set[int]) -> None:
        """`claimed` is what the log or the sensors say, whether or not it was used."""
        stands = claimed.speed is not None and abs(claimed.speed) < STANDING
        if stands:
            assert found.view is not None
            self._standstill.see(found.view, tracks, time)
        else:
            self._standstill = _Standstill()
        self.excused = frozenset()
        if claimed.speed is None and claimed.yaw_rate is None:
            self.verdict = Verdict()
            return
        people = {track.id: track.ground.unaided for track in tracks if track.confirmed and track.ground}
        settled = {number: person for number, person in people.items() if person.age >= SETTLED}
        self._crossing &= {track.id for track in tracks}
        self._crossing |= {one for one in settled if abs(_own_velocity(settled[one], claimed)[1]) > NOT_CROSSING}

        is_confirmed = any(_confirms(person, claimed) for person in settled.values())
        if is_confirmed:
            self._contradiction = ""
        elif any(_contradicts(person, claimed) for person in settled.values()):
            self._contradiction = "disagrees with how the people in the picture move"
        objection = self._contradiction

        if stands and people:
            if self._standstill.is_seen():
                self._contradiction = objection = ""
                self.excused = {number for number, person in people.items() if _may_be_walking(person)}
            elif warned and not objection:
                objection = "says that the vehicle stands, which the picture does not confirm"
        elif claimed.yaw_rate and not objection:
            followed = settled.keys() - self._crossing
            self.excused = {number for number in followed if _only_seems_to_cross(people[number], claimed)}
        self.verdict = Verdict(is_confirmed, objection)


def _own_velocity(person: GroundFilter, vehicle: Vehicle) -> tuple[float, float]:
    """How the person moves over the road, ahead and to the left, if the vehicle moves as is claimed."""
    ahead, left = person.position
    ahead_rate, left_rate = person.velocity
    driving = -ahead_rate if vehicle.speed is None else vehicle.speed
    yaw_rate = vehicle.yaw_rate or 0
    return ahead_rate + driving - yaw_rate * left, left_rate + yaw_rate * ahead


def _confirms(person: GroundFilter, vehicle: Vehicle) -> bool:
    tolerance = ON_FOOT + METRES_ERROR / 2 * abs(vehicle.speed or 0)
    return math.hypot(*_own_velocity(person, vehicle)) + person.closing_error <= tolerance


def _contradicts(person: GroundFilter, vehicle: Vehicle) -> bool:
    fastest = max(abs(vehicle.speed or 0), abs(person.velocity[0]))
    return math.hypot(*_own_velocity(person, vehicle)) - 2 * person.closing_error > ON_FOOT + METRES_ERROR * fastest


def _may_be_walking(person: GroundFilter) -> bool:
    return -person.velocity[0] - person.closing_error <= ON_FOOT


def _only_seems_to_cross(person: GroundFilter, vehicle: Vehicle) -> bool:
    """Whether most of their drift across the picture is the vehicle's turning."""
    is_explained = abs(_own_velocity(person, vehicle)[1]) < abs(person.sideways_speed) / 2
    return is_explained and not _contradicts(person, vehicle) and person.time_to_collision > LAST_EXCUSE


class _Standstill:
    """Whether the background has kept its place while the vehicle was said to stand."""

    def __init__(self) -> None:
        self._recent: deque[tuple[float, View, list]] = deque(maxlen=200)  # times, views and people's boxes

    def see(self, view: View, tracks: list[Track], time: float) -> None:
        self._recent.append((time, view, [track.image.box for track in tracks]))
        while not 0 <= time - self._recent[0][0] <= STILL_SECONDS[1]:
            self._recent.popleft()

    def is_seen(self) -> bool:
        """Boxes without their picture are taken at the log's word, since they are never called clear."""
        (start, first, people_before), (end, last, people) = self._recent[0], self._recent[-1]
        before, after = first.thumbnail, last.thumbnail
        if after is None:
            return True
        if before is None or before.shape != after.shape or end - start < STILL_SECONDS[0]:
            return False
        is_background = np.ones(after.shape, bool)
        left, top, right, bottom = last.searched
        scale = np.tile([after.shape[1] / (right - left), after.shape[0] / (bottom - top)], 2)
        for x1, y1, x2, y2 in (np.array(people_before + people) - (left, top, left, top)) * scale:
            margin = 3 + (x2 - x1) / 6
            rows, columns = (slice(max(int(a - margin), 0), max(int(b + margin), 0)) for a, b in ((y1, y2), (x1, x2)))
            is_background[rows, columns] = False
        # Only upright edges, since a drive keeps its sky above its road.
        old, new = (cv2.Sobel(one.astype(np.float64), -1, 1, 0, ksize=5)[is_background] for one in (before, after))
        return bool(old @ new > STILL_LIKENESS * math.sqrt((old @ old) * (new @ new)))
