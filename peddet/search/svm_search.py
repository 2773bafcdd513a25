"""A recipe's search for SVMs, set up and carried through into a run folder."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial

import numpy as np

from peddet.errors import PeddetError, say
from peddet.search import fitness, nsga2, objectives
from peddet.search.encoding import Encoding, InformedEncoding, RealCoded, RelevanceDiagonal, kernel_genes
from peddet.search.fitness import Hyperparameters, Problem
from peddet.search.front import Front
from peddet.search.nsga2 import Budget, Evaluator, Objectives, Search
from peddet.search.recipe import SearchRecipe
from peddet.search.run_folder import Checkpoints, RunFolder
from peddet.search.space import Space

EvaluatorFactory = Callable[[Problem], AbstractContextManager[Evaluator[Hyperparameters]]]


@contextmanager
def evaluators(jobs: int, scheduler: str | None) -> Iterator[EvaluatorFactory]:
    """Local threads, or a Dask cluster. One that does not answer fails here, before any long work."""
    if not scheduler:
        yield lambda problem: nullcontext(partial(fitness.evaluate_locally, problem, jobs))
        return
    from peddet.search import cluster

    with cluster.connect(scheduler) as client:
        yield partial(cluster.cluster_evaluator, client)


def make_search(
    problem: Problem, recipe: SearchRecipe, evaluator: Evaluator[Hyperparameters], checkpoints: Checkpoints
) -> Search[Hyperparameters]:
    """Fitness comes from `val`. The front is kept on `test`, which steers nothing."""
    fitness, front = (objectives.columns(problem.objectives, split) for split in ("val", "test"))
    goals = Objectives(fitness, front, feasible="converged")
    budget = Budget(recipe.population, recipe.generations, recipe.trials)
    return Search(_encoding(problem, recipe), goals, budget, recipe.seed, evaluator, checkpoints)


def front_of(search: Search[Hyperparameters]) -> Front:
    table = search.front
    return Front(table, search.settings_of(table))


def search_into(
    folder: RunFolder, problem: Problem, recipe: SearchRecipe, evaluator_for: EvaluatorFactory
) -> tuple[np.ndarray, Front]:
    """Run or resume the folder's search. Returns every evaluation, and the front."""
    with evaluator_for(problem) as evaluator:
        search = make_search(problem, recipe, evaluator, Checkpoints(folder.state))
        try:
            nsga2.advance(search)
        finally:  # whatever stopped it, the front so far stays usable
            front = front_of(search)
            if len(front.table):
                front.save(folder, search.table)
    if not len(front.table):
        raise PeddetError(folder.path, "no SVM converged", "check the labels for contradictions")
    if failed := int((search.table["converged"] == 0).sum()):
        say(f"{failed:,} of {len(search.table):,} SVMs did not converge and are kept out of the front.")
    return search.table, front


def _encoding(problem: Problem, recipe: SearchRecipe) -> Space[Hyperparameters]:
    train = problem.train
    kernel = kernel_genes(recipe.kernel, train, recipe.shared_genes)
    if recipe.real_coded:
        return RealCoded(train, kernel, problem.fusion)
    # Two costs trade one kind of error for the other, which is of no use unless the kinds are told apart.
    one_cost = not (problem.scorers or {"fpr", "fnr"} & set(problem.objectives))
    encoding = Encoding(train, kernel, problem.fusion, one_cost, recipe.masked)
    # Scales that are learned from the training rows need other rows to judge them.
    if recipe.informed and (problem.folds or objectives.needs_held_out_rows(problem.objectives)):
        return _informed(problem, encoding, diagonal=recipe.kernel == "diagonal")
    return encoding


def _informed(problem: Problem, encoding: Encoding, diagonal: bool) -> InformedEncoding:
    folds = []
    if diagonal:
        own_factors = not problem.folds
        encoding = replace(encoding, kernel=RelevanceDiagonal(problem.train, own_factors))
        folds = [replace(encoding, kernel=RelevanceDiagonal(kept, own_factors)) for kept, _ in problem.fold_rows]
    cost_ratio = problem.train.imbalance
    if problem.miss_weight is not None:
        cost_ratio *= problem.miss_weight / (1 - problem.miss_weight)
    return InformedEncoding(
        encoding,
        offset=diagonal and not encoding.one_cost,
        cost_ratio=cost_ratio,
        compact_grid=problem.miss_weight is not None,
        folds=folds,
    )
