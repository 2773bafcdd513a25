"""Labelled frames as another camera might have seen them, in another place."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from peddet import boxes
from peddet.compute.threads import map_frames
from peddet.detection.features import Normalise, tone
from peddet.evaluation.labelled import LabelledFrame
from peddet.training.augment import bodies, cameras, cutouts, street_furniture
from peddet.training.views import View

MAX_LIFTED_FRAMES = 5000


@dataclass(frozen=True, eq=False)
class Augmentation:
    """The ways in which training varies its frames."""

    kinds: frozenset[str] = frozenset({"cameras"})  # also "enhancement", "backgrounds", "pasting" and "postures"
    people: Sequence[cutouts.Cutout] = ()  # to paste

    @classmethod
    def of(cls, kinds: Iterable[str], frames: Sequence[LabelledFrame], jobs: int) -> "Augmentation":
        chosen = frozenset(kinds)
        if "pasting" not in chosen:
            return cls(chosen)
        peopled = [frame for frame in frames if len(frame.people)][:MAX_LIFTED_FRAMES]
        return cls(chosen, [one for some in map_frames(_lifted_people, peopled, jobs, "outlines") for one in some])

    def view(self, frame: LabelledFrame, rng: np.random.Generator, normalise: Normalise = tone.normalise) -> View:
        view = _reframed(View.of(frame, normalise(frame.read())), rng)
        if "backgrounds" in self.kinds:
            if rng.random() < 0.15:
                view = _turned(view, rng)
            view = _cluttered(view, rng)
        if self.people and rng.random() < 0.5:
            view = self._with_pasted_people(view, rng)
        if "postures" in self.kinds:
            view = _in_other_shapes(view, rng)
        image = view.image
        if "enhancement" in self.kinds and rng.random() < 0.3:
            image = cameras.enhanced(image, rng)
        elif "cameras" in self.kinds and rng.random() < 0.5:
            image = cameras.other_camera(image, rng)
        if "postures" in self.kinds and rng.random() < 0.1:
            image = 1 - image  # black-hot
        return View(normalise(image), view.people, view.ignored)

    def _with_pasted_people(self, view: View, rng: np.random.Generator) -> View:
        image, people = view.image.copy(), view.people
        for _ in range(2):
            person = self.people[int(rng.integers(len(self.people)))]
            taken = np.vstack([people, view.ignored])
            height = min(26 * 2 ** rng.uniform(0, 2), 1.2 * (person.box[3] - person.box[1]))
            if (box := cutouts.paste(image, person, height, taken, rng)) is not None:
                people = np.vstack([people, box])
        return View(image, people, view.ignored)


def _lifted_people(frame: LabelledFrame) -> list[cutouts.Cutout]:
    image = tone.normalise(frame.read())
    return [cutout for person in frame.people if (cutout := cutouts.lift(image, person))]


def _reframed(view: View, rng: np.random.Generator) -> View:
    """Rescaled, and perhaps mirrored."""
    height, width = view.image.shape
    zoom = 2 ** rng.uniform(-0.4, 0.3)
    size = np.maximum(np.round([width * zoom * rng.uniform(0.92, 1.08), height * zoom]), 1).astype(int)
    image = cv2.resize(view.image, size.tolist(), interpolation=cv2.INTER_LINEAR)
    people, ignored = (group * np.tile(size / (width, height), 2) for group in (view.people, view.ignored))
    if rng.random() < 0.5:
        image = image[:, ::-1]
        people, ignored = boxes.mirrored(people, size[0]), boxes.mirrored(ignored, size[0])
    return View(image, people, ignored)


def _in_other_shapes(view: View, rng: np.random.Generator) -> View:
    """Perhaps with a synthetic body in any posture, and now and then on its side, or squeezed as 16:9 to a square."""
    if rng.random() < 0.4:
        body, image, taken = bodies.drawn(rng), view.image.copy(), np.vstack([view.people, view.ignored])
        height = 30 * 2 ** rng.uniform(0, 2.8) * body.flatness
        if (box := cutouts.paste(image, body, height, taken, rng, faintest=0.07, hot=rng.random() < 0.7)) is not None:
            view = View(image, np.vstack([view.people, box]), view.ignored)
    kind = rng.random()
    if kind < 0.04:
        return view.transposed()
    if kind < 0.1:
        rows, columns = view.image.shape
        narrow = max(round(columns * 9 / 16), 1)
        factors = np.array([narrow / columns, 1] * 2)
        image = cv2.resize(view.image, (narrow, rows), interpolation=cv2.INTER_AREA)
        return View(image, view.people * factors, view.ignored * factors)
    return view


def _turned(view: View, rng: np.random.Generator) -> View:
    """On its side or upside down, and perhaps as a negative: a new background, whose people are ignored."""
    view = view.on_its_side() if rng.random() < 0.5 else view.upside_down()
    if rng.random() < 0.3:
        return View(1 - view.image, view.people, view.ignored)
    return view


def _cluttered(view: View, rng: np.random.Generator) -> View:
    image, taken = view.image.copy(), np.vstack([view.people, view.ignored])
    for _ in range(rng.poisson(1.5)):
        cutouts.paste(image, street_furniture.drawn(rng), 24 * 2 ** rng.uniform(0, 2.3), taken, rng)
    return View(image, view.people, view.ignored)
