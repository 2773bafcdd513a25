"""COCO label files and COCO results."""

import json
import math
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from peddet import atomic, boxes
from peddet.datasets.labelled import LabelledFrame, LabelledSet
from peddet.errors import PeddetError, reading

MAX_FILE_BYTES = 2**30
PERSON_NAMES = ("person", "pedestrian", "people", "human")


def read_labels(path: Path) -> LabelledSet:
    """The people and ignore regions of a COCO data set. Other categories are left out."""
    document = _load(path)
    if not isinstance(document, dict) or not all(
        isinstance(document.get(key), list) for key in ("images", "annotations", "categories")
    ):
        cause = "not COCO labels, which have lists of images, annotations and categories"
        raise PeddetError(path, cause, "export the labels as COCO JSON")
    if not document["images"]:
        raise PeddetError(path, "lists no images", "export the labels with their frames")

    with _entry(path, "categories"):
        names = {_id(category["id"]): category["name"] for category in document["categories"]}
        person = _person_category(path, names)
    with _entry(path, "images"):
        image_ids = {_id(image["id"]) for image in document["images"]}
        if len(image_ids) < len(document["images"]):
            raise ValueError("two images share an id")

    labelled: dict[tuple[Any, bool], list[list[float]]] = defaultdict(list)
    for number, annotation in enumerate(document["annotations"], 1):
        with _entry(path, f"annotation {number}"):
            image_id, category = _id(annotation["image_id"]), _id(annotation["category_id"])
            if image_id not in image_ids:
                raise ValueError(f"no image has the id {image_id!r}")
            if category not in names:
                raise ValueError(f"no category has the id {category!r}")
            if category == person:
                ignored = any(_number(annotation.get(flag) or 0) for flag in ("iscrowd", "ignore"))
                box = _box(annotation["bbox"])
                if not ignored and min(box[2:]) == 0:
                    raise ValueError(f"the bbox {box} is empty")
                labelled[image_id, ignored].append(box)

    frames = []
    for number, image in enumerate(document["images"], 1):
        with _entry(path, f"image {number}"):
            image_id, has_size = _id(image["id"]), image.get("width") and image.get("height")
            frames.append(
                LabelledFrame(
                    id=image_id,
                    path=path.parent / image["file_name"].replace("\\", "/"),
                    people=_corners(labelled[image_id, False]),
                    ignored=_corners(labelled[image_id, True]),
                    size=(int(image["width"]), int(image["height"])) if has_size else None,
                    dataset=_text(image.get("dataset")),
                    sequence=_text(image.get("sequence")),
                )
            )
    info = document.get("info")
    return LabelledSet(path, frames, person, synthetic=isinstance(info, dict) and bool(info.get("synthetic")))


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
            for box in boxes.to_xywh(group).round(4).tolist():
                identity = {"id": len(annotations) + 1, "image_id": frame.id, "category_id": 1}
                annotations.append({**identity, "bbox": box, "area": round(box[2] * box[3]), "iscrowd": crowd})
    document = {
        "info": {"description": labels.path.stem, "synthetic": labels.synthetic},
        "categories": [{"id": 1, "name": "person"}],
        "images": images,
        "annotations": annotations,
    }
    atomic.write(labels.path, json.dumps(document) + "\n")


def read_results(path: Path, labels: LabelledSet) -> list[tuple[np.ndarray, np.ndarray]]:
    """The boxes and scores of people that a COCO results file gives for each labelled frame."""
    document = _load(path)
    if not isinstance(document, list):
        cause = "not COCO results, which are a list of image_id, category_id, bbox and score"
        raise PeddetError(path, cause, "export the detections in that form")
    found: dict[Any, list[list[float]]] = {frame.id: [] for frame in labels.frames}
    for number, result in enumerate(document, 1):
        with _entry(path, f"detection {number}"):
            image_id = _id(result["image_id"])
            if image_id not in found:
                raise ValueError(f"{labels.path} has no image with the id {image_id!r}")
            if _id(result["category_id"]) == labels.person_category:
                found[image_id].append([*_box(result["bbox"]), _number(result["score"])])
    if document and not any(found.values()):
        cause = f"no detection has the category_id {labels.person_category!r}, which the labels give to people"
        raise PeddetError(path, cause, "renumber the categories to match")
    tables = [np.reshape(rows, (-1, 5)) for rows in found.values()]
    return [(boxes.from_xywh(table[:, :4]), table[:, 4]) for table in tables]


def _load(path: Path) -> Any:
    with reading(path):
        if path.stat().st_size > MAX_FILE_BYTES:
            raise PeddetError(path, "larger than the limit of 1 GiB", "split it into smaller files")
        content = path.read_bytes()
    if not content:
        raise PeddetError(path, "the file is empty", "export it again")
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise PeddetError(path, f"not valid JSON ({error})", "export it again as COCO JSON in UTF-8") from None


@contextmanager
def _entry(path: Path, where: str) -> Iterator[None]:
    remedy = "correct that entry or export the file again"
    try:
        yield
    except KeyError as error:
        raise PeddetError(path, f"{where}: {error} is missing", remedy) from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise PeddetError(path, f"{where}: {error}", remedy) from None


def _person_category(path: Path, names: dict[Any, str]) -> int | str:
    matches = [key for key, name in names.items() if name.strip().lower() in PERSON_NAMES]
    if len(matches) > 1:
        matches = [key for key in matches if names[key].strip().lower() == "person"]
    if len(matches) != 1:
        cause = f"cannot tell which category holds people among {sorted(names.values())[:10]}"
        raise PeddetError(path, cause, 'name exactly one of them "person"')
    return matches[0]


def _id(value: Any) -> int | str:
    """Tools write the same id as 7, 7.0 or "7"."""
    text = _text(value)
    return int(text.partition(".")[0]) if re.fullmatch(r"(0|[1-9][0-9]*)(\.0*)?", text) else text


def _text(value: Any) -> str:
    return "" if value is None else unicodedata.normalize("NFC", str(value).strip())


def _number(value: Any) -> float:
    number = math.nan if value is None else float(value)
    if not math.isfinite(number):
        raise ValueError(f"{value!r} is not a finite number")
    return number


def _box(value: Any) -> list[float]:
    box = [_number(side) for side in value] if isinstance(value, list) else []
    if len(box) != 4 or min(box[2:]) < 0:
        raise ValueError(f"the bbox {value!r} is not [x, y, width, height]")
    return box


def _corners(rows: list[list[float]]) -> np.ndarray:
    return boxes.from_xywh(np.reshape(rows, (-1, 4)))
