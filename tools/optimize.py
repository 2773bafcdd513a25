"""The recipe of the shipped models: python tools/optimize.py DATA classic|accurate|paper

It is `peddet optimize` and then `peddet select`, with fixed settings. It resumes runs/NAME if that exists, and
writes models/NAME.npz. `accurate` first trains the shipped networks further in runs/networks. That takes an hour or
more, the folders crossings, scenes, tuning, visible and whole beside DATA,
and `pip install ".[network]" huggingface_hub safetensors`.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from teaching.sets import Sets

from peddet.cli.console import print_messages
from peddet.compute import threads
from peddet.compute.threads import cores
from peddet.detection import storage
from peddet.detection.model import Model
from peddet.detection.pipeline import RESEARCH_ONLY, Pipeline, Provenance
from peddet.errors import say
from peddet.evaluation import coco
from peddet.evaluation.curve import Curve, Protocol, match
from peddet.runs import select
from peddet.runs.optimize import on_frames
from peddet.search import front
from peddet.search.front import Front
from peddet.search.run_folder import RunFolder
from peddet.training.recipe import Recipe, preset

ROOT = Path(__file__).parents[1]
NETWORKS = ROOT / "runs" / "networks"
VECTORS = {"classic": 256, "accurate": 400, "paper": 400}
FINALISTS = 4
OTHER_CAMERAS = ("tuning/streets.json", "crossings/tuning.json")  # which help to choose among the finalists of accurate
SEGMENTER_STEPS, SEGMENTER_PACE = 30_000, 0.6
MINING_STEPS = (2_000, 10_000, 20_000)  # at which the segmenter's false alarms are gathered anew
CROP_STEPS, CROP_PACE = 10_700, 0.5
CROP_EMPHASIS = (1, 1.7, 2, 1, 1, 1.5)  # on the people of each set of `Sets.mosaics`: more of them by day and on wheels
BUDGETS: dict[str, dict[str, Any]] = {
    "classic": {"generations": 12},
    "accurate": {"mining_rounds": 2, "generations": 12, "false_alarms": 0.097},
    "paper": {},
}


def trained_networks(data: Path, folder: Path, jobs: int) -> Pipeline:
    """Also writes their weights, from which users go on training, and the splits for their SVM."""
    from teaching import scenes

    from peddet.training.networks import fitting, from_frames

    shipped, start = storage.load_model("accurate"), from_frames.load_weights(from_frames.SHIPPED_WEIGHTS)
    scene_labels = folder / "scenes" / "labels.json"
    if not scene_labels.exists():
        scenes.write_labels(data / "scenes", scene_labels, shipped)
    sets = Sets.read(data, scene_labels, shipped, jobs)
    sets.write_splits(folder / "splits")

    trainer = fitting.Trainer(sets.mosaics(shipped, jobs), 0, SEGMENTER_PACE)
    for until in (*MINING_STEPS, SEGMENTER_STEPS):
        segmenter = trainer.fit_segmenter(folder / "segmenter.npz", SEGMENTER_STEPS, start["segmenter"], until)
        trainer.gather_false_alarms(segmenter.int8, jobs)
    supplies = zip(trainer.mosaics.supplies, CROP_EMPHASIS, strict=True)
    emphasised = [replace(supply, for_people=factor * supply.for_people) for supply, factor in supplies]
    trainer = replace(trainer, mosaics=replace(trainer.mosaics, supplies=emphasised), pace=CROP_PACE)
    crops = trainer.fit_crop_network(folder / "crop-network.npz", CROP_STEPS, segmenter.int8, start["crop_network"])
    from_frames.save_weights(from_frames.SHIPPED_WEIGHTS, segmenter.weights, crops.weights)
    return from_frames.pipeline_of(segmenter.int8, crops.int8)


def miss_rate(model: Model, labels: Path) -> float:
    matches = []
    for frame in coco.read_labels(labels).frames:
        found = model.detect(frame.read())[0]
        matches.append(match(frame, found.xyxy, found.confidence, Protocol()))
    return round(100 * Curve.of(matches).log_average_miss_rate(), 2)


def best_refitted(folder: RunFolder, recipe: Recipe, data: Path) -> Model:
    """The front's best members change places when they are refitted on all rows, so several are tried."""
    ranked = np.sort(front.useful(Front.load(folder).table), order=["log_average_miss_rate", "id"])
    others = OTHER_CAMERAS if recipe.pipeline == "accurate" else ()
    finalists, vectors = [], VECTORS[recipe.pipeline]
    for member in ranked["id"][:FINALISTS].tolist():
        path, alarms = folder.path / f"refitted-{member}.npz", recipe.false_alarms
        if not path.exists():
            select.detector(folder.path, path, limits={}, member_id=member, vectors=vectors, false_alarms=alarms)
        model = storage.load_model(path)
        own = {name: miss_rate(model, data / f"{name}.json") for name in ("val", "test")}
        every = own | {name: miss_rate(model, data.parent / name) for name in others}
        say(f"member {member}, refitted: miss rates {every}")
        finalists.append((sum(every.values()), replace(model, card={**model.card, "log_average_miss_rate": own})))
    return min(finalists, key=lambda finalist: finalist[0])[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of train, val, test and extern .json")
    parser.add_argument("name", choices=storage.SHIPPED)
    parser.add_argument("--jobs", type=int, default=cores())
    given = parser.parse_args()

    folder = RunFolder(ROOT / "runs" / given.name)
    recipe = preset("default", pipeline=given.name, seed=0, **BUDGETS[given.name])
    splits, pipeline = given.data, None
    if given.name == "accurate":
        splits = NETWORKS / "splits"
        if not folder.candidates.exists():
            with threads.limited():
                pipeline = trained_networks(given.data.resolve().parent, NETWORKS, given.jobs)
    on_frames(splits, folder, recipe, jobs=given.jobs, resume=True, pipeline=pipeline)
    model = best_refitted(folder, recipe, given.data.resolve())
    card = {**model.card, "command": f"python tools/optimize.py {given.data.name} {given.name}"}
    provenance = model.pipeline.provenance.joined(Provenance(terms=(RESEARCH_ONLY,)))
    model = replace(model, pipeline=replace(model.pipeline, provenance=provenance))
    storage.save_model(ROOT / "models" / f"{given.name}.npz", replace(model, card=card))


if __name__ == "__main__":
    print_messages()
    main()
