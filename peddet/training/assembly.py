"""From a run's front to a model that is ready to ship: judging the members, choosing one, and finishing it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
from tqdm import tqdm

from peddet.detection.classifier import Classifier
from peddet.detection.model import Model
from peddet.detection.pipeline import Provenance
from peddet.detection.storage import load_model
from peddet.errors import UsageError
from peddet.evaluation.curve import Curve, Matches, Protocol
from peddet.evaluation.labelled import LabelledFrame
from peddet.files import modelfile
from peddet.search import fitness, measurements, objectives
from peddet.search.fitness import Hyperparameters, Rows
from peddet.search.front import CLOSE_ENOUGH, Front, pick_member, useful, within
from peddet.search.measurements import Measured
from peddet.search.run_folder import RunFolder
from peddet.svm.solver import compress
from peddet.training import adaptation, splits
from peddet.training.adaptation import Judgement
from peddet.training.comparison import Comparison, OperatingPoint, calibrate, every_size, miss_rate, with_threshold
from peddet.training.mining import UNTUNED_COST, spread
from peddet.training.pipelines import training_plan
from peddet.training.preparation import MAX_FRAMES, HeldOut, Prepared
from peddet.training.recipe import Recipe

COMPETING_MEMBERS = 4  # in adapting
RULES = {
    "best": f"it has the fewest support vectors within {CLOSE_ENOUGH:g} points of the lowest miss rate on test",
    "knee": "it lies at the knee, on test",
    "t-rm": "it has the lowest radius-margin bound T_RM",
    "t-dm": "it has the lowest bound T_DM",
}


@dataclass(frozen=True, eq=False)
class Choice:
    """A run's own model."""

    model: Model
    member: np.void | None  # that it was made from, if any
    select_options: str  # with which `select` gives it again


def own_choice(folder: RunFolder, recipe: Recipe, labels: splits.Splits, prepared: Prepared, front: Front) -> Choice:
    """The member that the run's rule prefers. In a guarded run, it must beat the model without a new SVM."""
    if recipe.guarded:
        return _guarded_choice(folder, recipe, labels, prepared, front)
    members = within(front.table, {}, folder.path)
    member = choose(members, recipe.choose, recipe, prepared)
    model = build(folder, labels, prepared, front, member, recipe.vectors, recipe.false_alarms)
    options = f"--false-alarms {recipe.false_alarms}"
    if recipe.vectors:
        options = f"--vectors {recipe.vectors} {options}"
    chosen_by = rule_in_words(recipe.choose, recipe, len(members), limited=False)
    return Choice(noting(model, chosen_by=chosen_by), member, options)


def _guarded_choice(
    folder: RunFolder, recipe: Recipe, labels: splits.Splits, prepared: Prepared, front: Front
) -> Choice:
    adapted, name = load_model(adaptation.model_file(folder)), Path(str(recipe.start)).name
    model, member = _with_card(folder, name, labels, prepared, adapted), None
    if not adaptation.has_new_svm(adapted) and len(useful(front.table)):
        challenger, finalist = _best_finalist(folder, recipe, labels, prepared, front)
        judgement = _judgement(challenger, adapted, prepared)
        if judgement.kept:
            card = {key: fact for key, fact in challenger.card.items() if key != "false_alarms_a_frame_on_val"}
            model, member = replace(challenger, card=card | dict(adapted.card)), finalist
        model = noting(model, changes=adapted.card["changes"] | {adaptation.SVM: judgement.for_card()})
    model = with_held_out_threshold(model, prepared, recipe.false_alarms)
    return Choice(noting(model, chosen_by=adaptation.rule(model, name)), member, "")


def _best_finalist(
    folder: RunFolder, recipe: Recipe, labels: splits.Splits, prepared: Prepared, front: Front
) -> tuple[Model, np.void]:
    """Members change places when they are refitted on all rows, so several are."""
    members = useful(front.table)
    finalists = [pick_member(members, recipe.choose, recipe.goals)]
    if recipe.choose == "best":
        finalists = list(nearest_to_untuned(members, prepared.problem.train))
    refitted = [
        (build(folder, labels, prepared, front, member, recipe.vectors, None), member)
        for member in tqdm(finalists, "refitting", unit="finalist", leave=False, disable=None)
    ]
    return min(refitted, key=lambda pair: miss_rate(_held_out(pair[0], prepared, Protocol())))


def _judgement(challenger: Model, adapted: Model, prepared: Prepared) -> Judgement:
    old, new = (_held_out(model, prepared, Protocol()) for model in (adapted, challenger))
    comparison = Comparison.between(
        old, new, [frame.recording for frame in (*prepared.val.frames, *prepared.test.frames)]
    )
    return Judgement.of(comparison, flattering=True)  # the search has seen val and test


