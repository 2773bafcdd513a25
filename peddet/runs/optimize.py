"""`peddet optimize`: which run a request stands for, and that run, on labelled frames or on a table."""

import hashlib
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from peddet import atomic, extras, modelfile
from peddet.compat.names import with_current_names
from peddet.compute.threads import limited
from peddet.datasets import splits
from peddet.datasets.labelled import short_digests
from peddet.datasets.labels import SUFFIXES as LABEL_SUFFIXES
from peddet.detection.features import contours
from peddet.detection.model import Model
from peddet.detection.pipeline import Pipeline
from peddet.detection.storage import load_model, save_model
from peddet.errors import PeddetError, UsageError, reading, warn
from peddet.evaluation.comparison import trained_on
from peddet.evaluation.matching import Protocol
from peddet.holdout import SHARES, Data
from peddet.report import run_page, table_page
from peddet.report.run_page import Rival, RunModel
from peddet.search import choice, kernel_genes, objectives, svm_search
from peddet.search.front import Front
from peddet.search.run_folder import RunFolder
from peddet.synthetic import sample
from peddet.tables import members
from peddet.tables.files import delimited, formats, two_class
from peddet.tables.files.two_class import Roles
from peddet.tables.model import TableModel
from peddet.tables.splitting import PreparedTable
from peddet.training import admission, assembly, comparison, preparation
from peddet.training.adaptation import outcome
from peddet.training.comparison import Comparison, Scored
from peddet.training.pipelines import PIPELINES
from peddet.training.preparation import Prepared
from peddet.training.recipe import PRESETS, TABLE, Recipe

BEST_SHIPPED = "accurate"  # a small set adapts it, and a model that starts from no other is set beside it
ENOUGH_PEOPLE = 2000  # in train, to start from nothing
PUBLISHED_PRESETS = ("paper", "chatelain")
FOR_FRAMES_ONLY = ("pipeline", "start", "networks", "network_steps", "vectors", "false_alarms")
FOR_TABLES_ONLY = ("folds",)

SYNTHETIC_SCENES = {"train": 40, "val": 15, "test": 15, "extern": 15}

Say = Callable[[str], None]


@dataclass(frozen=True)
class Request:
    folder: RunFolder
    data: Data | None = None  # None is a resumed run's own data, or else synthetic scenes
    preset: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)  # the fields of a Recipe that the user gave
    person: tuple[str, ...] = ()
    roles: Roles = field(default_factory=Roles)
    resume: bool = False


@dataclass(frozen=True, eq=False)
class Finished:
    members: int  # of the front
    model: Model | TableModel
    remarks: Sequence[str] = ()  # the run's last words


def optimize(request: Request, *, jobs: int, say: Say, scheduler: str | None = None) -> Finished | None:
    """None if the run was already finished."""
    recipe = recipe_for(request)
    shared: dict[str, Any] = {"jobs": jobs, "say": say, "scheduler": scheduler, "resume": request.resume}
    if recipe.pipeline == TABLE:
        files = table_files_of(request.data) if request.data else None
        return on_table(files, request.roles, request.folder, recipe, **shared)
    return on_frames(request.data, request.folder, recipe, person=request.person, **shared)


def recipe_for(request: Request) -> Recipe:
    """What the request leaves out comes from the preset, then from a resumed run."""
    if request.resume and not (request.folder.started or request.data):
        remedy = "name the run's folder with -o, or leave out --resume to start on synthetic scenes"
        raise UsageError(request.folder.path, "holds no run to resume", remedy)
    stored = request.folder.read_settings(Recipe) if request.resume and request.folder.started else None
    request = replace(request, settings=with_current_names(request.settings))
    settings = dict(request.settings)
    if _is_on_table(request.data, stored):
        refuse_for("a table", {name: settings.get(name) for name in FOR_FRAMES_ONLY} | {"person": request.person})
        settings["pipeline"] = TABLE
        if not stored:
            settings["equal_rows_together"] = True
    else:
        refuse_for("labelled frames", vars(request.roles) | {name: settings.get(name) for name in FOR_TABLES_ONLY})
        settings |= _starting_point(request, stored)

    if "start" in settings and not stored:
        settings["guarded"] = True
    preset = request.preset or _usual_preset(request, stored, adapting="start" in settings)
    if stored:
        settings["informed"] = stored.informed  # a preset may have meant another search when the run was started
    try:
        if "objectives" in settings:
            settings["objectives"] = ",".join(objectives.parse(settings["objectives"]))
        return replace(stored or Recipe(), **_preset_settings(preset) | settings)
    except ValueError as error:
        raise UsageError("optimize", str(error), "see --help") from None


