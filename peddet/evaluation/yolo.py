"""YOLO labels: a text file for each image, with or without a data.yaml.

After its class, a row holds a box, a box and keypoints, or a polygon.
"""

import glob
import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from peddet.errors import PeddetError
from peddet.evaluation.label_files import (
    NameIndex,
    files_under,
    frames_among,
    images_among,
    nearest,
    only_image,
    read_text,
)
from peddet.evaluation.labelled import Classes, Label, LabelledSet
from peddet.files.text import counted, folded, listed
from peddet.sources.stills import is_image, read_still

NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "labels.txt")
FURTHEST = 1.5  # in frames: a larger coordinate is in pixels
SPLITS = ("train", "val", "test")

_NULLS = ("", "null", "Null", "NULL", "~")


@dataclass(frozen=True)
class Row:
    file: Path
    line: int
    category: int
    values: Sequence[float]  # in shares of the frame

    def fault(self, cause: str, remedy: str) -> PeddetError:
        return PeddetError(self.file, f"line {self.line} {cause}", remedy)

    def box(self, size: tuple[int, int]) -> list[float]:
        """In pixels, the corners of the centre and size that the row starts with."""
        x, y, width, height = self.values[:4]
        if max(map(abs, self.values[:4])) > FURTHEST or min(width, height) <= 0:
            raise self.fault("is no box in shares of the frame", "give each side from 0 to 1")
        return _box_around([x - width / 2, y - height / 2, x + width / 2, y + height / 2], size)

    def box_around_polygon(self, size: tuple[int, int]) -> list[float]:
        if max(map(abs, self.values)) > FURTHEST:
            raise self.fault("is no polygon in shares of the frame", "give each corner from 0 to 1, and nothing else")
        return _box_around(self.values, size)


@dataclass(frozen=True)
class DataYaml:
    path: Path
    root: str
    names: dict[int, str]
    splits: dict[str, tuple[str, ...]]  # each names folders, images or lists of images
    keypoint_values: int  # how many values follow the box in a row of a pose

    @classmethod
    def load(cls, path: Path) -> "DataYaml":
        try:
            settings = yaml.load(read_text(path), yaml.BaseLoader)  # all text: a class may be called "no"
            splits = {split: _texts(settings.get(split)) for split in SPLITS}
            shape = [int(side) for side in _texts(settings.get("kpt_shape"))]
            if len(shape) not in (0, 2):
                raise ValueError("kpt_shape has two numbers")
            return cls(
                path,
                root=_text(settings.get("path", "")),
                names=_names(settings.get("names")),
                splits={split: entries for split, entries in splits.items() if entries},
                keypoint_values=math.prod(shape) if shape else 0,
            )
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise PeddetError(path, f"line {line} is not YAML ({error.problem})", "correct it") from None
        except (yaml.YAMLError, AttributeError, ValueError, OverflowError, RecursionError):
            remedy = "give it names, and train or val, as plain text or as lists with no lists inside"
            raise PeddetError(path, "is not a YOLO data.yaml", remedy) from None

    def places(self, splits: list[str]) -> list[Path]:
        """The folders and images of these splits. With no split, the folder that the file is in."""
        entries = dict.fromkeys(entry for split in splits for entry in self.splits[split])
        places = []
        for entry in entries or ["."]:
            place = _locate(self.path, self.root, entry)
            if place.is_dir() or is_image(place):
                places.append(place)
            else:
                lines = map(str.strip, read_text(place).splitlines())
                places += [_locate(place, "", line) for line in lines if line]
        return list(dict.fromkeys(places))


def has_image(file: Path) -> bool:
    """Whether a text file lies where the labels of an image would."""
    beside = file.absolute().parent
    folders = {beside, Path(*("images" if part == "labels" else part for part in beside.parts))}
    return any(is_image(one) for folder in folders for one in folder.glob(f"{glob.escape(file.stem)}.*"))


def read_folder(folder: Path, files: Sequence[Path], person: Collection[str]) -> LabelledSet:
    return _read(folder, images_among(files), files, _listed_names(files), person, keypoint_values=0)


def read_yaml(path: Path, person: Collection[str], only_val: bool) -> LabelledSet:
    settings = DataYaml.load(path)
    splits = ["val"] if only_val and "val" in settings.splits else list(settings.splits)
    images = []
    files = set()
    for place in settings.places(splits):
        if place.is_dir():
            images += images_among(files_under(place))
            files.update(files_under(_label_folder(place)))
        else:
            images.append(place)
    image_folders = {image.parent for image in images}
    for folder in image_folders | set(map(_label_folder, image_folders)):
        files.update(file for file in folder.glob("*") if not file.name.startswith("."))

    labels = _read(path, list(dict.fromkeys(images)), sorted(files), settings.names, person, settings.keypoint_values)
    if len(set(settings.splits.values())) < 2:
        return labels
    if len(splits) == 1:
        return labels.noting("only its val images are used")
    return labels.noting(f"its {' and '.join(splits)} are pooled")


