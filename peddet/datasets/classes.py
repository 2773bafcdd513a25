"""The labels of one file: which are people, and which are regions to ignore."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from peddet.datasets.labelled import LabelledFrame
from peddet.errors import PeddetError
from peddet.text import counted, folded, listed

PERSON_NAMES = ("person", "pedestrian", "people", "human", "persons", "pedestrians")
IGNORE_NAMES = ("ignore", "ignored", "dontcare", "crowd", "person?", "people")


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
        return cls(names, people, ignored - set(people))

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
        """Given the category of every box, says which are left out."""
        counts = Counter(self.names[category] for category in categories if category not in self)
        if not counts:
            return []
        others = listed([f"{name} ({count:,})" for name, count in counts.most_common()])
        return [f"left out {counted(counts.total(), 'box', 'boxes')} of other classes: {others}"]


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
