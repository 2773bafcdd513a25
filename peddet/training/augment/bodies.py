"""Synthetic people in any posture: tapered limbs on a jointed skeleton, each with a temperature of its own.

A body's axes are in metres: x to its left, y up, and z to where it faces when it stands.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from peddet.training.augment.cutouts import Cutout

PIXELS_A_METRE = 64
ELEVATIONS = (3, 28)  # degrees from which a camera looks down
_MARGIN = 4  # px
_SUBPIXEL_BITS = 4

Range = tuple[float, float]


class Posture(NamedTuple):
    """Ranges in degrees. A limb at 0 hangs down and at 90 points forward. A trunk at 0 is erect."""

    trunk: Range
    thigh: Range
    shin: Range
    upper_arm: Range
    forearm: Range
    legs_differ: float = 10  # the deviation between left and right
    toppled: bool = False  # the posed body is laid on its back, side or front


POSTURES = {
    "walking": Posture((-3, 12), (0, 10), (-15, 0), (-10, 15), (0, 70), legs_differ=18),
    "stooping": Posture((30, 105), (5, 45), (-25, 0), (-15, 40), (-10, 70)),
    "crouching": Posture((15, 65), (70, 120), (-50, -20), (0, 55), (10, 110)),
    "sitting": Posture((-25, 30), (90, 140), (15, 90), (-35, 50), (-20, 100)),
    "seated": Posture((-10, 35), (75, 95), (-20, 20), (0, 30), (50, 110)),
    "kneeling": Posture((0, 55), (0, 70), (-95, -85), (0, 45), (0, 90)),
    "crawling": Posture((70, 100), (-35, 30), (-100, -85), (-10, 35), (0, 80), legs_differ=16),
    "lying": Posture((-5, 20), (0, 35), (-30, 5), (-10, 60), (0, 120), toppled=True),
    "curled": Posture((10, 45), (35, 100), (-60, 0), (20, 90), (60, 160), toppled=True),
}


class Limb(NamedTuple):
    start: np.ndarray
    end: np.ndarray
    radii: Range  # at either end
    part: str


@dataclass(frozen=True, eq=False)
class Body:
    limbs: list[Limb]
    temperatures: dict[str, float]  # of each part, about 1

    @classmethod
    def random(cls, posture: str, rng: np.random.Generator) -> "Body":
        limbs = _limbs(POSTURES[posture], rng)
        if POSTURES[posture].toppled:
            roll = rng.choice([0, 90, 180, 270]) if posture == "lying" else rng.choice([90, 270])
            limbs = _turned(limbs, _rotation(0, -90 + rng.normal(0, 3)) @ _rotation(1, roll + rng.normal(0, 15)))
        return cls(limbs, _temperatures(rng))

    def seen(self, azimuth: float, elevation: float, rng: np.random.Generator) -> Cutout:
        """From afar, at these angles in degrees. At an azimuth of 90, someone who lies does so across the view."""
        limbs = _turned(self.limbs, _rotation(0, elevation) @ _rotation(1, azimuth))
        ends = np.array([(limb.start, limb.end) for limb in limbs])[..., :2] * (PIXELS_A_METRE, -PIXELS_A_METRE)
        radii = np.array([limb.radii for limb in limbs])[..., None] * PIXELS_A_METRE
        ends += _MARGIN - (ends - radii).min(axis=(0, 1))
        columns, rows = np.ceil((ends + radii).max(axis=(0, 1)) + _MARGIN).astype(int).tolist()

        heat = np.zeros((rows, columns), np.float32)
        far_to_near = np.argsort([limb.start[2] + limb.end[2] for limb in limbs])
        for index in far_to_near:
            temperature = max(self.temperatures[limbs[index].part] + rng.normal(0, 0.04), 0.03)
            _draw_limb(heat, ends[index], radii[index], temperature)
        heat = _creased(_with_seams(heat, rng), rng)
        x, y, width, height = cv2.boundingRect((heat > 0).view(np.uint8))
        texture = cv2.GaussianBlur(np.where(heat > 0, heat, np.float32(1)), (0, 0), 0.8)
        for grain in (3, 9):
            texture *= 1 + rng.uniform(0, 0.18) * _noise(heat.shape, grain, rng)
        return Cutout((heat > 0).astype(np.float32), texture, np.array([x, y, x + width, y + height]))


def drawn(rng: np.random.Generator) -> Cutout:
    """Anyone, from any side. The postures that real frames lack come up most often."""
    body = Body.random(rng.choice([*POSTURES, "lying", "stooping", "stooping", "crouching"]), rng)
    return body.seen(rng.uniform(0, 360), rng.uniform(*ELEVATIONS), rng)


def _limbs(posture: Posture, rng: np.random.Generator) -> list[Limb]:
    coat, trousers = rng.uniform(0.9, 1.35), rng.uniform(0.9, 1.2)
    lean = rng.uniform(*posture.trunk)
    bend, sway = rng.uniform(0, 0.25) * abs(lean), rng.normal(0, 5)
    waist = 0.24 * _direction(180 - lean + bend, sway)
    chest = waist + 0.22 * _direction(180 - lean - bend, sway)
    gaze = _direction(180 - lean * rng.uniform(0.5, 1.2) + rng.normal(0, 12), sway)
    limbs = [
        Limb(chest, chest + 0.16 * gaze, (0.06, 0.05), "head"),
        Limb(chest + 0.2 * gaze, chest + 0.25 * gaze, (0.08, rng.uniform(0.085, 0.11)), "head"),
    ]
    thigh, shin = rng.uniform(*posture.thigh), rng.uniform(*posture.shin)
    stride = rng.normal(0, posture.legs_differ)
    for side in (-1, 1):
        outward = np.array([side, 0, 0])
        hip, shoulder = 0.085 * outward, chest + 0.17 * outward
        spread = side * rng.uniform(-2, 18)
        knee = hip + 0.43 * _direction(thigh + side * stride, spread)
        shin_angle = shin + side * stride + rng.normal(0, 7)
        ankle = knee + 0.42 * _direction(shin_angle, spread / 2)
        toe = ankle + 0.16 * _direction(shin_angle + rng.uniform(50, 90), spread)
        reach = side * abs(rng.normal(0, 28 if posture.toppled else 16))
        elbow = shoulder + 0.29 * _direction(rng.uniform(*posture.upper_arm), reach)
        forearm = _direction(rng.uniform(*posture.forearm), reach - side * rng.uniform(0, 30))
        wrist = elbow + 0.26 * forearm
        limbs += [
            Limb(0.06 * outward, waist + 0.045 * outward, (0.115 * trousers, 0.105 * coat), "trunk"),
            Limb(waist + 0.045 * outward, chest + 0.07 * outward, (0.105 * coat, 0.105 * coat), "trunk"),
            Limb(hip, knee, (0.092 * trousers, 0.062 * trousers), "legs"),
            Limb(knee, ankle, (0.062 * trousers, 0.043 * trousers), "legs"),
            Limb(ankle, toe, (0.045, 0.035), "feet"),
            Limb(shoulder, elbow, (0.056 * coat, 0.046 * coat), "arms"),
            Limb(elbow, wrist, (0.046 * coat, 0.035 * coat), "arms"),
            Limb(wrist, wrist + 0.09 * forearm, (0.035, 0.035), "hands"),
        ]
    return limbs


def _temperatures(rng: np.random.Generator) -> dict[str, float]:
    trunk = rng.uniform(0.05, 0.35) if rng.random() < 0.33 else rng.uniform(0.6, 1.2)  # a winter coat hides the heat
    legs = rng.uniform(0.6, 1.25)
    head = trunk if rng.random() < 0.12 else rng.uniform(0.9, 1.8)  # under a hood
    hands = rng.uniform(0.6, 1.6)
    arms, feet = trunk * rng.uniform(0.9, 1.3), legs * rng.uniform(0.5, 1.1)
    return {"head": head, "trunk": trunk, "arms": arms, "hands": hands, "legs": legs, "feet": feet}


def _direction(forward: float, sideways: float) -> np.ndarray:
    forward, sideways = np.radians(forward), np.radians(sideways)
    return np.array([np.sin(sideways), -np.cos(forward) * np.cos(sideways), np.sin(forward) * np.cos(sideways)])


def _rotation(axis: int, degrees: float) -> np.ndarray:
    return cv2.Rodrigues(np.eye(3)[axis] * np.radians(degrees))[0]


def _turned(limbs: list[Limb], rotation: np.ndarray) -> list[Limb]:
    return [limb._replace(start=rotation @ limb.start, end=rotation @ limb.end) for limb in limbs]


_CIRCLE = np.column_stack([np.cos(np.arange(12) * np.pi / 6), np.sin(np.arange(12) * np.pi / 6)])


def _draw_limb(heat: np.ndarray, ends: np.ndarray, radii: np.ndarray, temperature: float) -> None:
    """The hull of a circle at either end."""
    points = (ends[:, None] + radii[:, None] * _CIRCLE).reshape(-1, 2)
    hull = cv2.convexHull((points * 2**_SUBPIXEL_BITS).astype(np.int32))
    cv2.fillConvexPoly(heat, hull, (temperature,), shift=_SUBPIXEL_BITS)


def _with_seams(heat: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Thin warm lines, where a coat lets heat through."""
    seams = np.zeros_like(heat)
    for _ in range(rng.integers(14)):
        start = rng.uniform(0, heat.shape[::-1])
        first, last = np.rint([start, start + rng.normal(0, 9, 2)]).astype(int).tolist()
        cv2.line(seams, first, last, (rng.uniform(0.2, 0.6),))
    return np.maximum(heat, seams * (heat > 0))


def _creased(heat: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Clothes have no smooth outline, and the networks must not learn that a body does."""
    rows, columns = np.indices(heat.shape, np.float32)
    depth = rng.uniform(0.3, 1.1)
    across, down = (axis + depth * _noise(heat.shape, 7, rng) for axis in (columns, rows))
    return cv2.remap(heat, across, down, cv2.INTER_NEAREST)


def _noise(shape: tuple[int, ...], grain: int, rng: np.random.Generator) -> np.ndarray:
    coarse = rng.standard_normal((shape[0] // grain + 2, shape[1] // grain + 2), np.float32)
    return cv2.resize(coarse, shape[::-1])
