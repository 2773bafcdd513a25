"""Frames with their labels, whatever format those came in."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from peddet.errors import PeddetError, reading, warn
from peddet.heat import double_frames
from peddet.heat.reader import heat_of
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
    raw: Path | None = None  # the same frame at the camera's full depth
    kinds: tuple[str, ...] = ()  # of each person, as read from a label file

    @property
    def pixels(self) -> Path:
        return self.raw or self.path

    @property
    def recording(self) -> tuple[str, str]:
        return self.dataset.casefold(), self.sequence.casefold()

    def read(self) -> np.ndarray:
        notify = partial(warn, f"a frame in {self.path.parent}")
        stored = read_still(self.pixels).image
        image = heat_of(double_frames.single(stored, notify), None, notify)
        height, width = image.shape
        if self.size and self.size not in ((width, height), stored.shape[1::-1]):
            cause = f"the image is {width}x{height} but was labelled at {self.size[0]}x{self.size[1]}"
            raise PeddetError(self.pixels, cause, "use the frames that were labelled, or rescale the labels")
        return image


@dataclass(frozen=True, eq=False)
class LabelledSet:
    path: Path  # the label file
    frames: Sequence[LabelledFrame]
    person_categories: tuple[int | str, ...] = (1,)  # empty if the format has no ids that results could refer to
    synthetic: bool = False
    model_labelled: bool = False
    notes: tuple[str, ...] = ()  # what the user should know about how it was read

    def noting(self, *notes: str) -> "LabelledSet":
        return replace(self, notes=(*self.notes, *notes))

    @property
    def people(self) -> int:
        return sum(len(frame.people) for frame in self.frames)

    def check_images(self) -> None:
        """Fail now, rather than an hour in, if a frame is not there."""
        with reading(self.path):
            missing = [frame.path for frame in self.frames if not frame.pixels.is_file()]
        if missing:
            cause = f"{len(missing)} of {len(self.frames)} images are missing, first {missing[0]}"
            raise PeddetError(self.path, cause, "make each file_name relative to the label file")


def picture_digest(image: np.ndarray) -> bytes:
    return hashlib.sha256(image.tobytes()).digest()


def short_digests(digests: Iterable[bytes]) -> np.ndarray:
    """Enough of each for a model to know its training frames again."""
    return np.frombuffer(b"".join(digest[:8] for digest in digests), "<u8")
