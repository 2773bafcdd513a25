"""A whole run, from labelled frames to a model."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from peddet.datasets import coco
from peddet.detection.edge_pairs import EdgePairs
from peddet.detection.model import Classifier, Model, Pipeline
from peddet.errors import PeddetError
from peddet.evaluation.matching import Protocol
from peddet.selection.fitness import Hyperparameters
from peddet.training import assembly, mining, template
from peddet.training.held_out import HeldOut
from peddet.training.views import Sweeper


@dataclass(frozen=True)
class Recipe:
    pipeline: str = "default"
    views: int = 2300
    template_rounds: int = 5
    mining_rounds: int = 3
    grid_rows: int = 4000
    refit_rows: int = 40_000
    vectors: int = 400
    false_alarms: float = 0.1
    seed: int = 0


def optimize(data: Path, recipe: Recipe, jobs: int, say: Callable[[str], None]) -> Model:
    train, val = (coco.read_labels(data / f"{name}.json") for name in ("train", "val"))
    sweeper = Sweeper(recipe.views, np.random.default_rng(recipe.seed), jobs)
    if recipe.pipeline == "paper":
        pipeline, fusion = Pipeline("paper", EdgePairs(), 20, 150), 0.0
    else:
        learned = template.train_template(train.frames, recipe.template_rounds, sweeper)
        pipeline, fusion = Pipeline("default", learned, template.MIN_HEIGHT, 40), 2.0
    mined = mining.mine(train.frames, pipeline, fusion, recipe.mining_rounds, sweeper)
    if mined is None:
        raise PeddetError(train.path, "segmentation found no people, or no background", "check the labels")
    if fusion:
        pipeline = replace(pipeline, refinement=mined.refinement())
    rows = mined.rows.shuffled(recipe.refit_rows, sweeper.rng)
    held_out = HeldOut.describe(val.frames, pipeline, sweeper, "val")

    def miss_rate(settings: Hyperparameters) -> float:
        classifier = Classifier(settings.fit(rows[: recipe.grid_rows]).svm, fusion)
        return held_out.curve(classifier, Protocol()).log_average_miss_rate()

    grid = [
        Hyperparameters(c_pos, c_neg, np.full(rows.features.shape[1], factor * rows.natural_scale, np.float32), fusion)
        for c_pos, c_neg, factor in itertools.product((1, 4), (1, 4), (0.5, 1, 2))
    ]
    best = grid[int(np.argmin(sweeper.map(miss_rate, grid, "grid")))]
    say(f"{len(mined.rows)} rows; chose C+ {best.c_pos}, C- {best.c_neg}, gamma {best.gamma:.3g}")
    classifier = assembly.refit(best, rows, recipe.vectors, held_out, Protocol())
    return assembly.assemble(pipeline, classifier, held_out, recipe.false_alarms, {"recipe": vars(recipe)})
