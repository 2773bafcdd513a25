"""CVAT's own XML: one file for a whole task, with the shapes of each image or the tracks of a video."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from peddet.errors import PeddetError
from peddet.evaluation.label_files import (
    MAX_COORDINATE,
    NameIndex,
    entry,
    file_name,
    files_under,
    flag,
    images_among,
    nearest,
    number,
    only_image,
    read_large_file,
)
from peddet.evaluation.labelled import Classes, Label, LabelledSet, upright_around
from peddet.files.text import counted, folded

_WITH_AN_AREA = ("box", "polygon", "ellipse", "mask")


def is_cvat(file: Path) -> bool:
    with file.open("rb") as stream:
        return re.search(rb"<annotations[\s>]", stream.read(2000).replace(b"\0", b"")) is not None


def read_labels(path: Path, person: Collection[str]) -> LabelledSet:
    try:
        root = ElementTree.fromstring(read_large_file(path))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise PeddetError(path, f"is not XML ({error})", "export it again as CVAT for images") from None
    folder = path.absolute().parent
    images = images_among(files_under(path.parent)) or images_among(files_under(folder.parent / "images"))
    pictures = root.findall("image") or list(_frames_of_tracks(path, root, images))
    if not pictures:
        raise PeddetError(path, "lists no images", "export it as CVAT for images, with its images")

    shapes = [shape for picture in pictures for shape in picture if shape.tag in _WITH_AN_AREA]
    declared = [(name.text or "").strip() for name in root.iterfind("meta//label/name")]
    classes = Classes.of(path, {name: name for name in [*declared, *map(_class, shapes)]}, person)
    index = NameIndex(images)
    frames = []
    for place, picture in enumerate(pictures, 1):
        with entry(path, f"image {place}"):
            name = file_name(picture.attrib["name"])
            labels = [_label(shape) for shape in picture if shape.tag in _WITH_AN_AREA and _class(shape) in classes]
            width, height = (int(number(picture.get(side) or 0)) for side in ("width", "height"))
        options = nearest(index.namesakes(name), picture.get("subset", "") / name)
        image = only_image(path, [one for one in options if one.name == name.name] or options or [folder / name])
        frame = classes.frame(place, image, labels, (width, height) if min(width, height) > 0 else None)
        frames.append(replace(frame, sequence=picture.get("task_id", "")))

    notes = classes.notes_on_others(map(_class, shapes))
    thin = [shape for picture in pictures for shape in picture if shape.tag not in (*_WITH_AN_AREA, "tag")]
    if count := sum(_class(shape) in classes for shape in thin):
        notes.append(f"left out {counted(count, 'shape')} of people that are points, lines, skeletons or cuboids")
    return LabelledSet(path, frames, person_categories=()).noting(*notes)


def _frames_of_tracks(path: Path, root: Element, images: list[Path]) -> Iterator[Element]:
    """The tracks of a video, as the images that CVAT's other export would list. Its frames count from 0."""
    shapes = defaultdict(list)
    for place, track in enumerate(root.iterfind("track"), 1):
        with entry(path, f"track {place}"):
            for shape in track:
                shape.set("label", track.attrib["label"])
                if shape.tag != "attribute" and not flag(shape.get("outside")):
                    shapes[int(shape.attrib["frame"])].append(shape)
    named = {int(found[1]): image for image in images if (found := re.fullmatch(r"frame_(\d+)", image.stem))}
    if len(named) < len(images) or not shapes.keys() <= named.keys():
        cause = "has tracks, but not one image for each of their frames, named like frame_000000.png"
        raise PeddetError(path, cause, "export one task with its images, or as CVAT for images")
    size = {side.tag: side.text or "" for side in root.iterfind("meta//original_size/*")}
    for frame, image in named.items():
        picture = Element("image", size, name=image.name)
        picture.extend(shapes[frame])
        yield picture


def _class(shape: Element) -> str:
    return shape.get("label", "").strip()


def _label(shape: Element) -> Label:
    x1, y1, x2, y2 = box = _corners(shape)
    if not (x1 < x2 and y1 < y2 and max(map(abs, box)) <= MAX_COORDINATE):
        raise ValueError(f"the {shape.tag} with the corners {box} is empty or out of order")
    attributes = {folded(one.get("name", "")): (one.text or "").strip() for one in shape.iterfind("attribute")}
    marks = (attributes.get(name, "").lower() for name in ("ignore", "difficult", "iscrowd", "is_crowd"))
    box = upright_around(box, number(shape.get("rotation") or 0))
    return Label(_class(shape), box, any(mark in ("1", "true", "yes") for mark in marks), attributes.get("kind", ""))


def _corners(shape: Element) -> list[float]:
    def values(*names: str) -> list[float]:
        return [number(shape.attrib[name]) for name in names]

    if shape.tag == "box":
        return values("xtl", "ytl", "xbr", "ybr")
    if shape.tag == "ellipse":
        x, y, across, down = values("cx", "cy", "rx", "ry")
        return [x - across, y - down, x + across, y + down]
    if shape.tag == "mask":
        left, top, width, height = values("left", "top", "width", "height")
        return [left, top, left + width, top + height]
    xs, ys = zip(*(map(number, point.split(",")) for point in shape.attrib["points"].split(";")), strict=True)
    return [min(xs), min(ys), max(xs), max(ys)]
