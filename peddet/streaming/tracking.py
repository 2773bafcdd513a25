"""The tracking step: steady people from flickering boxes, with no look at future frames."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence, Set
from typing import Any

import numpy as np

from peddet import boxes
from peddet.detection.detections import WIDEST_UPRIGHT, Detections, View, concatenate
from peddet.streaming.clock import DEFAULT_STEP, LONGEST_GAP, SLOW_STEP, Tick
from peddet.streaming.metres import Observation, observe
from peddet.streaming.motion import Vehicle
from peddet.streaming.track import BoxFilter, Track, centre_and_height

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
        order = np.argsort(-everyone.confidence, kind="stable").tolist()
        unordered = observe(everyone, view)
        confident = [unordered[row] for row in order]
        looks = None if everyone.embedding is None else self._looks.see(everyone.embedding[order])
        pairs = {}
        for track, column, box in _match(self.tracks, everyone.xyxy[order], view.searched, looks=looks):
            track.correct(confident[column], box, None if looks is None else looks[column], vehicle)
            pairs[column] = track
        unseen = [track for track in self.tracks if not track.seen_now]
        last_spots = _Lineup(track.latest.box for track in unseen)
        for column, seen in enumerate(confident):
            if column in pairs:
                continue
            neighbours = [unseen[row] for row in last_spots.near(seen.box[0], seen.box[2])]
            if person := _in_another_posture(neighbours, seen.box):
                person.image = person.image.reshaped(seen.box)
                person.correct(seen, seen.box, None, vehicle)
                pairs[column] = person
        self._continue_with_faint_boxes(tick, vehicle, warned)

        people = (track for track in self.tracks if track.confirmed)
        too_near = [track.image.box for track in people if _overflows(track, view.searched, track.id in warned)]
        for column, seen in enumerate(confident):
            if column not in pairs:
                if too_near and boxes.share_inside(np.array([seen.box]), np.array(too_near))[0] > PART_OF_A_PERSON:
                    continue
                pairs[column] = Track(seen, vehicle, self._background.was_seen_still)
                self.tracks.append(pairs[column])
            pairs[column].filtered_out = order[column] >= len(kept)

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
        lineup = _Lineup(track.image.box for track in self.tracks)
        frames = _as_frames(tick)
        neighbours = [[self.tracks[row] for row in lineup.near(*_around(track.image))] for track in self.tracks]
        for track, others in zip(self.tracks, neighbours, strict=True):
            track.covered = _covered_share(track, others)
        for track, others in zip(self.tracks, neighbours, strict=True):
            is_warned = track.id in warned
            if not (is_warned and _overflows(track, self._view.searched, is_warned)):
                track.weigh(self._view.threshold, frames, self._background.is_still)
            if track.confidence < SURE and not is_warned and any(_is_second_box(track, one) for one in others):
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


def _in_another_posture(tracks: list[Track], box: Sequence[float]) -> Track | None:
    """The unseen person who last stood or lay on this very spot, if their shape has changed or is changing."""
    x1, y1, x2, y2 = box
    width, height = max(x2 - x1, 1), max(y2 - y1, 1)
    shifts = {}
    for track in tracks:
        left, top, right, feet = track.latest.box
        if track.seen_now or left >= x2 or right <= x1:
            continue
        old_width, old_height = max(right - left, 1), max(feet - top, 1)
        shorter, longer = sorted((max(width, height), max(old_width, old_height)))
        slimmer, wider = sorted((width / height, old_width / old_height))
        is_reshaped = not track.posture.is_upright or wider > WIDEST_UPRIGHT or wider > LEAST_RESHAPING * slimmer
        if is_reshaped and longer < POSTURE_RESIZE * shorter and abs(y2 - feet) < POSTURE_SHIFT * longer:
            shifts[track] = abs(y2 - feet) + abs(x1 + x2 - left - right) / 2
    return min(shifts, key=shifts.__getitem__, default=None)


def _around(image: BoxFilter) -> tuple[float, float]:
    """The columns that the box of anyone who covers this person, or stands on their spot, must reach."""
    x1, _, x2, _ = image.box
    reach = max((x2 - x1) / 2, SAME_SPOT * image.height)
    return (x1 + x2) / 2 - reach, (x1 + x2) / 2 + reach


def _is_second_box(track: Track, person: Track) -> bool:
    """Whether the track only takes in a known person and what is above them."""
    x1, y1, x2, y2 = track.image.box
    left, top, right, feet = person.image.box
    reach = SAME_SPOT * (y2 - y1)
    is_on_the_spot = abs(y2 - feet) < reach and abs(x1 + x2 - left - right) / 2 < reach
    return is_on_the_spot and y1 < top and person.confirmed and person.unseen <= BRIDGE_SECONDS


def _covered_share(track: Track, neighbours: list[Track]) -> float:
    """The share of the person's box that is taken by people who are seen, and whose feet are nearer."""
    x1, y1, x2, y2 = track.image.box
    level = y2 - LEVEL * (y2 - y1)
    taken = 0.0
    for other in neighbours:
        left, top, right, bottom = other.image.box
        is_in_front = bottom > level and top < y2 and left < x2 and right > x1
        if is_in_front and other is not track and other.seen_now and other.confirmed:
            taken += (min(x2, right) - max(x1, left)) * (min(y2, bottom) - max(y1, top))
    return min(taken / max((x2 - x1) * (y2 - y1), 1e-9), 1)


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
    rows = np.full((len(tracks), 6), np.nan)
    for row, track in enumerate(tracks):
        if person := track.ground:
            ahead, left = person.position
            rows[row] = max(ahead, 0), person.distance_error, left, person.time_to_collision, *person.velocity
    distance, error, lateral, ttc = rows[:, :4].T.copy()
    velocity = rows[:, 4:].copy()
    return {"distance": distance, "distance_error": error, "lateral": lateral, "ttc": ttc, "velocity": velocity}


