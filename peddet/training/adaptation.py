"""Adapting the stages before a model's SVM to another camera, without the data that the model learned from.

Each change learns from `train`, and is kept only if it wins on `val` and `test`.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from peddet.detection.model import Model
from peddet.detection.pipeline import Pipeline
from peddet.detection.segmentation import LearnedSegmenter, Template
from peddet.detection.storage import load_model, save_model
from peddet.errors import say
from peddet.evaluation import curve
from peddet.evaluation.labelled import LabelledFrame
from peddet.evaluation.summary import curve_of
from peddet.search.run_folder import RunFolder
from peddet.training import mining, pipelines
from peddet.training.comparison import Comparison, OperatingPoint, Scored, every_size, verdict_on_extern
from peddet.training.mining import ViewSampler, spread
from peddet.training.pipelines import AMPLE_PEOPLE, FUSION, REFINEMENT_PENALTY
from peddet.training.preparation import MAX_FRAMES
from peddet.training.recipe import Recipe
from peddet.training.splits import Splits

NETWORKS, BOXES, SEGMENTER, SVM = "fine-tuning the networks", "moving the boxes", "moving the segmenter", "a new SVM"
FEWEST_PEOPLE = 30  # held out, for any change to be tried
FEWEST_RECORDINGS = 3  # for a template to move: on fewer it learns their places, which held-out blocks cannot show
LEAST_GAIN = 0.5  # points of miss rate

Change = Callable[[Pipeline], Pipeline]


@dataclass(frozen=True)
class Judgement:
    kept: bool
    reason: str
    comparison: Comparison | None = None  # of the model without the change and with it, unless it was not tried

    @classmethod
    def of(cls, comparison: Comparison, flattering: bool) -> "Judgement":
        """On frames that flatter the change, it must win by more than chance."""
        if comparison.after > comparison.before - LEAST_GAIN:
            return cls(False, f"it gains less than {LEAST_GAIN:g} points", comparison)
        if flattering and not comparison.is_better:
            return cls(False, "its gain may be chance", comparison)
        return cls(True, "it wins on held-out frames", comparison)

    def in_words(self, change: str) -> str:
        if self.comparison is None:
            return f"Not tried: {change}, as {self.reason}."
        figures = f"miss rate {self.comparison.before:.1f}% to {self.comparison.after:.1f}%"
        return f"{'Kept' if self.kept else 'Dropped'}: {change}, as {self.reason} ({figures})."

    def for_card(self) -> dict[str, Any]:
        record = {"kept": self.kept, "reason": self.reason, "before": None, "after": None, "interval": None}
        if (pair := self.comparison) is None:
            return record
        interval = [round(end, 2) for end in pair.interval] if pair.interval else None
        return record | {"before": round(pair.before, 2), "after": round(pair.after, 2), "interval": interval}


def has_shipped_networks(model: Model) -> bool:
    """Only those can be fine-tuned, since a model file holds its networks in int8."""

    def graphs(pipeline: Pipeline) -> tuple[bytes, bytes] | None:
        if isinstance(pipeline.segmenter, LearnedSegmenter) and pipeline.crop_network:
            return pipeline.segmenter.graph.content, pipeline.crop_network.graph.content
        return None

    return graphs(model.pipeline) == graphs(load_model("accurate").pipeline)


def inheriting(model: Model) -> Pipeline:
    """The pipeline for one more SVM, whose earlier score is the whole model's."""
    return replace(model.pipeline, inherited_svms=(*model.pipeline.inherited_svms, model.classifier))


def changes_for(start: Model, labels: Splits, recipe: Recipe, checkpoints: Path, jobs: int) -> dict[str, Change]:
    """By name, in the order in which they are tried."""
    frames = labels["train"].frames
    if recipe.networks:
        from peddet.training.networks.from_frames import with_trained_networks

        return {NETWORKS: lambda pipeline: with_trained_networks(pipeline, frames, recipe, checkpoints, jobs)}
    rng = np.random.default_rng(recipe.seed)
    sampler = ViewSampler(frames, recipe.views, rng, jobs, features=start.pipeline.features)
    changes: dict[str, Change] = {}
    if isinstance(start.pipeline.segmenter, Template) and _recordings(labels) >= FEWEST_RECORDINGS:
        changes[SEGMENTER] = partial(_with_moved_template, sampler)
    return changes | {BOXES: partial(_with_moved_boxes, sampler)}


def _with_moved_template(sampler: ViewSampler, pipeline: Pipeline) -> Pipeline:
    assert isinstance(pipeline.segmenter, Template)
    return replace(pipeline, segmenter=pipelines.moved(pipeline.segmenter, sampler))


