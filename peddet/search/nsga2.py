"""NSGA-II from a grid, with an external archive, as in section 5.3 of Suttorp and Igel."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic

import moocore
import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.population import Population as Individuals
from pymoo.core.problem import Problem
from pymoo.core.termination import NoTermination
from tqdm import tqdm

from peddet.search.measurements import GRID_TRIAL, Measured, joined, non_dominated, points, table_of
from peddet.search.run_folder import Checkpoint, Checkpoints, Parents
from peddet.search.space import Settings, Space

# An evaluator that runs out of time may measure only the first few individuals.
Evaluator = Callable[[Sequence[Settings]], Sequence[Measured]]


@dataclass(frozen=True)
class Objectives:
    """The columns that a search minimises. They must be finite in every row."""

    fitness: Sequence[str]  # these steer the search
    front: Sequence[str]  # the front is kept on these, which may be measured on other data
    feasible: str | None = None  # where this column is 0, a row loses to all others and stays out of the front

    def allowed(self, table: np.ndarray) -> np.ndarray:
        """Which rows are feasible."""
        if self.feasible is None:
            return np.ones(len(table), bool)
        return np.asarray(table[self.feasible] > 0)

    def front_of(self, table: np.ndarray) -> np.ndarray:
        if not len(table):
            return table
        return non_dominated(table[self.allowed(table)], self.front)


@dataclass(frozen=True)
class Budget:
    population: int
    generations: int
    trials: int = 1

    @property
    def steps(self) -> int:
        return 1 + self.trials * self.generations


class Population:
    """One trial's population, which pymoo's NSGA-II breeds and thins out."""

    def __init__(
        self, space: Space, objectives: Objectives, size: int, genomes: np.ndarray, rows: np.ndarray, seed: int
    ) -> None:
        """Start from measured individuals, of which `rows` are the table."""
        lower, upper = space.bounds.T
        problem = Problem(n_var=len(lower), n_obj=len(objectives.fitness), n_ieq_constr=1, xl=lower, xu=upper)
        self._objectives = objectives
        self._algorithm = NSGA2(pop_size=size, sampling=genomes, **space.operators())
        self._algorithm.setup(problem, seed=seed, termination=NoTermination())
        self.admit(genomes, rows)

    @classmethod
    def restored(
        cls,
        space: Space,
        objectives: Objectives,
        size: int,
        parents: Parents,
        genomes: Mapping[int, np.ndarray],
        table: np.ndarray,
    ) -> "Population":
        """The population of which `parents` was taken. The table and the genomes include all its individuals."""
        by_id = np.argsort(table["id"])
        rows = table[by_id[np.searchsorted(table["id"], parents.ids, sorter=by_id)]]
        own = np.array([genomes[number] for number in parents.ids.tolist()])
        population = cls(space, objectives, size, own, rows, seed=0)
        # Order, rank and crowding were settled among individuals that are gone, so they cannot be worked out again.
        algorithm = population._algorithm
        algorithm.pop = population._individuals(own, rows).set("rank", parents.rank, "crowding", parents.crowding)
        algorithm.random_state.bit_generator.state = parents.random_state
        return population

    @property
    def parents(self) -> Parents:
        ids, rank, crowding = self._algorithm.pop.get("id", "rank", "crowding")
        state = self._algorithm.random_state.bit_generator.state
        # Infeasible individuals have neither rank nor crowding, and get NaN.
        return Parents(ids, rank.astype(np.float64), crowding.astype(np.float64), state)

    @property
    def random(self) -> np.random.Generator:
        return self._algorithm.random_state

    def children(self) -> np.ndarray | None:
        """Genomes that differ from the parents', or None if a small space has no more."""
        children = self._algorithm.ask()
        return None if children is None else children.get("X")

    def admit(self, genomes: np.ndarray, rows: np.ndarray) -> None:
        """Let measured individuals compete with the parents for their places."""
        self._algorithm.tell(infills=self._individuals(genomes, rows))

    def _individuals(self, genomes: np.ndarray, rows: np.ndarray) -> Individuals:
        violation = np.where(self._objectives.allowed(rows), 0.0, 1.0)[:, None]
        fitness = points(rows, self._objectives.fitness)
        return Individuals.new(X=genomes, F=fitness, G=violation, id=rows["id"])


def first_population(grid: np.ndarray, size: int, rng: np.random.Generator, objectives: Objectives) -> np.ndarray:
    """Indices drawn at random from the grid's non-dominated points, then from the next best fronts."""
    allowed = objectives.allowed(grid)
    rank = np.full(len(grid), len(grid))
    rank[allowed] = moocore.pareto_rank(points(grid[allowed], objectives.fitness))
    return np.lexsort((rng.random(len(grid)), rank))[:size]


