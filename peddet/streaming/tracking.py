"""The tracking step: steady people from flickering boxes, with no look at future frames."""

from collections.abc import Set
from typing import Any

import numpy as np

from peddet import boxes
from peddet.detection.detections import WIDEST_UPRIGHT, Detections, View, concatenate
from peddet.streaming.clock import DEFAULT_STEP, LONGEST_GAP, SLOW_STEP, Tick
from peddet.streaming.metres import Observation, observe
from peddet.streaming.motion import Vehicle
from peddet.streaming.track import Track, centres_and_heights

# For which an unseen person is still reported, and for which they keep their id. Then the same behind someone else.
BRIDGE_SECONDS, MEMORY_SECONDS = 0.3, 1.5
HIDDEN_BRIDGE_SECONDS, HIDDEN_MEMORY_SECONDS = 1.0, 3.0
TOO_NEAR_SECONDS = 5.0  # for which someone is kept who was warned of, and came too near to be found
FAINT_OVERLAP = 0.5  # the IoU with a person's expected box that a faint box needs to be theirs
LEVEL = 0.05  # of a person's height, by which the feet of someone in front of them may seem to be further up
LONGEST_PREDICTION = 3.0  # seconds, after a freeze
SHAKE = 0.02  # radians by the root of a second, by which a vehicle pitches
LOOMING = 0.5  # growth by the second, above which someone who leaves the frame is coming nearer
PART_OF_A_PERSON = 0.8  # the share of a new box inside someone too near to fit the frame
SURE, SAME_SPOT = 0.9, 0.1  # a confidence, and the share of a height within which two people cannot both stand

GATE = 12.0  # squared Mahalanobis distance
LARGEST_RESIZE = 1.5  # the ratio of a box's height to the expected one, or its inverse
# Between two postures of one person: the most that the longer side changes, as a ratio, and the feet's row, as a share
# of it. Then the least change of the box's proportions, unless it is wide.
POSTURE_RESIZE, POSTURE_SHIFT, LEAST_RESHAPING = 2.5, 0.25, 1.25
LOOK_WEIGHT = 5.0  # of the cosine distance between two looks, beside the squared Mahalanobis distance
USUAL_LOOK_FRAMES = 100  # over which the stream's mean embedding is taken
BACKGROUND_SECONDS = 0.3  # between looks at whether the camera stands still
LEAST_AGREEMENT = 0.6  # of a still camera's edges, from -1 to 1

_NO_MATCH = 1e6