def _read(
    path: Path,
    images: Sequence[Path],
    files: Sequence[Path],
    names: dict[int, str],
    person: Collection[str],
    keypoint_values: int,
) -> LabelledSet:
    label_files, orphans = _label_files(images, files)
    rows_by_image = {image: list(read_rows(file)) for image, file in label_files.items()}
    rows = [row for image_rows in rows_by_image.values() for row in image_rows]
    if not rows:
        cause = "has no image with a label"
        if orphans:
            cause += f", and no image for {listed(orphans)}"
        raise PeddetError(path, cause, "put labels/NAME.txt beside images/NAME.png")
    classes = _classes(path, names, {row.category for row in rows}, person)

    images, notes = frames_among(images, label_files)
    if orphans:
        notes.append(f"left out {counted(len(orphans), 'label file')} with no image to label: {listed(orphans)}")
    notes += classes.notes_on_others(row.category for row in rows)
    if not keypoint_values:
        keypoint_values, shape_notes = _guess_shape(rows)
        notes += shape_notes

    frames = []
    for number, image in enumerate(images, 1):
        height, width = read_still(image).image.shape[:2]
        size = (width, height)
        labels = [Label(row.category, _box(row, keypoint_values, size)) for row in rows_by_image.get(image, ())]
        frames.append(classes.frame(number, image, labels, size))
    return LabelledSet(path, frames, person_categories=()).noting(*notes)


def _label_files(images: Sequence[Path], files: Sequence[Path]) -> tuple[dict[Path, Path], list[str]]:
    """The label file of each image that has one, and the names of label files that belong to no image."""
    texts = [file for file in files if file.suffix.lower() == ".txt"]
    by_place = {(file.parent, folded(file.stem)): file for file in texts}
    label_files: dict[Path, Path] = {}
    for image in images:
        for folder in (_label_folder(image.parent), image.parent):
            if (folder, folded(image.stem)) in by_place:
                label_files.setdefault(image, by_place[folder, folded(image.stem)])

    # The other files are in a folder of another name, or were renamed, or belong to a split that is not in use.
    wanted = set(images)
    index = NameIndex(dict.fromkeys([*images, *images_among(filter(is_image, files))]))
    paired = set(label_files.values())
    orphans = []
    for file in texts:
        if file in paired or not _holds_rows(file):
            continue
        options = nearest(index.namesakes(file), file.absolute())
        if options and wanted.isdisjoint(options):
            continue
        options = [option for option in options if label_files.get(option) not in paired]
        if not options:
            orphans.append(file.name)
            continue
        image = only_image(file, options)
        if image in label_files:
            raise PeddetError(file, f"labels the same image as {label_files[image]}", "remove one")
        label_files[image] = file
    return label_files, orphans


def _holds_rows(file: Path) -> bool:
    """Tells a label file from a README or a list of images."""
    with file.open("rb") as stream:
        return re.search(rb"(?m)^\W*[\d.]+[ \t,;]+-?\d*\.?\d", stream.read(200)) is not None


def _label_folder(image_folder: Path) -> Path:
    """The last "images" in its path, as "labels" in the same letter case."""
    parts = list(image_folder.parts)
    for place in reversed(range(len(parts))):
        if parts[place].lower() == "images":
            parts[place] = {"Images": "Labels", "IMAGES": "LABELS"}.get(parts[place], "labels")
            break
    return Path(*parts)


def _listed_names(files: Sequence[Path]) -> dict[int, str]:
    """The class names in classes.txt or its like. Some tools write one in every folder, and these must agree."""
    lists = [file for file in files if file.name.lower() in NAME_FILES]
    names: dict[int, str] = {}
    for file in lists:
        if file.name != lists[0].name:
            continue
        for number, name in enumerate(filter(str.strip, read_text(file).splitlines())):
            if folded(names.setdefault(number, name)) != folded(name):
                cause = f"calls class {number} {name!r}, and {lists[0]} calls it {names[number]!r}"
                raise PeddetError(file, cause, "number the classes alike in all folders")
    return names


def _classes(path: Path, names: dict[int, str], used: set[int], person: Collection[str]) -> Classes:
    nameless = used - set(names)
    if names and nameless:
        raise PeddetError(path, f"has labels of class {min(nameless)}, and no name for it", "list every class")
    if not names and not person and len(used) == 1:
        names = dict.fromkeys(used, "person")
    elif not names or (person and all(map(str.isdecimal, person))):
        names = {category: str(category) for category in used}
    return Classes.of(path, names, person)


