"""A camera's pitch and height, from the people that it sees.

On a flat road, how far someone's feet are under the horizon is to their height as the camera's height is to their
stature. So feet against heights fall on a line: it starts at the horizon, and its slope gives the camera's height.
"""

import math
from collections import deque
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares

from peddet import boxes
from peddet.road.ground import USUAL_STATURE, Road

LEAST_PEOPLE, LEAST_SIGHTINGS = 4, 12
MOST_PITCH_MARGIN = 5.0  # degrees, past which an estimate is of no use
# Ratios between a given height and the nearest that the people allow. Children and slopes may explain the first.
DOUBTFUL_HEIGHT, IMPOSSIBLE_HEIGHT = 1.2, 1.5
USUAL_CAMERA_HEIGHT = 1.3  # metres. It steadies the fit when all the people are about equally far

# Standard deviations.
STATURE_SPREAD = 0.07  # of a box's height about that of a usual stature, as a share
PITCHING = math.radians(0.3)  # of the vehicle and the road, about their mean
MEAN_STATURE_ERROR = 0.03  # a share: a town's people, and a model's boxes, may all be taller or shorter
CAMERA_HEIGHT_SPREAD = 0.4  # of its logarithm

_SIZE_STEP = 0.15  # the growth of a person's box over which they count as one sighting
_LINKED_FRAMES, _LINKING_IOU = 3, 0.35
_RESAMPLES, _FIRST_GUESSES = 100, 300
_MOST_SIGHTINGS = 5000


class CalibrationError(ValueError):
    """People from whom no pitch can be told. Its arguments are the cause and the remedy."""


class Sightings:
    """People's boxes over a drive. Someone who stays at one distance for a minute counts once."""

    def __init__(self) -> None:
        self.people = 0
        self._by_person_and_size: dict[tuple[int, int], list[np.ndarray]] = {}
        self._recent: deque[tuple[np.ndarray, list[int]]] = deque(maxlen=_LINKED_FRAMES)

    @property
    def is_full(self) -> bool:
        return len(self._by_person_and_size) >= _MOST_SIGHTINGS

    def add(self, found: np.ndarray, feet: np.ndarray) -> None:
        """Take one frame's boxes of whole people, and the rows of their feet."""
        people: list[int] = []
        for box in found:
            people.append(self._identify(box, taken=people))
        self._recent.appendleft((found, people))
        for person, box, row in zip(people, found, feet, strict=True):
            size = round(math.log(box[3] - box[1]) / _SIZE_STEP)
            points = self._by_person_and_size.setdefault((person, size), [])
            if len(points) < 100:
                points.append(np.array([(box[0] + box[2]) / 2, box[1], row]))

    def table(self) -> tuple[np.ndarray, np.ndarray]:
        """Each sighting's person, and (n, 3) pixels: the column, the row of the head and the row of the feet."""
        people = np.array([person for person, _ in self._by_person_and_size], int)
        return people, np.reshape([np.mean(points, axis=0) for points in self._by_person_and_size.values()], (-1, 3))

    def _identify(self, box: np.ndarray, taken: list[int]) -> int:
        for earlier, people in self._recent:
            overlap = boxes.iou(box[None], earlier)[0] * ~np.isin(people, taken)
            if overlap.max(initial=0) >= _LINKING_IOU:
                return people[overlap.argmax()]
        self.people += 1
        return self.people - 1


@dataclass(frozen=True)
class Estimate:
    """Margins are half the width of a 95% interval."""

    pitch: float  # degrees
    pitch_margin: float
    height: float  # metres
    height_margin: float
    people: int
    doubt: str | None = None  # about a height that was given


