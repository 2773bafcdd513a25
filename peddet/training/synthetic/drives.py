"""Synthetic drives, seen by a camera that pitches. Everything in them is a flat figure that faces it.

They are streets of people, and meetings of a car with one person: the kinds that Euro NCAP tests, and harmless ones.

Places are complex numbers: metres along the street, plus 1j times metres to the left.
"""

import cmath
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from peddet import boxes
from peddet.road.camera import Camera
from peddet.road.ground import Road
from peddet.training.augment.bodies import PIXELS_A_METRE, Body
from peddet.training.augment.cutouts import Cutout
from peddet.training.synthetic.scenes import limbs

NEAREST, FARTHEST = 0.8, 120  # metres ahead between which things are drawn
CAR_WIDTH, CAR_HEIGHT = 1.8, 1.5

_FINE = 2  # drawn this much larger, then averaged down as a lens would
_SUBPIXEL_BITS = 4
_ROAD = 0.3  # its warmth
_ELEVATION = 5.0  # degrees from which bodies are seen

Stroke = tuple[list[tuple[float, float]], float, float]  # points right and up from the foot, width, warmth; metres


@dataclass(frozen=True)
class Person:
    place: complex  # at time 0
    velocity: complex = 0
    stature: float = 1.7
    warmth: float = 0.75
    stops_at: float = math.inf  # seconds
    body: Cutout | None = None  # in another posture, which then stands in for the upright figure

    @property
    def extent(self) -> tuple[float, float]:
        """Their width and height in metres."""
        if self.body is None:
            return boxes.PERSON_ASPECT * self.stature, self.stature
        width, height = (self.body.box[2:] - self.body.box[:2]) / PIXELS_A_METRE
        return width, height

    def place_at(self, time: float) -> complex:
        return self.place + self.velocity * min(time, self.stops_at)

    def strokes(self, time: float) -> Iterator[Stroke]:
        swing = math.sin(self.place.real + 4 * abs(self.velocity) * min(time, self.stops_at))
        for joints, width, warmth in limbs(swing, self.warmth):
            points = [(across * self.stature, (1 - down) * self.stature) for across, down in joints]
            yield points, width * self.stature, warmth


@dataclass(frozen=True)
class Fixture:
    place: complex
    strokes: Sequence[Stroke]


@dataclass(frozen=True)
class Drive:
    camera: Camera  # with a size
    speed: float
    people: Sequence[Person]
    fixtures: Sequence[Fixture] = ()
    yaw_rate: float = 0
    pitching: float = 0  # degrees to either side of the camera's pitch
    seed: int = 0

    def pose(self, time: float) -> tuple[complex, complex]:
        """The camera's place, and its heading as a number of length 1."""
        heading = cmath.exp(1j * self.yaw_rate * time)
        if not self.yaw_rate:
            return self.speed * time, heading
        return self.speed / self.yaw_rate * (heading - 1) / 1j, heading

    def relative(self, place: complex, time: float) -> complex:
        """Metres ahead of the camera, and to its left."""
        own_place, heading = self.pose(time)
        return (place - own_place) / heading

    def road(self, time: float) -> Road:
        """The true geometry of this moment. The body rocks at two rates, as on its springs."""
        rocking = 0.7 * math.sin(self.seed + 8.2 * time) + 0.3 * math.sin(2 * self.seed + 2.9 * time)
        road = self.camera.road(self._shape)
        return replace(road, pitch=road.pitch + math.radians(self.pitching * rocking))

    def box(self, person: Person, time: float) -> np.ndarray:
        """The whole person's, whether or not it is in the frame."""
        place = self.relative(person.place_at(time), time)
        width, height = person.extent
        (x, feet), (_, crown) = _project(self.road(time), place, [(0, 0), (0, height)])
        return boxes.upright(np.array([[x, (feet + crown) / 2]]), np.array([feet - crown]), width / height)[0]

    def image(self, time: float) -> np.ndarray:
        """The frame as uint8."""
        road, (height, width) = self.road(time), self._shape
        drop = road.directions(np.array(road.centre_x), np.arange(height * _FINE) / _FINE)[1]
        sky_to_road = 255 * np.interp(drop, [-0.3, 0, 0.03, 0.4], [0.04, 0.16, 0.26, 0.34])
        canvas = np.repeat(sky_to_road.astype(np.uint8)[:, None], width * _FINE, axis=1)
        seen: list[tuple[complex, Fixture | Person]] = [(self.relative(one.place, time), one) for one in self.fixtures]
        seen += [(self.relative(one.place_at(time), time), one) for one in self.people]
        for place, one in sorted(seen, key=lambda figure: -figure[0].real):
            if not (NEAREST < place.real < FARTHEST and abs(place.imag) < place.real + 3):
                continue
            if isinstance(one, Fixture):
                _draw(canvas, road, place, one.strokes)
            elif one.body is None:
                _draw(canvas, road, place, list(one.strokes(time)))
            else:
                _paste(canvas, one.body, self.box(one, time), one.warmth)
        heat = cv2.GaussianBlur(cv2.resize(canvas, (width, height), interpolation=cv2.INTER_AREA), (0, 0), 0.8)
        noise = np.random.default_rng([self.seed, round(time * 1000)]).integers(0, 6, heat.shape, np.uint8)
        return cv2.add(heat, noise)

    @property
    def _shape(self) -> tuple[int, int]:
        assert self.camera.size is not None
        return self.camera.size[1], self.camera.size[0]