def table_files_of(data: Data) -> Mapping[str, Path] | None:
    """The one table or the four that `data` names, or None if it names labelled frames."""
    if isinstance(data, Path) and data.is_dir():
        files = {path.stem.lower(): path for path in data.iterdir() if path.suffix.lower() in formats.SUFFIXES}
        if set(SHARES) <= set(files) and not any(data.glob("*.json")):
            return {name: files[name] for name in SHARES}
        return None
    named = {"all": data} if isinstance(data, Path) else data
    for path in named.values():
        with reading(path):
            path.stat()  # a mistyped folder of labels must not pass for a table
    if any(path.is_dir() or path.suffix.lower() in LABEL_SUFFIXES for path in named.values()):
        return None
    return named


def refuse_for(subject: str, given: Mapping[str, object]) -> None:
    """Refuse the first of these options that has a value."""
    for name, value in given.items():
        if value not in (None, ()):
            option = "from" if name == "start" else name.replace("_", "-")
            raise UsageError(f"--{option}", f"does not apply to {subject}", "leave it out")


def _is_on_table(data: Data | None, stored: Recipe | None) -> bool:
    if data:
        return table_files_of(data) is not None
    return stored is not None and stored.pipeline == TABLE


def _starting_point(request: Request, stored: Recipe | None) -> dict[str, str]:
    """The model to adapt and its pipeline, or nothing."""
    pipeline, start = request.settings.get("pipeline"), request.settings.get("start")
    if "networks" in request.settings:
        if start or pipeline not in (None, "accurate"):
            raise UsageError("--networks", "trains the pipeline accurate", "leave out --from and --pipeline")
        return {"pipeline": "accurate"}
    if "network_steps" in request.settings and not (stored and stored.networks):
        raise UsageError("--network-steps", "applies only where networks are trained", "add --networks")
    if pipeline and start:
        raise UsageError("--from", "a model brings its own pipeline", "give one of --from and --pipeline")
    if pipeline:
        if pipeline not in PIPELINES:
            raise UsageError("--pipeline", f"{pipeline!r} is unknown", f"use one of: {', '.join(PIPELINES)}")
        return {}
    if not (start or stored) and _too_small_to_train_on(request):
        start = BEST_SHIPPED
    if not start:
        return {}
    return {"start": start, "pipeline": load_model(start).pipeline.name}


def _too_small_to_train_on(request: Request) -> bool:
    """Whether adapting a model is likely to beat training from nothing."""
    if not request.data or request.preset in PUBLISHED_PRESETS:
        return False
    return splits.load(request.data, Protocol().min_height, request.person)["train"].people < ENOUGH_PEOPLE


def _usual_preset(request: Request, stored: Recipe | None, adapting: bool) -> str | None:
    if stored:
        return None
    if adapting:
        return "adapt"
    if request.data:
        return "default"
    return "quick"


def _preset_settings(preset: str | None) -> dict[str, Any]:
    """With the sizes that it leaves at their defaults, so that resuming under another preset is noticed."""
    if preset is None:
        return {}
    sizes = {key for changes in PRESETS.values() for key in changes} - {"kernel", "objectives", "vectors"}
    return {key: getattr(Recipe(), key) for key in sizes} | PRESETS[preset]


