"""Pascal VOC labels: an XML file for each image."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from xml.etree import ElementTree

from peddet.datasets import conventions
from peddet.datasets.labelled import LabelledFrame, LabelledSet
from peddet.errors import PeddetError


def read_folder(folder: Path, files: Sequence[Path], person: Collection[str]) -> LabelledSet:
    masks = ("segmentationclass", "segmentationobject")
    images = [image for image in conventions.images_among(files) if image.parent.name.lower() not in masks]
    by_stem = defaultdict(list)
    for image in images:
        by_stem[image.stem.casefold()].append(image)
    documents: dict[Path, tuple[Path, ElementTree.Element]] = {}
    for file in (file for file in files if file.suffix.lower() == ".xml"):
        root = _parsed(file)
        named = Path((root.findtext("filename") or "").strip().replace("\\", "/"))
        options = by_stem.get(file.stem.casefold()) or by_stem.get(named.stem.casefold())
        if not options:
            raise PeddetError(file, f"its image is not under {folder}", "give the image the same name")
        image = max(options, key=lambda option: len(set(option.parts) & set(file.parts)))
        if image in documents:
            raise PeddetError(file, f"labels the same image as {documents[image][0]}", "remove one")
        documents[image] = file, root

    names = {name: name for _, root in documents.values() for name in map(_name, root.findall("object"))}
    kinds = conventions.classify(folder, names, person)
    frames: list[LabelledFrame] = []
    for image in images:
        file, root = documents.get(image, (image, ElementTree.Element("annotation")))
        found: dict[bool, list[list[float]]] = {True: [], False: []}
        for number, thing in enumerate(root.findall("object"), 1):
            if _name(thing) in kinds:
                difficult = (thing.findtext("difficult") or "").strip().lower() in ("1", "true")
                found[kinds[_name(thing)] and not difficult].append(_box(file, number, thing))
        width, height = (_number(root.findtext(f"size/{side}")) for side in ("width", "height"))
        size = (round(width), round(height)) if width > 0 and height > 0 else None
        people, ignored = map(conventions.corners, found.values())
        frames.append(LabelledFrame(len(frames) + 1, image, people, ignored, size))
    return LabelledSet(folder, frames, person_category=None)


def _parsed(file: Path) -> ElementTree.Element:
    try:
        root = ElementTree.fromstring(conventions.read_bytes(file))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise PeddetError(file, f"is not XML ({error})", "export it again as Pascal VOC") from None
    if root.tag != "annotation":
        raise PeddetError(file, f"starts with <{root.tag}> and not <annotation>", "export it as Pascal VOC")
    return root


def _name(thing: ElementTree.Element) -> str:
    return (thing.findtext("name") or "").strip()


def _box(file: Path, number: int, thing: ElementTree.Element) -> list[float]:
    """VOC counts pixels from 1, and includes the last."""
    x1, y1, x2, y2 = (_number(thing.findtext(f"bndbox/{side}")) for side in ("xmin", "ymin", "xmax", "ymax"))
    if not (x1 - 1 < x2 and y1 - 1 < y2):
        raise PeddetError(file, f"object {number} has no bndbox of xmin, ymin, xmax and ymax in order", "correct it")
    return [x1 - 1, y1 - 1, x2, y2]


def _number(text: str | None) -> float:
    try:
        value = float((text or "").replace(",", "."))
    except ValueError:
        return math.nan
    return value if math.isfinite(value) else math.nan
