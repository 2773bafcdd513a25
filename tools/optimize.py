"""The recipe of the shipped models: python tools/optimize.py DATA classic|accurate|paper

It is `peddet optimize` and then `peddet select`, with fixed settings. It resumes runs/NAME if that exists, and
writes models/NAME.npz. `accurate` first trains its two networks in runs/networks, which takes PyTorch, an hour or more,
and the photographs and outlines of a folder `visible` beside DATA.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from peddet.cli.console import say
from peddet.compute import threads
from peddet.compute.threads import cores
from peddet.datasets import coco
from peddet.detection import storage
from peddet.detection.model import Model
from peddet.detection.pipeline import Pipeline
from peddet.detection.provenance import RESEARCH_ONLY, Provenance
from peddet.runs import select
from peddet.runs.optimize import on_frames
from peddet.search import choice
from peddet.search.front import Front
from peddet.search.run_folder import RunFolder
from peddet.training.augment.frame_store import FrameStore
from peddet.training.augment.mosaics import Mosaics
from peddet.training.augment.outlines import Outlines
from peddet.training.recipe import Recipe, preset

ROOT = Path(__file__).parents[1]
VECTORS = {"classic": 256, "accurate": 400, "paper": 400}
FINALISTS = 4
DRAFT_STEPS, SEGMENTER_STEPS, CROP_STEPS = 1500, 43_000, 7000
MINING_STEPS = (2000, 12_000, 28_000)  # at which the segmenter's false alarms are gathered anew
CROP_PHOTOGRAPHS, CROP_PACE = 0.25, 0.5
EARLIER_ACCURATE = ROOT / "tests" / "releases" / "format-1" / "nested.npz"  # whose crop network is trained further
PARTLY_LABELLED = ("inria", "cuhk")  # photographs whose background people often have no box
BUDGETS: dict[str, dict[str, Any]] = {
    "classic": {"generations": 12},
    "accurate": {"mining_rounds": 2, "generations": 12},
    "paper": {},
}


def trained_networks(data: Path, folder: Path, jobs: int) -> Pipeline:
    """Also writes their weights, from which users go on training."""
    from peddet.training.networks import fitting, from_frames

    photographs = coco.read_labels(data.parent / "visible" / "train.json").frames
    mosaics = replace(
        Mosaics.of(coco.read_labels(data / "train.json").frames, jobs),
        photographs=FrameStore(photographs, jobs),
        outlines=Outlines.load(data.parent / "visible" / "outlines.npz"),
    )
    draft = fitting.Trainer(mosaics, 0, say).fit_segmenter(folder / "draft.npz", DRAFT_STEPS)

    complete = [frame for frame in photographs if frame.dataset not in PARTLY_LABELLED]
    partial = [frame for frame in photographs if frame.dataset in PARTLY_LABELLED]
    photographs = complete + fitting.with_suspects_ignored(partial, draft.int8, jobs)
    trainer = fitting.Trainer(replace(mosaics, photographs=FrameStore(photographs, jobs)), 0, say)
    for until in (*MINING_STEPS, SEGMENTER_STEPS):
        segmenter = trainer.fit_segmenter(folder / "segmenter.npz", SEGMENTER_STEPS, draft.weights, until)
        trainer.gather_false_alarms(segmenter.int8, jobs)
    trainer = replace(trainer, mosaics=replace(trainer.mosaics, photograph_share=CROP_PHOTOGRAPHS), pace=CROP_PACE)
    start = trainer.crop_weights_of(storage.load_model(EARLIER_ACCURATE).pipeline, segmenter.int8)
    crop_network = trainer.fit_crop_network(folder / "crop-network.npz", CROP_STEPS, segmenter.int8, start)
    from_frames.save_weights(ROOT / "models" / "accurate-weights.npz", segmenter.weights, crop_network.weights)
    return from_frames.pipeline_of(segmenter.int8, crop_network.int8)


def best_refitted(folder: RunFolder, recipe: Recipe) -> Model:
    """The front's best members change places when they are refitted on all rows, so several are tried."""
    ranked = np.sort(choice.useful(Front.load(folder).table), order=["log_average_miss_rate", "id"])
    models, vectors = [], VECTORS[recipe.pipeline]
    for member in ranked["id"][:FINALISTS].tolist():
        path, alarms = folder.path / f"refitted-{member}.npz", recipe.false_alarms
        if not path.exists():
            select.detector(folder.path, path, limits={}, member_id=member, vectors=vectors, false_alarms=alarms)
        models.append(storage.load_model(path))
        say(f"member {member}, refitted: miss rates {models[-1].card['log_average_miss_rate']}")
    return min(models, key=lambda model: sum(model.card["log_average_miss_rate"].values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of train, val, test and extern .json")
    parser.add_argument("name", choices=storage.SHIPPED)
    parser.add_argument("--jobs", type=int, default=cores())
    given = parser.parse_args()

    folder = RunFolder(ROOT / "runs" / given.name)
    recipe = preset("default", pipeline=given.name, seed=0, **BUDGETS[given.name])
    pipeline = None
    if given.name == "accurate" and not folder.candidates.exists():
        with threads.limited():
            pipeline = trained_networks(given.data.resolve(), ROOT / "runs" / "networks", given.jobs)
    on_frames(given.data, folder, recipe, jobs=given.jobs, say=say, resume=True, pipeline=pipeline)
    model = best_refitted(folder, recipe)
    card = {**model.card, "command": f"python tools/optimize.py {given.data.name} {given.name}"}
    provenance = model.pipeline.provenance.joined(Provenance(terms=(RESEARCH_ONLY,)))
    model = replace(model, pipeline=replace(model.pipeline, provenance=provenance))
    storage.save_model(ROOT / "models" / f"{given.name}.npz", replace(model, card=card))


if __name__ == "__main__":
    main()