def parked_car(place: complex) -> Fixture:
    """From behind."""
    tyres: list[Stroke] = [([(x, 0.12), (x, 0.4)], 0.24, 0.55) for x in (-0.72, 0.72)]
    body: list[Stroke] = [([(-0.55, 0.65), (0.55, 0.65)], 0.7, 0.42), ([(-0.42, 1.17), (0.42, 1.17)], 0.66, 0.22)]
    return Fixture(place, tyres + body)


def roadside(rng: np.random.Generator, length: float) -> list[Fixture]:
    """Lamps, trees and parked cars along both sides of a straight street."""
    fixtures = []
    for along in np.arange(rng.uniform(5, 15), length, 12):
        side = rng.choice([-1, 1])
        lamp: list[Stroke] = [([(0, 0), (0, 5), (side, 5.2)], 0.14, 0.48), ([(side, 5.1)] * 2, 0.35, 0.9)]
        tree: list[Stroke] = [([(0, 0), (0, 3)], 0.35, 0.42), ([(-0.6, 4), (0.6, 4.2)], 2.6, rng.uniform(0.28, 0.4))]
        place = complex(along, side * rng.uniform(6, 9))
        fixtures.append([Fixture(place, lamp), Fixture(place, tree), parked_car(place)][rng.integers(3)])
    return fixtures


def ordinary_drive(seed: int, camera: Camera, seconds: float, pitching: float = 0.3) -> Drive:
    """At 30 km/h, past someone on a pavement every five metres. Their statures are 1.7 m, give or take 0.09."""
    rng = np.random.default_rng(seed)
    speed = 30 / 3.6
    length = speed * seconds + 40
    people = [
        Person(
            complex(along, rng.choice([-1, 1]) * rng.uniform(2, 5.5)),
            velocity=rng.uniform(-1.5, 1.5),
            stature=rng.normal(1.7, 0.09),
            warmth=rng.uniform(0.62, 0.85),
        )
        for along in np.arange(8, length, 5)
    ]
    return Drive(camera, speed, people, roadside(rng, length), pitching=pitching, seed=seed)


def _project(road: Road, place: complex, points: list[tuple[float, float]]) -> np.ndarray:
    right, up = np.transpose(points)
    return np.column_stack(road.pixels((place.imag - right) / place.real, (road.camera_height - up) / place.real))


def _draw(canvas: np.ndarray, road: Road, place: complex, strokes: Sequence[Stroke]) -> None:
    pixels = _project(road, place, [point for points, _, _ in strokes for point in points])
    # OpenCV puts whole coordinates at the middles of pixels, and boxes put them at the corners.
    path = ((pixels * _FINE - 0.5) * 2**_SUBPIXEL_BITS).round().astype(np.int32)
    for points, width, warmth in strokes:
        thickness = max(1, round(width / place.real * road.focal_length * _FINE) - 1)
        cv2.polylines(canvas, [path[: len(points)]], False, (255 * warmth,), thickness, cv2.LINE_8, _SUBPIXEL_BITS)
        path = path[len(points) :]


def _paste(canvas: np.ndarray, body: Cutout, box: np.ndarray, warmth: float) -> None:
    scale = _FINE * (box[3] - box[1]) / (body.box[3] - body.box[1])
    left, top, right, bottom = (_FINE * box + (0, 0, 1, 1)).clip(min=0).astype(int).tolist()
    canvas = canvas[top:bottom, left:right]
    if not canvas.size:
        return
    x, y = _FINE * box[:2] - (left, top) - scale * body.box[:2] + (scale - 1) / 2
    layers = np.dstack([body.cover, 255 * (_ROAD + (warmth - _ROAD) * body.texture).clip(0, 1)]).astype(np.float32)
    cover, heat = cv2.split(cv2.warpAffine(layers, np.array([[scale, 0, x], [0, scale, y]]), canvas.shape[::-1]))
    np.copyto(canvas, heat, "unsafe", where=cover > 0.5)


