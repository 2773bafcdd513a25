"""Frames with their labels, whatever the format: the people, the regions to ignore, and the recording of each frame."""

import hashlib
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from peddet.errors import PeddetError, reading
from peddet.evaluation.label_files import original_stems
from peddet.files.text import counted, folded, listed
from peddet.sources.finding import natural_order
from peddet.sources.heat import counts
from peddet.sources.heat.reader import heat_of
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
        subject = f"a frame in {self.path.parent}"
        stored = read_still(self.pixels).image
        image = heat_of(counts.single_frame(stored, subject), None, subject)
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


PERSON_NAMES = ("person", "pedestrian", "people", "human", "persons", "pedestrians")
IGNORE_NAMES = ("ignore", "ignored", "dontcare", "crowd", "person?", "people")
# Classes that may hold someone on foot or on wheels, who must never pass for background. Signs and places are none.
_SOMEONE = re.compile(
    r"person|people|pedestrian|human|cyclist|rider|biker|skater|boarder|scooterist|wheelchair|stroller|child|worker"
    r"|\b(?:ped|(?:police|fire|wo)?m[ae]n|kid|boy|girl|adult|baby|pram|walker|runner|jogger|skier|police|vru|crowd)s?\b"
)
_SOMETHING = re.compile(r"\b(?:sign|signal|light|lane|crosswalk|zone|area)s?\b|pedestrians? crossing")


@dataclass(frozen=True)
class Label:
    category: int | str
    box: list[float]  # x1, y1, x2, y2
    ignore: bool = False  # marked as a crowd, or as difficult
    kind: str = ""  # its attribute of that name


@dataclass(frozen=True)
class Classes:
    names: Mapping[Any, str]
    people: Collection[int | str]
    ignored: Collection[int | str]
    other_people: Collection[int | str]  # those of the ignored that the user may want to count

    @classmethod
    def of(
        cls, path: Path, names: Mapping[Any, str], person: Collection[str], also_ignored: Collection[str] = ()
    ) -> "Classes":
        """`person` holds the names that the user gave for people, if any."""
        plain_names = {category: folded(name) for category, name in names.items()}
        asked = set(map(folded, person))
        person_names = asked or set(PERSON_NAMES)
        if not asked and "person" in plain_names.values():
            person_names.remove("people")  # beside "person", it means a group
        people = [category for category, name in plain_names.items() if name in person_names]
        if not people or not asked <= set(plain_names.values()):
            cause = f"cannot tell which class holds people among {sorted(set(names.values()))[:10]}"
            raise PeddetError(path, cause, "name it with --person")
        ignored = {category for category, name in plain_names.items() if name in (*IGNORE_NAMES, *also_ignored)}
        other_people = {category for category, name in names.items() if _may_be_someone(name)} - ignored - set(people)
        return cls(names, people, (ignored | other_people) - set(people), other_people)

    def __contains__(self, category: int | str) -> bool:
        return category in self.people or category in self.ignored

    def frame(
        self, frame_id: int | str, path: Path, labels: Iterable[Label], size: tuple[int, int] | None
    ) -> LabelledFrame:
        """A person whose label has no kind takes the name of their class."""
        people, ignored, kinds = [], [], []
        for label in labels:
            if label.category in self.people and not label.ignore:
                people.append(label.box)
                kinds.append(label.kind or self.names[label.category].strip())
            elif label.category in self:
                ignored.append(label.box)
        return LabelledFrame(frame_id, path, _as_array(people), _as_array(ignored), size, kinds=tuple(kinds))

    def notes_on_others(self, categories: Iterable[int | str]) -> list[str]:
        """Given the category of every box, says which are other people, and which are left out."""
        counts = Counter(categories).most_common()

        def described(chosen: Collection[int | str]) -> tuple[str, str]:
            some = [(self.names[category], count) for category, count in counts if category in chosen]
            total = counted(sum(count for _, count in some), "box", "boxes")
            return total, listed([f"{name} ({count:,})" for name, count in some])

        notes = []
        total, names = described(self.other_people)
        if names:
            notes.append(f"took {total} of other people as ignore regions: {names}; --person makes a class count")
        total, names = described([category for category in self.names if category not in self])
        if names:
            notes.append(f"left out {total} of other classes: {names}")
        return notes


