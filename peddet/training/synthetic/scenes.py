"""Synthetic, thermal-looking street scenes with labels, and their files. They show that things run, never how well."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from peddet import boxes
from peddet.errors import UsageError
from peddet.evaluation import coco
from peddet.evaluation.labelled import LabelledFrame, LabelledSet
from peddet.files import atomic
from peddet.output.video import video_writer

WIDTH, HEIGHT = 320, 256
HORIZON = 96
RATE = 30  # frames a second
PERSON_TO_CAMERA_HEIGHT = 1.15  # a person whose feet are n rows under the horizon is 1.15 n tall
DECOYS = 6  # in a hard scene

_FINE = 3  # drawn this much larger, then averaged down as a lens would


@dataclass(frozen=True)
class Walker:
    x: float  # at time 0
    feet: float  # row
    speed: float  # heights a second, to the right
    phase: float
    warmth: float
    girth: float

    @property
    def height(self) -> float:
        return (self.feet - HORIZON) * PERSON_TO_CAMERA_HEIGHT

    def centre(self, time: float) -> tuple[float, float]:
        x = (self.x + self.speed * self.height * time + 40) % (WIDTH + 80) - 40
        return x, self.feet - self.height / 2


class Scene:
    """A street with houses, lamps, trees and a car, and people who walk across it."""

    def __init__(self, seed: int, walkers: int = 3, *, zoom: int = 1, farthest: float = 32, hard: bool = False) -> None:
        """Frames are `zoom` times WIDTH x HEIGHT. Nobody stands fewer than `farthest` rows under the horizon.

        A `hard` scene has faint people, shrubs and posts of their size and warmth, and a noisy camera.
        """
        self._seed, self._zoom, self._noise = seed, zoom, 0.025 if hard else 0.006
        rng = np.random.default_rng(seed)
        self._street = _street(rng)
        warmths = (0.4, 0.7) if hard else (0.62, 0.85)
        for _ in range(DECOYS if hard else 0):
            _draw_decoy(self._street, rng.uniform(*warmths), rng)
        depths = np.sort(rng.uniform(farthest, 95, walkers))
        lanes = rng.permutation(walkers) + rng.uniform(0.3, 0.7, walkers)
        self._walkers = [
            Walker(
                x=lane * WIDTH / walkers,
                feet=HORIZON + depth,
                speed=rng.choice([-1, 1]) * rng.uniform(0.3, 0.55),
                phase=rng.uniform(0, 2 * np.pi),
                warmth=rng.uniform(*warmths),
                girth=rng.uniform(0.9, 1.2),
            )
            for lane, depth in zip(lanes, depths, strict=True)
        ]

    def image(self, index: int) -> np.ndarray:
        """Frame `index` as uint8."""
        canvas = self._street.copy()
        for walker in self._walkers:
            _draw_walker(canvas, walker, index / RATE)
        size = (WIDTH * self._zoom, HEIGHT * self._zoom)
        heat = cv2.GaussianBlur(cv2.resize(canvas, size, interpolation=cv2.INTER_AREA), (0, 0), 0.7)
        noise = np.random.default_rng([self._seed, index]).normal(0, self._noise, heat.shape)
        return ((heat + noise).clip(0, 1) * 255).round().astype(np.uint8)

    def labels(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """Boxes of the people in plain view, and of those cut by the border or behind another."""
        centres = np.reshape([walker.centre(index / RATE) for walker in self._walkers], (-1, 2))
        people = boxes.upright(centres, np.array([walker.height for walker in self._walkers]))
        covered = np.array([boxes.share_inside(people[[k]], people[k + 1 :])[0] for k in range(len(people))])
        plain = (people[:, 0] >= 0) & (people[:, 2] <= WIDTH) & (covered < 0.3)
        in_frame = (people[:, 2] > 0) & (people[:, 0] < WIDTH)
        partial = people[~plain & in_frame].clip(0, (WIDTH, HEIGHT, WIDTH, HEIGHT))
        return people[plain] * self._zoom, partial * self._zoom


def limbs(swing: float, warmth: float) -> Iterator[tuple[list[tuple[float, float]], float, float]]:
    """The joints, width and warmth of each stroke of a person, with `swing` from -1 to 1 through a stride.

    Joints are across from the spine and down from the crown. They and the widths are in body heights.
    """
    for side in (-1, 1):
        step = side * swing
        hip, knee = (0.035 * side, 0.52), (0.035 * side + 0.05 * step, 0.74)
        yield [hip, knee], 0.085, 0.95 * warmth
        yield [knee, (0.03 * side + 0.10 * step, 0.97)], 0.06, 0.9 * warmth
        arm = [(0.09 * side, 0.21), (0.125 * side - 0.015 * step, 0.36), (0.12 * side - 0.04 * step, 0.5)]
        yield arm, 0.05, 0.92 * warmth
    yield [(0, 0.25), (0, 0.46)], 0.185, 0.85 * warmth
    yield [(-0.06, 0.205), (0.06, 0.205)], 0.075, 0.9 * warmth
    yield [(0, 0.1), (0, 0.17)], 0.05, 1.1 * warmth
    yield [(0, 0.052), (0, 0.08)], 0.095, 1.15 * warmth


def _draw_walker(canvas: np.ndarray, walker: Walker, time: float) -> None:
    x, height = walker.centre(time)[0], walker.height
    swing = np.sin(walker.phase + 2 * np.pi * time * 0.9) * np.sign(walker.speed)
    for joints, width, warmth in limbs(swing, walker.warmth):
        points = [(x + across * height, walker.feet + (down - 1) * height) for across, down in joints]
        _stroke(canvas, points, width * walker.girth * height, warmth)


def _draw_decoy(canvas: np.ndarray, warmth: float, rng: np.random.Generator) -> None:
    """A trunk with a few branches, as tall as a person would be in its place."""
    x, depth = rng.uniform(0, WIDTH), rng.uniform(28, 80)
    height = depth * PERSON_TO_CAMERA_HEIGHT
    top = HORIZON + depth - height
    _stroke(canvas, [(x, top + 0.1 * height), (x, top + 0.6 * height)], rng.uniform(0.08, 0.2) * height, warmth)
    for down in (0.2, 0.2, 0.55, 0.55):
        tip = (x + rng.normal(0, 0.1) * height, top + (down + rng.uniform(0.25, 0.45)) * height)
        _stroke(canvas, [(x, top + down * height), tip], rng.uniform(0.04, 0.09) * height, 0.9 * warmth)


def _street(rng: np.random.Generator) -> np.ndarray:
    rows = np.arange(HEIGHT * _FINE, dtype=np.float32) / _FINE
    sky_to_road = np.interp(rows, [0, HORIZON, HORIZON + 12, HEIGHT], [0.04, 0.16, 0.26, 0.34])
    canvas = np.repeat(sky_to_road.astype(np.float32)[:, None], WIDTH * _FINE, axis=1)
    kerb = HORIZON + 14
    left = rng.uniform(-30, 0)
    while left < WIDTH:
        right, roof, wall = left + rng.uniform(40, 90), rng.uniform(10, 70), rng.uniform(0.2, 0.36)
        _block(canvas, left, roof, right, kerb, wall)
        for y in np.arange(roof + 6, kerb - 16, rng.uniform(17, 24)):
            for x in np.arange(left + 6, right - 12, 16):
                _block(canvas, x, y, x + 8, y + 11, wall + rng.uniform(-0.06, 0.22))
        left = right + rng.uniform(0, 25)
    _stroke(canvas, [(0, kerb + 9), (WIDTH, kerb + 9)], 1.5, 0.36)
    for x in rng.uniform(0, WIDTH, 2):
        _stroke(canvas, [(x, kerb + 6), (x + 1, 70)], 5, 0.42)
        for dx, dy in rng.normal(0, 9, (14, 2)):
            _stroke(canvas, [(x + dx, 58 + dy)] * 2, rng.uniform(8, 18), rng.uniform(0.28, 0.4))
    for x in rng.uniform(0, WIDTH, 2):
        _stroke(canvas, [(x, kerb + 8), (x, 48), (x + 9, 45)], 2.2, 0.48)
        _stroke(canvas, [(x + 8, 47), (x + 12, 47)], 4.5, 0.9)
    x, ground = rng.uniform(0, WIDTH - 70), kerb + 16
    _stroke(canvas, [(x + 20, ground - 17), (x + 44, ground - 17)], 14, 0.2)
    _stroke(canvas, [(x + 5, ground - 10), (x + 62, ground - 10)], 12, 0.42)
    for wheel in (x + 13, x + 54):
        _stroke(canvas, [(wheel, ground - 5)] * 2, 11, 0.7)
        _stroke(canvas, [(wheel, ground - 5)] * 2, 5, 0.45)
    for cells, depth in ((8, 0.015), (70, 0.008)):
        mottle = rng.normal(0, depth, (cells, cells)).astype(np.float32)
        canvas += cv2.resize(mottle, canvas.shape[::-1], interpolation=cv2.INTER_CUBIC)
    return canvas


def _stroke(canvas: np.ndarray, points: list[tuple[float, float]], width: float, warmth: float) -> None:
    path = np.round(np.multiply(points, _FINE)).astype(np.int32)
    cv2.polylines(canvas, [path], False, (warmth,), max(1, round(width * _FINE)))


def _block(canvas: np.ndarray, x1: float, y1: float, x2: float, y2: float, warmth: float) -> None:
    first, last = ((round(x * _FINE), round(y * _FINE)) for x, y in ((x1, y1), (x2, y2)))
    cv2.rectangle(canvas, first, last, (warmth,), cv2.FILLED)


CLIP_NAME = "synthetic-street.mp4"
CLIP_SEED, CLIP_FRAMES = 7, 120
SCENES = {"train": 12, "val": 4, "test": 4, "extern": 4}
FRAMES_A_SCENE, FRAME_STEP = 4, 40


def write_sample(folder: Path) -> None:
    """The clip in `folder`, and the labelled set in its subfolder `labelled`."""
    for path in (folder / CLIP_NAME, folder / "labelled"):
        if path.exists():
            raise UsageError(path, "already exists", "remove it or name another folder")
    atomic.check_writable(folder, is_folder=True)
    write_clip(folder / CLIP_NAME)
    write_labelled(folder / "labelled")


def write_clip(path: Path) -> None:
    scene = Scene(CLIP_SEED)
    with video_writer(path) as add:
        for index in range(CLIP_FRAMES):
            add(cv2.cvtColor(scene.image(index), cv2.COLOR_GRAY2BGR), index / RATE)


def write_labelled(folder: Path, scenes: Mapping[str, int] = SCENES, hard: bool = False) -> None:
    seed = 100
    for split, count in scenes.items():
        frames: list[LabelledFrame] = []
        for _ in range(count):
            seed += 1
            scene, sequence = Scene(seed, walkers=2 + seed % 3, hard=hard), f"synthetic-{seed}"
            for index in range(0, FRAMES_A_SCENE * FRAME_STEP, FRAME_STEP):
                path = folder / "images" / f"{sequence}-{index:03d}.jpg"
                atomic.write(
                    path, cv2.imencode(".jpg", scene.image(index), [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
                )
                labels = scene.labels(index)
                frames.append(LabelledFrame(len(frames) + 1, path, *labels, (WIDTH, HEIGHT), "synthetic", sequence))
        coco.write_labels(LabelledSet(folder / f"{split}.json", frames, synthetic=True))
