"""How each named pipeline is trained, including the segmentation template of `classic`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from peddet import boxes
from peddet.detection import storage
from peddet.detection.pipeline import Pipeline
from peddet.detection.segmentation import EdgePairs
from peddet.detection.segmentation.template import SIZE, Scan, Template
from peddet.detection.segmentation.windows import Windows
from peddet.svm import linear
from peddet.training.mining import ViewSampler
from peddet.training.recipe import Recipe
from peddet.training.views import View

MIN_HEIGHT = 28  # px. The first level also finds people who are half a level smaller
LEVELS_PER_OCTAVE = 3
# A template that learns on coarser steps than it will see forgives a person who lies between two levels.
LEARNING_MIN_HEIGHT, LEARNING_LEVELS_PER_OCTAVE = 26, 2
GATE_SHARE = 0.04
WIDE_GATE_SHARE = 0.15  # where time matters less: in training, and before a network
COST = 0.01
# In adapting, the new windows stand in for the old ones, and resist any change of their scores. Without that
# the weights move along the mean difference of a few people, and everybody else is forgotten.
STIFFNESS = 200.0
AMPLE_PEOPLE = 400  # fewer are seen so often that each view counts for less
ALIGNMENT_PENALTY = 100.0
PEAKS_A_FRAME = 300
NEGATIVES_A_FRAME = 25
JITTER = (0.07, 0.1, 0.25)  # as far as a peak strays from its person, in the units of boxes.offsets


@dataclass(frozen=True, eq=False)
class _Examples:
    people: np.ndarray
    background: np.ndarray
    near_people: np.ndarray
    offsets: np.ndarray  # from near_people to the people


def train_template(sampler: ViewSampler, rounds: int) -> Template:
    """Every round sees each frame in a new variation, and adds what the last template got wrong."""
    features, labels = np.empty((0, SIZE), np.float32), np.empty(0)
    weights, near_people, offsets = None, [], []
    for number in range(1, rounds + 1):
        title = f"template, round {number} of {rounds}"
        examples = sampler.map(partial(_examples, weights, LEARNING_LEVELS_PER_OCTAVE), title)
        people = np.vstack([one.people for one in examples])
        background = np.vstack([one.background for one in examples])
        near_people += [one.near_people for one in examples]
        offsets += [one.offsets for one in examples]

        features = np.vstack([features, people, background])
        labels = np.r_[labels, np.ones(len(people)), -np.ones(len(background))]
        weights = linear.fit_linear_svm(features, labels, np.full(len(labels), COST))
        matters = (labels > 0) | (linear.predict(weights, features) > -1.2)
        features, labels = features[matters], labels[matters]
    assert weights is not None
    alignment = linear.fit_ridge(np.vstack(near_people), np.vstack(offsets), ALIGNMENT_PENALTY)
    return Template(weights, alignment, GATE_SHARE, LEVELS_PER_OCTAVE)


def _examples(weights: np.ndarray | None, per_octave: int, view: View, rng: np.random.Generator) -> _Examples:
    view = view.shaped(Template.aspect)
    # Before there is a template, a random one picks a random sample of vertical structures.
    ranking = rng.standard_normal(SIZE + 1, np.float32) if weights is None else weights
    windows = Windows(view.image, LEARNING_MIN_HEIGHT, per_octave=per_octave)
    scan = Scan(windows, ranking, WIDE_GATE_SHARE, PEAKS_A_FRAME, whole=True)
    on_people, _ = windows.nearest(view.people)
    jittered = boxes.moved(view.people, rng.uniform(-1, 1, (len(view.people), 3)) * JITTER)
    near, whose = windows.nearest(jittered)

    places, scores = scan.places, scan.scores
    wrong = view.label(windows.boxes(places)) < 0
    if weights is not None:
        wrong &= scores > -1
    hardest = places[wrong][np.argsort(-scores[wrong])[:NEGATIVES_A_FRAME]]
    offsets = boxes.offsets(windows.boxes(near), view.people[whose])
    return _Examples(scan.features(on_people), scan.features(hardest), scan.features(near), offsets)


def moved(start: Template, sampler: ViewSampler) -> Template:
    """The template, moved as little as the frames demand, and then again with what that one gets wrong."""
    cost = COST * min(sum(len(frame.people) for frame in sampler.frames) / AMPLE_PEOPLE, 1)

    def fitted(examples: Sequence[_Examples]) -> Template:
        people = np.vstack([one.people for one in examples])
        background = np.vstack([one.background for one in examples])
        labels = np.r_[np.ones(len(people)), -np.ones(len(background))]
        features, costs = np.vstack([people, background]), np.full(len(labels), cost)
        return replace(start, weights=linear.fit_linear_svm(features, labels, costs, start.weights, STIFFNESS))

    template, examples = start, []
    for number in (1, 2):
        look = partial(_examples, template.weights, start.levels_per_octave)
        examples += sampler.map(look, f"template, round {number} of 2")
        template = fitted(examples)
    return template


FUSION = 2.0
# Where val cannot show an SVM's weakness, it may not silence the earlier stages. That is so in adapting, where
# val is small, and behind a network, since val holds no new camera for that to fail on.
CAUTIOUS_FUSIONS = (3.0, 4.0, 6.0)
REFINEMENT_PENALTY = 100.0
SCENE_WEIGHT = 3.0  # in calibrated log-odds


@dataclass(frozen=True)
class TrainingPlan:
    first_stages: Callable[[ViewSampler, Recipe], Pipeline]  # learns or loads all that comes before the SVM
    augmentations: tuple[str, ...] = ("cameras",)
    fusion: float = FUSION  # the weight of the earlier stages' score where the search starts; 0 leaves it out
    refit_fusions: tuple[float, ...] = (1.0, 1.5, 2.0, 2.5, 3.0, 4.0)  # val picks one after a refit on all rows
    adapting_fusions: tuple[float, ...] = CAUTIOUS_FUSIONS  # the same for an SVM that is added to a finished model
    refinement_penalty: float | None = REFINEMENT_PENALTY  # of the ridge regression that moves boxes, if any
    scene_weight: float = SCENE_WEIGHT


def _learned_template(sampler: ViewSampler, recipe: Recipe) -> Pipeline:
    learned = train_template(sampler, recipe.template_rounds)
    return Pipeline("classic", learned, MIN_HEIGHT, max_candidates=40)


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
        augmentations=("cameras", "enhancement", "backgrounds", "pasting", "postures"),
        refit_fusions=CAUTIOUS_FUSIONS,
        adapting_fusions=(6.0, 9.0),  # at 3, one camera's SVM costs other cameras over a point
        refinement_penalty=None,
    ),
    "paper": TrainingPlan(_edge_pairs, fusion=0.0, refit_fusions=(0.0,), refinement_penalty=None, scene_weight=0.0),
}


def training_plan(name: str, adapting: bool) -> TrainingPlan:
    # A stored model or run may be of a pipeline that only its author's program has in the table.
    plan = PIPELINES.get(name, PIPELINES["classic"])
    if not adapting:
        return plan
    # Small sets need stronger regularisation.
    return replace(plan, fusion=FUSION, refit_fusions=plan.adapting_fusions, refinement_penalty=10 * REFINEMENT_PENALTY)