def _with_moved_boxes(sampler: ViewSampler, pipeline: Pipeline) -> Pipeline:
    """Boxes follow the user's habits of labelling. Small sets need stronger regularisation."""
    mined = mining.mine(sampler, pipeline, FUSION, rounds=1)
    return mined.with_refinement(pipeline, 10 * REFINEMENT_PENALTY) if mined else pipeline


def _recordings(labels: Splits) -> int:
    """That show people, outside of extern."""
    frames = [frame for name in ("train", "val", "test") for frame in labels[name].frames if len(frame.people)]
    return len(_whole_recordings(frames))


def _whole_recordings(frames: Iterable[LabelledFrame]) -> set[tuple[str, str]]:
    """Blocks of one recording show the same places and people, so they count as one."""
    return {(frame.dataset, frame.sequence.partition(" block ")[0]) for frame in frames}


def adapt(start: Model, changes: Mapping[str, Change], labels: Splits, jobs: int) -> Model:
    """The starting model with each change that beats it and those kept before. Its card says how they did."""
    held_out = [frame for name in ("val", "test") for frame in spread(labels[name].frames, MAX_FRAMES)]
    model, best = start, Scored.of(start, held_out, jobs, "judging")
    point = OperatingPoint.of(curve_of(best.frames, every_size(start)), start.threshold)
    flattering = bool(_whole_recordings(held_out) & _whole_recordings(labels["train"].frames))
    judgements = {}
    for name, change in changes.items():
        if best.curve.people < FEWEST_PEOPLE:
            judgement = Judgement(False, f"fewer than {FEWEST_PEOPLE} people are held out to test it")
        else:
            changed = replace(model, pipeline=change(model.pipeline))
            challenger = Scored.of(changed, held_out, jobs, "judging")
            judgement = Judgement.of(Comparison.of(best, challenger), flattering)
            if judgement.kept:
                model, best = changed, challenger
        say(judgement.in_words(name))
        judgements[name] = judgement.for_card()
    judged_on = {"frames": len(held_out), "people": best.curve.people, "recordings": _recordings(labels)}
    return replace(model, card={"changes": judgements, "judged_on": judged_on, "starting_point": asdict(point)})


def adapted_once(folder: RunFolder, start: Model, labels: Splits, recipe: Recipe, jobs: int) -> Model:
    """`adapt`, unless the folder holds its result already."""
    if not model_file(folder).exists():
        changes = changes_for(start, labels, recipe, folder.state, jobs)
        save_model(model_file(folder), adapt(start, changes, labels, jobs))
    return load_model(model_file(folder))


def model_file(folder: RunFolder) -> Path:
    return folder.state / "adapted.npz"


def kept_changes(model: Model) -> list[str]:
    return [name for name, judgement in model.card["changes"].items() if judgement["kept"]]


def has_new_svm(model: Model) -> bool:
    return SVM in kept_changes(model)


def rule(model: Model, start: str) -> str:
    """Why this is the run's model."""
    if kept := kept_changes(model):
        return f"This is {start}, adapted to your labels by {' and by '.join(kept)}."
    return f"This is {start} with a threshold for your labels. No other change helped on held-out frames."


def verdict(model: Model, comparisons: Mapping[str, Comparison], start: str) -> str:
    """What a run came to and, unless it is a sure gain, what labels would help."""
    if "changes" not in model.card:  # the run is not guarded
        return verdict_on_extern(comparisons, start)
    if not kept_changes(model):
        outcome = f"No change beat {start} on held-out frames, so model.npz is that model."
        return f"{outcome} {_advice(model.card['judged_on'])}"
    outcome = f"Kept: {', '.join(kept_changes(model))}. {verdict_on_extern(comparisons, start)}"
    if comparisons["extern"].is_better:
        return outcome
    return f"{outcome} {_advice(model.card['judged_on'])}"


def _advice(judged_on: Mapping[str, int]) -> str:
    recordings, people = judged_on["recordings"], judged_on["people"]
    if recordings < 2 * curve.FEWEST_GROUPS:
        return (
            f"Frames from more drives, in other places and weather, would help most: {2 * curve.FEWEST_GROUPS} "
            f"recordings with people can show a small gain, and this set has {recordings}."
        )
    if people < AMPLE_PEOPLE:
        return f"More labelled people would help most: aim for {AMPLE_PEOPLE} or more. This set holds out {people}."
    return "Labels would help most where the model errs: see `peddet label --doubtful`. Check that everyone has a box."
