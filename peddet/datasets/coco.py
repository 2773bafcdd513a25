"""COCO label files."""

import itertools
import json
import os
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from peddet import atomic, boxes
from peddet.datasets import conventions
from peddet.datasets.entries import box, entry, identifier, load, number, text
from peddet.datasets.labelled import LabelledFrame, LabelledSet
from peddet.errors import PeddetError

_DRAFT_NOTE = "it is marked as model-labelled; if it was not corrected, figures show only agreement with that model"


def read_labels(path: Path, person: Collection[str] = ()) -> LabelledSet:
    """The people and ignore regions of a COCO data set. Other categories are left out."""
    document = load(path)
    if not isinstance(document, dict) or not all(
        isinstance(document.get(key), list) for key in ("images", "annotations", "categories")
    ):
        cause = "not COCO labels, which have lists of images, annotations and categories"
        raise PeddetError(path, cause, "export the labels as COCO JSON")
    if not document["images"]:
        raise PeddetError(path, "lists no images", "export the labels with their frames")

    with entry(path, "categories"):
        names = {identifier(category["id"]): category["name"] for category in document["categories"]}
        kinds = conventions.classify(path, names, person)
    with entry(path, "images"):
        image_ids = {identifier(image["id"]) for image in document["images"]}
        if len(image_ids) < len(document["images"]):
            raise ValueError("two images share an id")

    labelled: dict[tuple[Any, bool], list[list[float]]] = defaultdict(list)
    for count, annotation in enumerate(document["annotations"], 1):
        with entry(path, f"annotation {count}"):
            image_id, category = identifier(annotation["image_id"]), identifier(annotation["category_id"])
            if image_id not in image_ids:
                raise ValueError(f"no image has the id {image_id!r}")
            if category not in names:
                raise ValueError(f"no category has the id {category!r}")
            if category in kinds:
                ignored = not kinds[category] or any(
                    number(annotation.get(flag) or 0) for flag in ("iscrowd", "ignore")
                )
                sides = box(annotation["bbox"])
                if not ignored and min(sides[2:]) == 0:
                    raise ValueError(f"the bbox {sides} is empty")
                labelled[image_id, ignored].append(sides)

    frames, root = [], _image_root(path, document["images"][0])
    for count, image in enumerate(document["images"], 1):
        with entry(path, f"image {count}"):
            image_id, has_size = identifier(image["id"]), image.get("width") and image.get("height")
            frames.append(
                LabelledFrame(
                    id=image_id,
                    path=root(image["file_name"].replace("\\", "/")),
                    people=_corners(labelled[image_id, False]),
                    ignored=_corners(labelled[image_id, True]),
                    size=(int(image["width"]), int(image["height"])) if has_size else None,
                    dataset=text(image.get("dataset")),
                    sequence=text(image.get("sequence")),
                )
            )
    info = document["info"] if isinstance(document.get("info"), dict) else {}
    synthetic, drafted = (bool(info.get(mark)) for mark in ("synthetic", "model_labelled"))
    category = next(key for key, is_person in kinds.items() if is_person)
    return LabelledSet(path, frames, category, synthetic, drafted, (_DRAFT_NOTE,) * drafted)


def _image_root(path: Path, first: dict[str, Any]) -> Callable[[str], Path]:
    """Names are relative to the label file or, as CVAT and Label Studio export them, to a folder near it."""
    with entry(path, "image 1"):
        name = first["file_name"].replace("\\", "/")
    here, above, subset = path.parent, path.absolute().parent.parent, path.stem.removeprefix("instances_")
    roots = (here, here / "images", here / "data", above, above / "images", above / "images" / subset, above / subset)
    for whole, root in itertools.product((True, False), roots):
        if _under(root, whole, name).is_file():
            return partial(_under, root, whole)
    return partial(_under, here, True)


def _under(root: Path, whole: bool, name: str) -> Path:
    return root / (name if whole else Path(name).name)


def write_labels(labels: LabelledSet) -> None:
    """Write a COCO data set at `labels.path`, naming the images relative to it."""
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for frame in labels.frames:
        name = Path(os.path.relpath(frame.path.resolve(), labels.path.parent.resolve())).as_posix()
        size = dict(zip(("width", "height"), frame.size or (), strict=False))
        origin = {"dataset": frame.dataset, "sequence": frame.sequence}
        images.append({"id": frame.id, "file_name": name, **size, **origin})
        for crowd, group in enumerate((frame.people, frame.ignored)):
            for sides in boxes.to_xywh(group).round(4).tolist():
                identity = {"id": len(annotations) + 1, "image_id": frame.id, "category_id": 1}
                annotations.append(
                    identity | {"bbox": sides, "area": round(sides[2] * sides[3]), "iscrowd": crowd, "segmentation": []}
                )
    draft = {"description": "model-labelled drafts by peddet, to be corrected", "model_labelled": True}
    document = {
        "info": {
            "description": labels.path.stem,
            "synthetic": labels.synthetic,
            **(draft if labels.model_labelled else {}),
        },
        "licenses": [],
        "categories": [{"id": 1, "name": "person"}],
        "images": images,
        "annotations": annotations,
    }
    atomic.write(labels.path, json.dumps(document) + "\n")


def _corners(rows: list[list[float]]) -> np.ndarray:
    return boxes.from_xywh(np.reshape(rows, (-1, 4)))