def _guess_shape(rows: Sequence[Row]) -> tuple[int, list[str]]:
    """Where no kpt_shape is given: how many values of keypoints follow a box, and a note on how rows are read."""
    if _are_tracks(rows):
        raise rows[0].fault("has a confidence and a track after its box, like a tracker's output", "remove them")
    longer = counted(sum(len(row.values) > 4 for row in rows), "row")
    keypoint_values = _keypoint_values(rows)
    if keypoint_values:
        return keypoint_values, [f"read {longer} as a box and keypoints; give kpt_shape in a data.yaml to be sure"]
    if any(len(row.values) > 4 for row in rows):
        return 0, [f"read {longer} as the upright box around a polygon; for poses, give kpt_shape in a data.yaml"]
    return 0, []


def _box(row: Row, keypoint_values: int, size: tuple[int, int]) -> list[float]:
    count = len(row.values)
    if count in (4, 4 + keypoint_values):
        return row.box(size)
    if keypoint_values:
        cause = f"has {count} values after its class, and a pose has {4 + keypoint_values}"
        raise row.fault(cause, "correct it, or the kpt_shape")
    if count % 2:
        cause = f"is not a class and a box or polygon: its {count} values may end in a confidence or a track"
        raise row.fault(cause, "remove that column, or give kpt_shape in a data.yaml if these are poses")
    return row.box_around_polygon(size)


def read_rows(file: Path) -> Iterator[Row]:
    for number, line in enumerate(read_text(file).splitlines(), 1):
        cells = line.partition("#")[0].split()
        if not cells:
            continue
        category, *values = map(_number, cells)
        if len(values) < 4 or category < 0 or not category.is_integer() or not all(map(math.isfinite, values)):
            cause = f"line {number} is not a class and x, y, width, height"
            raise PeddetError(file, cause, "export it again, with decimal points")
        yield Row(file, number, int(category), values)


def _keypoint_values(rows: Sequence[Row]) -> int:
    """How many values follow the box, if the rows are poses, and otherwise 0.

    A pose has as many keypoints in every row, and they lie in its box. Read as a polygon's second corner, its width
    and height would be far from all the rest.
    """
    long_rows = [row.values for row in rows if len(row.values) > 5]
    if len({len(values) for values in long_rows}) != 1:
        return 0
    table = np.array(long_rows).clip(-1e6, 1e6)
    centres, sizes, rest = table[:, None, :2], table[:, None, 2:4], table[:, 4:]
    if rest.shape[1] % 3 == 0 and np.isin(rest[:, 2::3], (0, 1, 2)).all():  # x, y and visibility
        return rest.shape[1]
    for dimensions in (2, 3):
        if rest.shape[1] % dimensions or rest.shape[1] == 2:
            continue
        points = rest.reshape(len(rest), -1, dimensions)[..., :2]
        inside = (abs(points - centres) <= 0.6 * sizes).all(axis=2) | (points <= 0).all(axis=2)  # or not labelled
        size_is_far = (abs(sizes - centres) > 0.6 * sizes).any(axis=2)
        if inside.mean() >= 0.9 and size_is_far.mean() > 0.5:
            return rest.shape[1]
    return 0


def _are_tracks(rows: Sequence[Row]) -> bool:
    """Whether every row is a box, a confidence and a track's number, which would pass for a triangle."""
    return all(len(row.values) == 6 and row.values[5].is_integer() for row in rows)


def _box_around(coordinates: Sequence[float], size: tuple[int, int]) -> list[float]:
    points = np.reshape(coordinates, (-1, 2)) * size
    # Six decimals of a frame leave a box of 30 px a hair short of counting.
    return np.concatenate([points.min(axis=0), points.max(axis=0)]).round(2).tolist()


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan


def _text(value: Any) -> str:
    """Nothing nested is ever expanded, since a few aliases can stand for billions of items."""
    if not isinstance(value, str):
        raise ValueError("not text")
    return value


def _texts(value: Any) -> tuple[str, ...]:
    if isinstance(value, list):
        return tuple(map(_text, value))
    if value is None or value in _NULLS:
        return ()
    return (_text(value),)


def _names(value: Any) -> dict[int, str]:
    if isinstance(value, dict):
        return {int(number): _text(name) for number, name in value.items()}
    return dict(enumerate(_texts(value)))


def _locate(origin: Path, root: str, entry: str) -> Path:
    """Exports name places relative to `path`, to the file itself, or with a ../ or data/ too many."""
    entry = entry.replace("\\", "/")
    options = [origin.parent / root.replace("\\", "/") / entry, origin.parent / entry]
    if "/" in entry.strip("/"):
        options.append(origin.parent / entry.partition("/")[2])
    for option in options:
        if option.exists():
            return option
    raise PeddetError(origin, f"names {listed([entry[:200]])}, which is not there", "make it relative to this file")
