from pathlib import Path

import numpy as np
import pytest

from peddet.evaluation.labelled import LabelledFrame, LabelledSet
from peddet.training import splits


@pytest.mark.parametrize("named", [True, False], ids=["by name", "by folder"])
@pytest.mark.parametrize("count", [4, 5, 60])
def test_one_set_is_split_without_cutting_a_sequence(rng, count, named):
    frames = [
        LabelledFrame(
            f"{sequence}-{k}",
            Path("all" if named else str(sequence), f"{sequence}-{k}.png"),
            np.array([[0, 0, 20, 50]])[: int(sequence < count)],
            np.empty((0, 4)),
            sequence=str(sequence) if named else "",
        )
        for sequence in range(count + 3)
        for k in range(rng.integers(1, 40))
    ]
    parts = splits.by_sequence(LabelledSet(Path("all.json"), frames), 30)
    assert sorted(frame.id for part in parts.values() for frame in part.frames) == sorted(frame.id for frame in frames)
    assert sum(len({frame.id.split("-")[0] for frame in part.frames}) for part in parts.values()) == count + 3
    people = np.array([part.people for part in parts.values()])
    assert people.min() > 0 and people.argmax() == 0
    if count == 60:
        assert people / people.sum() == pytest.approx([0.55, 0.15, 0.15, 0.15], abs=0.02)
