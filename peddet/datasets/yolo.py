"""YOLO labels: a text file for each image, with or without a data.yaml."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
import yaml

from peddet.datasets import conventions
from peddet.datasets.labelled import LabelledFrame, LabelledSet
from peddet.errors import PeddetError
from peddet.sources.stills import read_still

NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "labels.txt")
SPLITS = ("train", "val", "test")
FURTHEST = 1.5  # frames: a larger coordinate is in pixels

Row = tuple[int, list[float]]  # the class, and the numbers after it


def read_folder(folder: Path, files: Sequence[Path], person: Collection[str]) -> LabelledSet:
    listed = next((file for file in files if file.name.lower() in NAME_FILES), None)
    names = dict(enumerate(conventions.read_text(listed).strip().splitlines())) if listed else {}
    return _read(folder, conventions.images_among(files), files, names, person)


def read_yaml(path: Path, person: Collection[str], only_val: bool) -> LabelledSet:
    try:
        settings = yaml.load(conventions.read_text(path), yaml.BaseLoader)  # all text: a class may be called "no"
        given = settings.get("names", [])
        names = {int(key): str(name) for key, name in (given.items() if isinstance(given, dict) else enumerate(given))}
        parts = {split: settings[split] for split in SPLITS if settings.get(split) not in (None, "", "null")}
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise PeddetError(path, f"line {line} is not YAML ({error.problem})", "correct it") from None
    except (yaml.YAMLError, AttributeError, ValueError, RecursionError):
        raise PeddetError(path, "is not a YOLO data.yaml", "give it names, and train or val") from None
    used = {"val": parts["val"]} if only_val and "val" in parts else parts
    images: list[Path] = []
    for entry in [e for part in used.values() for e in (part if isinstance(part, list) else [part])] or ["."]:
        place = _located(path, str(settings.get("path", "")), str(entry))
        lines = () if place.is_dir() else filter(None, map(str.strip, conventions.read_text(place).splitlines()))
        images += [_located(place, "", line) for line in lines]
        images += conventions.images_among(conventions.files_under(place)) if place.is_dir() else []
    images = list(dict.fromkeys(images))
    folders = {folder for image in images for folder in (image.parent, _label_folder(image)) if folder.is_dir()}
    labels = _read(path, images, [file for folder in sorted(folders) for file in folder.iterdir()], names, person)
    if len({str(part) for part in parts.values()}) < 2:
        return labels
    return labels.noting("only its val images are used" if used != parts else f"its {' and '.join(parts)} are pooled")


def read_rows(path: Path, lengths: Collection[int], expected: str) -> Iterator[Row]:
    for number, line in enumerate(conventions.read_text(path).splitlines(), 1):
        if not (cells := line.partition("#")[0].split()):
            continue
        try:
            kind, *values = map(float, cells)
        except ValueError:
            kind, values = -1, []
        if len(values) not in lengths or kind < 0 or not kind.is_integer() or not all(map(math.isfinite, values)):
            raise PeddetError(path, f"line {number} is not {expected}", "export it again, with decimal points")
        if max(map(abs, values[:4])) > FURTHEST or (len(values) < 6 and min(values[2:4]) <= 0):
            raise PeddetError(path, f"line {number} is no box in shares of the frame", "give each side from 0 to 1")
        yield int(kind), values


def in_pixels(values: Sequence[float], size: tuple[int, int]) -> list[float]:
    """The corners of a centre and size, or of a polygon."""
    if len(values) < 6:
        x, y, width, height = values[:4]
        values = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    points = np.reshape(values, (-1, 2)) * size
    # Six decimals of a frame leave a box of 30 px a hair short of counting.
    return np.r_[points.min(axis=0), points.max(axis=0)].round(2).tolist()


def _read(
    path: Path, images: Sequence[Path], files: Sequence[Path], names: dict[int, str], person: Collection[str]
) -> LabelledSet:
    texts = {(file.parent, file.stem.casefold()): file for file in files if file.suffix.lower() == ".txt"}
    by_stem = defaultdict(list)
    for (_, stem), text in texts.items():
        by_stem[stem].append(text)
    namesakes = Counter(image.stem.casefold() for image in images)
    rows: dict[Path, list[Row]] = {}
    for image in images:
        stem = image.stem.casefold()
        file = texts.get((_label_folder(image), stem)) or texts.get((image.parent, stem))
        if not file and len(by_stem[stem]) == namesakes[stem] == 1:  # in a folder of any other name
            file = by_stem[stem][0]
        rows[image] = (
            list(read_rows(file, (4, *range(6, 10_000, 2)), "a class and x, y, width, height")) if file else []
        )
    used = {kind for some in rows.values() for kind, _ in some}
    if not used:
        raise PeddetError(path, "has no image with a label", "put labels/NAME.txt beside images/NAME.png")
    if unknown := sorted(used - set(names)) if names else []:
        raise PeddetError(path, f"has labels of class {unknown[0]}, and no name for it", "list every class")
    if not names or (person and all(map(str.isdecimal, person))):
        names = {kind: "person" if len(used) == 1 and not person else str(kind) for kind in used}
    kinds = conventions.classify(path, names, person)

    frames: list[LabelledFrame] = []
    for image, some in rows.items():
        height, width = read_still(image).image.shape[:2]
        people, ignored = (
            conventions.corners(
                [in_pixels(values, (width, height)) for kind, values in some if kinds.get(kind) is role]
            )
            for role in (True, False)
        )
        frames.append(LabelledFrame(len(frames) + 1, image, people, ignored, (width, height)))
    return LabelledSet(path, frames, person_category=None)


def _label_folder(image: Path) -> Path:
    """The last "images" in its path, as "labels" in the same letter case."""
    parts = list(image.parent.parts)
    for place in reversed(range(len(parts))):
        if parts[place].lower() == "images":
            parts[place] = {"Images": "Labels", "IMAGES": "LABELS"}.get(parts[place], "labels")
            break
    return Path(*parts)


def _located(origin: Path, root: str, entry: str) -> Path:
    """Exports name places relative to `path`, to the file itself, or with a ../ or data/ too many."""
    root, entry = root.replace("\\", "/"), entry.replace("\\", "/")
    options = (origin.parent / root / entry, origin.parent / entry, origin.parent / entry.partition("/")[2])
    for option in options[: 2 + ("/" in entry.strip("/"))]:
        if option.exists():
            return option
    raise PeddetError(origin, f"names {entry}, which is not there", "make it relative to this file")