def on_frames(
    data: splits.Data | None,
    folder: RunFolder,
    recipe: Recipe,
    *,
    jobs: int,
    say: Say,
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
        labels = _admit_frames(data, person, folder, recipe, start, jobs, say)
        if folder.finished:
            return None
        if start and recipe.guarded:
            outcome.judge_changes(folder, start, labels, recipe, jobs, say)
            pipeline = outcome.pipeline_to_search(folder)
        if not folder.candidates.exists():
            if recipe.networks:
                from peddet.training.networks.from_frames import trained_pipeline

                pipeline = trained_pipeline(labels["train"].frames, recipe, folder.state, jobs, say)
            preparation.prepare(labels, recipe, jobs, say, start, pipeline).save(folder.candidates)
        prepared = Prepared.load(folder.candidates, labels)
        _announce(prepared, say)
        problem = replace(prepared.problem, objectives=recipe.goals)
        evaluated, front = svm_search.search_into(folder, problem, recipe, evaluator_for, say)
        return _conclude(folder, recipe, labels, prepared, evaluated, front, start, jobs, say)


def _starting_model(folder: RunFolder, recipe: Recipe) -> Model | None:
    if not recipe.start:
        return None
    if folder.start_model.exists():  # the named file may have changed since
        return load_model(folder.start_model)
    return load_model(recipe.start)


def _check_recipe(recipe: Recipe) -> None:
    if recipe.networks:
        extras.require("network", "torch", "onnx", subject="--networks")
    try:
        kernel_genes.check_kernel(recipe.kernel, contours.SIZE)
    except ValueError as error:
        raise UsageError("--kernel", str(error), "use diagonal") from None
    if objectives.CROSS_VALIDATED & set(recipe.goals):
        raise UsageError("--objectives", "folds of candidates would share frames", "use error, which is held out")
    assembly.check_rule(recipe, recipe.choose)


def _admit_frames(
    data: splits.Data | None,
    person: Collection[str],
    folder: RunFolder,
    recipe: Recipe,
    start: Model | None,
    jobs: int,
    say: Say,
) -> splits.Splits:
    """Check all the data before any long work, and record it in the folder."""
    recorded = all((folder.splits / f"{name}.json").exists() for name in splits.SHARES)
    if data is None and folder.started and (recorded or not folder.read_manifest()["synthetic"]):
        data = folder.splits
    if data is None:
        data = folder.path / "synthetic-scenes"
        sample.write_labelled(data, SYNTHETIC_SCENES)
    labels = admission.checked_splits(data, () if data == folder.splits else person)
    digests = admission.admit(labels, folder, recipe, jobs)
    if not folder.seen.exists():
        modelfile.save(folder.seen, "digests", {}, {"seen": short_digests(digests["train"])})
    if folder.finished:
        return labels
    if start:
        save_model(folder.start_model, start)
        say(f"The model {recipe.start} is adapted to this set. With --pipeline classic, a run trains from nothing.")
    return admission.record(labels, folder, say)


def _announce(prepared: Prepared, say: Say) -> None:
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
    say: Say,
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
    return Rival("the starting model", comparisons, before["extern"], outcome.verdict(model, comparisons, name))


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
    say: Say,
    scheduler: str | None = None,
    resume: bool = False,
) -> Finished | None:
    """With no files, a resumed run uses its own rows. None if it was already finished."""
    with folder.in_use(), limited(), svm_search.evaluators(jobs, scheduler) as evaluator_for:
        folder.open_for(recipe, resume)
        if files:
            _admit_table(files, roles, folder, recipe, say)
        else:
            folder.admit(recipe, folder.read_manifest()["data"], synthetic=False)
        if folder.finished:
            return None
        prepared = PreparedTable.load(folder.candidates)
        problem = prepared.problem(recipe)
        evaluated, front = svm_search.search_into(folder, problem, recipe, evaluator_for, say)
        front = members.judge(front, problem, prepared.rows["extern"], jobs)
        front.save(folder, evaluated)
        member = choice.pick(choice.within(front.table, {}, folder.path), recipe.choose, recipe.goals)
        model = members.assemble(prepared, problem, front, member, recipe)
    table_page.write_report(folder, recipe, evaluated, front, member, prepared, model)
    model.save(folder.model)
    members.warn_of_few_rows(prepared, folder)
    return Finished(len(front.table), model)


def _admit_table(
    files: Mapping[str, Path], roles: two_class.Roles, folder: RunFolder, recipe: Recipe, say: Say
) -> None:
    """Check the table before any long work, and record it in the folder."""
    table = two_class.load(files, roles, recipe.seed, recipe.equal_rows_together)
    prepared = PreparedTable.of(table, recipe, may_pool=len(files) == 1)
    try:
        kernel_genes.check_kernel(recipe.kernel, len(table.names))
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
