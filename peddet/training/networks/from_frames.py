"""The stages of `accurate` before its SVM, trained on a set of labelled frames."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from peddet.boxes import Suppression
from peddet.compute.onnx_graph import OnnxGraph
from peddet.detection import storage
from peddet.detection.crop_network import PostureNetwork, Shortlist
from peddet.detection.pipeline import Pipeline, Provenance
from peddet.detection.segmentation import LearnedSegmenter
from peddet.errors import say
from peddet.evaluation.labelled import LabelledFrame
from peddet.files import modelfile
from peddet.training.augment.mosaics import Mosaics
from peddet.training.networks import descent
from peddet.training.networks.crop_network import CropNet
from peddet.training.networks.descent import Weights
from peddet.training.networks.fitting import FineTuner, Trainer
from peddet.training.networks.segmenter import SegmenterNet
from peddet.training.recipe import Recipe

MIN_HEIGHT, SMALL_FRAME_SHARE, CANDIDATES = 16, 0.75, 48
FLOOR = -1.4  # of the segmenter
SHORTLIST = Shortlist(network_weight=0.25, fewest=4, plausible=-2.5)
SECOND_WEIGHT = 0.06
# Networks seldom take a limb for a person, so boxes may overlap by much. A near head can still look like a far person.
SUPPRESSION = Suppression(overlap=0.45, of_smaller=False, nesting=0.8)

STEPS = {"fine-tune": 1500, "from-scratch": 10_000}  # of each network, unless the recipe says
FINE_TUNING_PACE = 0.1
STEPS_A_FRAME = 3  # in fine-tuning, so that a small set is not learned by heart
SHIPPED_WEIGHTS = storage.locate("accurate").with_name("accurate-weights.npz")
_PARTS = ("segmenter", "crop_network")


def pipeline_of(segmenter: OnnxGraph, crop_network: OnnxGraph) -> Pipeline:
    return Pipeline(
        "accurate",
        LearnedSegmenter(segmenter, FLOOR),
        MIN_HEIGHT,
        CANDIDATES,
        PostureNetwork(crop_network, SHORTLIST, mirrors=True, second_weight=SECOND_WEIGHT),
        suppression=SUPPRESSION,
        small_frame_share=SMALL_FRAME_SHARE,
    )


def with_trained_networks(
    pipeline: Pipeline, frames: Sequence[LabelledFrame], recipe: Recipe, checkpoints: Path, jobs: int
) -> Pipeline:
    """Both networks in turn, each going on from its checkpoint in the folder. All else stays as it is."""
    assert recipe.networks and isinstance(pipeline.segmenter, LearnedSegmenter) and pipeline.crop_network
    torch.set_num_threads(jobs)
    trainer, steps, starts = Trainer(Mosaics.of(frames, jobs), recipe.seed), STEPS[recipe.networks], {}
    if recipe.networks == "fine-tune":
        trainer, starts = FineTuner(trainer.mosaics, recipe.seed, FINE_TUNING_PACE), load_weights(SHIPPED_WEIGHTS)
        steps = min(steps, STEPS_A_FRAME * len(frames))
    steps = recipe.network_steps or steps
    say(f"Training two networks for {steps:,} steps each. After an interruption, --resume goes on from a checkpoint.")
    for until in (math.ceil(steps / 3), steps):
        segmenter = trainer.fit_segmenter(checkpoints / "segmenter.npz", steps, starts.get("segmenter"), until).int8
        trainer.gather_false_alarms(segmenter, jobs)
    crops = trainer.fit_crop_network(checkpoints / "crop-network.npz", steps, segmenter, starts.get("crop_network"))
    return replace(
        pipeline,
        segmenter=replace(pipeline.segmenter, graph=segmenter),
        crop_network=replace(pipeline.crop_network, graph=crops.int8),
    )


def trained_pipeline(frames: Sequence[LabelledFrame], recipe: Recipe, checkpoints: Path, jobs: int) -> Pipeline:
    """For a run that adapts no model, and so takes only the settings of `accurate`."""
    pipeline = storage.load_model("accurate").pipeline
    if recipe.networks == "from-scratch":
        pipeline = replace(pipeline, provenance=Provenance())
    return with_trained_networks(pipeline, frames, recipe, checkpoints, jobs)


def shipped_in_float32() -> Pipeline:
    """The shipped pipeline before its networks were quantised."""
    weights, segmenter, crop_network = load_weights(SHIPPED_WEIGHTS), SegmenterNet(), CropNet()
    descent.load_weights(segmenter, weights["segmenter"])
    descent.load_weights(crop_network, weights["crop_network"])
    return pipeline_of(segmenter.exported(), crop_network.exported())


def save_weights(path: Path, segmenter: Weights, crop_network: Weights) -> None:
    arrays: Weights = {}
    for part, weights in zip(_PARTS, (segmenter, crop_network), strict=True):
        # Single values, such as variances, can leave float16's range.
        arrays |= {f"{part}.{name}": own.astype(np.float16) if own.ndim > 1 else own for name, own in weights.items()}
    modelfile.save(path, "weights", {}, arrays)


def load_weights(path: Path) -> dict[str, Weights]:
    """Of the segmenter and of the crop network."""
    parts: dict[str, Weights] = {part: {} for part in _PARTS}
    for key, array in modelfile.load(path, "weights")[1].items():
        part, name = key.split(".", 1)
        parts[part][name] = array.astype(np.float32)
    return parts
