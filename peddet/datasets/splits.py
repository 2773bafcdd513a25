"""The four splits of a run: finding them, making them, and checking that they share nothing."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from peddet import boxes
from peddet.datasets import coco
from peddet.datasets.labelled import LabelledFrame, LabelledSet
from peddet.errors import PeddetError

SHARES = {"train": 0.55, "val": 0.15, "test": 0.15, "extern": 0.15}

Splits = Mapping[str, LabelledSet]
Data = Path | Mapping[str, Path]


def load(data: Data, min_height: float) -> Splits:
    """A label file for each split, a folder of train.json, val.json and so on, or one file to split."""
    if not isinstance(data, Path):
        return {name: coco.read_labels(data[name]) for name in SHARES}
    if not data.is_dir():
        return by_sequence(coco.read_labels(data), min_height)
    files = {path.stem.lower(): path for path in sorted(data.iterdir()) if path.suffix.lower() == ".json"}
    missing = [f"{name}.json" for name in SHARES if name not in files]
    if not missing:
        return load(files, min_height)
    if len(files) == 1:
        return load(files.popitem()[1], min_height)
    raise PeddetError(data, f"has no {', '.join(missing)}", "add them, or name one label file to be split")


def by_sequence(labels: LabelledSet, min_height: float) -> Splits:
    """Deal whole sequences, largest first, to the split that is furthest short of its share of the people."""
    sequences: dict[object, list[LabelledFrame]] = defaultdict(list)
    for frame in labels.frames:
        sequences[recording(frame)].append(frame)
    people = {
        key: sum(int((boxes.heights(f.people) >= min_height).sum()) for f in frames)
        for key, frames in sequences.items()
    }
    peopled = sum(map(bool, people.values()))
    if not peopled:
        raise PeddetError(labels.path, f"labels no people of {min_height:g} px or taller", "label some")
    if peopled < len(SHARES):
        remedy = 'give each image the "sequence" that it was recorded in, or keep each recording in its own folder'
        raise PeddetError(labels.path, f"four splits need 4 sequences with people, and it has {peopled}", remedy)

    dealt: dict[str, list[object]] = {name: [] for name in SHARES}
    lengths = {key: len(frames) for key, frames in sequences.items()}
    for key in sorted(sequences, key=lambda key: (-people[key], -lengths[key])):
        sizes = people if people[key] else lengths
        dealt[min(SHARES, key=lambda name: sum(sizes[k] for k in dealt[name]) / SHARES[name])].append(key)
    return {name: replace(labels, frames=[f for key in keys for f in sequences[key]]) for name, keys in dealt.items()}


def check_sequences_apart(splits: Splits) -> None:
    homes: dict[object, str] = {}
    for name, labels in splits.items():
        for frame in labels.frames:
            if _sequence(frame) and (home := homes.setdefault(_sequence(frame), name)) != name:
                cause = f"the sequence {frame.sequence!r} is in both {home} and {name}"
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


def picture_digest(frame: LabelledFrame) -> bytes:
    return hashlib.sha256(frame.read().tobytes()).digest()


def check_frames_apart(splits: Splits, digests: Mapping[str, Iterable[bytes]]) -> None:
    """Compares pixels, so a copy under another name is caught too."""
    homes: dict[bytes, tuple[str, Path]] = {}
    for name, labels in splits.items():
        for frame, digest in zip(labels.frames, digests[name], strict=True):
            home, twin = homes.setdefault(digest, (name, frame.path))
            if home != name:
                alias = "" if twin == frame.path else f" (there as {twin})"
                cause = f"the frame {frame.path} of {name} is also in {home}{alias}"
                raise PeddetError(labels.path, cause, "keep each frame in one split")


def fingerprint(labels: LabelledSet, digests: Iterable[bytes]) -> str:
    """Follows the pixels and the boxes, and not where they are kept."""
    total = hashlib.sha256()
    for frame, digest in zip(labels.frames, digests, strict=True):
        total.update(
            digest + repr([(boxes.to_xywh(g).round(4) + 0.0).tolist() for g in (frame.people, frame.ignored)]).encode()
        )
    return total.hexdigest()


def recording(frame: LabelledFrame) -> object:
    """What frames of one sequence share: its name or, failing that, their folder."""
    return _sequence(frame) or frame.path.parent


def _sequence(frame: LabelledFrame) -> tuple[str, str] | None:
    return (frame.dataset.casefold(), frame.sequence.casefold()) if frame.sequence else None