def estimate(sightings: Sightings, optics: Road, known_height: float | None = None) -> Estimate:
    """`optics` gives the lens. Its own pitch and height are not used."""
    people, pixels = sightings.table()
    if sightings.people < LEAST_PEOPLE or len(people) < LEAST_SIGHTINGS:
        cause = f"shows too few people to calibrate on (about {sightings.people})"
        raise CalibrationError(cause, f"record a drive past {LEAST_SIGHTINGS} or more, both near and far")
    # Someone who is followed from far to near tells more than one sighting does, but has only one stature.
    weights = 1 / np.sqrt(np.bincount(people)[people])
    rng = np.random.default_rng(0)
    line = _Line(optics, pixels)
    prior = _Prior(USUAL_CAMERA_HEIGHT, CAMERA_HEIGHT_SPREAD)
    if known_height is not None:
        doubt = _doubt_about(known_height, line, weights)
        prior = _Prior(known_height, MEAN_STATURE_ERROR)
    best, expected_errors = line.fit(line.first_guess(weights, prior, rng), weights, prior)

    # Drawing the people anew shows their real scatter. With few of them it shows too little, so the errors that
    # the usual scatter would cause are a floor.
    resampled = []
    for _ in range(_RESAMPLES):
        copies = rng.multinomial(sightings.people, np.full(sightings.people, 1 / sightings.people))
        resampled.append(line.fit(best, weights * copies[people], prior)[0])
    low, high = np.percentile(resampled, (16, 84), axis=0)
    pitch_error, log_height_error = np.maximum((high - low) / 2, expected_errors)
    pitch_margin = 2 * math.degrees(pitch_error)
    if not pitch_margin <= MOST_PITCH_MARGIN:
        cause = f"shows too few people at different distances: the pitch is uncertain by {pitch_margin:.1f} degrees"
        raise CalibrationError(cause, "record people both near and far, or give --height")
    if known_height is not None:
        return Estimate(math.degrees(best[0]), pitch_margin, known_height, 0, sightings.people, doubt)
    height = math.exp(best[1])
    height_margin = 2 * height * math.hypot(log_height_error, MEAN_STATURE_ERROR)
    return Estimate(math.degrees(best[0]), pitch_margin, height, height_margin, sightings.people)


def _doubt_about(known_height: float, line: "_Line", weights: np.ndarray) -> str | None:
    """Held to a wrong height, the fit would tilt the camera to make up for it."""
    loose = _Prior(known_height, spread=1.0)
    (_, log_height), (_, error) = line.fit(line.first_guess(weights, loose, np.random.default_rng(0)), weights, loose)
    ratio = math.exp(abs(log_height - math.log(known_height)) - 2 * error)
    cause = f"shows people as from a height of about {math.exp(log_height):.1f} m, and not {known_height:g} m"
    if ratio > IMPOSSIBLE_HEIGHT:
        raise CalibrationError(cause, "give --height in metres above the road, or leave it out")
    return cause if ratio > DOUBTFUL_HEIGHT else None


@dataclass(frozen=True)
class _Prior:
    height: float
    spread: float  # the standard deviation of its logarithm


class _Line:
    """A robust fit, whose parameters are the pitch in radians and the logarithm of the height."""

    def __init__(self, optics: Road, pixels: np.ndarray) -> None:
        # With the lens undone once, a change of pitch only adds to each ray's angle.
        _, drops = replace(optics, pitch=0).directions(pixels[:, 0], pixels[:, 1:].T)
        self._head_angles, self._feet_angles = np.arctan(drops)

    def first_guess(self, weights: np.ndarray, prior: _Prior, rng: np.random.Generator) -> np.ndarray:
        """The best of the lines through random pairs of sightings, so that false boxes cannot lead the fit astray."""
        sizes = self._feet_angles - self._head_angles
        guesses = []
        for first, second in rng.integers(len(sizes), size=(_FIRST_GUESSES, 2)):
            rise = self._feet_angles[first] - self._feet_angles[second]
            height = prior.height
            if sizes[first] != sizes[second]:
                height = float(np.clip(USUAL_STATURE * rise / (sizes[first] - sizes[second]), 0.3, 30))
            pitch = height / USUAL_STATURE * sizes[first] - self._feet_angles[first]
            guesses.append(np.array([np.clip(pitch, -0.8, 0.8), math.log(height)]))
        return min(guesses, key=lambda guess: float(np.sum(self._costs(guess, weights, prior) ** 2)))

    def fit(self, start: np.ndarray, weights: np.ndarray, prior: _Prior) -> tuple[np.ndarray, np.ndarray]:
        """The parameters, and their standard errors."""
        result = least_squares(self._costs, start, args=(weights, prior), x_scale=(0.01, 0.1), ftol=1e-6)
        return result.x, np.sqrt(np.linalg.pinv(result.jac.T @ result.jac).diagonal())

    def _costs(self, parameters: np.ndarray, weights: np.ndarray, prior: _Prior) -> np.ndarray:
        """Their squares sum to the weighted Cauchy loss."""
        pitch, log_height = parameters
        drop = np.tan(self._feet_angles + pitch)
        expected = math.exp(log_height) / USUAL_STATURE * (drop - np.tan(self._head_angles + pitch))
        # Both sides are uncertain, so the error is measured across the line. Plain regression would flatten it.
        errors = (drop - expected) / np.hypot(STATURE_SPREAD * (drop + expected) / 2, PITCHING)
        costs = np.sign(errors) * np.sqrt(weights * 4 * np.log1p(errors**2 / 4))
        return np.append(costs, (log_height - math.log(prior.height)) / prior.spread)
