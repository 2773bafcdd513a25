"""A run on a two-class table, which ends in an SVM."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from peddet import atomic
from peddet.compute.threads import limited
from peddet.errors import PeddetError, warn
from peddet.holdout import SHARES
from peddet.report import table_page
from peddet.runs.finished import Finished, Say
from peddet.search import choice, kernel_genes, objectives, svm_search
from peddet.search.run_folder import RunFolder
from peddet.tables import members
from peddet.tables.files import delimited, two_class
from peddet.tables.splitting import PreparedTable
from peddet.training.recipe import Recipe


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