def _may_be_someone(name: str) -> bool:
    words = folded(re.sub(r"[\W\d_]+|(?<=[a-z])(?=[A-Z])", " ", name))
    return bool(_SOMEONE.search(words) and not _SOMETHING.search(words))


def _as_array(corners: list[list[float]]) -> np.ndarray:
    return np.array(corners, np.float64).reshape(-1, 4)


def upright_around(box: list[float], degrees: float) -> list[float]:
    """The corners of the smallest upright box around one that is turned about its centre."""
    if degrees % 180 == 0:
        return box
    x1, y1, x2, y2 = box
    cos = abs(math.cos(math.radians(degrees)))
    sin = abs(math.sin(math.radians(degrees)))
    width = (x2 - x1) * cos + (y2 - y1) * sin
    height = (x2 - x1) * sin + (y2 - y1) * cos
    corners = [(x1 + x2 - width) / 2, (y1 + y2 - height) / 2, (x1 + x2 + width) / 2, (y1 + y2 + height) / 2]
    return [round(value, 6) for value in corners]


BLOCKS = 12
GAP_SHARE = 0.1  # of a block is left out, so that neighbouring frames do not land in two splits
LONGEST_GAP = 60  # frames

_SPLIT_FOLDERS = ("train", "training", "val", "valid", "validation", "test", "extern")


def named_sequences(labels: LabelledSet) -> LabelledSet:
    """A frame without a sequence takes its folder, and its file's name without the frame number."""
    nameless = [frame.path for frame in labels.frames if not frame.sequence]
    if not nameless:
        return labels
    stems = original_stems(nameless)
    # Where the last number leaves most names distinct, it is part of a hash or a time of day.
    for number in (r"\d+\D*$", r"\d{3}.*", r".*"):
        guesses = {path: f"{_folder(path)}/{re.sub(number, '', stems[path], count=1)}" for path in nameless}
        if 2 * len(set(guesses.values())) <= len(guesses):
            break
    frames = [frame if frame.sequence else replace(frame, sequence=guesses[frame.path]) for frame in labels.frames]
    return replace(labels, frames=frames).noting("sequences are taken from folders and file names")


def grouped_sequences(labels: LabelledSet) -> dict[tuple[str, str], list[LabelledFrame]]:
    groups = defaultdict(list)
    for frame in labels.frames:
        groups[frame.recording].append(frame)
    return groups


def sequences_in_time(frames: Sequence[LabelledFrame]) -> list[int]:
    """The frames' places, in the order of their file names as they were before any export."""
    stems = original_stems([frame.path for frame in frames])
    return sorted(range(len(frames)), key=lambda place: natural_order(Path(stems[frames[place].path])))


def sequences_in_blocks(labels: LabelledSet) -> LabelledSet:
    """Each sequence cut into blocks of time, in the order of its file names, with gaps between them."""
    stems = original_stems([frame.path for frame in labels.frames])
    frames = []
    for whole in grouped_sequences(labels).values():
        ordered = sorted(whole, key=lambda frame: natural_order(Path(stems[frame.path])))
        count = int(np.clip(round(BLOCKS * len(whole) / len(labels.frames)), 1, max(len(whole) // 4, 1)))
        for number, block in enumerate(np.array_split(np.arange(len(whole)), count)):
            gap = int(np.clip(GAP_SHARE * len(block), 1, LONGEST_GAP)) if number else 0
            frames += [replace(ordered[k], sequence=f"{ordered[k].sequence} block {number + 1}") for k in block[gap:]]
    left_out = len(labels.frames) - len(frames)
    note = f"with so few sequences, they are cut into blocks of time, with {left_out:,} frames left out between them"
    return replace(labels, frames=frames).noting(note)


def _folder(path: Path) -> str:
    """An export's own split says nothing about recordings, and often cuts through them."""
    return "/".join([part for part in path.absolute().parent.parts if part.lower() not in _SPLIT_FOLDERS][-3:])
