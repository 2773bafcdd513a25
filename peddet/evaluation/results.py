"""Other detectors' outputs, matched to labelled frames: COCO results, YOLO text, and peddet's JSON Lines."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from peddet import boxes
from peddet.errors import PeddetError, say, warn
from peddet.evaluation import label_files, yolo
from peddet.evaluation.label_files import NameIndex, files_under, nearest
from peddet.evaluation.labelled import LabelledSet
from peddet.files.text import counted, listed
from peddet.sources.stills import is_image

_CLEARLY_BETTER = 1.2  # times the agreement
_NAME_KEYS = ("file_name", "filename", "image_name", "image_path")
_PERSON = 1  # the category in peddet's own results


@dataclass(frozen=True)
class StoredBox:
    place: int  # of its frame among the labels
    category: int | str
    box: Sequence[float]  # x1, y1, x2, y2
    score: float
    image_id: int | str | None = None  # where the frame was found by it


class FrameIndex:
    """Finds a labelled frame's place by its id or its name. Raises ValueError if there is not exactly one."""

    def __init__(self, labels: LabelledSet) -> None:
        self.labels = labels
        self._by_id = {frame.id: place for place, frame in enumerate(labels.frames)}
        self._places = defaultdict(list)
        for place, frame in enumerate(labels.frames):
            self._places[_without_leading_zeros(frame.path)].append(place)
        self._names = NameIndex(self._places)
        self._first_names: dict[int, Path] = {}

    def by_id(self, image_id: int | str) -> int:
        if self.labels.person_categories:
            if image_id in self._by_id:
                return self._by_id[image_id]
            if isinstance(image_id, int):
                raise ValueError(f"{self.labels.path} has no image with the id {image_id!r}")
        name = Path(str(image_id).replace("\\", "/"))
        return self.by_name(name if is_image(name) else Path(f"{name}.png"))  # YOLO's tools write the stem

    def by_name(self, name: Path) -> int:
        """Of frames with one file name, the one whose folders match best."""
        namesakes = self._names.namesakes(_without_leading_zeros(name))
        places = [place for path in nearest(namesakes, name) for place in self._places[path]]
        if len(places) != 1:
            raise ValueError(f"{self.labels.path} has {'several frames' if places else 'no frame'} named {name.stem!r}")
        first_name = self._first_names.setdefault(places[0], name)
        if first_name != name:
            raise ValueError(f"both {first_name} and {name} match the frame {self.labels.frames[places[0]].path}")
        return places[0]


def read(path: Path, labels: LabelledSet, person_class: int | None = None) -> list[tuple[np.ndarray, np.ndarray]]:
    """The boxes and scores of people for each labelled frame."""
    index = FrameIndex(labels)
    person_classes: Collection[int | str]
    if path.is_dir():
        results = _read_yolo(path, index)
        person_classes = [person_class or 0]
    elif path.suffix.lower() == ".jsonl":
        results = _read_json_lines(path, index)
        person_classes = [_PERSON]
    else:
        results, person_classes = _read_coco(path, index, person_class)

    people = []
    others = defaultdict(list)
    for result in results:
        if result.category in person_classes:
            people.append(result)
        else:
            others[result.category].append(result)
    if others:
        counts = listed([f"class {category} ({len(found):,})" for category, found in others.items()])
        left_out = counted(len(results) - len(people), "detection")
        say(f"{path}: left out {left_out} of other classes: {counts}")
    _warn_of_mismatch(path, labels, people, others)

    rows: list[list[list[float]]] = [[] for _ in labels.frames]
    for result in people:
        rows[result.place].append([*result.box, result.score])
    tables = [np.reshape(frame_rows, (-1, 5)) for frame_rows in rows]
    return [(table[:, :4], table[:, 4]) for table in tables]


def _read_coco(
    path: Path, index: FrameIndex, person_class: int | None
) -> tuple[list[StoredBox], Collection[int | str]]:
    """All detections, and the categories of people."""
    document = label_files.load_json(path)
    if not isinstance(document, list):
        cause = "not COCO results, which are a list of image_id, category_id, bbox and score"
        raise PeddetError(path, cause, "export the detections in that form")
    results = []
    unmatched_names: dict[Path, None] = {}
    for number, record in enumerate(document, 1):
        with label_files.entry(path, f"detection {number}"):
            image_id = None
            place = _place_by_name(record, index, unmatched_names)
            if place is None:
                image_id = label_files.identifier(record["image_id"])
                place = index.by_id(image_id)
            category = label_files.identifier(record["category_id"])
            box = label_files.box(record["bbox"])
            results.append(StoredBox(place, category, box, label_files.number(record["score"]), image_id))
    if unmatched_names:
        names = f"{counted(len(unmatched_names), 'file name')} that match no single frame"
        warn(path, f"went by image_id in place of {names}: {listed(unmatched_names)}")

    categories = {result.category for result in results}
    wanted: Collection[int | str] = index.labels.person_categories
    if person_class is not None:
        wanted = [person_class]
    elif len(categories) == 1 and (not wanted or "source" in document[0]):
        wanted = categories
    if categories and categories.isdisjoint(wanted):
        cause = f"has the categories {sorted(categories, key=str)[:10]}, and none is known to be people"
        raise PeddetError(path, cause, "give their number with --detections-class")
    return results, wanted


