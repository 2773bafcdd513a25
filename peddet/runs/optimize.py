"""`peddet optimize`: a run on labelled frames, which ends in a detector, or on a table, which ends in an SVM."""

import hashlib
import shlex
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from peddet import errors
from peddet.compute.threads import limited
from peddet.detection.features import contours
from peddet.detection.model import Model
from peddet.detection.pipeline import Pipeline
from peddet.detection.storage import load_model, save_model
from peddet.errors import PeddetError, UsageError, say, warn
from peddet.evaluation.comparison import trained_on
from peddet.evaluation.labelled import short_digests
from peddet.files import atomic, delimited, modelfile
from peddet.report import run_page, table_page
from peddet.report.run_page import Rival, RunModel
from peddet.runs.planning import BEST_SHIPPED, Finished, Request, can_train_networks, recipe_for, table_files_of
from peddet.search import encoding, objectives, svm_search
from peddet.search.front import Front, within
from peddet.search.recipe import SHARES
from peddet.search.run_folder import RunFolder
from peddet.tables import members, two_class
from peddet.tables.splitting import PreparedTable
from peddet.training import adaptation, assembly, comparison, preparation, splits
from peddet.training.comparison import Comparison, Scored
from peddet.training.preparation import Prepared
from peddet.training.recipe import TABLE, Recipe
from peddet.training.synthetic import scenes


def optimize(request: Request, *, jobs: int, scheduler: str | None = None) -> Finished | None:
    """None if the run was already finished."""
    recipe = recipe_for(request)
    shared: dict[str, Any] = {"jobs": jobs, "scheduler": scheduler, "resume": request.resume}
    if recipe.pipeline == TABLE:
        files = table_files_of(request.data) if request.data else None
        return on_table(files, request.roles, request.folder, recipe, **shared)
    return on_frames(request.data, request.folder, recipe, person=request.person, **shared)


WITHOUT_PYTORCH = (
    "is missing, so the networks are not fine-tuned, which is where most of the gain lies; "
    'for that, run pip install ".[network]" in a clone of peddet, and start a new run'
)
SYNTHETIC_SCENES = {"train": 40, "val": 15, "test": 15, "extern": 15}


def on_frames(
    data: splits.Data | None,
    folder: RunFolder,
    recipe: Recipe,
    *,
    jobs: int,
    scheduler: str | None = None,
    resume: bool = False,
    person: Collection[str] = (),
    pipeline: Pipeline | None = None,
) -> Finished | None:
    """With no data, a new run uses synthetic scenes and a resumed one its own splits. None if already finished."""
    _check_recipe(recipe)
    with folder.in_use(), limited(), svm_search.evaluators(jobs, scheduler) as evaluator_for:
        folder.open_for(recipe, resume)
        start = _starting_model(folder, recipe)
        labels = _admit_frames(data, person, folder, recipe, start, jobs)
        if folder.finished:
            return None
        if not folder.candidates.exists():
            if start:
                adapted = adaptation.adapted_once(folder, start, labels, recipe, jobs) if recipe.guarded else start
                pipeline = adaptation.inheriting(adapted)
            elif recipe.networks:
                from peddet.training.networks.from_frames import trained_pipeline

                pipeline = trained_pipeline(labels["train"].frames, recipe, folder.state, jobs)
            preparation.prepare(labels, recipe, jobs, pipeline).save(folder.candidates)
        prepared = Prepared.load(folder.candidates, labels)
        _announce(prepared)
        problem = replace(prepared.problem, objectives=recipe.goals)
        evaluated, front = svm_search.search_into(folder, problem, recipe, evaluator_for)
        return _conclude(folder, recipe, labels, prepared, evaluated, front, start, jobs)


def _starting_model(folder: RunFolder, recipe: Recipe) -> Model | None:
    if not recipe.start:
        return None
    if folder.start_model.exists():  # the named file may have changed since
        return load_model(folder.start_model)
    return load_model(recipe.start)


