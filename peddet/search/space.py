"""What NSGA-II must know of a search space: its genomes, and how they cross and mutate. Named ranges are one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from pymoo.core.problem import Problem
from pymoo.core.repair import Repair
from pymoo.operators.crossover.sbx import SBX
from pymoo.operators.mutation.pm import PM
from scipy.stats import qmc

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


Values = dict[str, float]

_ETA = 5  # wider steps than the papers', or a whole number with few values would hardly ever change


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    integer: bool = False
    logarithmic: bool = False  # doubling is the same step anywhere in the range

    def value(self, gene: float) -> float:
        """The value for a gene from 0 to 1."""
        low, high = self._ends
        value = low * (high / low) ** gene if self.logarithmic else low + (high - low) * gene
        # Ten digits undo the rounding of `gene`, so that a starting value comes back exactly.
        value = round(value) if self.integer else float(f"{value:.10g}")
        return min(max(value, self.low), self.high)

    def gene(self, value: float) -> float:
        low, high = self._ends
        if low == high:
            return 0.0
        share = np.log(value / low) / np.log(high / low) if self.logarithmic else (value - low) / (high - low)
        return float(np.clip(share, 0, 1))

    @property
    def _ends(self) -> tuple[float, float]:
        margin = 0.5 if self.integer else 0  # so that rounding reaches the ends as often as their neighbours
        return self.low - margin, self.high + margin


@dataclass(frozen=True, eq=False)
class Ranges(Space[Values]):
    """Its grid is the `starts`, filled up to a population by a Latin hypercube."""

    ranges: Mapping[str, Range]
    starts: Sequence[Mapping[str, float]] = ()
    seed: int = 0

    @property
    def bounds(self) -> np.ndarray:
        return np.tile([0.0, 1.0], (len(self.ranges), 1))

    @property
    def columns(self) -> np.dtype:
        own = [(name, np.int64 if span.integer else np.float64) for name, span in self.ranges.items()]
        return np.dtype([*measurements.PLACE.descr, *own])

    def grid(self, at_least: int) -> np.ndarray:
        spread = qmc.LatinHypercube(len(self.ranges), seed=self.seed).random(max(at_least - len(self.starts), 0))
        genomes = self.rounded(np.vstack([*map(self.encode, self.starts), spread]))
        firsts = np.unique(genomes, axis=0, return_index=True)[1]
        return genomes[np.sort(firsts)]

    def operators(self) -> dict[str, Any]:
        rates = np.full(len(self.ranges), 1 / len(self.ranges))
        return {"crossover": Crossover(), "mutation": Mutation(rates, eta=_ETA), "repair": _Rounding(self)}

    def decode(self, genes: np.ndarray) -> Values:
        return {name: span.value(gene) for (name, span), gene in zip(self.ranges.items(), genes.tolist(), strict=True)}

    def encode(self, values: Mapping[str, float]) -> np.ndarray:
        return np.array([span.gene(values[name]) for name, span in self.ranges.items()])

    def describe(self, settings: Values) -> measurements.Measured:
        return settings

    def rounded(self, genomes: np.ndarray) -> np.ndarray:
        """Genomes that are equal wherever their values are, so that duplicates can be dropped."""
        return np.array([self.encode(self.decode(genes)) for genes in genomes])


class _Rounding(Repair):
    def __init__(self, space: Ranges) -> None:
        super().__init__()
        self._space = space

    def _do(self, problem: Problem, genomes: np.ndarray, **options: Any) -> np.ndarray:
        return self._space.rounded(genomes)
