from pathlib import Path

import numpy as np
import pytest

from peddet.evaluation.labelled import LabelledFrame, LabelledSet
from peddet.training import splits
from peddet.training.adaptation import Folds

PERSON = np.array([[0.0, 0, 20, 50]])


def split_drives(lengths, rng):
    frames = []
    for drive, length in enumerate(lengths):
        for index in range(length):
            people = PERSON.repeat(rng.integers(1, 4) if index % 2 == 0 else 0, axis=0)
            path = Path(f"drive{drive}-{index:04d}.png")
            frames.append(LabelledFrame(len(frames), path, people, PERSON[:0], sequence=f"drive{drive}"))
    return splits.by_sequence(LabelledSet(Path("labels.json"), frames), 30)


def drives_of(folds, chosen):
    return {folds.frames[place].path.stem.split("-")[0] for place in np.flatnonzero(chosen)}


@pytest.mark.parametrize("drives", [2, 3, 4, 5, 9, 30])
def test_no_drive_is_in_two_folds_and_every_fold_has_people(drives, rng):
    labels = split_drives(rng.integers(30, 90, drives), rng)
    folds = Folds.of(labels)
    assert {frame.id for frame in folds.frames}.isdisjoint(frame.id for frame in labels["extern"].frames)
    assert folds.count >= 2 and folds.folds.min() == 0
    for fold in range(folds.count):
        assert drives_of(folds, folds.folds == fold).isdisjoint(drives_of(folds, folds.folds != fold))
        assert any(len(folds.frames[place].people) for place in np.flatnonzero(folds.folds == fold))
    if drives >= 4:  # then the model that train gives is one of those that are judged
        np.testing.assert_array_equal(folds.folds != 0, folds.in_train)


def test_many_drives_are_judged_on_val_and_test_alone(rng):
    folds = Folds.of(split_drives([4] * 100, rng))
    np.testing.assert_array_equal(folds.folds, np.where(folds.in_train, -1, 0))


def test_one_drive_is_cut_into_unbroken_thirds(rng):
    folds = Folds.of(split_drives([240], rng))
    in_time = folds.folds[np.argsort([frame.id for frame in folds.frames])]
    assert (folds.recordings, folds.count, np.count_nonzero(np.diff(in_time))) == (1, 3, 2)
