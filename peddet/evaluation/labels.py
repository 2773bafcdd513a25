"""Labelled frames in whichever format a labelling tool exported."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from peddet import boxes
from peddet.errors import PeddetError, reading
from peddet.evaluation import coco, cvat, mot, voc, yolo
from peddet.evaluation.label_files import RAW_FOLDER, NameIndex, files_under, images_among, raw_twin, read_large_file
from peddet.evaluation.labelled import LabelledFrame, LabelledSet
from peddet.files.text import counted, listed

SUFFIXES = (".json", ".yaml", ".yml", ".xml")

_NOT_LABELS = ("notes.json", "run.json", "dataset_meta.json")
_OTHER_COCO_TASKS = ("captions_", "image_info_", "labels_", "panoptic_", "person_keypoints_", "stuff_")


def is_label_file(path: Path) -> bool:
    """Whether it belongs to a format of labels, and so is no table, even if it cannot be read by itself."""
    if path.suffix.lower() == ".txt":
        return mot.is_mot(path) or voc.is_bbgt(path) or yolo.has_image(path)
    return path.suffix.lower() in SUFFIXES


def holds_labels(path: Path) -> bool:
    """Whether a file seems to hold somebody's labels, in any tool's format, and not a detector's results."""
    suffix = path.suffix.lower()
    if suffix not in (".json", ".jsonl", ".txt", ".csv", ".tsv"):
        return False
    with reading(path):
        if not path.is_file():
            return False
        with path.open("rb") as file:
            start = file.read(1 << 20).replace(b"\0", b"")
        if suffix == ".txt":  # peddet's own are rows of MOT that end in three times -1
            is_own = re.match(rb"\s*$|.*,-1,-1,-1\s", start)
            return mot.is_mot(path) or (not is_own and is_label_file(path))
    if suffix in (".json", ".jsonl"):
        return bool(re.search(rb'"(?:images|annotations|categories|licenses|shapes|objects|regions)"\s*:', start))
    return bool(re.match(rb"(?i).*\b(?:x_?min|xtl|bb_\w+|bbox\w*|region_shape\w*)\b", start))


def read(path: Path, person: Collection[str] = (), only_val: bool = False) -> LabelledSet:
    """`person` names the classes of people. `only_val` takes that part of a data.yaml, if it has one."""
    with reading(path):
        if path.is_dir():
            labels = _read_folder(path, person, only_val)
        elif path.suffix.lower() in (".yaml", ".yml"):
            labels = yolo.read_yaml(path, person, only_val)
        elif mot.is_mot(path):
            labels = mot.read_labels(path, person)
        elif path.suffix.lower() == ".xml" and cvat.is_cvat(path):
            labels = cvat.read_labels(path, person)
        elif path.suffix.lower() in (".txt", ".xml", ".csv", ".tsv"):
            path.stat()
            remedy = "name the folder that holds the images and their labels, as COCO, CVAT, MOT, YOLO, VOC or KAIST"
            raise PeddetError(path, "is no whole set of labels in a format that peddet reads", remedy)
        else:
            labels = coco.read_labels(path, person)
        return _with_raw_twins(_clipped(labels))


def _read_folder(folder: Path, person: Collection[str], only_val: bool) -> LabelledSet:
    files = files_under(folder)
    images = NameIndex(images_among(files))
    json_files = _with_suffix(files, ".json")
    coco_files = list(filter(_may_be_coco, json_files))
    mot_files = list(filter(mot.is_mot, files))
    yaml_files = _with_suffix(files, ".yaml", ".yml")
    cvat_files = list(filter(cvat.is_cvat, _with_suffix(files, ".xml")))
    xml_files = [] if cvat_files else _with_suffix(files, ".xml")
    bbgt_files = list(filter(voc.is_bbgt, _with_suffix(files, ".txt")))
    text_files = [] if bbgt_files else [file for file in _with_suffix(files, ".txt") if images.namesakes(file)]

    by_format = {"COCO": coco_files, "YOLO": yaml_files or text_files, "VOC": xml_files, "bbGt": bbgt_files}
    by_format |= {"CVAT": cvat_files, "MOT": mot_files}
    if json_files and not any(by_format.values()):  # so that the error says what is wrong with them
        coco_files = by_format["COCO"] = json_files
    present = [f"{name} ({found[0].relative_to(folder)})" for name, found in by_format.items() if found]
    if len(present) > 1:
        cause = f"holds labels as {' and '.join(present)}"
        raise PeddetError(folder, cause, "name the one file or folder to use, or remove the others")
    if not present or len(yaml_files) > 1:
        cause = "holds several .yaml files" if present else "holds no labels, or none with the name of an image"
        raise PeddetError(folder, cause, "name a COCO file or a data.yaml")
    if coco_files:
        labels = _read_coco_files(folder, coco_files, person)
    elif cvat_files:
        labels = _pooled(folder, "CVAT", [cvat.read_labels(file, person) for file in cvat_files])
    elif mot_files:
        labels = _pooled(folder, "MOT", [mot.read_labels(file, person) for file in mot_files])
    elif bbgt_files:
        labels = voc.read_kaist_folder(folder, files, person)
    elif xml_files:
        labels = voc.read_folder(folder, files, person)
    elif yaml_files:
        labels = yolo.read_yaml(yaml_files[0], person, only_val)
    else:
        labels = yolo.read_folder(folder, files, person)
    if others := [file.name for file in json_files if file not in coco_files]:
        return labels.noting(f"left out {counted(len(others), 'JSON file')} with no COCO labels: {listed(others)}")
    return labels


