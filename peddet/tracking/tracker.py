"""Steady people from flickering boxes, with no look at future frames."""

from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from peddet import boxes
from peddet.detection.detections import Detections, Health, Hints, concatenate, hints_of
from peddet.errors import Notify, warn
from peddet.road.camera import Camera
from peddet.tracking.association import Looks, assign, match
from peddet.tracking.background import Background
from peddet.tracking.collision import VEHICLE_WIDTH, WARN_TIME, CollisionCheck
from peddet.tracking.feed import DEFAULT_STEP, SLOW_STEP, Feed, Step
from peddet.tracking.ground_filter import Vehicle
from peddet.tracking.observations import focal_length, observe
from peddet.tracking.placing import Placing
from peddet.tracking.track import Track

# For which an unseen person is still reported, and for which they keep their id. Then the same behind someone else.
BRIDGE_SECONDS, MEMORY_SECONDS = 0.3, 1.5
HIDDEN_BRIDGE_SECONDS, HIDDEN_MEMORY_SECONDS = 1.0, 3.0
FAINT_OVERLAP = 0.5  # the IoU with a person's expected box that a faint box needs to be theirs
LEVEL = 0.05  # of a person's height, by which the feet of someone in front of them may seem to be further up
LONGEST_PREDICTION = 3.0  # seconds, after a freeze
SHAKE = 0.02  # radians by the root of a second, by which a vehicle pitches
LOOMING = 0.5  # growth by the second, above which someone who leaves the frame is coming nearer
PART_OF_A_PERSON = 0.8  # the share of a new box inside someone too near to fit the frame
SURE, SAME_SPOT = 0.9, 0.1  # a confidence, and the share of a height within which two people cannot both stand
MAX_SPEED, MAX_YAW_RATE = 150, 5  # metres and radians a second

_EVERYWHERE = np.array([-1e9, -1e9, 1e9, 1e9])


