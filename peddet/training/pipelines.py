"""How each named pipeline is trained."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from peddet.detection import storage
from peddet.detection.pipeline import Pipeline
from peddet.detection.segmentation import EdgePairs
from peddet.training import template
from peddet.training.recipe import Recipe
from peddet.training.sampling import ViewSampler

FUSION = 2.0
# Where val cannot show an SVM's weakness, it may not silence the earlier stages. That is so in adapting, where
# val is small, and behind a network, since val holds no new camera for that to fail on.
CAUTIOUS_FUSIONS = (3.0, 4.0, 6.0)
REFINEMENT_PENALTY = 100.0
SCENE_WEIGHT = 3.0  # in calibrated log-odds, so one value serves every model


@dataclass(frozen=True)
class TrainingPlan:
    first_stages: Callable[[ViewSampler, Recipe], Pipeline]  # learns or loads all that comes before the SVM
    augmentations: tuple[str, ...] = ("cameras",)
    fusion: float = FUSION  # the weight of the earlier stages' score where the search starts; 0 leaves it out
    refit_fusions: tuple[float, ...] = (1.0, 1.5, 2.0, 2.5, 3.0, 4.0)  # val picks one after a refit on all rows
    refinement_penalty: float | None = REFINEMENT_PENALTY  # of the ridge regression that moves boxes, if any
    scene_weight: float = SCENE_WEIGHT


def _learned_template(sampler: ViewSampler, recipe: Recipe) -> Pipeline:
    learned = template.train_template(sampler, recipe.template_rounds)
    return Pipeline("classic", learned, template.MIN_HEIGHT, max_candidates=40)


def _shipped_networks(sampler: ViewSampler, recipe: Recipe) -> Pipeline:
    # Training them needs PyTorch, and far more frames than most users have.
    return storage.load_model("accurate").pipeline


def _edge_pairs(sampler: ViewSampler, recipe: Recipe) -> Pipeline:
    return Pipeline("paper", EdgePairs(), min_height=20, max_candidates=150)


PIPELINES = {
    "classic": TrainingPlan(_learned_template),
    "accurate": TrainingPlan(
        _shipped_networks,
        # The harder augmentations help behind a network, and harm a linear template that ranks alone.
        augmentations=("cameras", "enhancement", "backgrounds", "pasting"),
        refit_fusions=CAUTIOUS_FUSIONS,
        refinement_penalty=None,
    ),
    "paper": TrainingPlan(_edge_pairs, fusion=0.0, refit_fusions=(0.0,), refinement_penalty=None, scene_weight=0.0),
}


def training_plan(name: str, adapting: bool) -> TrainingPlan:
    # A stored model or run may be of a pipeline that only its author's program has in the table.
    plan = PIPELINES.get(name, PIPELINES["classic"])
    if not adapting:
        return plan
    # Here a few people adjust what many have taught.
    return replace(plan, fusion=FUSION, refit_fusions=CAUTIOUS_FUSIONS, refinement_penalty=10 * REFINEMENT_PENALTY)
