"""Frames with their labels, whatever format those came in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from peddet.errors import PeddetError, warn
from peddet.sources import palettes
from peddet.sources.stills import read_still


@dataclass(frozen=True, eq=False)
class LabelledFrame:
    id: int | str
    path: Path
    people: np.ndarray  # (n, 4) x1, y1, x2, y2
    ignored: np.ndarray  # (m, 4) regions where a detection is neither right nor wrong
    size: tuple[int, int] | None = None  # width and height, where the labels state them
    dataset: str = ""
    sequence: str = ""

    def read(self) -> np.ndarray:
        image = palettes.heat(read_still(self.path).image, None, partial(warn, f"a frame in {self.path.parent}"))
        height, width = image.shape
        if self.size not in (None, (width, height)):
            cause = "the image is {}x{} but was labelled at {}x{}".format(width, height, *self.size or ())
            raise PeddetError(self.path, cause, "use the frames that were labelled, or rescale the labels")
        return image


@dataclass(frozen=True, eq=False)
class LabelledSet:
    path: Path  # the label file
    frames: Sequence[LabelledFrame]
    person_category: int | str = 1
    synthetic: bool = False

    @property
    def people(self) -> int:
        return sum(len(frame.people) for frame in self.frames)

    def check_images(self) -> None:
        """Fail now, rather than an hour in, if a frame is not there."""
        missing = [frame.path for frame in self.frames if not frame.path.is_file()]
        if missing:
            cause = f"{len(missing)} of {len(self.frames)} images are missing, first {missing[0]}"
            raise PeddetError(self.path, cause, "make each file_name relative to the label file")
