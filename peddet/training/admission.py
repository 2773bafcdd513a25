"""Checking a run's labelled frames before any long work, and the fingerprints by which it knows them again.

Version 1 is a digest of the boxes and of the pixels as the first release decoded them. Version 2 is written
"2:FILES:PIXELS", a digest of the boxes and the files' bytes and one of the boxes and the pixels. Either may
match, so a fix to a decoder does no harm, and neither does saving the same pixels anew.
"""

import hashlib
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from peddet import boxes
from peddet.compute.threads import map_frames
from peddet.detection.storage import load_model
from peddet.errors import reading
from peddet.evaluation import coco, mistakes
from peddet.evaluation.comparison import detect_frames
from peddet.evaluation.curve import Protocol
from peddet.evaluation.labelled import LabelledSet, grouped_sequences, named_sequences, picture_digest
from peddet.evaluation.summary import require_people
from peddet.search.run_folder import RunFolder
from peddet.sources import stacks, stills
from peddet.sources.heat import colours
from peddet.sources.heat.reader import HeatReader
from peddet.training import splits
from peddet.training.mining import spread

EMPTY_FRAMES_CHECKED = 100  # of each label file


def checked_splits(data: splits.Data, person: Collection[str]) -> splits.Splits:
    labels = splits.load(data, Protocol().min_height, person)
    splits.check_sequences_apart(labels)
    for part in labels.values():
        require_people(part, Protocol(), "every split needs some")
        splits.require_background(part)
        part.check_images()
    return labels


def admit(labels: splits.Splits, folder: RunFolder, settings: Any, jobs: int) -> dict[str, list[bytes]]:
    """Start the folder's manifest, or check the frames against it. Returns the digest of each frame."""
    digests = {
        name: map_frames(lambda frame: picture_digest(frame.read()), part.frames, jobs, f"reading {name}")
        for name, part in labels.items()
    }
    splits.check_frames_apart(labels, digests)
    stored = folder.read_manifest()["data"] if folder.started else {}
    fingerprints = {name: fingerprint(part, digests[name], str(stored.get(name, ""))) for name, part in labels.items()}
    folder.admit(settings, fingerprints, _is_synthetic(labels))
    return digests


def record(labels: splits.Splits, folder: RunFolder, say: Callable[[str], None]) -> splits.Splits:
    """Describe the splits and write them into the folder. Returns that copy, which is all that `select` will have."""
    for note in dict.fromkeys(f"{part.path}: {note}" for part in labels.values() for note in part.notes):
        say(note)
    if _is_synthetic(labels):
        say("These scenes are synthetic: the run shows how it works, and its figures say nothing about real footage.")
    else:
        check_finished(labels, say)
    for name, part in labels.items():
        sequences = len(grouped_sequences(named_sequences(part)))
        say(f"{name}: {len(part.frames):,} frames, {part.people:,} people, sequences: {sequences}")
        coco.write_labels(replace(part, path=folder.splits / f"{name}.json"))
    return splits.load(folder.splits, Protocol().min_height)


def check_finished(labels: splits.Splits, say: Callable[[str], None]) -> None:
    """Say if frames with no label show people, whom a run would learn to reject."""
    for path in dict.fromkeys(part.path for part in labels.values()):
        frames = [frame for part in labels.values() if part.path == path for frame in part.frames]
        if sample := spread(list(filter(mistakes.is_empty, frames)), EMPTY_FRAMES_CHECKED):
            found = detect_frames(load_model("accurate"), sample, 1, "checking empty frames")
            if doubt := mistakes.unfinished_notice(frames, found, Protocol()):
                say(f"{path}: {doubt}")


def _is_synthetic(labels: splits.Splits) -> bool:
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
