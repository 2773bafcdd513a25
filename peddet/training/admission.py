"""Checking a run's labelled frames before any long work, and recording them in its folder."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from peddet.compute.threads import map_frames
from peddet.datasets import coco, splits
from peddet.datasets.fingerprints import fingerprint
from peddet.datasets.labelled import picture_digest
from peddet.datasets.sequences import grouped, named
from peddet.detection.storage import load_model
from peddet.evaluation import unfinished
from peddet.evaluation.comparison import detect_frames
from peddet.evaluation.matching import Protocol
from peddet.evaluation.summary import require_people
from peddet.search.run_folder import RunFolder
from peddet.training.sampling import spread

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
        sequences = len(grouped(named(part)))
        say(f"{name}: {len(part.frames):,} frames, {part.people:,} people, sequences: {sequences}")
        coco.write_labels(replace(part, path=folder.splits / f"{name}.json"))
    return splits.load(folder.splits, Protocol().min_height)


def check_finished(labels: splits.Splits, say: Callable[[str], None]) -> None:
    """Say if frames with no label show people, whom a run would learn to reject."""
    for path in dict.fromkeys(part.path for part in labels.values()):
        frames = [frame for part in labels.values() if part.path == path for frame in part.frames]
        if sample := spread(list(filter(unfinished.is_empty, frames)), EMPTY_FRAMES_CHECKED):
            found = detect_frames(load_model("accurate"), sample, 1, "checking empty frames")
            if doubt := unfinished.notice(frames, found, Protocol()):
                say(f"{path}: {doubt}")


def _is_synthetic(labels: splits.Splits) -> bool:
    return any(part.synthetic for part in labels.values())
