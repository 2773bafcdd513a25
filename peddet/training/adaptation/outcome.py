"""What an adapting run found of its changes: kept in its folder, and put into words."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from peddet import modelfile
from peddet.datasets.splits import Splits
from peddet.detection.model import Model
from peddet.detection.pipeline import Pipeline
from peddet.detection.storage import load_model, save_model
from peddet.evaluation import intervals
from peddet.evaluation.curve import Curve
from peddet.search.run_folder import RunFolder
from peddet.training.adaptation import changes, judging
from peddet.training.calibration import with_threshold
from peddet.training.comparison import Comparison, verdict_on_extern
from peddet.training.recipe import Recipe
from peddet.training.template import AMPLE_PEOPLE


def judge_changes(
    folder: RunFolder, start: Model, labels: Splits, recipe: Recipe, jobs: int, say: Callable[[str], None]
) -> None:
    """Unless the folder holds their results already."""
    if _model_file(folder).exists() and _curve_file(folder).exists():
        return
    adapted = judging.adapt(start, labels, recipe, jobs, say)
    card = {
        "changes": {name: _record(judgement) for name, judgement in adapted.judgements.items()},
        "judged_on": {"frames": adapted.curve.frames, "people": adapted.people, "recordings": adapted.recordings},
        "recalibrated": adapted.recalibrated,
    }
    curve = adapted.curve
    counts = {"people": curve.people, "frames": curve.frames}
    modelfile.save(_curve_file(folder), "curve", counts, {"scores": curve.scores, "is_hit": curve.is_hit})
    save_model(_model_file(folder), replace(adapted.model, card=card))


def pipeline_to_search(folder: RunFolder) -> Pipeline:
    """The stages that won, ready for each SVM of the search to take the place of a new one."""
    model = load_model(_model_file(folder))
    return model.pipeline if has_new_svm(model) else changes.inheriting(model)


def winner(folder: RunFolder, false_alarms: float) -> Model:
    """The starting model with the changes that won, and a threshold for that many false alarms a frame."""
    model = load_model(_model_file(folder))
    counts, arrays = modelfile.load(_curve_file(folder), "curve")
    curve = Curve(arrays["scores"], arrays["is_hit"], counts["people"], counts["frames"])
    return with_threshold(model, curve, false_alarms)


def kept_changes(model: Model) -> list[str]:
    return [name for name, judgement in model.card["changes"].items() if judgement["kept"]]


def has_new_svm(model: Model) -> bool:
    return changes.SVM in kept_changes(model)


def rule(model: Model, start: str) -> str:
    """Why the winner is the run's model."""
    if kept := kept_changes(model):
        won = f"each change that won by more than chance on held-out frames: {', '.join(kept)}"
        return f"It is the model {start} with {won}."
    return f"It is the model {start} with a new threshold, as no change won by more than chance on held-out frames."


def verdict(model: Model, comparisons: Mapping[str, Comparison], start: str) -> str:
    """What a run came to and, unless it is a sure gain, what labels would help."""
    if "changes" not in model.card:  # the run is not guarded
        return verdict_on_extern(comparisons, start)
    if not kept_changes(model):
        fitted = "confidences and a threshold" if model.card["recalibrated"] else "a threshold"
        outcome = f"No change beat {start} by more than chance, so model.npz is that model with {fitted} for your set."
        return f"{outcome} {_advice(model.card['judged_on'])}"
    outcome = f"Kept: {', '.join(kept_changes(model))}. {verdict_on_extern(comparisons, start)}"
    if comparisons["extern"].is_better:
        return outcome
    return f"{outcome} {_advice(model.card['judged_on'])}"


def _advice(judged_on: Mapping[str, int]) -> str:
    recordings, people = judged_on["recordings"], judged_on["people"]
    if recordings < 2 * intervals.FEWEST_GROUPS:
        return (
            f"Frames from more drives, in other places and weather, would help most: {2 * intervals.FEWEST_GROUPS} "
            f"recordings with people can show a small gain, and {recordings} could judge here."
        )
    if people < AMPLE_PEOPLE:
        return f"More labelled people would help most: aim for {AMPLE_PEOPLE} or more, where {people} could judge here."
    return "Labels would help most on frames where the model errs. Check also that every person has a box."


def _record(judgement: judging.Judgement) -> dict[str, Any]:
    record = {"kept": judgement.kept, "reason": judgement.reason, "before": None, "after": None, "interval": None}
    if (comparison := judgement.comparison) is None:
        return record
    interval = [round(end, 2) for end in comparison.interval] if comparison.interval else None
    return record | {"before": round(comparison.before, 2), "after": round(comparison.after, 2), "interval": interval}


def _model_file(folder: RunFolder) -> Path:
    return folder.state / "adapted.npz"


def _curve_file(folder: RunFolder) -> Path:
    return folder.state / "adapted-curve.npz"
