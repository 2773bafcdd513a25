"""`peddet select`: models from a run folder, without the data that the run was made from."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from peddet.compute.threads import limited
from peddet.detection.model import Model
from peddet.detection.storage import load_model, save_model
from peddet.errors import warn
from peddet.evaluation.curve import Protocol
from peddet.runs import tune
from peddet.runs.planning import refuse_for
from peddet.search.front import Front, beyond_limits, only_member, within
from peddet.search.run_folder import RunFolder
from peddet.tables import members
from peddet.tables.model import TableModel
from peddet.tables.splitting import PreparedTable
from peddet.training import assembly, splits
from peddet.training.preparation import Prepared
from peddet.training.recipe import TABLE, Recipe

LIMITS = {**members.LIMITS, "max_fppi": "fppi"}


def select(run: Path, output: Path, options: Mapping[str, Any], jobs: int) -> Model | TableModel:
    """Write a model from any kind of run. `options` holds each of the command's by name, with None if not given."""

    def refuse(subject: str, *names: str) -> None:
        refuse_for(subject, {name: options[name] for name in names})

    folder = RunFolder(run)
    if folder.command == tune.COMMAND:
        refuse("a run of tune", *LIMITS, "false_alarms", "vectors", "choose")
        return tune.select(folder, output, max_ms=options["max_ms"], member_id=options["id"])
    refuse("a run of optimize", "max_ms")
    limits = {column: options[name] for name, column in LIMITS.items() if options[name] is not None}
    selection = {"limits": limits, "member_id": options["id"], "rule": options["choose"], "jobs": jobs}
    if folder.read_settings(Recipe).pipeline == TABLE:
        refuse("a table", "max_fppi", "vectors", "false_alarms")
        return table_model(folder, output, **selection)
    refuse("a detector", "max_features")
    return detector(run, output, vectors=options["vectors"], false_alarms=options["false_alarms"], **selection)


def detector(
    run: Path,
    output: Path,
    *,
    limits: Mapping[str, float],
    member_id: int | None = None,
    rule: str | None = None,
    vectors: int | None = None,
    false_alarms: float | None = None,
    jobs: int = 1,
) -> Model:
    """Write the best member that keeps to `limits`, which are upper bounds on columns of the front.

    If the run is guarded and nothing asks for another member, write the run's own model.
    """
    folder = RunFolder(run)
    recipe = folder.read_settings(Recipe)
    assembly.check_rule(recipe, rule or recipe.choose)
    folder.protect_from(output)
    with folder.advising(), limited():
        front = _front(folder, member_id)
        labels = splits.load(folder.splits, Protocol().min_height)
        prepared = Prepared.load(folder.candidates, labels)
        if "fppi" not in (front.table.dtype.names or ()):  # the run was stopped before it judged them
            front = assembly.judge(front, prepared, jobs)
        as_the_run = rule in (None, recipe.choose) and vectors in (None, recipe.vectors)
        if recipe.guarded and as_the_run and not limits and member_id is None:
            if folder.finished:
                model = load_model(folder.model)
            else:
                model = assembly.own_choice(folder, recipe, labels, prepared, front).model
            if false_alarms is not None:
                model = assembly.with_held_out_threshold(model, prepared, false_alarms)
        else:
            allowed, rule = within(front.table, limits, run), rule or recipe.choose
            member = assembly.choose(allowed, rule, recipe, prepared)
            model = assembly.build(folder, labels, prepared, front, member, vectors, false_alarms)
            chosen_by = assembly.rule_in_words(rule, recipe, len(allowed), limited=bool(limits))
            model = assembly.noting(model, chosen_by=chosen_by if member_id is None else "It was named by its id.")
            if recipe.guarded:
                warn(run, f"member {member['id']} was not judged against {recipe.start}, and may be worse than it")
    save_model(output, model)
    return model


def table_model(
    folder: RunFolder, output: Path, *, limits: Mapping[str, float], member_id: int | None, rule: str | None, jobs: int
) -> TableModel:
    recipe = folder.read_settings(Recipe)
    folder.protect_from(output)
    with folder.advising(), limited():
        front = _front(folder, member_id)
        prepared = PreparedTable.load(folder.candidates)
        problem = prepared.problem(recipe)
        if "extern_error" not in (front.table.dtype.names or ()):  # the run was stopped before it judged them
            front = members.judge(front, problem, prepared.rows["extern"], jobs)
        front = replace(front, table=within(front.table, {}, folder.path))
        by_option = {name: limits[column] for name, column in members.LIMITS.items() if column in limits}
        try:
            _, model = members.assemble(
                prepared, problem, front, recipe, members.Selection(rule or recipe.choose, by_option)
            )
        except members.LimitsNotMet:
            raise beyond_limits(front.table, limits, folder.path) from None
    model.save(output)
    members.warn_of_few_rows(prepared, folder)
    return model


def _front(folder: RunFolder, member_id: int | None) -> Front:
    """The whole front, or the one member that was named."""
    front = Front.load(folder)
    return front if member_id is None else Front(only_member(front.table, member_id, folder.path), front.settings)