class Tracker:
    """Follows people over one camera's frames, and warns of those in the vehicle's path.

    Use one for each camera, from one thread. Frames that are too slow to track draw a PeddetWarning, and so
    does each fault of the picture or the clock, which the results' `health` then names.

    Args:
        camera: a Camera or its file, which gives metres to boxes that have none, as those of another detector.
        warn_time: how many seconds before a predicted collision the warning begins.
        vehicle_width: metres. The camera is taken to be at the middle of the vehicle's front.

    Example:
        >>> import peddet
        >>> peddet.Tracker(warn_time=2.5)
        <Tracker following 0 people, warn_time=2.5, vehicle_width=1.8>
    """

    def __init__(
        self,
        *,
        camera: Camera | str | PathLike[str] | None = None,
        warn_time: float = WARN_TIME,
        vehicle_width: float = VEHICLE_WIDTH,
    ) -> None:
        self._placing = Placing(camera)
        self._collision = CollisionCheck(warn_time, vehicle_width)
        self._feed = Feed(partial(warn, "the tracker"))
        self._tracks: list[Track] = []
        self._looks = Looks()
        self._background = Background()
        self._last_id = 0
        self._focal_length = 0.0  # until it is known
        self._lacked_lens = False  # whether the latest metres came without one
        self._view = _EVERYWHERE
        self._shown: list[Track] = []
        self._result = Detections(np.empty((0, 4)), np.empty(0))  # for the latest frame that moved
        assign(np.zeros((1, 1)))  # so that the first update is as quick as the rest

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(Tracker()) | state)  # an earlier release's pickle lacks what was added since

    def __repr__(self) -> str:
        people = "1 person" if len(self._shown) == 1 else f"{len(self._shown)} people"
        settings = f"warn_time={self._collision.warn_time:g}, vehicle_width={self._collision.vehicle_width:g}"
        if self.camera:
            settings = f"camera={self.camera!r}, {settings}"
        return f"<Tracker following {people}, {settings}>"

    @property
    def camera(self) -> Camera | None:
        """The camera that it was given, whose pitch may be set between frames."""
        return self._placing.camera

    def update(
        self,
        detections: Detections,
        time: float | None = None,
        speed: float | None = None,
        yaw_rate: float | None = None,
        *,
        frame: np.ndarray | None = None,
    ) -> Detections:
        """Take one frame's boxes, and give the people who are being followed.

        Args:
            detections: a Detector's result, or any other detector's boxes. People that a mask removed from a
                Detector's result are not reported, and the others are tracked as if there had been no mask.
            time: the frame's time in seconds on any clock. None counts 30 frames a second.
            speed: the vehicle's, in metres a second. With it, warnings come sooner, and never while it stands.
            yaw_rate: how fast the vehicle turns, in radians a second to the left. None takes its path as straight.
            frame: the picture in which another detector found the boxes, so that its health is checked too.

        Returns:
            The people who have been seen on three frames or more, with smoothed boxes, `tracker_id` and
            `predicted`. With a camera they also have `distance`, `lateral`, `ttc`, `velocity` and `warning`.

        Raises:
            ValueError: a value cannot be right, or the camera has no size and nothing else tells the frame's.

        Example:
            >>> import peddet
            >>> tracker = peddet.Tracker()
            >>> for step in range(8):  # someone stands in the lane, and the car comes on at 10 m/s
            ...     distance = 22.0 - step
            ...     box = [320 - 260 / distance, 256 - 375 / distance, 320 + 260 / distance, 256 + 900 / distance]
            ...     seen = peddet.Detections([box], [0.9], distance=[distance], lateral=[0.0])
            ...     found = tracker.update(seen, time=step / 10, speed=10.0)
            >>> found.tracker_id.tolist(), found.ttc.round(1).tolist(), found.warning.tolist()
            ([1], [1.5], [True])
        """
        if not isinstance(detections, Detections):
            raise TypeError(f"expected a peddet.Detections, got {type(detections).__name__}")
        vehicle = _checked_vehicle(speed, yaw_rate)
        pictured = self._placing.with_picture(detections, frame)
        detections = self._placing.placed(pictured)
        hints, everyone = hints_of(detections), _unfiltered(detections)
        step = self._feed.step(hints_of(pictured), time, speed)
        if step.is_repeat:
            return _with_health(self._repeat(step, vehicle), step.health)
        if step.new_recording:
            self._tracks = []
        self._focal_length = focal_length(detections) or self._focal_length
        self._view = hints.view if hints else _EVERYWHERE
        self._note_lens(detections)
        self._predict(step, vehicle, hints)
        self._associate(detections, everyone, step, vehicle)
        self._judge(hints, step)
        self._collision.review(self._tracks, vehicle)
        self._result = self._report(detections)
        return _with_health(self._result, step.health)

    def _note_lens(self, detections: Detections) -> None:
        """Without a lens, people's sizes are kept in pixels, so their paths start anew once there is one."""
        if detections.distance is None:
            return
        hints = hints_of(detections)
        has_lens = hints is not None and hints.road is not None
        if has_lens and self._lacked_lens:
            for track in self._tracks:
                track.ground = None
        self._lacked_lens = not has_lens

    def _predict(self, step: Step, vehicle: Vehicle, hints: Hints | None) -> None:
        # Time in which the camera sent nothing new is not held against a track.
        watched = min(step.interval, 2 * SLOW_STEP)
        shake = SHAKE * self._focal_length
        if not shake and hints is not None:
            shake = SHAKE / 2 * hints.shape[0]
        self._background.see(hints.thumbnail if hints and not vehicle.speed else None, step.seconds)
        self._tracks = [track for track in self._tracks if _is_remembered(track, watched, self._view)]
        for track in self._tracks:
            track.advance(min(step.seconds, LONGEST_PREDICTION), watched, shake, vehicle)

    def _associate(self, kept: Detections, everyone: Detections, step: Step, vehicle: Vehicle) -> None:
        # People that the user filtered out are followed too, unreported. Their faint boxes then go to
        # their own tracks, and can neither bring them back nor mislead a neighbour's.
        hints = hints_of(kept)
        order = np.argsort(-everyone.confidence, kind="stable")
        unordered = observe(everyone, hints)
        confident = [unordered[row] for row in order]
        looks = self._looks.of(everyone.xyxy[order], hints, learn=True)
        pairs = {}
        for track, column, box in match(self._tracks, everyone.xyxy[order], looks, self._view):
            track.correct(confident[column], box, None if looks is None else looks[column], vehicle)
            pairs[column] = track
        if hints is not None:
            self._continue_with_faint_boxes(hints, step, vehicle)

        too_near = [track.image.box for track in self._tracks if track.confirmed and _overflows(track, self._view)]
        for column, seen in enumerate(confident):
            if column not in pairs:
                if too_near and boxes.share_inside(seen.box[None], np.array(too_near))[0] > PART_OF_A_PERSON:
                    continue
                pairs[column] = Track(seen, vehicle)
                self._tracks.append(pairs[column])
            pairs[column].filtered_out = bool(order[column] >= len(kept))

    def _continue_with_faint_boxes(self, hints: Hints, step: Step, vehicle: Vehicle) -> None:
        recent = BRIDGE_SECONDS + _as_frames(step) * DEFAULT_STEP
        unseen = [track for track in self._tracks if not track.seen_now]
        lost = [track for track in unseen if track.unseen <= recent or track.is_hidden or track.warning]
        if pairs := match(lost, hints.faint.xyxy, None, self._view, FAINT_OVERLAP):
            faint = observe(hints.faint, hints)
            for track, column, box in pairs:
                track.correct(faint[column], box, None, vehicle)

    def _judge(self, hints: Hints | None, step: Step) -> None:
        _measure_cover(self._tracks)
        for track in self._tracks:
            # The detector is expected to lose someone who is about to be hit, so that casts no doubt on them.
            if not (track.warning and _overflows(track, self._view)):
                track.weigh(hints.threshold if hints else 0, _as_frames(step), self._background.is_still)
            if track.confidence < SURE and any(_is_second_box(track, other) for other in self._tracks):
                track.disbelieve()
            if track.confirmed and not track.id:
                self._last_id += 1
                track.id = self._last_id
            if track.ground is not None:
                track.ground.judge_closing(step.interval)
        # A doubtful object is watched for as long as it is seen, since it may turn out to move.
        self._tracks = [track for track in self._tracks if track.id or track.evidence > 0 or track.seen_now]

    def _report(self, detections: Detections) -> Detections:
        shown = [track for track in self._tracks if _is_shown(track, self._view)]
        self._shown = shown = sorted(shown, key=lambda track: -track.confidence)
        found = np.reshape([track.image.box for track in shown], (-1, 4))
        # Someone who has left the frame keeps a sliver of a box at its border.
        left, top, right, bottom = self._view
        found = found.clip((left, top, left + 1, top + 1), (right - 1, bottom - 1, right, bottom))
        columns: dict[str, Any] = {
            "tracker_id": [track.id for track in shown],
            "predicted": [not track.seen_now for track in shown],
        }
        if detections.distance is not None or any(track.ground for track in shown):
            columns |= _road_columns(shown)
        return Detections(found, np.array([track.confidence for track in shown]), **columns)

    def _repeat(self, step: Step, vehicle: Vehicle) -> Detections:
        """The last result again, for a picture that has not moved."""
        columns: dict[str, Any] = {"predicted": np.ones(len(self._result), bool)}
        if self._result.distance is not None:  # the vehicle drives on, so a warning may fall due
            columns["warning"] = [self._collision.warns(track, vehicle, step.seconds) for track in self._shown]
        return replace(self._result, **columns)


