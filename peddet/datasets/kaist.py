"""KAIST's labels: a file for each frame, as the bbGt text of Dollár's toolbox or as XML."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from peddet.datasets import entries
from peddet.datasets.classes import Classes, Label
from peddet.datasets.files import files_under, images_among, nearest, only_image, read_text
from peddet.datasets.labelled import LabelledSet
from peddet.errors import PeddetError
from peddet.text import counted, folded, listed

HEAVY_OCCLUSION = 2  # over half of the person is hidden
IGNORED_CLASSES = ("cyclist", "person?a", "unpaired")  # by the benchmark, beside those of every format

_HEADER = re.compile(r"%\s*bbGt\s+version\s*=\s*(\d)")
_VALUES = {0: 9, 1: 9, 2: 10, 3: 11}  # in each version: the box, occlusion, the visible box, ignore, and an angle
_FRAME_NAME = re.compile(r"(set\d+)[/_](v\d+)[/_](?:[a-z]+[/_])?(i\d+)$")


def is_bbgt(file: Path) -> bool:
    with file.open("rb") as stream:
        return b"bbGt" in stream.read(40).replace(b"\0", b"")


def read_folder(folder: Path, files: Sequence[Path], person: Collection[str]) -> LabelledSet:
    """Of the text format. Some tools leave the file of an empty frame empty."""
    texts = [file for file in files if file.suffix.lower() == ".txt"]
    folders = {file.parent for file in texts if is_bbgt(file)}
    labels = {file: _rows(file) for file in texts if file.parent in folders}
    return labelled_set(folder, files, labels, person)


def label(name: str, xywh: Sequence[str], occlusion: str, ignore: bool) -> Label:
    """Raises ValueError for values that are no box."""
    x1, y1, x2, y2 = box = entries.box(list(xywh))
    if x1 == x2 or y1 == y2:
        raise ValueError("the box is empty")
    return Label(name, box, ignore or entries.number(occlusion or 0) >= HEAVY_OCCLUSION)


def labelled_set(
    folder: Path, files: Sequence[Path], labels: Mapping[Path, Sequence[Label]], person: Collection[str]
) -> LabelledSet:
    """Every labelled frame has a file, so an image without one is no frame of the set."""
    # The set comes with two folders of labels, so that one of them may have been named.
    images = images_among(files) or images_among(files_under(folder.absolute().parent / "images"))
    thermal = defaultdict(list)
    for image in images:
        if not re.search(r"(^|[/_])visible[/_]", folded(f"{image.parent.name}/{image.name}")):
            thermal[_frame_name(image)].append(image)
    if orphans := [file.name for file in labels if _frame_name(file) not in thermal]:
        cause = f"has no thermal image for {counted(len(orphans), 'label file')}: {listed(orphans)}"
        raise PeddetError(folder, cause, "put them in images/, as in images/set06/V000/lwir/I00019.jpg")

    label_files: dict[Path, Path] = {}
    for file in labels:
        image = only_image(file, nearest(thermal[_frame_name(file)], file.absolute()))
        if label_files.setdefault(image, file) != file:
            raise PeddetError(file, f"labels the same image as {label_files[image]}", "name one folder of labels")

    names = [one.category for own in labels.values() for one in own]
    classes = Classes.of(folder, {name: str(name) for name in ["person", *names]}, person, IGNORED_CLASSES)
    frames = [classes.frame(k, image, labels[file], None) for k, (image, file) in enumerate(label_files.items(), 1)]
    notes = classes.notes_on_others(names)
    if ignored := sum(len(frame.ignored) for frame in frames):
        reasons = "flagged, over half hidden, or of a class that KAIST's benchmark ignores"
        notes.append(f"took {counted(ignored, 'box', 'boxes')} as ignore regions: {reasons}")
    if unlabelled := sum(map(len, thermal.values())) - len(frames):
        notes.append(f"left out {counted(unlabelled, 'image')} without a label file")
    return LabelledSet(folder, frames, person_categories=()).noting(*notes)


def _rows(file: Path) -> list[Label]:
    text = read_text(file)
    header = _HEADER.search(text)
    expected = _VALUES.get(int(header[1]) if header else 3)
    labels = []
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("%"):
            continue
        name, *values = line.split()
        with entries.entry(file, f"line {number}"):
            if len(values) != expected:
                raise ValueError(f"it has {len(values)} values after its class, and bbGt's version 3 has 11")
            labels.append(label(name, values[:4], values[4], any(map(entries.flag, values[9:10]))))
    return labels


def _frame_name(path: Path) -> tuple[str, ...]:
    """Its set, video and number, whether those are folders or parts of its name. Otherwise its stem."""
    found = _FRAME_NAME.search(folded(path.absolute().with_suffix("").as_posix()))
    return found.groups() if found else (folded(path.stem),)
