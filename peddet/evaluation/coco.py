"""COCO label files."""

import filecmp
import json
import math
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from peddet import boxes
from peddet.errors import PeddetError
from peddet.evaluation import label_files
from peddet.evaluation.label_files import RAW_FOLDER, entry, identifier, possible_stems, raw_twin
from peddet.evaluation.labelled import Classes, Label, LabelledFrame, LabelledSet, upright_around
from peddet.files import atomic
from peddet.files.text import counted, folded, listed

_DRAFT_NOTE = "it is marked as model-labelled; if it was not corrected, figures show only agreement with that model"


def read_labels(path: Path, person: Collection[str] = ()) -> LabelledSet:
    """The people and ignore regions of a COCO data set. Other categories are counted and left out."""
    document = label_files.load_json(path)
    lists = ("images", "annotations", "categories")
    if not isinstance(document, dict) or not all(isinstance(document.get(key), list) for key in lists):
        cause = "not COCO labels, which have lists of images, annotations and categories"
        raise PeddetError(path, cause, "export the labels as COCO JSON")
    if not document["images"]:
        raise PeddetError(path, "lists no images", "export the labels with their frames")

    with entry(path, "categories"):
        classes = Classes.of(path, _category_names(document["categories"]), person)
    with entry(path, "images"):
        image_ids = {identifier(image["id"]) for image in document["images"]}
        if len(image_ids) < len(document["images"]):
            raise ValueError("two images share an id")

    labels = defaultdict(list)
    categories = []
    for number, annotation in enumerate(document["annotations"], 1):
        with entry(path, f"annotation {number}"):
            image_id = identifier(annotation["image_id"])
            category = identifier(annotation["category_id"])
            if image_id not in image_ids:
                raise ValueError(f"no image has the id {image_id!r}")
            if category not in classes.names:
                raise ValueError(f"no category has the id {category!r}")
            categories.append(category)
            if category in classes:
                labels[image_id].append(_label(annotation, category, classes))

    frames = []
    for number, (image, file) in enumerate(zip(document["images"], _image_files(path, document), strict=True), 1):
        with entry(path, f"image {number}"):
            image_id = identifier(image["id"])
            frame = classes.frame(image_id, file, labels[image_id], _size(image))
            dataset, sequence = label_files.text(image.get("dataset")), label_files.text(image.get("sequence"))
            frames.append(replace(frame, dataset=dataset, sequence=sequence))

    info = document["info"] if isinstance(document.get("info"), dict) else {}
    model_labelled = bool(info.get("model_labelled"))
    notes = [*classes.notes_on_others(categories), *_notes_on_repeats(frames)]
    if model_labelled:
        notes.append(_DRAFT_NOTE)
    return LabelledSet(path, frames, tuple(classes.people), bool(info.get("synthetic")), model_labelled, tuple(notes))


def _category_names(categories: list[Any]) -> dict[int | str, str]:
    names: dict[int | str, str] = {}
    for category in categories:
        name = label_files.text(category["name"])
        if names.setdefault(identifier(category["id"]), name) != name:
            raise ValueError(f"two categories share the id {category['id']!r}")
    return names


def _label(annotation: dict[str, Any], category: int | str, classes: Classes) -> Label:
    ignore = label_files.flag(annotation.get("iscrowd")) or label_files.flag(annotation.get("ignore"))
    box = label_files.box(annotation["bbox"])
    x, y, width, height = map(float, annotation["bbox"])
    if category in classes.people and not ignore and min(width, height) == 0:
        raise ValueError(f"the bbox {[x, y, width, height]} is empty")
    # A mask's area is any share of its box, but without a mask the area shows which numbers were multiplied.
    area = annotation.get("area")
    if isinstance(area, int | float) and not annotation.get("segmentation") and width > x and height > y:
        area_of_corners = (width - x) * (height - y)
        if 1 < area < 0.5 * width * height and math.isclose(area, area_of_corners, rel_tol=1e-4):
            raise ValueError(f"by its area, the bbox {[x, y, width, height]} is two corners, not [x, y, width, height]")

    attributes = dict(annotation)
    if isinstance(annotation.get("attributes"), dict):
        attributes |= {folded(name): value for name, value in annotation["attributes"].items()}
    box = upright_around(box, label_files.number(attributes.get("rotation") or 0))
    return Label(category, box, ignore, label_files.text(attributes.get("kind")))


