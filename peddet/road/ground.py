"""From pixels to metres on a flat road: by the feet alone, and weighed against people's heights.

A direction is given by two slopes: metres to the left (`left`) and metres down (`drop`) for each metre ahead.

The feet give anyone's distance, but a small error in the pitch spoils it. The height does not depend on the pitch, but
does on the stature. So the people vote on the error in the pitch, and their feet are then placed on the corrected road.
A child at a right pitch looks like an adult further off at a wrong one, so ties go to the nearer reading.

Angles are slopes too. Someone's shortness is the usual stature over their own.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from peddet import boxes
from peddet.road.lens import PINHOLE, Lens

STATURES = (1.0, 2.1)  # metres, from a child to a tall adult
USUAL_STATURE = 1.7

_COLUMNS = 5  # across the frame, at which the heights of people are compared if the lens distorts


@dataclass(frozen=True)
class Road:
    """Angles are radians below the horizontal."""

    camera_height: float
    focal_length: float
    centre_x: float
    centre_y: float
    pitch: float
    tolerance: float
    lens: Lens = PINHOLE
    pixel_aspect: float = 1.0

    def locate(self, xs: np.ndarray, feet: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Metres ahead and to the left of points on the road. NaN at and above the horizon."""
        left, drop = self.directions(xs, feet)
        ahead = self.camera_height / np.where(drop > 0, drop, np.nan)
        return ahead, left * ahead

    def directions(self, xs: np.ndarray, ys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slopes `left` and `drop` of the ray through each pixel."""
        x, y = self.lens.undistort(
            (xs - self.centre_x) * self.pixel_aspect / self.focal_length, (ys - self.centre_y) / self.focal_length
        )
        sin, cos = math.sin(self.pitch), math.cos(self.pitch)
        ahead = cos - y * sin
        return -x / ahead, (sin + y * cos) / ahead

    def pixels(self, left: np.ndarray, drop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of `directions`."""
        sin, cos = math.sin(self.pitch), math.cos(self.pitch)
        depth = cos + drop * sin
        x, y = self.lens.distort(-left / depth, (drop * cos - sin) / depth)
        return self.centre_x + x * self.focal_length / self.pixel_aspect, self.centre_y + y * self.focal_length

    def in_optical_frame(self, ahead: float, left: float) -> tuple[float, float, float]:
        """A point on the road, in metres to the picture's right, down the picture, and along the camera's axis."""
        sin, cos = math.sin(self.pitch), math.cos(self.pitch)
        return -left, self.camera_height * cos - ahead * sin, self.camera_height * sin + ahead * cos

    def standing_heights(self, feet: np.ndarray) -> np.ndarray:
        """(n, 2): the least and greatest height in pixels of someone whose feet are on each of these rows."""
        xs = np.array([self.centre_x])
        if not self.lens.is_pinhole:
            xs = np.linspace(0, 2 * self.centre_x, _COLUMNS)
        heights = []  # by pitch and stature, column, and row
        for pitch in (self.pitch - self.tolerance, self.pitch + self.tolerance):
            road = replace(self, pitch=pitch)
            left, drop = road.directions(*np.meshgrid(xs, feet, indexing="ij"))
            drop = np.where(drop > 0, drop, np.nan)
            heights += [feet - road.pixels(left, drop * (1 - stature / self.camera_height))[1] for stature in STATURES]
        possible = np.nan_to_num(heights)
        return np.column_stack([possible.min(axis=(0, 1)), possible.max(axis=(0, 1))])


AT_BORDER = 0.05  # heights from the frame's edge within which a box may end for want of room
TALLEST, LONGEST = 1.84, 2.0  # metres. Nobody is put so far off that they would be taller, or longer as they lie
USUAL_WIDTH = 0.6  # metres
FAR_SIDE_ODDS = 25  # that a reading needs before it may put people further off

# Standard deviations, as shares unless a unit is given.
FEET_ERROR, SIZE_ERROR, WIDTH_ERROR, MOST_ERROR = 0.04, 0.04, 0.3, 0.5
STATURE_ERROR = 0.15  # metres
PITCHING = math.radians(0.35)
OWN_SPEED, ODOMETER_ERROR = 0.8, 0.05  # metres a second that people walk, and a share

ERROR_SECONDS, MEMORY_SECONDS = 0.4, 10.0  # for which a box's error lasts, and for which a sighting counts

_ERRORS = np.radians(
    np.arange(-240, 241) / 20
)  # of the pitch, that are considered. A positive one brings people nearer
_NO_ERROR = len(_ERRORS) // 2
# Each share of the time and its deviation in degrees: a vehicle's pitching, a slope or a load, and a wrong file.
_CAUSES = ((0.75, 0.3), (0.22, 1.2), (0.03, 6.0))
_LOG_PRIOR = np.log(
    sum(share / spread * np.exp(-0.5 * (np.degrees(_ERRORS) / spread) ** 2) for share, spread in _CAUSES)
)
# The people of one place go together. Each kind of place has a chance, its adults' shortness and a share of children.
_PLACES = np.array([(0.5, 1.0, 0.06), (0.2, 0.95, 0.06), (0.2, 1.05, 0.06), (0.1, 1.0, 0.7)])
_ADULT_SPREAD, _CHILDREN = 0.065, (1.1, 1.9)  # of shortness
_SHORTNESS = (0.3, _CHILDREN[1])  # outside which nobody is
_STRAY = 0.005  # the likelihood of a box that fits nothing: someone on a wall, or nobody


class Outlines(NamedTuple):
    """Boxes as (n,) slopes. The last three are NaN where the frame's border hides them."""

    left: np.ndarray
    top: np.ndarray
    bottom: np.ndarray
    head: np.ndarray
    feet: np.ndarray
    width: np.ndarray

    @classmethod
    def of(cls, found: np.ndarray, feet_rows: np.ndarray | None, road: Road, searched: np.ndarray) -> "Outlines":
        """`feet_rows` are a Detector's, which are more exact than the boxes and NaN where the legs run on."""
        x1, y1, x2, y2 = found.T
        left_edge, top_edge, right_edge, bottom_edge = searched + np.array([1, 1, -1, -1])
        rows = feet_rows
        if rows is None:
            rows = np.where(y2 < bottom_edge - AT_BORDER / 2 * (y2 - y1), y2, np.nan)
        feet_are_cut = np.isnan(rows) | (y2 > bottom_edge)
        # The box of someone who fills the frame may end a little short of its top.
        head_is_cut = y1 < top_edge + feet_are_cut * AT_BORDER * (y2 - y1)
        # The middle of someone who is cut by a side of the frame lies further out than their box's.
        side = (x2 > right_edge).astype(float) - (x1 < left_edge)
        lost_width = (boxes.PERSON_ASPECT / road.pixel_aspect * (y2 - y1) - (x2 - x1)).clip(min=0)
        x = (x1 + x2 + side * lost_width) / 2
        rows = np.where(feet_are_cut, y2, rows)
        left, drop = road.directions(np.array([x, x, x, x1, x2]), np.array([y1, y2, rows, y2, y2]))
        return cls(
            left=left[2],
            top=drop[0],
            bottom=drop[1],
            head=np.where(head_is_cut, np.nan, drop[0]),
            feet=np.where(feet_are_cut, np.nan, drop[2]),
            width=np.where((x1 < left_edge) | (x2 > right_edge), np.nan, left[3] - left[4]),
        )

    @property
    def size(self) -> np.ndarray:
        """The box's height in metres over its distance, or NaN unless all of it shows."""
        size = self.bottom - self.head
        return np.where(np.isfinite(self.feet) & (size > 0), size, np.nan)


def locate(
    people: Outlines, upright: np.ndarray, votes: np.ndarray, camera_height: float, pitch_error: float = 0
) -> dict[str, np.ndarray]:
    """The columns `distance`, `distance_error` and `lateral` of one frame.

    `votes` marks the boxes that are surely people, and `pitch_error` is what earlier frames have shown.
    """
    size = people.size
    voters = votes & upright & np.isfinite(size)
    shortness = (people.feet[voters, None] + pitch_error + _ERRORS) / size[voters, None] * USUAL_STATURE / camera_height
    error, spread = _likeliest(_log_likelihood(shortness).sum(axis=1))
    error += pitch_error

    # One over the distance stays finite at the horizon, and its largest value is the nearest.
    by_feet = (people.feet + error) / camera_height
    height = np.fmin(people.bottom, people.feet) - people.top  # a loose box reaches below the feet
    by_size = np.where(upright, height / TALLEST, np.fmax(height, people.width) / LONGEST)
    nearness = np.fmax(by_feet, by_size)
    distance = 1 / np.where(nearness > 0, nearness, np.nan)
    share = np.hypot(FEET_ERROR, spread * distance / camera_height)
    share = np.where(by_feet < by_size, np.hypot(share, STATURE_ERROR / USUAL_STATURE), share)
    if (is_cut := np.isnan(people.feet)).any():
        distance = np.where(is_cut, _without_feet(people, camera_height, error), distance)
        share = np.where(is_cut, WIDTH_ERROR, share)
    share = share.clip(max=MOST_ERROR)
    return {"distance": distance, "distance_error": share * distance, "lateral": people.left * distance}


def _without_feet(people: Outlines, camera_height: float, pitch_error: float) -> np.ndarray:
    """The mean of what the head and the width say, but no further than the road at the frame's lower edge."""
    least = np.fmax((people.bottom + pitch_error) / camera_height, (people.bottom - people.top) / TALLEST).clip(
        min=1e-3
    )
    head_below = (camera_height - USUAL_STATURE) or 1e-6  # metres. A head at the camera's level tells nothing
    estimates = np.array([(people.head + pitch_error) / head_below, people.width / USUAL_WIDTH])
    is_told = np.array([estimates[0] > least / 2, estimates[1] > 0])  # a child's head would put them far off
    weights = is_told / np.array([[STATURE_ERROR / head_below], [WIDTH_ERROR]]) ** 2
    nearer = (weights * np.log(np.fmax(estimates / least, 1))).sum(axis=0) / weights.sum(axis=0).clip(min=1e-9)
    return np.exp(-nearer) / least


class Passage:
    """What one upright person tells of the pitch while their distance changes.

    The place of their feet, in heights of their box, changes with their distance only if the pitch is wrong. And the
    metres driven while their box grows give their stature.
    """

    def __init__(self) -> None:
        self.age = 0.0  # seconds since the latest sighting
        self._moments = np.zeros((5, 5))  # the weighted sums of the products of a sighting's values
        self._driven = self._seconds = 0.0
        self._has_odometer = True
        self._likelihoods: dict[tuple[float, bool], np.ndarray] = {}  # which hold until the next sighting

    def advance(self, seconds: float, speed: float | None) -> None:
        self.age += seconds
        self._seconds += seconds
        self._driven += (speed or 0) * seconds
        self._has_odometer &= speed is not None

    def add(self, size: float, feet: float) -> None:
        share = min(self.age / ERROR_SECONDS, 1) if self._moments[0, 0] else 1
        values = np.array([1, 1 / size, feet / size, self._driven, self._seconds])
        self._moments *= math.exp(-self.age / MEMORY_SECONDS)
        self._moments += share * size**2 * values * values[:, None]
        self.age = 0.0
        self._likelihoods.clear()

    def log_likelihood(self, camera_height: float) -> np.ndarray:
        """Of each error in the pitch, for each kind of place."""
        given = camera_height, self._has_odometer
        if given not in self._likelihoods:
            self._likelihoods[given] = self._weighed(camera_height)
        return self._likelihoods[given]

    def _weighed(self, camera_height: float) -> np.ndarray:
        weight = self._moments[0, 0]
        if not weight:
            return np.zeros((len(_PLACES), len(_ERRORS)))
        mean = self._moments[0] / weight
        scatter = self._moments - weight * mean * mean[:, None]
        _, far, low, driven, seconds = range(5)
        shortness = (mean[low] + _ERRORS * mean[far]) * USUAL_STATURE / camera_height
        result = _log_likelihood(shortness)
        # Noise in the size alone spreads the sightings too, and tells nothing.
        if scatter[far, far] > weight * (2 * SIZE_ERROR * mean[far]) ** 2:
            noise = PITCHING**2 + (FEET_ERROR * mean[low] / mean[far]) ** 2
            result += _log_bell((_ERRORS + scatter[far, low] / scatter[far, far]) ** 2 * scatter[far, far] / noise)
        if self._has_odometer and scatter[driven, driven] > OWN_SPEED**2 * scatter[seconds, seconds] > 1e-9:
            measured = -USUAL_STATURE * scatter[far, driven] / scatter[driven, driven]
            walking = OWN_SPEED**2 * scatter[seconds, seconds] / scatter[driven, driven]
            variance = (USUAL_STATURE * SIZE_ERROR) ** 2 / scatter[driven, driven]
            variance += max(measured, 1) ** 2 * (walking + ODOMETER_ERROR**2)
            result += _log_bell((shortness - measured) ** 2 / variance)
        return result


def pitch_error(passages: Iterable[Passage], camera_height: float) -> float:
    """The lasting error in the pitch that these people show."""
    nothing = np.zeros((len(_PLACES), len(_ERRORS)))
    return _likeliest(sum((one.log_likelihood(camera_height) for one in passages), nothing))[0]


def _log_likelihood(shortness: np.ndarray) -> np.ndarray:
    """With a new first axis for the kinds of place."""
    _, usual, children = _PLACES.T[..., None]
    result = np.full((len(_PLACES), *shortness.shape), math.log(_STRAY))
    is_human = (shortness > _SHORTNESS[0]) & (shortness < _SHORTNESS[1])
    shortness = shortness[is_human]
    adult = _bell(((shortness - usual) / _ADULT_SPREAD) ** 2) / (_ADULT_SPREAD * math.sqrt(2 * math.pi))
    child = (shortness > _CHILDREN[0]) / (_CHILDREN[1] - _CHILDREN[0])
    result[:, is_human] = np.log((1 - children) * adult + children * child + _STRAY)
    return result


def _bell(squared: np.ndarray) -> np.ndarray:
    """Of squared standard deviations. Its tails are cut, since exp is slow where it underflows."""
    return np.exp(np.maximum(-0.5 * squared, -100))


def _log_bell(squared: np.ndarray) -> np.ndarray:
    """With a floor, since the person may run or the road may rise."""
    return np.log(_bell(squared) + 0.01)


def _likeliest(log_likelihood: np.ndarray) -> tuple[float, float]:
    """The error in the pitch, and how far from it the truth lies two times in three."""
    log_chances = log_likelihood + _LOG_PRIOR
    chances = _PLACES[:, 0] @ np.exp(log_chances - log_chances.max())
    best = int(chances.argmax())
    if best < _NO_ERROR and chances[best] < FAR_SIDE_ODDS * chances[_NO_ERROR]:
        best = _NO_ERROR
    within = np.bincount(abs(np.arange(len(chances)) - best), chances).cumsum()
    return float(_ERRORS[best]), float(np.searchsorted(within, 0.68 * within[-1]) * (_ERRORS[1] - _ERRORS[0]))
