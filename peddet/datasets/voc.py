"""Pascal VOC labels: an XML file for each image. KAIST's differ in how they give a box."""

import math
from collections.abc import Collection, Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from peddet.datasets import entries, kaist
from peddet.datasets.classes import Classes, Label, upright_around
from peddet.datasets.files import NameIndex, frames_among, images_among, nearest, only_image, read_bytes
from peddet.datasets.labelled import LabelledSet
from peddet.errors import PeddetError
from peddet.text import counted, folded, listed

_MASK_FOLDERS = ("segmentationclass", "segmentationobject")


def read_folder(folder: Path, files: Sequence[Path], person: Collection[str]) -> LabelledSet:
    images = [image for image in images_among(files) if image.parent.name.lower() not in _MASK_FOLDERS]
    documents = {file: _parse(file) for file in files if file.suffix.lower() == ".xml"}
    if any(root.find("object/bndbox/w") is not None for root in documents.values()):
        return kaist.labelled_set(
            folder, files, {file: _kaist_labels(file, documents[file]) for file in documents}, person
        )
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
        with entries.entry(file, f"object {number}"):
            sides = [_text(element, f"bndbox/{side}") for side in "xywh"]
            if not all(sides):
                raise ValueError("its bndbox lacks x, y, w or h, which other labels of this set have")
            labels.append(kaist.label(_name(element), sides, _text(element, "occlusion"), _is_ignored(element)))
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
    return value if abs(value) <= entries.MAX_COORDINATE else math.nan