class Tracking:
    """`warned` holds the ids that the warning step last warned of, and is all that this step knows of warnings.

    The detector is expected to lose someone who is about to be hit, so their tracks are kept alive and reported.
    """

    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self.age = 0.0  # seconds since the tracks last moved. It is 0 unless the picture repeats
        self._looks = _Looks()
        self._background = _Background()
        self._last_id = 0
        self._view = View()
        self._is_repeat = False
        self._has_metres = False
        self._lacked_lens = False  # whether the latest metres came without one
        _assign(np.zeros((1, 1)))  # so that the first frame is as quick as the rest

    def see(
        self, found: Detections, tick: Tick, vehicle: Vehicle, *, is_repeat: bool, focal_length: float, warned: Set[int]
    ) -> None:
        assert found.view is not None
        self.age += tick.interval
        self._is_repeat = is_repeat
        if is_repeat:
            return
        seconds, self.age = self.age, 0.0
        self._view = found.view
        if tick.is_new_recording or tick.interval > LONGEST_GAP:
            self.tracks = []
        self._note_metres(found)
        self._predict(seconds, tick, vehicle, focal_length, warned)
        self._associate(found, tick, vehicle, warned)
        self._judge(tick, warned)

    def report(self, warned: Set[int]) -> Detections:
        """The people who are being followed, with every column but `warning`."""
        searched = self._view.searched
        shown = [track for track in self.tracks if _is_shown(track, searched, track.id in warned)]
        shown.sort(key=lambda track: -track.confidence)
        found = np.reshape([track.image.box for track in shown], (-1, 4))
        # Someone who has left the frame keeps a sliver of a box at its border.
        left, top, right, bottom = searched
        found = found.clip((left, top, left + 1, top + 1), (right - 1, bottom - 1, right, bottom))
        columns: dict[str, Any] = {
            "upright": [track.upright for track in shown],
            "tracker_id": [track.id for track in shown],
            "predicted": [self._is_repeat or not track.seen_now for track in shown],
        }
        if self._has_metres or any(track.ground for track in shown):
            columns |= _road_columns(shown)
        return Detections(found, np.array([track.confidence for track in shown]), **columns, view=self._view)

    def standing(self) -> dict[int, Observation | None]:
        """The people who were just seen, by id. It has None for those who are not upright."""
        seen = (track for track in self.tracks if track.confirmed and track.seen_now and not self._is_repeat)
        return {track.id: track.latest if track.posture.is_upright else None for track in seen}

    def _note_metres(self, found: Detections) -> None:
        """Without a lens, people's sizes are kept in pixels, so their paths start anew once there is one."""
        self._has_metres = found.distance is not None
        if not self._has_metres:
            return
        has_lens = self._view.road is not None
        if has_lens and self._lacked_lens:
            for track in self.tracks:
                track.ground = None
        self._lacked_lens = not has_lens

    def _predict(self, seconds: float, tick: Tick, vehicle: Vehicle, focal_length: float, warned: Set[int]) -> None:
        view = self._view
        watched = min(tick.interval, 2 * SLOW_STEP)  # time in which the camera sent nothing is not held against a track
        shake = SHAKE * focal_length
        if not shake and view.shape:
            shake = SHAKE / 2 * view.shape[0]
        self._background.see(view.thumbnail, seconds)
        self.tracks = [one for one in self.tracks if _is_remembered(one, watched, view.searched, one.id in warned)]
        for track in self.tracks:
            track.advance(min(seconds, LONGEST_PREDICTION), watched, shake, vehicle)

    def _associate(self, kept: Detections, tick: Tick, vehicle: Vehicle, warned: Set[int]) -> None:
        # People that the user filtered out are followed too, unreported. Their faint boxes then go to
        # their own tracks, and can neither bring them back nor mislead a neighbour's.
        view = self._view
        everyone = concatenate(kept, view.removed)
        order = np.argsort(-everyone.confidence, kind="stable")
        unordered = observe(everyone, view)
        confident = [unordered[row] for row in order]
        looks = None if everyone.embedding is None else self._looks.see(everyone.embedding[order])
        pairs = {}
        for track, column, box in _match(self.tracks, everyone.xyxy[order], view.searched, looks=looks):
            track.correct(confident[column], box, None if looks is None else looks[column], vehicle)
            pairs[column] = track
        for column, seen in enumerate(confident):
            if column not in pairs and (person := _in_another_posture(self.tracks, seen.box)):
                person.image = person.image.reshaped(seen.box)
                person.correct(seen, seen.box, None, vehicle)
                pairs[column] = person
        self._continue_with_faint_boxes(tick, vehicle, warned)

        people = (track for track in self.tracks if track.confirmed)
        too_near = [track.image.box for track in people if _overflows(track, view.searched, track.id in warned)]
        for column, seen in enumerate(confident):
            if column not in pairs:
                if too_near and boxes.share_inside(seen.box[None], np.array(too_near))[0] > PART_OF_A_PERSON:
                    continue
                pairs[column] = Track(seen, vehicle, self._background.was_seen_still)
                self.tracks.append(pairs[column])
            pairs[column].filtered_out = bool(order[column] >= len(kept))

    def _continue_with_faint_boxes(self, tick: Tick, vehicle: Vehicle, warned: Set[int]) -> None:
        view = self._view
        recent = BRIDGE_SECONDS + _as_frames(tick) * DEFAULT_STEP
        unseen = [track for track in self.tracks if not track.seen_now]
        lost = [track for track in unseen if track.unseen <= recent or track.is_hidden or track.id in warned]
        least_overlaps = [0 if track.id in warned else FAINT_OVERLAP for track in lost]
        if pairs := _match(lost, view.faint.xyxy, view.searched, least_overlaps=least_overlaps):
            faint = observe(view.faint, view)
            for track, column, box in pairs:
                track.correct(faint[column], box, None, vehicle)

    def _judge(self, tick: Tick, warned: Set[int]) -> None:
        _measure_cover(self.tracks)
        for track in self.tracks:
            is_warned = track.id in warned
            if not (is_warned and _overflows(track, self._view.searched, is_warned)):
                track.weigh(self._view.threshold, _as_frames(tick), self._background.is_still)
            if track.confidence < SURE and not is_warned and any(_is_second_box(track, one) for one in self.tracks):
                track.disbelieve()
            if track.confirmed and not track.id:
                self._last_id += 1
                track.id = self._last_id
            if track.ground is not None:
                track.ground.judge_closing(tick.interval, track.posture.may_be_rising)
        # A doubtful object is watched for as long as it is seen, since it may turn out to move.
        self.tracks = [track for track in self.tracks if track.id or track.evidence > 0 or track.seen_now]