CAMERA = Camera(height=1.2, focal_length=750, pitch=1.0, size=(640, 512))
MEETING = 3.0  # seconds from the start at which the car's front reaches the person
WALKING, RUNNING = 5 / 3.6, 8 / 3.6
PITCHING = (0.2, 0.8)  # degrees, the least and the most
BEND_ACCELERATION = 1.5  # metres a second squared
LEAST_HEIGHT = 30  # pixels, for a person to be in range

COLLISIONS = ("crossing from the right", "running from the left", "from behind a parked car", "walking along")
HARMLESS = ("on the pavement", "across in time", "a standing car")
# These cannot be told apart by the picture alone, or not until late.
HARDER_COLLISIONS = ("in the lane, in a bend",)
HARDER_HARMLESS = ("on the pavement, in a bend", "stopping at the kerb")
ON_THE_GROUND = ("lying", "sitting", "crouching")  # in the lane


@dataclass(frozen=True)
class Encounter:
    drive: Drive
    hidden_by: complex | None = None  # the place of a parked car

    @property
    def person(self) -> Person:
        return self.drive.people[0]

    def is_visible(self, time: float) -> bool:
        """Whether the person is in range, at least half within the frame's sides, and clear of the parked car."""
        x1, y1, x2, y2 = self.drive.box(self.person, time)
        assert CAMERA.size is not None
        if y2 - y1 < LEAST_HEIGHT or not 0 <= (x1 + x2) / 2 <= CAMERA.size[0]:
            return False
        if self.hidden_by is None:
            return True
        person = self.drive.relative(self.person.place_at(time), time)
        corner = self.drive.relative(self.hidden_by + 0.5j * CAR_WIDTH, time)
        return corner.real <= 0 or (person.imag - 0.2) / person.real > corner.imag / corner.real


def encounter(kind: str, speed: float, seed: int) -> Encounter:
    """One of the named kinds, with the car at `speed` metres a second unless it stands."""
    rng = np.random.default_rng(seed)
    side = int(rng.choice([-1, 1]))
    drive = Drive(CAMERA, speed, [], roadside(rng, 110), pitching=rng.uniform(*PITCHING), seed=seed)
    stature = rng.uniform(1.55, 1.9)
    # The person's velocity, and where they are at the meeting, as the car then sees them.
    velocity: complex = 0
    place: complex = 1j * rng.uniform(-0.7, 0.7)
    stops_at, hidden_by, body = math.inf, None, None
    if kind.endswith("in a bend"):
        drive = replace(drive, yaw_rate=rng.choice([-1, 1]) * min(BEND_ACCELERATION / speed, 0.15), fixtures=[])
    if kind == "crossing from the right":
        velocity = 1j * WALKING
    elif kind == "running from the left":
        velocity = -1j * RUNNING
    elif kind == "from behind a parked car":
        velocity, stature = 1j * WALKING, 1.15  # a child
        hidden_by = complex(speed * MEETING - 2, -1 - CAR_WIDTH)
        drive = replace(drive, fixtures=[*drive.fixtures, parked_car(hidden_by)])
    elif kind == "walking along":
        velocity = WALKING
    elif kind.startswith("on the pavement"):
        velocity, place = rng.choice([-1, 0, 1]) * WALKING, 1j * side * rng.uniform(2, 4)
    elif kind == "across in time":
        velocity, place = 1j * side * WALKING, 1j * side * rng.uniform(2, 3.5)
    elif kind == "stopping at the kerb":
        velocity, place, stops_at = -1j * side * WALKING, 1j * side * 2, MEETING - rng.uniform(0.5, 2)
    elif kind == "a standing car":
        drive = replace(drive, speed=0, pitching=0.05)
        velocity = side * WALKING * np.exp(1j * rng.uniform(1.2, 1.9))
        place = rng.uniform(5, 15) + velocity * MEETING / 2
    elif kind in ON_THE_GROUND:
        body = Body.random(kind, rng).seen(rng.uniform(0, 360), _ELEVATION, rng)
    elif kind != "in the lane, in a bend":
        raise ValueError(f"no encounter is called {kind!r}")

    own_place, heading = drive.pose(MEETING)
    start = own_place + heading * (place - velocity * min(MEETING, stops_at))
    person = Person(start, heading * velocity, stature, rng.uniform(0.62, 0.85), stops_at, body)
    return Encounter(replace(drive, people=[person]), hidden_by)