def _size(image: dict[str, Any]) -> tuple[int, int] | None:
    width = int(label_files.number(image.get("width") or 0))
    height = int(label_files.number(image.get("height") or 0))
    if max(width, height) > label_files.MAX_COORDINATE:
        raise ValueError("its width or height is no size in pixels")
    return (width, height) if width > 0 and height > 0 else None


def _image_files(path: Path, document: dict[str, Any]) -> list[Path]:
    """Names are relative to the label file or, as CVAT and Label Studio export them, to a folder near it."""
    names = []
    for number, image in enumerate(document["images"], 1):
        with entry(path, f"image {number}"):
            names.append(label_files.file_name(image["file_name"]))
    here = path.parent
    above = path.absolute().parent.parent
    subset = path.stem.removeprefix("instances_")
    roots = (here, here / "images", here / "data", above, above / "images", above / "images" / subset, above / subset)
    for root in roots:
        if (root / names[0]).is_file():
            return [_copy_with_twin(root / name, here) for name in names]
    for root in roots:
        if _find_in(root, names[0]).is_file():
            files = [_find_in(root, name) for name in names]
            if len(set(files)) < len(set(names)):
                cause = f"names images in folders that are not there, and some share a name in {root}"
                raise PeddetError(path, cause, "make each file_name relative to the label file")
            return files
    return [here / name for name in names]


def _copy_with_twin(image: Path, folder: Path) -> Path:
    """Label Studio names an uploaded image in its own store, away from the set's raw twins."""
    if not (folder / RAW_FOLDER).is_dir() or not image.is_file():
        return image
    copy = _find_in(folder / "images", image)
    if copy != image and copy.is_file() and not raw_twin(image) and filecmp.cmp(copy, image, shallow=False):
        return copy
    return image


def _find_in(folder: Path, name: Path) -> Path:
    """The file of that name, or of the name that it had before a labelling tool renamed it."""
    options = [folder / f"{stem}{name.suffix}" for stem in possible_stems(name)]
    return next((option for option in options if option.is_file()), options[0])


def _notes_on_repeats(frames: Sequence[LabelledFrame]) -> list[str]:
    repeated = [file.name for file, count in Counter(frame.path for frame in frames).items() if count > 1]
    if not repeated:
        return []
    return [f"lists {counted(len(repeated), 'image')} under several ids, each scored as a frame: {listed(repeated)}"]


def write_labels(labels: LabelledSet) -> None:
    """Write a COCO data set at `labels.path`, naming the images relative to it."""
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for frame in labels.frames:
        name = _name_from(labels.path.parent, frame.path)
        size = dict(zip(("width", "height"), frame.size or (), strict=False))
        origin = {"dataset": frame.dataset, "sequence": frame.sequence}
        images.append({"id": frame.id, "file_name": name, **size, **origin})
        first = len(annotations)
        for crowd, group in enumerate((frame.people, frame.ignored)):
            for sides in boxes.to_xywh(group).round(4).tolist():
                identity = {"id": len(annotations) + 1, "image_id": frame.id, "category_id": 1}
                annotations.append(
                    identity | {"bbox": sides, "area": round(sides[2] * sides[3]), "iscrowd": crowd, "segmentation": []}
                )
        for annotation, kind in zip(annotations[first : first + len(frame.people)], frame.kinds, strict=False):
            if kind != "person":
                annotation["attributes"] = {"kind": kind}
    info = {"description": labels.path.stem, "synthetic": labels.synthetic}
    if labels.model_labelled:
        info |= {"description": "model-labelled drafts by peddet, to be corrected", "model_labelled": True}
    document = {
        "info": info,
        "licenses": [],
        "categories": [{"id": 1, "name": "person"}],
        "images": images,
        "annotations": annotations,
    }
    atomic.write(labels.path, json.dumps(document) + "\n")


def _name_from(folder: Path, image: Path) -> str:
    try:
        return Path(os.path.relpath(image.resolve(), folder.resolve())).as_posix()
    except ValueError:  # on Windows, no relative path leads to another drive
        return image.resolve().as_posix()