def _as_frames(tick: Tick) -> float:
    return min(max(tick.interval / DEFAULT_STEP, 0.25), 3)


def _overflows(track: Track, searched: np.ndarray, is_warned: bool) -> bool:
    """Whether the person is coming nearer, and no longer fits the frame."""
    if is_warned and track.latest.feet_are_cut:
        return True
    return (is_warned or track.image.growth_rate > LOOMING) and track.image.share_in(searched) < 0.98


def _in_another_posture(tracks: list[Track], box: np.ndarray) -> Track | None:
    """The unseen person who last stood or lay on this very spot, if their shape has changed or is changing."""
    x1, y1, x2, y2 = box.tolist()
    width, height = max(x2 - x1, 1), max(y2 - y1, 1)
    shifts = {}
    for track in tracks:
        left, top, right, feet = track.latest.box.tolist()
        if track.seen_now or left >= x2 or right <= x1:
            continue
        old_width, old_height = max(right - left, 1), max(feet - top, 1)
        shorter, longer = sorted((max(width, height), max(old_width, old_height)))
        slimmer, wider = sorted((width / height, old_width / old_height))
        is_reshaped = not track.posture.is_upright or wider > WIDEST_UPRIGHT or wider > LEAST_RESHAPING * slimmer
        if is_reshaped and longer < POSTURE_RESIZE * shorter and abs(y2 - feet) < POSTURE_SHIFT * longer:
            shifts[track] = abs(y2 - feet) + abs(x1 + x2 - left - right) / 2
    return min(shifts, key=shifts.__getitem__, default=None)


def _is_second_box(track: Track, person: Track) -> bool:
    """Whether the track only takes in a known person and what is above them."""
    x1, y1, x2, y2 = track.image.box
    left, top, right, feet = person.image.box
    apart = max(abs(x1 + x2 - left - right) / 2, abs(y2 - feet))
    is_there = person.confirmed and person.unseen <= BRIDGE_SECONDS
    return is_there and y1 < top and apart < SAME_SPOT * (y2 - y1)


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


def _is_remembered(track: Track, watched: float, searched: np.ndarray, is_warned: bool) -> bool:
    memory = HIDDEN_MEMORY_SECONDS if track.is_hidden else MEMORY_SECONDS
    if is_warned and track.latest.feet_are_cut:
        memory = TOO_NEAR_SECONDS
    if track.unseen + watched > memory:
        return False
    # The id of someone who was lost at the border would go to whoever enters there next.
    return is_warned or track.unseen <= BRIDGE_SECONDS or not track.image.is_leaving(searched)


def _is_shown(track: Track, searched: np.ndarray, is_warned: bool) -> bool:
    if not track.confirmed or track.filtered_out:
        return False
    if is_warned:
        return True
    if track.seen_now:
        return track.image.share_in(searched) > 0
    bridge = HIDDEN_BRIDGE_SECONDS if track.is_hidden else BRIDGE_SECONDS
    return track.unseen <= bridge and not track.image.is_leaving(searched)


