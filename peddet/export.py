"""Models from a run folder, without the data that the run was made from."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from peddet import atomic
from peddet.datasets import splits
from peddet.detection.model import Model
from peddet.detection.storage import save_model
from peddet.errors import PeddetError
from peddet.evaluation.matching import Protocol
from peddet.selection import choice
from peddet.selection.run_folder import Front, RunFolder
from peddet.threads import limited
from peddet.training import assembly
from peddet.training.preparation import Prepared


def select(
    run: Path,
    output: Path,
    *,
    limits: Mapping[str, float],
    member_id: int | None = None,
    vectors: int | None = None,
    false_alarms: float | None = None,
    jobs: int = 1,
) -> Model:
    """Write the best member that keeps to `limits`, which are upper bounds on columns of the front."""
    folder = RunFolder(run)
    folder.read_manifest()
    atomic.refuse_overwriting([output], [*folder.contents, *folder.state.glob("*"), *folder.splits.glob("*")])
    front, labels = folder.load_front(), splits.load(folder.splits, Protocol().min_height)
    if member_id is not None:
        front = _only(front, member_id, run)
    with limited():
        prepared = Prepared.load(folder.candidates, labels)
        if "fppi" not in (front.table.dtype.names or ()):  # the run was stopped before it judged them
            front = assembly.judge(front, prepared, jobs)
        member = choice.best(choice.within(front.table, limits, run))
        card = describe(folder, labels, prepared, member, vectors)
        model = assembly.assemble(
            front.settings[member["id"]], prepared, card, vectors=vectors, false_alarms=false_alarms
        )
    save_model(output, model)
    return model


def describe(
    folder: RunFolder, labels: splits.Splits, prepared: Prepared, member: np.void, vectors: int | None
) -> dict[str, Any]:
    """A model's card."""
    manifest, train = folder.read_manifest(), labels["train"]
    search = ("seed", "kernel", "population", "generations", "trials")
    return {
        "trained_on": {
            "frames": len(train.frames),
            "people": train.people,
            "data_sets": sorted({frame.dataset for frame in train.frames} - {""}) or ["unnamed"],
            "synthetic": manifest["synthetic"],
            "rows": len(prepared.rows["train"] if vectors else prepared.problem.train),
        },
        "search": {key: manifest["settings"][key] for key in search},
        "member": {
            "id": int(member["id"]),
            "support_vectors": int(member["n_sv"]),
            **{key: float(f"{member[key]:.4g}") for key in ("c_pos", "c_neg", "gamma", "test_fpr", "test_fnr")},
        },
    }


def _only(front: Front, member_id: int, run: Path) -> Front:
    table = front.table[front.table["id"] == member_id]
    if not len(table):
        raise PeddetError(run, f"the front has no member {member_id}", "take an id from front.csv")
    if not len(choice.useful(table)):
        raise PeddetError(run, f"member {member_id} accepts or rejects everything", "take another id from front.csv")
    return Front(table, front.settings)