def _check_recipe(recipe: Recipe) -> None:
    if recipe.networks:
        errors.require("network", "torch", "onnx", subject="--networks")
    try:
        encoding.check_kernel(recipe.kernel, contours.SIZE)
    except ValueError as error:
        raise UsageError("--kernel", str(error), "use diagonal") from None
    if objectives.CROSS_VALIDATED & set(recipe.goals):
        raise UsageError("--objectives", "folds of candidates would share frames", "use error, which is held out")
    assembly.check_rule(recipe, recipe.choose)


def _admit_frames(
    data: splits.Data | None, person: Collection[str], folder: RunFolder, recipe: Recipe, start: Model | None, jobs: int
) -> splits.Splits:
    """Check all the data before any long work, and record it in the folder."""
    recorded = all((folder.splits / f"{name}.json").exists() for name in splits.SHARES)
    if data is None and folder.started and (recorded or not folder.read_manifest()["synthetic"]):
        data = folder.splits
    if data is None:
        data = folder.path / "synthetic-scenes"
        scenes.write_labelled(data, SYNTHETIC_SCENES, hard=True)
    labels = splits.checked_splits(data, () if data == folder.splits else person)
    digests = splits.admit(labels, folder, recipe, jobs)
    if not folder.seen.exists():
        modelfile.save(folder.seen, "digests", {}, {"seen": short_digests(digests["train"])})
    if folder.finished:
        return labels
    if start:
        save_model(folder.start_model, start)
        say(f"The model {recipe.start} is adapted to this set. With --pipeline classic, a run trains from nothing.")
        if not recipe.networks and not can_train_networks() and adaptation.has_shipped_networks(start):
            warn("PyTorch", WITHOUT_PYTORCH)
    return splits.record(labels, folder)


def _announce(prepared: Prepared) -> None:
    provenance = prepared.pipeline.provenance
    if provenance.terms:
        say(
            f"This run builds on another model and inherits its terms: {provenance.terms_in_words}. "
            "With --pipeline classic, a run trains on nothing but your frames."
        )
    for name, counts in prepared.census.items():
        say(
            f"{name}: {counts['candidates']:,} candidates in {counts['frames']:,} frames, {counts['on_people']:,} on "
            f"people; segmentation cannot reach {counts['out_of_reach']:.1%} of the {counts['people']:,} people "
            f"of {prepared.pipeline.min_height:g} px or taller"
        )
    say(f"Each SVM trains on {len(prepared.problem.train):,} of the {len(prepared.rows['train']):,} rows kept.")


def _conclude(
    folder: RunFolder,
    recipe: Recipe,
    labels: splits.Splits,
    prepared: Prepared,
    evaluated: np.ndarray,
    front: Front,
    start: Model | None,
    jobs: int,
) -> Finished:
    front = assembly.judge(front, prepared, jobs, labels["extern"].frames)
    front.save(folder, evaluated)
    if recipe.vectors and not recipe.guarded:
        say(f"Refitting the chosen member on {len(prepared.rows['train']):,} rows.")
    chosen = assembly.own_choice(folder, recipe, labels, prepared, front)
    model = chosen.model
    scored = {name: Scored.of(model, labels[name].frames, jobs, f"scoring {name}") for name in run_page.SPLITS}
    if start and recipe.start:
        rival = _starting_model_as_rival(start, recipe.start, model, scored, labels, jobs)
    else:
        rival = _shipped_model_as_rival(scored["extern"], labels, jobs)
    result = RunModel(model, chosen.member, chosen.select_options, scored)
    run_page.write_report(folder, recipe, prepared, evaluated, front, result, rival, jobs)
    save_model(folder.model, model)
    remarks = []
    if not (recipe.vectors or recipe.guarded):
        command = f"peddet select {shlex.quote(str(folder.path))} --vectors 400 --false-alarms 0.1 -o refitted.npz"
        remarks.append(f"Refitting on all rows usually gives a better model still: {command}")
    return Finished(len(front.table), model, [*remarks, *comparison.cautions(scored), rival.verdict])


