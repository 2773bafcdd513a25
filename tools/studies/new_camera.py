"""What each augmentation is worth to `classic` on a camera that was left out: python tools/studies/new_camera.py DATA

For each data set, a short training sees `train` without it, and is scored on all its train, val and test frames.
The SVM is the untuned one. Results are kept in runs/new-camera, so the tool resumes.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from peddet.cli.console import print_messages, table
from peddet.compute import threads
from peddet.compute.threads import cores
from peddet.detection import storage
from peddet.detection.classifier import Calibration
from peddet.detection.model import Model
from peddet.errors import say
from peddet.evaluation import coco, curve
from peddet.evaluation.curve import Curve, Protocol
from peddet.evaluation.labelled import LabelledFrame
from peddet.training import mining, preparation
from peddet.training.pipelines import PIPELINES
from peddet.training.preparation import HeldOut
from peddet.training.recipe import Recipe

KEPT = Path(__file__).parents[2] / "runs" / "new-camera"
CAMERAS = ("camel", "lsi", "msrs")
SHORT = Recipe(views=1000, template_rounds=4, mining_rounds=2)

# Each row is compared with the one above it.
VARIANTS = ("", "cameras", "cameras,enhancement,backgrounds", "cameras,enhancement,backgrounds,pasting")


def trained(pipeline_name: str, variety: str, left_out: str, frames: Sequence[LabelledFrame], jobs: int) -> Model:
    path = KEPT / f"{pipeline_name}-{variety}-without-{left_out}.npz"
    if not path.exists():
        say(f"training {path.stem}")
        recipe, seen = replace(SHORT, variety=variety), [frame for frame in frames if frame.dataset != left_out]
        plan = PIPELINES[pipeline_name]
        sampler = preparation.sampler_for(seen, recipe, plan, jobs)
        pipeline = plan.first_stages(sampler, recipe)
        mined = mining.mine(sampler, pipeline, plan.fusion, recipe.mining_rounds)
        assert mined is not None
        if plan.refinement_penalty is not None:
            pipeline = mined.with_refinement(pipeline, plan.refinement_penalty)
        storage.save_model(path, Model(pipeline, mined.untuned_svm, Calibration(1, 0), 0.5))
    return storage.load_model(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of train, val and test .json")
    parser.add_argument("--jobs", type=int, default=cores())
    given = parser.parse_args()
    splits = [coco.read_labels(given.data / f"{name}.json").frames for name in ("train", "val", "test")]
    rows, above = [["log-average miss rate, %", *CAMERAS, "mean", "change", "95% interval", "recall"]], None
    for variety in VARIANTS:
        rates, draws, recalls = [], [], []
        for seed, camera in enumerate(CAMERAS):
            model = trained("classic", variety, camera, splits[0], given.jobs)
            frames = [frame for split in splits for frame in split if frame.dataset == camera]
            held_out = HeldOut.describe(frames, model.pipeline, given.jobs, camera)
            matches = held_out.matches(model.classifier, Protocol())
            rates.append(100 * Curve.of(matches).log_average_miss_rate())
            draws.append(curve.resampled_miss_rates(matches, [frame.sequence for frame in frames], seed))
            recalls.append(held_out.reached.mean())
        mean, drawn, change = np.mean(rates), np.mean(draws, axis=0), ["", ""]
        if above:
            change = [f"{mean - above[0]:+.1f}", "{:+.1f} to {:+.1f}".format(*curve.interval(drawn - above[1]))]
        rows.append([variety or "none", *(f"{r:.1f}" for r in (*rates, mean)), *change, f"{np.mean(recalls):.3f}"])
        say(table([rows[0], rows[-1]]))
        above = mean, drawn
    print(table(rows))


if __name__ == "__main__":
    print_messages()
    with threads.limited():
        main()
