"""Which frames were recorded together, where the labels do not say."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from peddet.datasets.files import original_stems
from peddet.datasets.labelled import LabelledFrame, LabelledSet
from peddet.sources.finding import natural_order

BLOCKS = 12
GAP_SHARE = 0.1  # of a block is left out, so that neighbouring frames do not land in two splits
LONGEST_GAP = 60  # frames

_SPLIT_FOLDERS = ("train", "training", "val", "valid", "validation", "test", "extern")


def named(labels: LabelledSet) -> LabelledSet:
    """A frame without a sequence takes its folder, and its file's name without the frame number."""
    nameless = [frame.path for frame in labels.frames if not frame.sequence]
    if not nameless:
        return labels
    stems = original_stems(nameless)
    # Where the last number leaves most names distinct, it is part of a hash or a time of day.
    for number in (r"\d+\D*$", r"\d{3}.*", r".*"):
        guesses = {path: f"{_folder(path)}/{re.sub(number, '', stems[path], count=1)}" for path in nameless}
        if 2 * len(set(guesses.values())) <= len(guesses):
            break
    frames = [frame if frame.sequence else replace(frame, sequence=guesses[frame.path]) for frame in labels.frames]
    return replace(labels, frames=frames).noting("sequences are taken from folders and file names")


def grouped(labels: LabelledSet) -> dict[tuple[str, str], list[LabelledFrame]]:
    groups = defaultdict(list)
    for frame in labels.frames:
        groups[frame.recording].append(frame)
    return groups


def in_time(frames: Sequence[LabelledFrame]) -> list[int]:
    """The frames' places, in the order of their file names as they were before any export."""
    stems = original_stems([frame.path for frame in frames])
    return sorted(range(len(frames)), key=lambda place: natural_order(Path(stems[frames[place].path])))


def in_blocks(labels: LabelledSet) -> LabelledSet:
    """Each sequence cut into blocks of time, in the order of its file names, with gaps between them."""
    stems = original_stems([frame.path for frame in labels.frames])
    frames = []
    for whole in grouped(labels).values():
        ordered = sorted(whole, key=lambda frame: natural_order(Path(stems[frame.path])))
        count = int(np.clip(round(BLOCKS * len(whole) / len(labels.frames)), 1, max(len(whole) // 4, 1)))
        for number, block in enumerate(np.array_split(np.arange(len(whole)), count)):
            gap = int(np.clip(GAP_SHARE * len(block), 1, LONGEST_GAP)) if number else 0
            frames += [replace(ordered[k], sequence=f"{ordered[k].sequence} block {number + 1}") for k in block[gap:]]
    left_out = len(labels.frames) - len(frames)
    note = f"with so few sequences, they are cut into blocks of time, with {left_out:,} frames left out between them"
    return replace(labels, frames=frames).noting(note)


def _folder(path: Path) -> str:
    """An export's own split says nothing about recordings, and often cuts through them."""
    return "/".join([part for part in path.absolute().parent.parts if part.lower() not in _SPLIT_FOLDERS][-3:])