def _with_health(found: Detections, health: Health) -> Detections:
    """During a fault nobody has metres, and nobody is known to be out of the way."""
    if health == "ok":
        return found
    columns: dict[str, Any] = {}
    if found.distance is not None:
        columns = {name: getattr(found, name) * np.nan for name in ("distance", "lateral", "ttc", "velocity")}
        columns["warning"] = np.ones(len(found), bool)
    return replace(found, **columns, health=health)


def send_notices(tracker: Tracker, notify: Notify) -> None:
    """For a stream, which names the file that a notice is about."""
    tracker._feed.notify = notify


def _checked_vehicle(speed: float | None, yaw_rate: float | None) -> Vehicle:
    if speed is not None and not abs(speed) <= MAX_SPEED:
        raise ValueError(f"speed must be between -{MAX_SPEED} and {MAX_SPEED} metres a second, got {speed}")
    if yaw_rate is not None and not abs(yaw_rate) <= MAX_YAW_RATE:
        raise ValueError(
            f"yaw_rate must be between -{MAX_YAW_RATE} and {MAX_YAW_RATE} radians a second, got {yaw_rate}"
        )
    return Vehicle(speed, yaw_rate)


def _unfiltered(found: Detections) -> Detections:
    """These boxes, and after them those that a mask removed."""
    hints = hints_of(found)
    if hints is None or hints.removed is None:
        return found
    return concatenate(found, hints.removed)