class Search(Generic[Settings]):
    """A search of any space. It goes on from where its checkpoints stand, also with a larger budget."""

    def __init__(
        self,
        space: Space[Settings],
        objectives: Objectives,
        budget: Budget,
        seed: int,
        evaluator: Evaluator[Settings],
        checkpoints: Checkpoints,
    ) -> None:
        self.space = space
        self.objectives = objectives
        self.budget = budget
        self._seed = seed
        self._evaluator = evaluator
        self._checkpoints = checkpoints
        self._tables: dict[int, np.ndarray] = {}  # by trial
        self._genomes: dict[int, np.ndarray] = {}  # by id
        self._next_id = 0

    @property
    def table(self) -> np.ndarray:
        """Every individual so far."""
        tables = [self._tables[trial] for trial in sorted(self._tables)]
        return joined([np.empty(0, self.space.columns), *tables])

    @property
    def front(self) -> np.ndarray:
        return self.objectives.front_of(self.table)

    def settings_of(self, rows: np.ndarray) -> dict[int, Settings]:
        """By id, for rows of the grid or of any trial's front."""
        return {number: self.space.decode(self._genomes[number]) for number in rows["id"].tolist()}

    def remaining(self) -> int:
        """About how many individuals are still to be measured."""
        stored = [self._checkpoints.load(trial) for trial in range(self.budget.trials + 1)]
        children = self.budget.population * self.budget.generations * self.budget.trials
        grid = len(self.space.grid(at_least=self.budget.population))
        return max(grid + children - sum(len(one.table) for one in stored if one), 0)

    def run(self) -> Iterator[bool]:
        """Yields after the grid and after each generation: True if it was computed, False if it was stored."""
        if self._restore(GRID_TRIAL):
            yield False
        else:
            rows = self._measure(self.space.grid(at_least=self.budget.population), GRID_TRIAL, 0)
            self._checkpoints.save(GRID_TRIAL, Checkpoint(rows, self._genomes_of(rows["id"])))
            yield True
        trials = range(1, self.budget.trials + 1)
        for trial in trials:
            self._restore(trial)
        for trial in trials:
            yield from self._run_trial(trial)

    def _restore(self, trial: int) -> bool:
        """Whether the trial had a checkpoint."""
        stored = self._checkpoints.load(trial)
        if stored:
            self._next_id = max(self._next_id, int(stored.table["id"].max()) + 1)
            self._tables[trial] = stored.table
            self._genomes |= stored.genomes
        return stored is not None

    def _run_trial(self, trial: int) -> Iterator[bool]:
        grid = self._tables[GRID_TRIAL]
        so_far = joined([grid, self._tables.get(trial, grid[:0])])
        population = self._population(trial, so_far)
        archive = self.objectives.front_of(so_far)
        done = int(so_far["generation"].max())
        yield from [False] * done
        for generation in range(done + 1, self.budget.generations + 1):
            genomes = self.space.draws(generation, self.budget.population, population.random)
            if genomes is None:
                genomes = population.children()
            if genomes is None:
                return
            rows = self._measure(genomes, trial, generation)
            population.admit(genomes[: len(rows)], rows)
            archive = self.objectives.front_of(joined([archive, rows]))
            parents = population.parents
            kept = self._genomes_of(np.union1d(parents.ids, archive["id"]))
            self._checkpoints.save(trial, Checkpoint(self._tables[trial], kept, parents))
            yield True

    def _population(self, trial: int, so_far: np.ndarray) -> Population:
        size = self.budget.population
        stored = self._checkpoints.load(trial)
        if stored and stored.parents:
            return Population.restored(self.space, self.objectives, size, stored.parents, self._genomes, so_far)
        grid = self._tables[GRID_TRIAL]
        rng = np.random.default_rng([self._seed, trial])
        rows = grid[first_population(grid, size, rng, self.objectives)]
        genomes = np.array([self._genomes[number] for number in rows["id"].tolist()])
        return Population(self.space, self.objectives, size, genomes, rows, seed=int(rng.integers(2**32)))

    def _measure(self, genomes: np.ndarray, trial: int, generation: int) -> np.ndarray:
        """Add a generation to the table, and return its rows."""
        settings = [self.space.decode(genes) for genes in genomes]
        places = [{"id": self._next_id + k, "trial": trial, "generation": generation} for k in range(len(genomes))]
        parts = zip(places, map(self.space.describe, settings), self._evaluator(settings), strict=False)
        rows = table_of([place | own | measured for place, own, measured in parts], self.space.columns)
        self._next_id += len(rows)
        self._genomes |= dict(zip(rows["id"].tolist(), genomes, strict=False))
        self._tables[trial] = joined([self._tables.get(trial, rows[:0]), rows])
        return rows

    def _genomes_of(self, ids: np.ndarray) -> dict[int, np.ndarray]:
        return {number: self._genomes[number] for number in ids.tolist()}


def advance(search: Search, *, progress: bool = True, deadline: float | None = None) -> None:
    """Run to the end of the budget, or of the generation in which `time.monotonic()` passes the deadline."""
    pause = 0.1 if sys.stderr.isatty() else 30
    bar = tqdm(
        desc="search",
        total=search.budget.steps,
        unit="generation",
        mininterval=pause,
        maxinterval=30,
        miniters=1,
        disable=not progress,
    )
    with bar:
        for computed in search.run():
            if not computed:
                bar.total -= 1  # stored generations take no time, and would spoil the estimate
                continue
            bar.update()
            if deadline is not None and time.monotonic() > deadline:
                break