class _Lineup:
    """Boxes from left to right, so that nobody in a crowd has to be compared with everyone."""

    def __init__(self, found: Iterable[Sequence[float]]) -> None:
        spans = sorted([(box[0], box[2], row) for row, box in enumerate(found)])
        self._lefts = [left for left, _, _ in spans]
        self._rows = [row for _, _, row in spans]
        self._widest = max([right - left for left, right, _ in spans], default=0)

    def near(self, left: float, right: float) -> list[int]:
        """The rows of all boxes that reach between these columns, and of some that fall a little short."""
        return self._rows[bisect_left(self._lefts, left - self._widest) : bisect_right(self._lefts, right)]


class _Candidates:
    """The boxes from which a track may choose."""

    def __init__(self, found: np.ndarray) -> None:
        self.boxes: list[list[float]] = found.tolist()
        self._measured = [centre_and_height(box) for box in self.boxes]
        self._centres = _Lineup((x, y, x, y) for x, y, _ in self._measured)

    def costs(self, image: BoxFilter) -> dict[int, float]:
        """By row, for the boxes that could be this person's."""
        expected_x, expected_y, expected_height = image.value
        of_x, of_y, of_height = image.spread()
        # Without this term, a track that has long been unseen would be near to every box.
        vagueness = math.log(of_x * of_y * of_height / image.height**6)
        reach = math.sqrt(GATE * of_x)
        costs = {}
        for row in self._centres.near(expected_x - reach, expected_x + reach):
            x, y, height = self._measured[row]
            across, down, taller = x - expected_x, y - expected_y, height - expected_height
            distance = across * across / of_x + down * down / of_y + taller * taller / of_height
            if distance <= GATE and 1 / LARGEST_RESIZE < height / image.height < LARGEST_RESIZE:
                costs[row] = distance + vagueness
        return costs


def _match(
    tracks: list[Track],
    found: np.ndarray,
    searched: np.ndarray,
    *,
    looks: np.ndarray | None = None,
    least_overlaps: list[float] | None = None,
) -> list[tuple[Track, int, list[float]]]:
    """The pairs that suit best overall: a track, its row of `found`, and that box as if the border had not cut it."""
    if not tracks or not len(found):
        return []
    as_found = _Candidates(found)
    costs = np.full((len(tracks), len(found)), _NO_MATCH)
    possible = {}
    for row, track in enumerate(tracks):
        candidates = _Candidates(track.image.completed(found, searched)) if track.image.outgrows(searched) else as_found
        for column, cost in candidates.costs(track.image).items():
            box = candidates.boxes[column]
            if least_overlaps and boxes.iou(np.array([track.image.box]), np.array([box]))[0, 0] < least_overlaps[row]:
                continue
            if looks is not None and track.look is not None:
                cost += LOOK_WEIGHT * (1 - float(looks[column].dot(track.look)))
            costs[row, column], possible[row, column] = cost, box
    pairs = zip(*(chosen.tolist() for chosen in _assign(costs)), strict=True)
    return [(tracks[row], column, possible[row, column]) for row, column in pairs if (row, column) in possible]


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
