"""Labelled frames in whichever format a labelling tool exported."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from peddet.datasets import coco, conventions, voc, yolo
from peddet.datasets.labelled import LabelledSet
from peddet.errors import PeddetError

SUFFIXES = (".json", ".yaml", ".yml")

_NOT_LABELS = ("notes.json", "run.json")


def read(path: Path, person: Collection[str] = (), only_val: bool = False) -> LabelledSet:
    """`person` names the classes of people. `only_val` takes that part of a data.yaml, if it has one."""
    return conventions.tidied(_read(path, person, only_val))


def _read(path: Path, person: Collection[str], only_val: bool) -> LabelledSet:
    if not path.is_dir():
        is_yaml = path.suffix.lower() in (".yaml", ".yml")
        return yolo.read_yaml(path, person, only_val) if is_yaml else coco.read_labels(path, person)
    files = conventions.files_under(path)

    def having(*suffixes: str) -> list[Path]:
        return [file for file in files if file.suffix.lower() in suffixes and file.name not in _NOT_LABELS]

    kinds = {"COCO": having(".json"), "YOLO": having(".yaml", ".yml"), "VOC": having(".xml")}
    stems = {image.stem.casefold() for image in conventions.images_among(files)}
    beside = [file for file in having(".txt") if file.stem.casefold() in stems]
    present = {name: found[0] for name, found in (kinds | {"YOLO": kinds["YOLO"] or beside}).items() if found}
    if len(present) > 1:
        examples = " and ".join(f"{name} ({file.relative_to(path)})" for name, file in present.items())
        raise PeddetError(path, f"holds labels as {examples}", "name the one file to use, or remove the others")
    if kinds["COCO"]:
        return _pooled(path, [coco.read_labels(file, person) for file in kinds["COCO"]])
    if kinds["VOC"]:
        return voc.read_folder(path, files, person)
    if len(kinds["YOLO"]) == 1:
        return yolo.read_yaml(kinds["YOLO"][0], person, only_val)
    if not present or kinds["YOLO"]:
        raise PeddetError(path, "holds no labels, or several .yaml files", "name a COCO file or a data.yaml")
    return yolo.read_folder(path, files, person)


def _pooled(folder: Path, parts: list[LabelledSet]) -> LabelledSet:
    if len(parts) == 1:
        return parts[0]
    homes: dict[Path, Path] = {}
    for part in parts:
        for frame in part.frames:
            if (home := homes.setdefault(frame.path.resolve(), part.path)) != part.path:
                cause = f"{frame.path.name} is labelled in both {home} and {part.path}"
                raise PeddetError(folder, cause, "name the one file to use")
    frames = [replace(frame, id=k) for k, frame in enumerate((f for part in parts for f in part.frames), 1)]
    pooled = LabelledSet(folder, frames, None, any(part.synthetic for part in parts))
    notes = dict.fromkeys(note for part in parts for note in part.notes)
    return pooled.noting(f"its {len(parts)} COCO files are pooled", *notes)
