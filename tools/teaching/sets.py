"""Every set that `accurate` learns from, and how often the networks see each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from peddet.compute.threads import map_frames
from peddet.detection.model import Model
from peddet.evaluation import coco
from peddet.evaluation.labelled import LabelledFrame, LabelledSet
from peddet.search.recipe import SHARES
from peddet.training.augment.augmentation import Augmentation
from peddet.training.augment.cutouts import Outlines
from peddet.training.augment.frame_store import FrameStore
from peddet.training.augment.mosaics import Mosaics, Supply
from peddet.training.views import View

Frames = Sequence[LabelledFrame]

# So that the SVM is chosen and calibrated on people who are colder than the ground too.
DAYS_SET_ASIDE = {"val": "crossing-c871", "test": "crossing-c912"}
ON_WHEELS = {"rider", "wheeled-aid"}
PARTLY_LABELLED = ("inria", "cuhk")  # photographs whose background people often have no box
# Confidences above which what has no box is taken for a person whom the labels missed.
THERMAL_SUSPECT, PHOTOGRAPH_SUSPECT = 0.4, 0.2


@dataclass(frozen=True)
class Sets:
    data: Path  # holds thermal/, crossings/, scenes/, visible/ and whole/
    thermal: Frames
    crossings: Frames
    scenes: Frames

    @classmethod
    def read(cls, data: Path, scene_labels: Path, model: Model, jobs: int) -> "Sets":
        thermal = _with_suspects_ignored(_frames(data / "whole" / "train.json"), model, THERMAL_SUSPECT, jobs)
        crossings = _frames(data / "whole" / "crossings-train.json")
        crossings = [frame for frame in crossings if frame.sequence not in DAYS_SET_ASIDE.values()]
        return cls(data, thermal, crossings, _frames(scene_labels))

    def mosaics(self, model: Model, jobs: int) -> Mosaics:
        visible = self.data / "visible"
        every = _frames(self.data / "whole" / "photographs.json")
        partly = [frame for frame in every if frame.dataset in PARTLY_LABELLED]
        photographs = [frame for frame in every if frame.dataset not in PARTLY_LABELLED]
        photographs += _with_suspects_ignored(partly, model, PHOTOGRAPH_SUSPECT, jobs)
        on_foot = [frame for frame in self.crossings if ON_WHEELS.isdisjoint(frame.kinds)]
        on_wheels = [frame for frame in self.crossings if not ON_WHEELS.isdisjoint(frame.kinds)]

        def supply(frames: Frames, people: float, backgrounds: float, is_thermal: bool = True) -> Supply:
            return Supply(FrameStore(frames, jobs), people, backgrounds, is_thermal)

        supplies = [
            supply(self.thermal, people=0.48, backgrounds=0.41),
            supply(on_foot, people=0.10, backgrounds=0.01),
            supply(on_wheels, people=0.12, backgrounds=0.01),
            supply(self.scenes, people=0.08, backgrounds=0.13),
            supply(photographs, people=0.26, backgrounds=0.43, is_thermal=False),
            supply(_frames(visible / "wheels.json"), people=0.10, backgrounds=0.01, is_thermal=False),
        ]
        lifted = Augmentation.of(["pasting"], [*self.thermal, *self.scenes], jobs).people
        return Mosaics(supplies, Outlines.load(visible / "outlines.npz"), lifted)

    def write_splits(self, folder: Path) -> None:
        """The four label files of the SVM's run."""
        days = _frames(self.data / "crossings" / "train.json")
        folder.mkdir(parents=True, exist_ok=True)
        for name in SHARES:
            if name == "train":
                frames = [*self.thermal, *self.crossings, *self.scenes]
            else:
                frames = [*_frames(self.data / "thermal" / f"{name}.json")]
                frames += [frame for frame in days if frame.sequence == DAYS_SET_ASIDE.get(name)]
            numbered = [replace(frame, id=number) for number, frame in enumerate(frames, 1)]
            coco.write_labels(LabelledSet(folder / f"{name}.json", numbered))


def _frames(path: Path) -> Frames:
    return coco.read_labels(path).frames


def _with_suspects_ignored(frames: Frames, model: Model, confidence: float, jobs: int) -> list[LabelledFrame]:
    """Otherwise the people without a box would be mined as the hardest backgrounds."""

    def marked(frame: LabelledFrame) -> LabelledFrame:
        found, described = model.detect(frame.read())
        suspects = found.xyxy[found.confidence > confidence]
        suspects = suspects[View.of(frame, described.image).label(suspects) < 0]
        return replace(frame, ignored=np.vstack([frame.ignored, suspects]))

    return map_frames(marked, frames, jobs, "people without boxes")
