"""Pascal VOC's and KAIST's labels: a file for each image, in XML or as the bbGt text of Dollár's toolbox."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from peddet.errors import PeddetError
from peddet.evaluation import label_files
from peddet.evaluation.label_files import (
    NameIndex,
    files_under,
    frames_among,
    images_among,
    nearest,
    only_image,
    read_bytes,
    read_text,
)
from peddet.evaluation.labelled import Classes, Label, LabelledSet, upright_around
from peddet.files.text import counted, folded, listed

HEAVY_OCCLUSION = 2  # over half of the person is hidden
IGNORED_CLASSES = ("cyclist", "person?a", "unpaired")  # by the benchmark, beside those of every format

_HEADER = re.compile(r"%\s*bbGt\s+version\s*=\s*(\d)")
_VALUES = {0: 9, 1: 9, 2: 10, 3: 11}  # in each version: the box, occlusion, the visible box, ignore, and an angle
_FRAME_NAME = re.compile(r"(set\d+)[/_](v\d+)[/_](?:[a-z]+[/_])?(i\d+)$")


def is_bbgt(file: Path) -> bool:
    with file.open("rb") as stream:
        return b"bbGt" in stream.read(40).replace(b"\0", b"")


def read_kaist_folder(folder: Path, files: Sequence[Path], person: Collection[str]) -> LabelledSet:
    """Of the text format. Some tools leave the file of an empty frame empty."""
    texts = [file for file in files if file.suffix.lower() == ".txt"]
    folders = {file.parent for file in texts if is_bbgt(file)}
    labels = {file: _rows(file) for file in texts if file.parent in folders}
    return kaist_set(folder, files, labels, person)


def kaist_label(name: str, xywh: Sequence[str], occlusion: str, ignore: bool) -> Label:
    """Raises ValueError for values that are no box."""
    x1, y1, x2, y2 = box = label_files.box(list(xywh))
    if x1 == x2 or y1 == y2:
        raise ValueError("the box is empty")
    return Label(name, box, ignore or label_files.number(occlusion or 0) >= HEAVY_OCCLUSION)


def kaist_set(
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
        with label_files.entry(file, f"line {number}"):
            if len(values) != expected:
                raise ValueError(f"it has {len(values)} values after its class, and bbGt's version 3 has 11")
            labels.append(kaist_label(name, values[:4], values[4], any(map(label_files.flag, values[9:10]))))
    return labels


def _frame_name(path: Path) -> tuple[str, ...]:
    """Its set, video and number, whether those are folders or parts of its name. Otherwise its stem."""
    found = _FRAME_NAME.search(folded(path.absolute().with_suffix("").as_posix()))
    return found.groups() if found else (folded(path.stem),)


_MASK_FOLDERS = ("segmentationclass", "segmentationobject")


def read_folder(folder: Path, files: Sequence[Path], person: Collection[str]) -> LabelledSet:
    images = [image for image in images_among(files) if image.parent.name.lower() not in _MASK_FOLDERS]
    documents = {file: _parse(file) for file in files if file.suffix.lower() == ".xml"}
    if any(root.find("object/bndbox/w") is not None for root in documents.values()):
        return kaist_set(folder, files, {file: _kaist_labels(file, documents[file]) for file in documents}, person)
    label_files = _label_files(folder, documents, images)
    names = [_name(element) for root in documents.values() for element in root.findall("object")]
    classes = Classes.of(folder, {name: name for name in names}, person)
    images, notes = frames_among(images, label_files)

    frames = []
    for number, image in enumerate(images, 1):
        labels = []
        size = None
        if image in label_files:
            file = label_files[image]
            labels = _labels(file, documents[file], classes)
            size = _size(documents[file])
        frames.append(classes.frame(number, image, labels, size))
    return LabelledSet(folder, frames, person_categories=()).noting(*notes, *classes.notes_on_others(names))


def _label_files(folder: Path, documents: dict[Path, Element], images: Sequence[Path]) -> dict[Path, Path]:
    """By image. A label file has its image's stem, or else names it in <filename>."""
    index = NameIndex(images)
    label_files: dict[Path, Path] = {}
    orphans = []
    for file, root in documents.items():
        stated = Path(_text(root, "filename").replace("\\", "/"))
        options = nearest(index.namesakes(file) or index.namesakes(stated), file.absolute())
        if not options:
            orphans.append(file)
            continue
        if len({option.parent for option in options}) == 1:
            options = [option for option in options if folded(option.name) == folded(stated.name)] or options
        image = only_image(file, options)
        if image in label_files:
            raise PeddetError(file, f"labels the same image as {label_files[image]}", "remove one")
        label_files[image] = file
    if orphans:
        cause = f"has no image for {counted(len(orphans), 'label file')}: {listed([file.name for file in orphans])}"
        raise PeddetError(folder, cause, "give each the name of its image, or remove it")
    return label_files