def _starting_model_as_rival(
    start: Model, name: str, model: Model, scored: Mapping[str, Scored], labels: splits.Splits, jobs: int
) -> Rival:
    before = {split: Scored.of(start, labels[split].frames, jobs, "comparing") for split in ("extern", "test")}
    comparisons = {split: Comparison.of(old, scored[split]) for split, old in before.items()}
    return Rival("the starting model", comparisons, before["extern"], adaptation.verdict(model, comparisons, name))


def _shipped_model_as_rival(own: Scored, labels: splits.Splits, jobs: int) -> Rival:
    shipped = load_model(BEST_SHIPPED)
    theirs = Scored.of(shipped, labels["extern"].frames, jobs, f"scoring {BEST_SHIPPED}")
    on_extern = Comparison.of(theirs, own)
    verdict = comparison.verdict_against_shipped(on_extern, BEST_SHIPPED, trained_on(shipped, theirs.frames))
    if labels["extern"].synthetic:
        verdict += " These frames are synthetic."
    return Rival(BEST_SHIPPED, {"extern": on_extern}, theirs, verdict)


def on_table(
    files: Mapping[str, Path] | None,
    roles: two_class.Roles,
    folder: RunFolder,
    recipe: Recipe,
    *,
    jobs: int,
    scheduler: str | None = None,
    resume: bool = False,
) -> Finished | None:
    """With no files, a resumed run uses its own rows. None if it was already finished."""
    with folder.in_use(), limited(), svm_search.evaluators(jobs, scheduler) as evaluator_for:
        folder.open_for(recipe, resume)
        if files:
            _admit_table(files, roles, folder, recipe)
        else:
            folder.admit(recipe, folder.read_manifest()["data"], synthetic=False)
        if folder.finished:
            return None
        prepared = PreparedTable.load(folder.candidates)
        problem = prepared.problem(recipe)
        evaluated, front = svm_search.search_into(folder, problem, recipe, evaluator_for)
        front = members.judge(front, problem, prepared.rows["extern"], jobs)
        front.save(folder, evaluated)
        front_to_choose_from = replace(front, table=within(front.table, {}, folder.path))
        selection = members.Selection(recipe.choose, {})
        member, model = members.assemble(prepared, problem, front_to_choose_from, recipe, selection)
    table_page.write_report(folder, recipe, evaluated, front, member, prepared, model)
    model.save(folder.model)
    members.warn_of_few_rows(prepared, folder)
    return Finished(len(front.table), model)


def _admit_table(files: Mapping[str, Path], roles: two_class.Roles, folder: RunFolder, recipe: Recipe) -> None:
    """Check the table before any long work, and record it in the folder."""
    table = two_class.load(files, roles, recipe.seed, recipe.equal_rows_together)
    prepared = PreparedTable.of(table, recipe, may_pool=len(files) == 1)
    try:
        encoding.check_kernel(recipe.kernel, len(table.names))
        prepared.problem(recipe)
    except ValueError as error:
        raise PeddetError(next(iter(files.values())), str(error), "change --kernel or --objectives") from None
    digests = {name: hashlib.sha256(r.features.tobytes() + r.labels.tobytes()) for name, r in prepared.rows.items()}
    folder.admit(recipe, {name: digest.hexdigest() for name, digest in digests.items()}, synthetic=False)
    if folder.finished:
        return
    prepared.save(folder.candidates)
    if advice := objectives.f1_advice(recipe.goals):
        warn("--objectives", advice)
    say(f"{len(table.names):,} features; the label is {table.label!r}, and {table.classes[1]!r} is positive.")
    for note in table.notes:
        say(note)
    for place, (name, rows) in enumerate(zip(SHARES, prepared.rows.values(), strict=True)):
        inside = table.splits == place
        sampled = f", sampled from {inside.sum():,}" if len(rows) < inside.sum() else ""
        say(f"{name}: {len(rows):,} rows{sampled}, {(rows.labels > 0).sum():,} positive")
        labels = zip(
            table.rows[inside].tolist(), (table.classes[k] for k in table.positive[inside].tolist()), strict=True
        )
        atomic.write(folder.splits / f"{name}.csv", delimited.as_text([("row", table.label), *labels]))
    if prepared.pooled:
        say(f"The table is small, so train, val and test are pooled, and rates come from {recipe.folds} folds of them.")