def _held_out(model: Model, prepared: Prepared, protocol: Protocol) -> list[Matches]:
    """For each frame of val and then of test."""
    classifier = prepared.classifier_of(model)
    return prepared.val.matches(classifier, protocol) + prepared.test.matches(classifier, protocol)


def with_held_out_threshold(model: Model, prepared: Prepared, false_alarms: float | None) -> Model:
    """For a guarded run's model. Unless a rate is asked for, it finds at least as many people as the starting one."""
    curve, is_changed = Curve.of(_held_out(model, prepared, every_size(model))), bool(adaptation.kept_changes(model))
    if is_changed:
        model = replace(model, calibration=calibrate(curve))
    if false_alarms is not None:
        return with_threshold(model, curve, false_alarms)
    matched = OperatingPoint(**model.card["starting_point"]).matched_by(model, curve)
    return matched if is_changed or matched.threshold < model.threshold else model


def _with_card(folder: RunFolder, name: str, labels: splits.Splits, prepared: Prepared, adapted: Model) -> Model:
    classifier, own_frames = prepared.classifier_of(adapted), _trained_on(folder, labels)
    card = {
        "adapted_from": name,
        "trained_on": own_frames,
        **adapted.card,
        "log_average_miss_rate": _miss_rates(classifier, prepared),
    }
    if not adaptation.kept_changes(adapted):  # so it has learned nothing from these frames
        inherited = load_model(folder.start_model).card.get("trained_on", {})
        return replace(adapted, card=card | {"trained_on": inherited, "adapted_to": own_frames})
    return replace(adapted, pipeline=replace(adapted.pipeline, provenance=_provenance(folder, prepared)), card=card)


def _miss_rates(classifier: Classifier, prepared: Prepared) -> dict[str, float]:
    parts = {"val": prepared.val, "test": prepared.test}
    return {name: round(part.figures(classifier)["log_average_miss_rate"], 2) for name, part in parts.items()}


def noting(model: Model, **facts: Any) -> Model:
    return replace(model, card={**model.card, **facts})


def rule_in_words(rule: str, recipe: Recipe, competing: int, limited: bool) -> str:
    members = "members of the front within the limits" if limited else "members of the front"
    if recipe.start and rule == "best" and competing > COMPETING_MEMBERS:
        members = f"{COMPETING_MEMBERS} {members} that are nearest to an untuned SVM"
    return f"Of the {members}, {RULES[rule]}."


def choose(members: np.ndarray, rule: str, recipe: Recipe, prepared: Prepared) -> np.void:
    if recipe.start and rule == "best":
        members = nearest_to_untuned(members, prepared.problem.train)
    return pick_member(members, rule, recipe.goals)


def nearest_to_untuned(members: np.ndarray, train: Rows) -> np.ndarray:
    """The members nearest to the untuned SVM. Over a whole front, a few held-out frames would pick by chance."""
    ratios = [members["c_pos"] / UNTUNED_COST, members["c_neg"] / UNTUNED_COST, members["gamma"] / train.natural_scale]
    distances = (np.log(ratios) ** 2).sum(axis=0)
    return members[np.argsort(distances, kind="stable")[:COMPETING_MEMBERS]]


def build(
    folder: RunFolder,
    labels: splits.Splits,
    prepared: Prepared,
    front: Front,
    member: np.void,
    vectors: int | None,
    false_alarms: float | None,
) -> Model:
    card = _card(folder, labels, prepared, member, vectors)
    model = assemble(front.settings[member["id"]], prepared, card, vectors=vectors, false_alarms=false_alarms)
    return replace(model, pipeline=replace(model.pipeline, provenance=_provenance(folder, prepared)))


def _provenance(folder: RunFolder, prepared: Prepared) -> Provenance:
    own_frames = Provenance(seen=modelfile.load(folder.seen, "digests")[1]["seen"])
    provenance = prepared.pipeline.provenance.joined(own_frames)
    if folder.start_model.exists():  # runs of format 1 record its terms nowhere else
        provenance = provenance.joined(load_model(folder.start_model).pipeline.provenance)
    return provenance


