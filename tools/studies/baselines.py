"""Random search, which the studies hold NSGA-II against, and the measure by which they do."""

from collections.abc import Callable
from threading import Event

import numpy as np

from peddet.search import fitness, front, measurements
from peddet.search.encoding import SVM_COLUMNS, Diagonal, Encoding
from peddet.search.fitness import Hyperparameters, Problem, Rows
from peddet.search.recipe import SearchRecipe

SettingsOf = Callable[[np.ndarray], dict[int, Hyperparameters]]


def random_search(problem: Problem, recipe: SearchRecipe, jobs: int) -> tuple[np.ndarray, SettingsOf]:
    """As many independent draws as one trial has children. Returns their table, and a look-up of their settings.

    Uniform scales would average out to nearly one kernel, so each draw takes a common scale and a spread.
    """
    rng = np.random.default_rng(recipe.seed)
    encoding = Encoding(problem.train, Diagonal(problem.train.features.shape[1]))
    low, high = encoding.bounds.T
    drawn: list[Hyperparameters] = []
    for _ in range(recipe.generations):
        genes = rng.uniform(low, high, (recipe.population, len(low)))
        genes[:, 2:] = genes[:, 2:3] + rng.uniform(0, 1.5, (len(genes), 1)) * rng.standard_normal(genes[:, 2:].shape)
        drawn += [encoding.decode(individual) for individual in genes.clip(low, high)]
    measured = fitness.evaluate_locally(problem, jobs, drawn)
    rows = [{"id": number, "trial": 1, "generation": 1, **figures} for number, figures in enumerate(measured)]
    return measurements.table_of(rows, SVM_COLUMNS), lambda table: {k: drawn[k] for k in table["id"].tolist()}


def hypervolumes(
    problem: Problem, extern: Rows, evaluated: np.ndarray, settings_of: SettingsOf, jobs: int
) -> list[float]:
    """Of the archive that `test` chose, on val, test and extern."""
    archive = front.front_of(evaluated, "test")

    def on_extern(member: Hyperparameters, abandon: Event) -> measurements.Measured:
        return member.error_rates(member.fit(problem.train, abandon).svm, extern, "extern")

    members = list(settings_of(archive).values())
    archive = measurements.with_columns(archive, list(fitness.map_fits(on_extern, members, jobs)))
    return [front.hypervolume(archive, split, len(problem.train)) for split in ("val", "test", "extern")]
