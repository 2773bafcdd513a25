"""The four splits of a run: finding them, making them, and checking that they share nothing."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from peddet import boxes
from peddet.errors import PeddetError
from peddet.evaluation import labelled
from peddet.evaluation.labelled import LabelledSet
from peddet.evaluation.labels import read as read_labels
from peddet.search.recipe import SHARES, Data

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
    """Deal whole sequences, largest first, to the split that is furthest short of its share of the people."""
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
