"""What NSGA-II must know of the things that it searches: their genomes, and how those cross and mutate."""

from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

import numpy as np
from pymoo.core.problem import Problem
from pymoo.operators.crossover.sbx import SBX
from pymoo.operators.mutation.pm import PM

from peddet.search import measurements

Settings = TypeVar("Settings")

CROSSOVER_PROBABILITY = 0.9
ETA = 20  # the distribution index of both crossover and mutation


class Space(ABC, Generic[Settings]):
    """Genomes, and the settings that they stand for."""

    @property
    @abstractmethod
    def bounds(self) -> np.ndarray:
        """(genes, 2)"""

    @property
    def columns(self) -> np.dtype:
        """The first columns of the search's table, with their types."""
        return measurements.PLACE

    @abstractmethod
    def grid(self, at_least: int) -> np.ndarray:
        """The genomes that are measured first, from which every trial starts."""

    def draws(self, generation: int, count: int, rng: np.random.Generator) -> np.ndarray | None:
        """Random genomes for an early generation, or None to breed it from the population."""
        return None

    @abstractmethod
    def operators(self) -> dict[str, Any]:
        """The `crossover`, the `mutation` and perhaps the `repair` of pymoo's NSGA2."""

    @abstractmethod
    def decode(self, genes: np.ndarray) -> Settings: ...

    @abstractmethod
    def describe(self, settings: Settings) -> measurements.Measured:
        """The settings as columns of the search's table."""


class Crossover(SBX):
    """Simulated binary crossover of the reals, and uniform crossover of the bits."""

    def __init__(self, bits: int = 0) -> None:
        super().__init__(prob=CROSSOVER_PROBABILITY, eta=ETA)
        self._bits = bits

    def _do(self, problem: Problem, parents: np.ndarray, *args: Any, **options: Any) -> np.ndarray:
        children = super()._do(problem, parents, *args, **options)
        if self._bits:
            bits = parents[..., -self._bits :]
            stays = options["random_state"].random(bits[0].shape) < 0.5
            children[..., -self._bits :] = np.where(stays, bits, bits[::-1])
        return children


class Mutation(PM):
    """Polynomial mutation of the reals and flips of the bits, in every individual, with a rate for each gene."""

    def __init__(self, rates: np.ndarray, bits: int = 0, eta: float = ETA) -> None:
        super().__init__(prob=1.0, prob_var=1.0, eta=eta)
        self._rates = rates
        self._bits = bits

    def _do(self, problem: Problem, genes: np.ndarray, *args: Any, **options: Any) -> np.ndarray:
        rng = options["random_state"]
        first_bit = genes.shape[1] - self._bits
        changed = super()._do(problem, genes, *args, **options)
        changed[:, first_bit:] = 1 - genes[:, first_bit:]
        mutated = np.where(rng.random(genes.shape) < self._rates, changed, genes)
        if self._bits:  # an SVM needs a feature
            bare = np.flatnonzero(~mutated[:, first_bit:].any(axis=1))
            mutated[bare, first_bit + rng.integers(self._bits, size=len(bare))] = 1
        return mutated
