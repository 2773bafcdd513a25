"""The four splits of a run: making them, checking them before any long work, and the fingerprints that identify them.

A fingerprint of version 1 is a digest of the boxes and of the pixels as the first release decoded them.
Version 2 is written "2:FILES:PIXELS", a digest of the boxes and the files' bytes and one of the boxes and the pixels.
Either may match, so a fix to a decoder does no harm, and neither does saving the same pixels anew.
"""

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from peddet import boxes
from peddet.compute.threads import map_frames
from peddet.detection.storage import load_model
from peddet.errors import PeddetError, reading, say
from peddet.evaluation import coco, labelled, mistakes
from peddet.evaluation.comparison import detect_frames
from peddet.evaluation.curve import Protocol
from peddet.evaluation.labelled import LabelledSet, grouped_sequences, named_sequences, picture_digest
from peddet.evaluation.labels import read as read_labels
from peddet.evaluation.summary import require_people
from peddet.search.recipe import SHARES, Data
from peddet.search.run_folder import RunFolder
from peddet.sources import stacks, stills
from peddet.sources.heat import colours
from peddet.sources.heat.reader import HeatReader
from peddet.training.mining import spread

Splits = Mapping[str, LabelledSet]


def load(data: Data, min_height: float, person: Collection[str] = ()) -> Splits:
    """Labels for each split, a folder of train.json, val.json and so on, or one labelled set to split."""
    if not isinstance(data, Path):
        return {name: read_labels(data[name], person) for name in SHARES}
    files = {}
    if data.is_dir():
        files = {path.stem.lower(): path for path in sorted(data.iterdir()) if path.suffix.lower() == ".json"}
    if set(SHARES) <= set(files):
        return load(files, min_height, person)
    if len(set(SHARES) & set(files)) == len(SHARES) - 1 and "extern" in files:
        (missing,) = set(SHARES) - set(files)
        raise PeddetError(data, f"has no {missing}.json", "add it, or name one label file to be split")
    return by_sequence(read_labels(data, person), min_height)


def by_sequence(labels: LabelledSet, min_height: float) -> Splits:
    """Whole sequences go, largest first, to the split that most lacks its share of the people."""
    labels = labelled.named_sequences(labels)
    people = _people(labels, min_height)
    if not any(people.values()):
        raise PeddetError(labels.path, f"labels no people of {min_height:g} px or taller", "label some")
    if sum(map(bool, people.values())) < len(SHARES):
        labels = labelled.sequences_in_blocks(labels)
        people = _people(labels, min_height)
    with_people = sum(map(bool, people.values()))
    if with_people < len(SHARES):
        cause = f"four splits need 4 sequences or blocks of time with people, and it has {with_people}"
        raise PeddetError(labels.path, cause, "label more frames, from all over the recording")

    groups = labelled.grouped_sequences(labels)
    labels = labels.noting(f"its {len(groups)} sequences are divided among the four splits, and none is cut")
    assigned: dict[str, list[tuple[str, str]]] = {name: [] for name in SHARES}
    lengths = {key: len(frames) for key, frames in groups.items()}
    for key in sorted(groups, key=lambda key: (-people[key], -lengths[key])):
        sizes = people if people[key] else lengths
        assigned[min(SHARES, key=lambda name: sum(sizes[k] for k in assigned[name]) / SHARES[name])].append(key)
    return {name: replace(labels, frames=[f for key in keys for f in groups[key]]) for name, keys in assigned.items()}


def check_sequences_apart(splits: Splits) -> None:
    first_seen: dict[object, str] = {}
    for name, labels in splits.items():
        for frame in labels.frames:
            if frame.sequence and (first_split := first_seen.setdefault(frame.recording, name)) != name:
                cause = f"the sequence {frame.sequence!r} is in both {first_split} and {name}"
                raise PeddetError(labels.path, cause, "keep each sequence in one split")


def require_background(labels: LabelledSet) -> None:
    """Refuse frames that labels fill, as in a set of cut-out people."""
    for frame in labels.frames:
        if frame.size is None:
            return
        covering = boxes.share_inside(np.array([[0, 0, *frame.size]]), np.vstack([frame.people, frame.ignored]))
        if covering[0] < 0.6:
            return
    raise PeddetError(
        labels.path, "has one class only, as labels fill every frame", "label whole frames with background"
    )


def check_frames_apart(splits: Splits, digests: Mapping[str, Iterable[bytes]]) -> None:
    """Compares pixels, so a copy under another name is caught too."""
    first_seen: dict[bytes, tuple[str, Path]] = {}
    for name, labels in splits.items():
        for frame, digest in zip(labels.frames, digests[name], strict=True):
            first_split, twin = first_seen.setdefault(digest, (name, frame.path))
            if first_split != name:
                alias = "" if twin == frame.path else f" (there as {twin})"
                cause = f"the frame {frame.path} of {name} is also in {first_split}{alias}"
                raise PeddetError(labels.path, cause, "keep each frame in one split")