def _card(
    folder: RunFolder, labels: splits.Splits, prepared: Prepared, member: np.void, vectors: int | None
) -> dict[str, Any]:
    manifest = folder.read_manifest()
    search = ("seed", "kernel", "population", "generations", "trials")
    start = manifest["settings"]["start"]
    origin = {"adapted_from": Path(start).name} if start else {}
    return {
        **origin,
        "trained_on": {
            **_trained_on(folder, labels),
            "rows": len(prepared.rows["train"] if vectors else prepared.problem.train),
        },
        "search": {key: manifest["settings"][key] for key in search},
        "member": {
            "id": int(member["id"]),
            "support_vectors": int(member["n_sv"]),
            **{key: float(f"{member[key]:.4g}") for key in ("c_pos", "c_neg", "gamma", "test_fpr", "test_fnr")},
        },
    }


def _trained_on(folder: RunFolder, labels: splits.Splits) -> dict[str, Any]:
    train = labels["train"]
    return {
        "frames": len(train.frames),
        "people": train.people,
        "data_sets": sorted({frame.dataset for frame in train.frames} - {""}) or ["unnamed"],
        "synthetic": folder.read_manifest()["synthetic"],
    }


def check_rule(recipe: Recipe, rule: str) -> None:
    if rule.startswith("t-") and not objectives.RADIUS_MARGIN & set(recipe.goals):
        raise UsageError("--choose", f"a detector's search measures {rule} only if asked", "add --objectives f1,f2")


def judge(front: Front, prepared: Prepared, jobs: int, extern: Sequence[LabelledFrame] = ()) -> Front:
    """Add each member's rates on extern's rows, and its figures as a whole detector on `test` and on these frames."""
    train = prepared.problem.train
    by_prefix = {"": prepared.test}
    if extern:
        by_prefix["extern_"] = HeldOut.describe(
            spread(extern, MAX_FRAMES), prepared.pipeline, jobs, "describing extern"
        )

    def measure(settings: Hyperparameters, abandon: Event) -> Measured:
        svm = settings.fit(train, abandon).svm
        measured = settings.error_rates(svm, prepared.rows["extern"], "extern")
        for prefix, held_out in by_prefix.items():
            figures = held_out.figures(Classifier(svm, settings.fusion))
            measured |= {prefix + name: value for name, value in figures.items()}
        return measured

    results = fitness.map_fits(measure, front.members, fitness.affordable_jobs(jobs, len(train)))
    measured = list(tqdm(results, "judging the front", len(front.table), unit="member", leave=False, disable=None))
    return replace(front, table=measurements.with_columns(front.table, measured))


def assemble(
    settings: Hyperparameters,
    prepared: Prepared,
    card: Mapping[str, Any],
    *,
    vectors: int | None,
    false_alarms: float | None,
) -> Model:
    """Train the member and calibrate it on `val`.

    With `vectors`, it is refitted on all rows and compressed to that many. The default threshold gives
    `false_alarms` a frame on `val` or, if that is None, the member's own rate.
    """
    every_size = Protocol(prepared.pipeline.min_height)
    classifier = Classifier(settings.fit(prepared.problem.train).svm, settings.fusion)
    curve = prepared.val.curve(classifier, every_size)
    if vectors:
        if false_alarms is None:
            false_alarms = curve.counts_at(0)[1] / curve.frames
        classifier = _refitted(settings, prepared, vectors)
        curve = prepared.val.curve(classifier, every_size)
    cut = 0.0 if false_alarms is None else curve.threshold_for(false_alarms)
    calibration = calibrate(curve)
    scores = {
        "false_alarms_a_frame_on_val": round(curve.counts_at(cut)[1] / curve.frames, 3),
        "log_average_miss_rate": _miss_rates(classifier, prepared),
    }
    threshold = float(calibration.confidence(np.array(cut)))
    scene_weight = training_plan(prepared.pipeline.name, adapting=False).scene_weight
    return Model(prepared.pipeline, classifier, calibration, threshold, {**card, **scores}, scene_weight)


def _refitted(settings: Hyperparameters, prepared: Prepared, vectors: int) -> Classifier:
    rows = prepared.rows["train"]
    # The same costs on more rows would regularise less, fit more slowly and do no better.
    easing = math.sqrt(len(prepared.problem.train) / len(rows))
    fit = replace(settings, c_pos=easing * settings.c_pos, c_neg=easing * settings.c_neg).fit(rows)
    if not fit.converged:
        fit = settings.fit(prepared.problem.train)
    svm = compress(fit.svm, vectors, rows.features, np.random.default_rng(0))
    # More rows change how far the SVM can be trusted, so `val` picks the fusion weight anew.
    options = [Classifier(svm, fusion) for fusion in prepared.plan.refit_fusions]
    return min(options, key=lambda option: prepared.val.figures(option)["log_average_miss_rate"])
