"""A search space of named numbers, each with a range."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pymoo.core.problem import Problem
from pymoo.core.repair import Repair
from scipy.stats import qmc

from peddet.search import measurements
from peddet.search.space import Crossover, Mutation, Space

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