def _road_columns(tracks: list[Track]) -> dict[str, Any]:
    position = np.full((len(tracks), 2), np.nan)
    velocity = position.copy()
    ttc, error = np.full((2, len(tracks)), np.nan)
    for row, track in enumerate(tracks):
        if track.ground is not None:
            position[row] = track.ground.position
            velocity[row] = track.ground.velocity
            ttc[row], error[row] = track.ground.time_to_collision, track.ground.distance_error
    distance, lateral = position.T
    return {
        "distance": distance.clip(min=0),
        "distance_error": error,
        "lateral": lateral,
        "ttc": ttc,
        "velocity": velocity,
    }


def _match(
    tracks: list[Track],
    found: np.ndarray,
    searched: np.ndarray,
    *,
    looks: np.ndarray | None = None,
    least_overlaps: list[float] | None = None,
) -> list[tuple[Track, int, np.ndarray]]:
    """The pairs that suit best overall: a track, its row of `found`, and that box as if the border had not cut it."""
    if not tracks or not len(found):
        return []
    whole = np.array([track.image.completed(found, searched) for track in tracks])
    expected = np.array([track.image.value for track in tracks])[:, None]
    spread = np.array([track.image.spread() for track in tracks])[:, None]
    measured = centres_and_heights(whole)
    distances = ((measured - expected) ** 2 / spread).sum(axis=2)
    height = expected[..., 2].clip(min=1)
    resize = measured[..., 2] / height
    possible = (distances <= GATE) & (resize < LARGEST_RESIZE) & (resize > 1 / LARGEST_RESIZE)
    # Without this term, a track that has long been unseen would be near to every box.
    costs = distances + np.log(spread.prod(axis=2) / height**6)
    for row, track in enumerate(tracks):
        if least_overlaps and least_overlaps[row]:
            possible[row] &= boxes.iou(np.array([track.image.box]), whole[row])[0] >= least_overlaps[row]
        if looks is not None and track.look is not None:
            costs[row] += LOOK_WEIGHT * (1 - looks @ track.look)
    pairs = zip(*_assign(np.where(possible, costs, _NO_MATCH)), strict=True)
    return [(tracks[row], int(column), whole[row, column]) for row, column in pairs if possible[row, column]]


def _assign(costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # The import takes a fifth of a second, which those who never track should not pay.
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(costs)


class _Looks:
    """The crop network's embeddings say mostly "a person". Less their mean, they tell one person from another."""

    def __init__(self) -> None:
        self._mean: np.ndarray | float = 0.0
        self._frames = 0

    def see(self, embeddings: np.ndarray) -> np.ndarray:
        """A unit vector for each person of a frame."""
        if len(embeddings):
            self._frames = min(self._frames + 1, USUAL_LOOK_FRAMES)
            self._mean = self._mean + (embeddings.sum(axis=0) / len(embeddings) - self._mean) / self._frames
        looks = embeddings - self._mean
        return looks / np.sqrt((looks * looks).sum(axis=1, keepdims=True) + 1e-9)


class _Background:
    """Whether the camera stands still, so that moving in the picture is moving against the background."""

    def __init__(self) -> None:
        self.is_still = True  # until it is seen to move
        self.was_seen_still = False
        self._edges: np.ndarray | None = None
        self._waited = 0.0

    def see(self, thumbnail: np.ndarray | None, seconds: float) -> None:
        """`seconds` is the time since the frame before."""
        self._waited += seconds
        if thumbnail is None:
            self.is_still = self.is_still and self._edges is not None
        elif self._edges is None or self._waited >= BACKGROUND_SECONDS:
            # Horizontal differences, since a drive keeps its sky above its road. Their roots, so that a few warm
            # people count for little and a change of gain for nothing.
            steps = np.diff(thumbnail[::3, ::3].astype(np.float64)).ravel()
            edges = np.sign(steps) * np.sqrt(abs(steps))
            edges /= np.sqrt(edges @ edges) or 1
            if self._edges is not None and len(edges) == len(self._edges):
                self.is_still = self.was_seen_still = bool(edges @ self._edges >= LEAST_AGREEMENT)
            self._edges, self._waited = edges, 0.0