def _people(labels: LabelledSet, min_height: float) -> dict[tuple[str, str], int]:
    groups = labelled.grouped_sequences(labels).items()
    return {key: sum(int((boxes.heights(f.people) >= min_height).sum()) for f in frames) for key, frames in groups}


EMPTY_FRAMES_CHECKED = 100  # of each label file


def checked_splits(data: Data, person: Collection[str]) -> Splits:
    labels = load(data, Protocol().min_height, person)
    check_sequences_apart(labels)
    for part in labels.values():
        require_people(part, Protocol(), "every split needs some")
        require_background(part)
        part.check_images()
    return labels


def admit(labels: Splits, folder: RunFolder, settings: Any, jobs: int) -> dict[str, list[bytes]]:
    """Start the folder's manifest, or check the frames against it. Returns the digest of each frame."""
    digests = {
        name: map_frames(lambda frame: picture_digest(frame.read()), part.frames, jobs, f"reading {name}")
        for name, part in labels.items()
    }
    check_frames_apart(labels, digests)
    stored = folder.read_manifest()["data"] if folder.started else {}
    fingerprints = {name: fingerprint(part, digests[name], str(stored.get(name, ""))) for name, part in labels.items()}
    folder.admit(settings, fingerprints, _is_synthetic(labels))
    return digests


def record(labels: Splits, folder: RunFolder) -> Splits:
    """Describe the splits and write them into the folder. Returns that copy, which is all that `select` will have."""
    for note in dict.fromkeys(f"{part.path}: {note}" for part in labels.values() for note in part.notes):
        say(note)
    if _is_synthetic(labels):
        say("These scenes are synthetic: the run shows how it works, and its figures say nothing about real footage.")
    else:
        check_finished(labels)
    for name, part in labels.items():
        sequences = len(grouped_sequences(named_sequences(part)))
        say(f"{name}: {len(part.frames):,} frames, {part.people:,} people, sequences: {sequences}")
        coco.write_labels(replace(part, path=folder.splits / f"{name}.json"))
    return load(folder.splits, Protocol().min_height)


def check_finished(labels: Splits) -> None:
    """Say if frames with no label show people, whom a run would learn to reject."""
    for path in dict.fromkeys(part.path for part in labels.values()):
        frames = [frame for part in labels.values() if part.path == path for frame in part.frames]
        if sample := spread(list(filter(mistakes.is_empty, frames)), EMPTY_FRAMES_CHECKED):
            found = detect_frames(load_model("accurate"), sample, 1, "checking empty frames")
            if doubt := mistakes.unfinished_notice(frames, found, Protocol()):
                say(f"{path}: {doubt}")


def _is_synthetic(labels: Splits) -> bool:
    return any(part.synthetic for part in labels.values())


def fingerprint(labels: LabelledSet, digests: Sequence[bytes], recorded: str = "") -> str:
    """Of a split whose frames have these digests. It is the `recorded` one if that stands for the same data."""
    pixels = _with_boxes(labels, digests)
    if recorded and pixels == recorded.rpartition(":")[2]:
        return recorded
    if recorded and ":" not in recorded:
        released = (picture_digest(_heat_of_first_release(frame.pixels)) for frame in labels.frames)
        return _with_boxes(labels, released)
    files = f"2:{_with_boxes(labels, _file_digests(labels))}:"
    if recorded and recorded.startswith(files):
        return recorded
    return files + pixels


def _file_digests(labels: LabelledSet) -> Iterable[bytes]:
    for frame in labels.frames:
        with reading(frame.pixels):
            yield hashlib.sha256(frame.pixels.read_bytes()).digest()


def _with_boxes(labels: LabelledSet, digests: Iterable[bytes]) -> str:
    total = hashlib.sha256()
    for frame, digest in zip(labels.frames, digests, strict=True):
        # Adding zero turns -0.0 into 0.0.
        rounded = [(boxes.to_xywh(group).round(4) + 0.0).tolist() for group in (frame.people, frame.ignored)]
        total.update(digest + repr(rounded).encode())
    return total.hexdigest()


def _heat_of_first_release(path: Path) -> np.ndarray:
    """Without the later corrections of byte order, sign, isotherms and a FLIR raw frame's orientation."""
    if stacks.is_stack(path):
        picture = colours.in_usual_type(colours.grey_or_colour(next(stacks.pictures(path))))
        if picture.dtype == np.float64:
            with np.errstate(over="ignore"):
                return picture.astype(np.float32)
    else:
        decoded = stills.decode(path)
        if decoded.degrees is not None and stills.has_same_shape(decoded.degrees, decoded.picture):
            return cv2.resize(decoded.degrees, decoded.picture.shape[1::-1])
        picture = colours.grey_or_colour(decoded.picture)
    return picture if picture.ndim == 2 else HeatReader().through_palette(picture, lambda message: None)
