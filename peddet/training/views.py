"""Labelled frames as training sees them: as they are, or as another camera might have."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import cv2
import numpy as np
from tqdm import tqdm

from peddet import boxes
from peddet.datasets.labelled import LabelledFrame
from peddet.detection import tone

Item = TypeVar("Item")
Result = TypeVar("Result")

POSITIVE_IOU = 0.5
NEGATIVE_IOU = 0.3


@dataclass(frozen=True, eq=False)
class View:
    image: np.ndarray  # tone-normalised
    people: np.ndarray
    ignored: np.ndarray

    def label(self, candidates: np.ndarray) -> np.ndarray:
        """+1 on a person, -1 clear of everybody and of ignore regions, 0 where it is unclear."""
        overlap = boxes.iou(candidates, self.people).max(axis=1, initial=0)
        clear = (overlap < NEGATIVE_IOU) & (boxes.share_inside(candidates, self.ignored) < 0.5)
        # A box around a small ignored person is mostly outside the region, yet no background.
        clear &= boxes.iou(candidates, self.ignored).max(axis=1, initial=0) < NEGATIVE_IOU
        return np.where(overlap >= POSITIVE_IOU, 1, np.where(clear, -1, 0))


def plain(frame: LabelledFrame) -> View:
    return View(tone.normalise(frame.read()), boxes.with_aspect(frame.people), frame.ignored)


def varied(frame: LabelledFrame, rng: np.random.Generator) -> View:
    """The frame rescaled, perhaps mirrored, and perhaps through another camera's processing."""
    view = plain(frame)
    height, width = view.image.shape
    zoom = 2 ** rng.uniform(-0.4, 0.3)
    size = np.maximum(np.round([width * zoom * rng.uniform(0.92, 1.08), height * zoom]), 1).astype(int)
    image = cv2.resize(view.image, size.tolist(), interpolation=cv2.INTER_LINEAR)
    people, ignored = (group * np.tile(size / (width, height), 2) for group in (view.people, view.ignored))
    if rng.random() < 0.5:
        image = image[:, ::-1]
        people, ignored = (g[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (size[0], 0, size[0], 0) for g in (people, ignored))
    if rng.random() < 0.5:
        image = _other_camera(image, rng)
    return View(tone.normalise(image), boxes.with_aspect(people), ignored)


def _other_camera(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    image = image.clip(0, 1.2) ** np.float32(2 ** rng.uniform(-1, 0.6))
    if rng.random() < 0.5:
        equaliser = cv2.createCLAHE(rng.uniform(1, 4), (int(rng.integers(1, 7)),) * 2)
        image = equaliser.apply(cv2.convertScaleAbs(image, alpha=255 / 1.35)) / np.float32(255)
    soft = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.6, 1.6))
    image = image + np.float32(rng.uniform(-1, 1.5)) * (image - soft)  # from blurred to sharpened
    return image + np.float32(rng.uniform(0, 0.015)) * rng.standard_normal(image.shape, np.float32)


def map_frames(work: Callable[[Item], Result], items: Sequence[Item], jobs: int, title: str) -> list[Result]:
    pool = ThreadPoolExecutor(jobs)
    try:
        return list(tqdm(pool.map(work, items), title, len(items), unit="frame", leave=False, disable=None))
    finally:
        pool.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class Sweeper:
    """Runs work over variations of frames, with results that do not depend on the number of threads."""

    views: int  # in one round: frames repeat when there are fewer, and are sampled when there are more
    rng: np.random.Generator
    jobs: int

    def varied(
        self, frames: Sequence[LabelledFrame], work: Callable[[View, np.random.Generator], Result], title: str
    ) -> list[Result]:
        order = np.resize(self.rng.permutation(len(frames)), self.views).tolist()
        draws = list(zip(order, self.rng.spawn(self.views), strict=True))
        return map_frames(lambda draw: work(varied(frames[draw[0]], draw[1]), draw[1]), draws, self.jobs, title)