def _may_be_coco(file: Path) -> bool:
    """By its keys alone, so that a damaged one is still refused."""
    keys = set(re.findall(rb'"(images|annotations|categories)"\s*:\s*\[', read_large_file(file).replace(b"\0", b"")))
    return bool(keys - {b"annotations"})  # FLIR's index.json has those too


def _with_suffix(files: Sequence[Path], *suffixes: str) -> list[Path]:
    return [file for file in files if file.suffix.lower() in suffixes and file.name not in _NOT_LABELS]


def _read_coco_files(folder: Path, files: Sequence[Path], person: Collection[str]) -> LabelledSet:
    """A full COCO export has a file for each task, and the boxes are in those of instances."""
    others = []
    if any(file.name.startswith("instances_") for file in files):
        others = [file.name for file in files if file.name.startswith(_OTHER_COCO_TASKS)]
    labels = _pooled(folder, "COCO", [coco.read_labels(file, person) for file in files if file.name not in others])
    if others:
        return labels.noting(f"left out {counted(len(others), 'COCO file')} of other tasks: {listed(others)}")
    return labels


def _pooled(folder: Path, kind: str, parts: list[LabelledSet]) -> LabelledSet:
    if len(parts) == 1:
        return parts[0]
    label_files: dict[Path, Path] = {}
    frames: list[LabelledFrame] = []
    notes = [f"its {len(parts)} {kind} files are pooled"]
    for part in parts:
        notes += [f"{part.path.relative_to(folder)}: {note}" for note in part.notes]
        for frame in part.frames:
            first_file = label_files.setdefault(frame.path.resolve(), part.path)
            if first_file != part.path:
                cause = f"{frame.path.name} is labelled in both {first_file} and {part.path}"
                raise PeddetError(folder, cause, "name the one file to use")
            frames.append(replace(frame, id=len(frames) + 1))
    return LabelledSet(folder, frames, (), any(part.synthetic for part in parts)).noting(*notes)


def _clipped(labels: LabelledSet) -> LabelledSet:
    frames = []
    count = 0
    for frame in labels.frames:
        if frame.size:
            width, height = frame.size
            people = frame.people.clip(0, (width, height, width, height))
            outside = frame.people[boxes.areas(people) <= 0].round(1).tolist()
            if outside:
                cause = f"the box {outside[0]} lies outside the {width}x{height} frame {frame.path.name}"
                raise PeddetError(labels.path, cause, "export the labels at the size of their images")
            count += int((abs(people - frame.people) > 0.01).any(axis=1).sum())
            frame = replace(frame, people=people)
        frames.append(frame)
    labels = replace(labels, frames=frames)
    if count == 1:
        return labels.noting("1 box reached outside its frame and was clipped")
    if count:
        return labels.noting(f"{count:,} boxes reached outside their frames and were clipped")
    return labels


def _with_raw_twins(labels: LabelledSet) -> LabelledSet:
    frames = [replace(frame, raw=raw_twin(frame.path)) for frame in labels.frames]
    count = sum(frame.raw is not None for frame in frames)
    if count:
        return replace(labels, frames=frames).noting(f"read raw twins for {count:,} of {counted(len(frames), 'frame')}")
    raw = (labels.path if labels.path.is_dir() else labels.path.parent) / RAW_FOLDER
    if raw.is_dir() and not any(RAW_FOLDER in frame.path.parts for frame in frames):
        return labels.noting(f"no frame has a twin in {raw}; for that, its image must be in a folder beside that one")
    return labels
