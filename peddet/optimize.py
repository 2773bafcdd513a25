"""A whole run, from labelled frames to a front, a model and a report."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import partial

import numpy as np
from tqdm import tqdm

from peddet import export
from peddet.datasets import coco, splits
from peddet.detection.model import Model
from peddet.detection.storage import save_model
from peddet.errors import PeddetError
from peddet.evaluation.matching import Protocol
from peddet.evaluation.summary import require_people
from peddet.recipe import Recipe
from peddet.report.page import write_report
from peddet.selection import choice, evaluations, workers
from peddet.selection.checkpoints import Checkpoints
from peddet.selection.encoding import Encoding
from peddet.selection.run_folder import Front, RunFolder
from peddet.selection.search import Budget, Evaluator, Search
from peddet.threads import limited
from peddet.training import assembly, preparation, sample
from peddet.training.preparation import Prepared
from peddet.training.views import map_frames

SYNTHETIC_SCENES = {"train": 40, "val": 15, "test": 15, "extern": 15}

Say = Callable[[str], None]


@dataclass(frozen=True, eq=False)
class Outcome:
    front: Front
    member: np.void
    model: Model


def optimize(
    data: splits.Data | None,
    folder: RunFolder,
    recipe: Recipe,
    *,
    jobs: int,
    say: Say,
    scheduler: str | None = None,
    resume: bool = False,
) -> Outcome | None:
    """With no data, a new run uses synthetic scenes and a resumed one its own splits. None if already finished."""
    resume = resume and folder.started
    if resume:
        folder.check_same("settings", asdict(recipe))
    else:
        folder.check_free()
    with ExitStack() as stack:
        stack.enter_context(limited())
        if scheduler:
            from peddet.selection import cluster

            client = stack.enter_context(cluster.connect(scheduler))
        labels = _admit(data, folder, recipe, jobs, say)
        if folder.finished:
            return None
        if not folder.candidates.exists():
            preparation.prepare(labels, recipe, jobs, say).save(folder.candidates)
        prepared = Prepared.load(folder.candidates, labels)
        _announce(prepared, say)

        evaluator: Evaluator = partial(workers.evaluate_locally, prepared.problem, jobs)
        if scheduler:
            evaluator = stack.enter_context(cluster.cluster_evaluator(client, prepared.problem))
        search = make_search(prepared, recipe, evaluator, Checkpoints(folder.state))
        try:
            _advance(search, recipe)
        finally:  # whatever stopped it, the front so far stays usable
            front = Front(evaluations.non_dominated(search.table, "test"), search.settings)
            if len(front.table):
                folder.save_results(search.table, front)
        if not len(front.table):
            raise PeddetError(folder.path, "no SVM converged", "check the labels for contradictions")
        return _conclude(folder, recipe, labels, prepared, search.table, front, jobs, say)


def make_search(prepared: Prepared, recipe: Recipe, evaluator: Evaluator, checkpoints: Checkpoints) -> Search:
    fusion = preparation.FUSION[recipe.pipeline]
    encoding = Encoding(prepared.problem.train, recipe.kernel == "diagonal", recipe.shared_genes, fusion)
    budget = Budget(recipe.population, recipe.generations, recipe.trials)
    return Search(encoding, budget, recipe.seed, evaluator, checkpoints)


def _admit(data: splits.Data | None, folder: RunFolder, recipe: Recipe, jobs: int, say: Say) -> splits.Splits:
    """Check all the data before any long work, and record it in the folder."""
    if data is None and folder.started and not folder.read_manifest()["synthetic"]:
        data = folder.splits
    if data is None:
        data = folder.path / "synthetic-scenes"
        sample.write_labelled(data, SYNTHETIC_SCENES)
    labels = splits.load(data, Protocol().min_height)
    splits.check_sequences_apart(labels)
    for part in labels.values():
        require_people(part, Protocol(), "every split needs some")
        splits.require_background(part)
        part.check_images()
    digests = {
        name: map_frames(splits.picture_digest, part.frames, jobs, f"reading {name}") for name, part in labels.items()
    }
    splits.check_frames_apart(labels, digests)

    fingerprints = {name: splits.fingerprint(part, digests[name]) for name, part in labels.items()}
    synthetic = any(part.synthetic for part in labels.values())
    if folder.started:
        folder.check_same("data", fingerprints)
    else:
        folder.start(asdict(recipe), fingerprints, synthetic)
    if folder.finished:
        return labels
    if synthetic:
        say("These scenes are synthetic: the run shows how it works, and its figures say nothing about real footage.")
    for name, part in labels.items():
        sequences = len({splits.recording(frame) for frame in part.frames})
        say(f"{name}: {len(part.frames):,} frames, {part.people:,} people, sequences: {sequences}")
        coco.write_labels(replace(part, path=folder.splits / f"{name}.json"))
    # The run's own copy from here on, which is all that `select` will have.
    return splits.load(folder.splits, Protocol().min_height)


def _announce(prepared: Prepared, say: Say) -> None:
    for name, counts in prepared.census.items():
        say(
            f"{name}: {counts['candidates']:,} candidates in {counts['frames']:,} frames, {counts['on_people']:,} on "
            f"people; segmentation cannot reach {counts['out_of_reach']:.1%} of the {counts['people']:,} people "
            f"of {prepared.pipeline.min_height:g} px or taller"
        )
    say(f"Each SVM trains on {len(prepared.problem.train):,} of the {len(prepared.rows['train']):,} rows kept.")


def _advance(search: Search, recipe: Recipe) -> None:
    steps, pause = 1 + recipe.trials * recipe.generations, 0.1 if sys.stderr.isatty() else 30
    with tqdm(desc="search", total=steps, unit="generation", mininterval=pause, maxinterval=30, miniters=1) as bar:
        for computed in search.run():
            if computed:
                bar.update()
            else:  # recalled generations take no time, and would spoil the estimate
                bar.total -= 1


def _conclude(
    folder: RunFolder,
    recipe: Recipe,
    labels: splits.Splits,
    prepared: Prepared,
    evaluated: np.ndarray,
    front: Front,
    jobs: int,
    say: Say,
) -> Outcome:
    if failed := int((evaluated["converged"] == 0).sum()):
        say(f"{failed:,} of {len(evaluated):,} SVMs did not converge and are kept out of the front.")
    front = assembly.judge(front, prepared, jobs)
    folder.save_results(evaluated, front)
    member = choice.best(choice.within(front.table, {}, folder.path))
    if recipe.vectors:
        say(f"Refitting member {member['id']} on {len(prepared.rows['train']):,} rows.")
    card = export.describe(folder, labels, prepared, member, recipe.vectors)
    settings = front.settings[member["id"]]
    model = assembly.assemble(settings, prepared, card, vectors=recipe.vectors, false_alarms=recipe.false_alarms)
    write_report(folder, prepared, evaluated, front, member, model)
    save_model(folder.model, model)
    return Outcome(front, member, model)
