"""NSGA-II against random search on synthetic tables: python tools/studies/useless_features_study.py

Each table has 4 useful features in 16, and both searches fit as many SVMs. The hypervolume is that of the archive
that `test` keeps, on rows that were not used for selection.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from baselines import hypervolumes, random_search

from peddet.cli.console import table
from peddet.compute import threads
from peddet.search import fitness, nsga2
from peddet.search.fitness import Problem, Rows
from peddet.search.recipe import SearchRecipe
from peddet.search.run_folder import Checkpoints
from peddet.search.svm_search import make_search

SEEDS, FEATURES = 5, 16
ROWS = (500, 500, 500, 4000)  # of train, val, test and extern

# The value whose sign is the class, before noise.
TABLES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": lambda x: x[:, :4].sum(axis=1),
    "curved": lambda x: x[:, 0] * x[:, 1] + x[:, 2] ** 2 + x[:, 3] - 1,
    "a ball": lambda x: (x[:, :4] ** 2).sum(axis=1) - 3.4,
}


def drawn(name: str, count: int, rng: np.random.Generator) -> Rows:
    features = rng.normal(size=(count, FEATURES))
    return Rows.of(features, np.where(TABLES[name](features) + rng.normal(0, 0.5, count) > 0, 1, -1))


def both_hypervolumes(name: str, seed: int) -> tuple[float, float]:
    """NSGA-II's, and then random search's."""
    rng = np.random.default_rng(seed)
    train, val, test, extern = (drawn(name, count, rng) for count in ROWS)
    recipe = SearchRecipe(seed=seed, population=24, generations=25)
    problem = Problem(train, val, test, recipe.goals, miss_weight=0.5)
    search = make_search(problem, recipe, partial(fitness.evaluate_locally, problem, 1), Checkpoints())
    nsga2.advance(search, progress=False)
    as_many = replace(recipe, generations=math.ceil(len(search.table) / recipe.population))
    searched = hypervolumes(problem, extern, search.table, search.settings_of, jobs=1)
    at_random = hypervolumes(problem, extern, *random_search(problem, as_many, jobs=1), jobs=1)
    return searched[-1], at_random[-1]


def main() -> None:
    rows = [["hypervolume on extern", "NSGA-II", "random search", "mean ratio", "least ratio"]]
    for name in TABLES:
        searched, at_random = np.transpose([both_hypervolumes(name, seed) for seed in range(SEEDS)])
        ratios = searched / at_random
        rows.append([name, *(f"{x:.3f}" for x in (searched.mean(), at_random.mean(), ratios.mean(), ratios.min()))])
    print(table(rows))


if __name__ == "__main__":
    with threads.limited():
        main()