def _parse(file: Path) -> Element:
    try:
        root = ElementTree.fromstring(read_bytes(file))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise PeddetError(file, f"is not XML ({error})", "export it again as Pascal VOC") from None
    if root.tag != "annotation":
        raise PeddetError(file, f"starts with <{root.tag}> and not <annotation>", "export it as Pascal VOC")
    return root


def _labels(file: Path, root: Element, classes: Classes) -> list[Label]:
    first_pixel = _first_pixel(root)
    labels = []
    for number, element in enumerate(root.findall("object"), 1):
        if _name(element) not in classes:
            continue
        x1, y1, x2, y2 = (_number(_text(element, f"bndbox/{side}")) for side in ("xmin", "ymin", "xmax", "ymax"))
        box = [x1 - first_pixel, y1 - first_pixel, x2, y2]
        if not (box[0] < x2 and box[1] < y2):
            cause = f"object {number} has no bndbox of xmin, ymin, xmax and ymax in order"
            raise PeddetError(file, cause, "correct it")
        degrees = _number(_attribute(element, "rotation") or "0")
        if math.isnan(degrees):
            raise PeddetError(file, f"the rotation of object {number} is no number", "give it in degrees")
        labels.append(
            Label(_name(element), upright_around(box, degrees), _is_ignored(element), _attribute(element, "kind"))
        )
    return labels


def _kaist_labels(file: Path, root: Element) -> list[Label]:
    labels = []
    for number, element in enumerate(root.findall("object"), 1):
        with label_files.entry(file, f"object {number}"):
            sides = [_text(element, f"bndbox/{side}") for side in "xywh"]
            if not all(sides):
                raise ValueError("its bndbox lacks x, y, w or h, which other labels of this set have")
            labels.append(kaist_label(_name(element), sides, _text(element, "occlusion"), _is_ignored(element)))
    return labels


def _is_ignored(element: Element) -> bool:
    return any(_text(element, tag).lower() in ("1", "1.0", "true") for tag in ("difficult", "ignore"))


def _first_pixel(root: Element) -> int:
    """VOC counts pixels from 1. Datumaro, which CVAT exports through, and Label Studio count from 0."""
    by_datumaro = all(_text(root, f"source/{tag}") == "Unknown" for tag in ("database", "annotation", "image"))
    by_label_studio = _text(root, "owner/name") == "Label Studio"
    return 0 if by_datumaro or by_label_studio else 1


def _attribute(element: Element, name: str) -> str:
    """One of CVAT's list of attributes, or else a tag of that name."""
    for attribute in element.findall("attributes/attribute"):
        if folded(_name(attribute)) == name:
            return _text(attribute, "value")
    return _text(element, name)


def _size(root: Element) -> tuple[int, int] | None:
    width = _number(_text(root, "size/width"))
    height = _number(_text(root, "size/height"))
    return (round(width), round(height)) if width > 0 and height > 0 else None


def _name(element: Element) -> str:
    return _text(element, "name")


def _text(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()


def _number(text: str) -> float:
    """NaN for anything that is not a usable number."""
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return math.nan
    return value if abs(value) <= label_files.MAX_COORDINATE else math.nan
