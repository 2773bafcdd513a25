"""The recipe of the shipped models: python tools/optimize.py DATA classic|accurate|paper

It is `peddet optimize` and then `peddet select`, with fixed settings. It resumes runs/NAME if that exists, and
writes models/NAME.npz. `accurate` first trains the shipped networks further in runs/networks. That takes an hour or
more, the folders crossings, scenes, tuning, visible and whole beside DATA,
and `pip install ".[network]" huggingface_hub safetensors`.

With --brief, every stage takes only a few steps, and everything is written to runs/brief.
"""

import argparse
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from teaching.segmenters import WiderSegmenters
from teaching.sets import Sets

from peddet.cli.console import print_messages
from peddet.compute import threads
from peddet.compute.threads import cores
from peddet.detection import storage
from peddet.detection.model import Model
from peddet.detection.pipeline import RESEARCH_ONLY, Pipeline, Provenance
from peddet.detection.segmentation import LearnedSegmenter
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
VECTORS = {"classic": 256, "accurate": 400, "paper": 400}
OTHER_CAMERAS = ("tuning/streets.json", "crossings/tuning.json")  # which help to choose among the finalists of accurate
SEGMENTER_PACE, CROP_PACE = 0.64, 0.5
BUDGETS: dict[str, dict[str, Any]] = {
    "classic": {"generations": 12},
    "accurate": {"mining_rounds": 2, "generations": 12, "false_alarms": 0.097},
    "paper": {},
}


@dataclass(frozen=True)
class Effort:
    runs: Path
    models: Path  # the folder of the results
    segmenter_steps: int
    crop_steps: int
    frames_a_video: int  # that are labelled in the scenes
    finalists: int
    search: Mapping[str, int]  # in place of the recipe's own sizes


FULL = Effort(ROOT / "runs", ROOT / "models", 33_000, 10_700, frames_a_video=18, finalists=4, search={})
BRIEF = Effort(
    ROOT / "runs" / "brief",
    ROOT / "runs" / "brief",
    segmenter_steps=30,
    crop_steps=30,
    frames_a_video=1,
    finalists=1,
    search={"views": 300, "rows": 500, "population": 6, "generations": 1},
)


def trained_networks(data: Path, effort: Effort, jobs: int) -> Pipeline:
    """Also writes their weights, from which users go on training, and the splits for their SVM."""
    from teaching import scenes

    from peddet.training.networks import fitting, from_frames

    shipped, start = storage.load_model("accurate"), from_frames.load_weights(from_frames.SHIPPED_WEIGHTS)
    folder = effort.runs / "networks"
    scene_labels = folder / "scenes" / "labels.json"
    if not scene_labels.exists():
        scenes.write_labels(data / "scenes", scene_labels, shipped, effort.frames_a_video)
    sets = Sets.read(data, scene_labels, shipped, jobs)
    sets.write_splits(folder / "splits")

    trainer = fitting.Trainer(sets.mosaics(shipped, jobs), 0, SEGMENTER_PACE, WiderSegmenters())
    assert isinstance(shipped.pipeline.segmenter, LearnedSegmenter)
    trainer.gather_false_alarms(shipped.pipeline.segmenter.graph, jobs)
    segmenter = trainer.fit_segmenter(folder / "segmenter.npz", effort.segmenter_steps, start["segmenter"])
    trainer = replace(trainer, pace=CROP_PACE)
    crops = trainer.fit_crop_network(
        folder / "crop-network.npz", effort.crop_steps, segmenter.int8, start["crop_network"]
    )
    from_frames.save_weights(effort.models / from_frames.SHIPPED_WEIGHTS.name, segmenter.weights, crops.weights)
    return from_frames.pipeline_of(segmenter.int8, crops.int8)


def miss_rate(model: Model, labels: Path) -> float:
    matches = []
    for frame in coco.read_labels(labels).frames:
        found = model.detect(frame.read())[0]
        matches.append(match(frame, found.xyxy, found.confidence, Protocol()))
    return round(100 * Curve.of(matches).log_average_miss_rate(), 2)


def best_refitted(folder: RunFolder, recipe: Recipe, data: Path, count: int) -> Model:
    """The front's best members change places when they are refitted on all rows, so several are tried."""
    ranked = np.sort(front.useful(Front.load(folder).table), order=["log_average_miss_rate", "id"])
    others = OTHER_CAMERAS if recipe.pipeline == "accurate" else ()
    finalists, vectors = [], VECTORS[recipe.pipeline]
    for member in ranked["id"][:count].tolist():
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
    parser.add_argument("--brief", action="store_true")
    given = parser.parse_args()

    effort = BRIEF if given.brief else FULL
    folder = RunFolder(effort.runs / given.name)
    recipe = preset("default", pipeline=given.name, seed=0, **{**BUDGETS[given.name], **effort.search})
    splits, pipeline = given.data, None
    if given.name == "accurate":
        splits = effort.runs / "networks" / "splits"
        if not folder.candidates.exists():
            with threads.limited():
                pipeline = trained_networks(given.data.resolve().parent, effort, given.jobs)
    on_frames(splits, folder, recipe, jobs=given.jobs, resume=True, pipeline=pipeline)
    model = best_refitted(folder, recipe, given.data.resolve(), effort.finalists)
    card = {**model.card, "command": f"python tools/optimize.py {given.data.name} {given.name}"}
    provenance = model.pipeline.provenance.joined(Provenance(terms=(RESEARCH_ONLY,)))
    model = replace(model, pipeline=replace(model.pipeline, provenance=provenance))
    storage.save_model(effort.models / f"{given.name}.npz", replace(model, card=card))


if __name__ == "__main__":
    print_messages()
    main()