def _as_frames(step: Step) -> float:
    return min(max(step.interval / DEFAULT_STEP, 0.25), 3)


def _overflows(track: Track, view: np.ndarray) -> bool:
    """Whether the person is coming nearer, and no longer fits the frame."""
    return (track.warning or track.image.growth_rate > LOOMING) and track.image.share_in(view) < 0.98


def _is_second_box(track: Track, person: Track) -> bool:
    """Whether the track only takes in a known person and what is above them."""
    x1, y1, x2, y2 = track.image.box
    left, top, right, feet = person.image.box
    apart = max(abs(x1 + x2 - left - right) / 2, abs(y2 - feet))
    is_there = person.confirmed and person.unseen <= BRIDGE_SECONDS
    return is_there and y1 < top and apart < SAME_SPOT * (y2 - y1) and not track.warning


def _measure_cover(tracks: list[Track]) -> None:
    """Set the share of each person's box that is taken by people who are seen, and whose feet are nearer."""
    in_view = [(track, track.image.box) for track in tracks]
    in_front = [(track, box) for track, box in in_view if track.seen_now and track.confirmed]
    for track, (x1, y1, x2, y2) in in_view:
        taken = sum(
            (min(x2, right) - max(x1, left)) * max(min(y2, bottom) - max(y1, top), 0)
            for other, (left, top, right, bottom) in in_front
            if left < x2 and right > x1 and other is not track and bottom > y2 - LEVEL * (y2 - y1)
        )
        track.covered = min(taken / max((x2 - x1) * (y2 - y1), 1e-9), 1)


def _is_remembered(track: Track, watched: float, view: np.ndarray) -> bool:
    if track.unseen + watched > (HIDDEN_MEMORY_SECONDS if track.is_hidden else MEMORY_SECONDS):
        return False
    # The id of someone who was lost at the border would go to whoever enters there next.
    return track.warning or track.unseen <= BRIDGE_SECONDS or not track.image.is_leaving(view)


def _is_shown(track: Track, view: np.ndarray) -> bool:
    if not track.confirmed or track.filtered_out:
        return False
    if track.warning:
        return True
    if track.seen_now:
        return track.image.share_in(view) > 0
    bridge = HIDDEN_BRIDGE_SECONDS if track.is_hidden else BRIDGE_SECONDS
    return track.unseen <= bridge and not track.image.is_leaving(view)


def _road_columns(tracks: list[Track]) -> dict[str, Any]:
    position = np.full((len(tracks), 2), np.nan)
    velocity = position.copy()
    ttc = np.full(len(tracks), np.nan)
    for row, track in enumerate(tracks):
        if track.ground is not None:
            position[row] = track.ground.position
            velocity[row] = track.ground.velocity
            ttc[row] = track.ground.time_to_collision
    return {
        "distance": position[:, 0].clip(min=0),
        "lateral": position[:, 1],
        "ttc": ttc,
        "velocity": velocity,
        "warning": [track.warning for track in tracks],
    }
