"""MOTChallenge's gt/gt.txt, with the frames in img1/ beside gt/.

A row is a frame, a track, x, y, width and height, and then perhaps whether it counts, its class and its visibility.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from peddet.errors import PeddetError
from peddet.evaluation import label_files
from peddet.evaluation.label_files import entry, files_under, images_among, read_large_file, read_text
from peddet.evaluation.labelled import Classes, Label, LabelledSet
from peddet.files.text import counted, decode
from peddet.sources.stills import read_still

# The benchmark's classes, counted from 1.
CLASSES = (
    *("pedestrian", "person on vehicle", "car", "bicycle", "motorbike", "other vehicle", "static person"),
    *("distractor", "occluder", "occluder on the ground", "full occluder", "reflection", "crowd"),
)
IGNORED_CLASSES = ("distractor", "reflection")
LEAST_VISIBLE = 0.5


def is_mot(file: Path) -> bool:
    return file.name.lower() == "gt.txt"


def read_labels(path: Path, person: Collection[str]) -> LabelledSet:
    """CVAT names its classes in labels.txt and counts pixels from 0. The benchmark has fixed ones and counts from 1."""
    class_file = path.with_name("labels.txt")
    by_cvat = class_file.is_file()
    names = [name.strip() for name in read_text(class_file).splitlines() if name.strip()] if by_cvat else CLASSES
    classes = Classes.of(path, dict(enumerate(names, 1)), person, IGNORED_CLASSES)
    labels = defaultdict(list)
    for line, cells in _rows(path):
        with entry(path, f"line {line}"):
            frame, label = _label(cells, by_cvat)
            if label.category not in classes.names:
                raise ValueError(f"its class {label.category} has no name in a labels.txt beside it")
            labels[frame].append(label)

    sequence = path.absolute().parent
    if sequence.name.lower() == "gt":
        sequence = sequence.parent
    images = _numbered(images_among(files_under(sequence / "img1") or files_under(sequence)), 0 in labels)
    if not images.keys() & labels.keys():
        raise PeddetError(path, "has no image for any of its frames", f"put them in {sequence / 'img1'}, as 000001.jpg")
    height, width = read_still(next(iter(images.values()))).image.shape[:2]
    frames = [classes.frame(frame, image, labels.get(frame, ()), (width, height)) for frame, image in images.items()]
    notes = classes.notes_on_others(label.category for frame in images for label in labels.get(frame, ()))
    if flagged := sum(label.ignore and label.category in classes.people for own in labels.values() for label in own):
        notes.append(f"took {counted(flagged, 'person', 'people')} as ignore regions: flagged, or over half hidden")
    if without := len(labels.keys() - images.keys()):
        notes.append(f"left out the labels of {counted(without, 'frame')} without an image")
    frames = [replace(frame, sequence=sequence.name) for frame in frames]
    return LabelledSet(path, frames, person_categories=()).noting(*notes)


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """With decimal points, and without any titles and headings above them."""
    from peddet.files import delimited  # only this format needs pandas

    text = decode(path, read_large_file(path))
    width = 0
    for line, cells in delimited.read_rows(path, delimited.lines_of(text), delimited.delimiter_of(text)):
        cells = [cell.strip().replace(",", ".") for cell in cells[: delimited.filled_width(cells)]]
        if cells[0].startswith("#") or (not width and sum(map(delimited.is_number, cells)) < 4):
            continue
        width = width or len(cells)
        if len(cells) != width or not 6 <= width <= 10:
            cause = f"line {line} has {len(cells)} values, where all rows must have the same 6 to 10"
            raise PeddetError(path, cause, "export it again as MOT, with decimal points")
        yield line, cells


def _label(cells: list[str], by_cvat: bool) -> tuple[int, Label]:
    frame, _, x, y, width, height, *rest = map(label_files.number, cells)
    if not frame.is_integer() or frame < 0 or min(width, height) <= 0:
        raise ValueError("it is not a frame, a track, x, y, width and height")
    if len(rest) == 4:  # the oldest form has a place in the world where the class would be
        rest = rest[:1]
    counts, category, visibility = rest + [1.0] * (3 - len(rest))
    is_hidden = not by_cvat and 0 <= visibility < LEAST_VISIBLE  # CVAT writes 0 for any occlusion
    first_pixel = 0 if by_cvat else 1
    box = label_files.box([x - first_pixel, y - first_pixel, width, height])
    return int(frame), Label(1 if category == -1 else label_files.identifier(category), box, not counts or is_hidden)


def _numbered(images: Sequence[Path], has_frame_zero: bool) -> dict[int, Path]:
    """By the numbers that are their names, unless those count from 0 and the labels do not. Otherwise in order."""
    by_name = {int(image.stem): image for image in images if image.stem.isdecimal() and len(image.stem) < 9}
    if len(by_name) == len(images) and (has_frame_zero or 0 not in by_name):
        return by_name
    return dict(enumerate(images, 0 if has_frame_zero else 1))
