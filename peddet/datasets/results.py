"""Other detectors' outputs, matched to labelled frames: COCO results, YOLO text, and peddet's JSON Lines."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from peddet import boxes
from peddet.datasets import conventions, entries, yolo
from peddet.datasets.labelled import LabelledSet
from peddet.errors import PeddetError, reading, warn
from peddet.sources.stills import is_image

Found = tuple[int, list[float]]  # the frame's place among the labels; x1, y1, x2, y2 and the score


def read(path: Path, labels: LabelledSet, person_class: int | None = None) -> list[tuple[np.ndarray, np.ndarray]]:
    """The boxes and scores of people for each labelled frame."""
    frames = _Frames(labels)
    if path.is_dir():
        found = _yolo(path, frames, person_class or 0)
    else:
        found = _json_lines(path, frames) if path.suffix.lower() == ".jsonl" else _coco(path, frames, person_class)
    rows: list[list[list[float]]] = [[] for _ in labels.frames]
    for place, row in found:
        rows[place].append(row)
    return [(table[:, :4], table[:, 4]) for table in (np.reshape(some, (-1, 5)) for some in rows)]


class _Frames:
    """Finds a labelled frame by its id or its name. Raises ValueError if there is not exactly one."""

    def __init__(self, labels: LabelledSet) -> None:
        self.labels = labels
        self._by_id = {frame.id: place for place, frame in enumerate(labels.frames)}
        self._by_stem = defaultdict(list)
        for place, frame in enumerate(labels.frames):
            for stem in {_key(frame.path.stem), _key(conventions.plain_stem(frame.path))}:
                self._by_stem[stem].append(place)

    def by_id(self, image_id: int | str) -> int:
        if self.labels.person_category is not None and image_id in self._by_id:
            return self._by_id[image_id]
        if self.labels.person_category is not None and isinstance(image_id, int):
            raise ValueError(f"{self.labels.path} has no image with the id {image_id!r}")
        return self.by_name(Path(f"{image_id}.png"))  # as YOLO's tools write it

    def by_name(self, name: Path) -> int:
        """Of frames with one file name, the one whose folders match best."""
        places = self._by_stem.get(_key(name.stem), [])
        shared = [len(set(self.labels.frames[k].path.absolute().parent.parts) & set(name.parts)) for k in places]
        if not places or shared.count(max(shared)) > 1:
            raise ValueError(f"{self.labels.path} has {'several frames' if places else 'no frame'} named {name.stem!r}")
        return places[int(np.argmax(shared))]


def _key(stem: str) -> str:
    return str(int(stem)) if stem.isdecimal() else stem.casefold()


def _coco(path: Path, frames: _Frames, person_class: int | None) -> Iterator[Found]:
    document = entries.load(path)
    if not isinstance(document, list):
        cause = "not COCO results, which are a list of image_id, category_id, bbox and score"
        raise PeddetError(path, cause, "export the detections in that form")
    by_class: dict[int | str, list[Found]] = defaultdict(list)
    for number, result in enumerate(document, 1):
        with entries.entry(path, f"detection {number}"):
            own = "source" in result and "frame" in result  # peddet numbers frames without knowing the labels
            place = frames.by_name(_frame_name(result)) if own else frames.by_id(entries.identifier(result["image_id"]))
            corners = boxes.from_xywh(np.array([entries.box(result["bbox"])]))[0].tolist()
            by_class[entries.identifier(result["category_id"])].append(
                (place, [*corners, entries.number(result["score"])])
            )
    wanted = frames.labels.person_category if person_class is None else person_class
    if person_class is None and len(by_class) == 1 and (wanted is None or "source" in document[0]):
        (wanted,) = by_class
    if by_class and wanted not in by_class:
        cause = f"has the categories {sorted(by_class, key=str)[:10]}, and none is known to be people"
        raise PeddetError(path, cause, "give their number with --detections-class")
    return iter(by_class.get(wanted, ()))  # type: ignore[arg-type]


def _json_lines(path: Path, frames: _Frames) -> Iterator[Found]:
    seen = set()
    with reading(path), path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            with entries.entry(path, f"line {number}"):
                record = json.loads(line)
                if (place := frames.by_name(_frame_name(record))) in seen:
                    raise ValueError(f"{_frame_name(record).name} came before")
                seen.add(place)
                for one in record["detections"]:
                    x1, y1, x2, y2 = map(entries.number, one["box"])
                    yield place, [x1, y1, x2, y2, entries.number(one["confidence"])]
    if absent := len(frames.labels.frames) - len(seen):
        warn(path, f"has no line for {absent:,} labelled frames, whose people count as missed")


def _yolo(folder: Path, frames: _Frames, person_class: int) -> Iterator[Found]:
    files = [f for f in conventions.files_under(folder) if f.suffix.lower() == ".txt" and f.name not in yolo.NAME_FILES]
    if not files:
        raise PeddetError(folder, "holds no .txt files", "name the folder that YOLO saved its labels in")
    for file in files:
        with entries.entry(file, "its name"):
            place = frames.by_name(file)
        frame = frames.labels.frames[place]
        rows, columns = frame.size[::-1] if frame.size else frame.read().shape
        for kind, values in yolo.read_rows(file, (5,), "a class, x, y, width, height and a confidence"):
            if kind == person_class:
                yield place, [*yolo.in_pixels(values, (columns, rows)), values[4]]


def _frame_name(record: dict) -> Path:
    """A still's file, or what `peddet label` calls a video's frame."""
    source = Path(record["source"].replace("\\", "/"))
    return source if is_image(source) else source.with_name(f"{source.stem}-{int(record['frame']):06d}.png")
