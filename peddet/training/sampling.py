"""Rounds of augmented views of the training frames."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from peddet.compute.threads import map_frames
from peddet.datasets.labelled import LabelledFrame
from peddet.detection.features.versions import FEATURE_VERSIONS, Features, latest_version
from peddet.training.augment.augmentation import Augmentation
from peddet.training.views import View

Item = TypeVar("Item")
Output = TypeVar("Output")

MAX_VIEWS_A_FRAME = 8  # in one round: more variations of a small set add little


@dataclass(frozen=True)
class ViewSampler:
    """Runs work over variations of frames, with results that do not depend on the number of threads."""

    frames: Sequence[LabelledFrame]
    views: int  # in one round: frames repeat when there are fewer, and are sampled when there are more
    rng: np.random.Generator
    jobs: int
    augmentation: Augmentation = field(default_factory=Augmentation)
    features: Features = field(default_factory=lambda: FEATURE_VERSIONS[latest_version()])

    def map(self, work: Callable[[View, np.random.Generator], Output], title: str) -> list[Output]:
        """One round."""
        return [result for _, result in self.map_with_places(work, title)]

    def map_with_places(
        self, work: Callable[[View, np.random.Generator], Output], title: str
    ) -> list[tuple[int, Output]]:
        """One round, with the place of each result's frame."""

        def on_one_view(draw: tuple[int, np.random.Generator]) -> tuple[int, Output]:
            place, rng = draw
            return place, work(self.augmentation.view(self.frames[place], rng, self.features.normalise), rng)

        count = min(self.views, MAX_VIEWS_A_FRAME * len(self.frames))
        order = np.resize(self.rng.permutation(len(self.frames)), count).tolist()
        return map_frames(on_one_view, list(zip(order, self.rng.spawn(count), strict=True)), self.jobs, title)


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """At most `count` of them, evenly spaced."""
    places = np.linspace(0, len(items), min(len(items), count), endpoint=False, dtype=int)
    return [items[place] for place in places.tolist()]