def _place_by_name(record: dict[str, Any], index: FrameIndex, unmatched_names: dict[Path, None]) -> int | None:
    """A name is surer than an id, which the detector may have made up without seeing the labels."""
    if "source" in record and "frame" in record:
        return index.by_name(_frame_name(record))
    for key in _NAME_KEYS:
        if record.get(key):
            name = label_files.file_name(record[key])
            try:
                return index.by_name(name)
            except ValueError:
                if "image_id" not in record:
                    raise
                unmatched_names[name] = None
    return None


def _read_json_lines(path: Path, index: FrameIndex) -> list[StoredBox]:
    results = []
    seen = set()
    for number, line in enumerate(label_files.read_large_file(path).splitlines(), 1):
        if not line.strip():
            continue
        with label_files.entry(path, f"line {number}"):
            record = json.loads(line)
            name = _frame_name(record)
            place = index.by_name(name)
            if place in seen:
                raise ValueError(f"{name.name} came before")
            seen.add(place)
            for detection in record["detections"]:
                x1, y1, x2, y2 = box = [label_files.number(value) for value in detection["box"]]
                if x2 < x1 or y2 < y1 or max(map(abs, box)) > label_files.MAX_COORDINATE:
                    raise ValueError(f"the box {box} is not [x1, y1, x2, y2]")
                results.append(StoredBox(place, _PERSON, box, label_files.number(detection["confidence"])))
    absent = [frame.path.name for place, frame in enumerate(index.labels.frames) if place not in seen]
    if absent:
        warn(path, f"has no line for {len(absent):,} labelled frames, whose people count as missed: {listed(absent)}")
    return results


def _read_yolo(folder: Path, index: FrameIndex) -> list[StoredBox]:
    files = [file for file in files_under(folder) if file.suffix.lower() == ".txt" and file.name not in yolo.NAME_FILES]
    if not files:
        raise PeddetError(folder, "holds no .txt files", "name the folder that YOLO saved its labels in")
    results = []
    for file in files:
        with label_files.entry(file, "its name"):
            place = index.by_name(file)
        frame = index.labels.frames[place]
        width, height = frame.size or frame.read().shape[::-1]
        for row in yolo.read_rows(file):
            if len(row.values) != 5:
                cause = "is not a class, x, y, width, height and a confidence"
                raise row.fault(cause, "save plain boxes with save_conf=True, and no tracks, masks or keypoints")
            results.append(StoredBox(place, row.category, row.box((width, height)), row.values[4]))
    scores = {result.score for result in results}
    if max(scores, default=0) > 1 and all(score.is_integer() for score in scores):
        warn(folder, "its confidences are whole numbers, and may be tracks; save it with save_conf=True and no tracker")
    return results


def _frame_name(record: dict[str, Any]) -> Path:
    """A still's file, or what `peddet label` calls a video's frame."""
    source = label_files.file_name(record["source"])
    if is_image(source):
        return source
    return source.with_name(f"{source.stem}-{int(record['frame']):06d}.png")


def _warn_of_mismatch(
    path: Path, labels: LabelledSet, people: Sequence[StoredBox], others: dict[int | str, list[StoredBox]]
) -> None:
    """Numbers of classes and images fit the wrong thing as easily as the right one, and only the boxes show it."""
    own = _agreement(labels, people)
    to_beat = max(_CLEARLY_BETTER * own, own + 0.5)
    for category, results in others.items():
        if _agreement(labels, results) > to_beat:
            cause = f"its class {category} fits the labelled people better than the class that is scored"
            warn(path, f"{cause}; if it counts classes from another start, give --detections-class {category}")
            return
    for reading, places in _other_readings_of_ids(labels).items():
        moved = [replace(result, place=places[result.image_id]) for result in people if result.image_id in places]
        if _agreement(labels, moved) > to_beat:
            warn(path, f"its boxes fit better if image_id is {reading}; use the labels' ids, or add each file_name")
            return
    if not people:
        warn(path, "holds no detection of a person, so everyone counts as missed; check that it was saved in full")
    elif labels.people and own < 0.05 * min(len(people), labels.people):
        advice = "check that it is for these frames, at their size, and the order of each box's numbers"
        warn(path, f"hardly any of its boxes is on a labelled person; {advice}")


def _agreement(labels: LabelledSet, results: Sequence[StoredBox]) -> float:
    """The sum of each labelled person's best IoU, where that is a match."""
    by_place = defaultdict(list)
    for result in results:
        by_place[result.place].append(result.box)
    total = 0.0
    for place, found in by_place.items():
        people = labels.frames[place].people
        if len(people):
            best = boxes.iou(people, np.array(found, np.float64)).max(axis=1)
            total += best[best >= 0.5].sum()
    return total


def _other_readings_of_ids(labels: LabelledSet) -> dict[str, dict[object, int]]:
    """Each gives the place of the frame that an image_id would mean."""
    readings: dict[str, dict[object, int]] = defaultdict(dict)
    for place, frame in enumerate(labels.frames):
        readings["the frame's position, from 0"][place] = place
        readings["the frame's position, from 1"][place + 1] = place
        if isinstance(frame.id, int):
            readings["one less than the labels' id"][frame.id - 1] = place
            readings["one more than the labels' id"][frame.id + 1] = place
        numbers = re.findall(r"[0-9]{1,18}", frame.path.stem)
        if numbers:
            readings["the number in the file's name"][int(numbers[-1])] = place
    return readings


def _without_leading_zeros(path: Path) -> Path:
    """YOLO's tools write 000012.png as the id 12."""
    if path.stem.isdecimal():
        return path.with_stem(path.stem.lstrip("0") or "0")
    return path
