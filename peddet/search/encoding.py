"""Genes, and the SVM that they stand for. The kernel's encodings are those of section 3.3 of Suttorp and Igel.

Genes are logarithms, and scales come out as multiples of the rows' natural scale.
"""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from peddet.search import measurements
from peddet.search.fitness import Hyperparameters, Rows, both_classes_first
from peddet.search.measurements import Measured
from peddet.search.space import Crossover, Mutation, Space

SCALE_BOUNDS = np.log([1 / 256, 16])
OWN_BOUNDS = np.log([1 / 16, 16])  # a feature's factor on top of the shared genes
TILT_BOUNDS = np.log([np.exp(-1.5), np.exp(1.5)])
COUPLING_BOUNDS = np.array([-1.0, 1.0])  # off the diagonal of a full matrix's logarithm
MAX_FULL_DIMENSION = 30  # 465 genes

_WIDEST_LOG = 12  # beyond it, float32 loses the other axes

RELEVANCE_STEPS = 4
RELEVANCE_ROWS = 4000
RELEVANCE_GAMMA = 0.5  # times the natural scale
RELEVANCE_COST = 1.0
RELEVANCE_FLOOR = 0.02  # of the mean scale, so that a feature that one step overlooks can come back


class KernelGenes(ABC):
    bounds: np.ndarray  # (genes, 2)
    isotropic: np.ndarray  # (genes,) the genes of the same scale s on every axis are log(s) times this
    shared = 0  # how many of the first genes move all scales at once
    grid_depths: tuple[float, ...] = (0.0,)  # how far a grid trusts the features' relevance

    def genes(self, gamma: float, depth: float) -> np.ndarray:
        """For a common scale, and a trust from 0 to 1 in the features' relevance where the kernel knows it."""
        return np.log(gamma) * self.isotropic

    @abstractmethod
    def decode(self, genes: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """The scales, and their axes unless those are the features'."""


class Isotropic(KernelGenes):
    def __init__(self, size: int) -> None:
        self._size = size
        self.bounds = np.array([SCALE_BOUNDS])
        self.isotropic = np.ones(1)

    def decode(self, genes: np.ndarray) -> tuple[np.ndarray, None]:
        return np.full(self._size, np.exp(genes[0])), None


class Diagonal(KernelGenes):
    def __init__(self, size: int) -> None:
        self.bounds = np.array([SCALE_BOUNDS] * size)
        self.isotropic = np.ones(size)

    def decode(self, genes: np.ndarray) -> tuple[np.ndarray, None]:
        return np.exp(genes), None


class SharedDiagonal(KernelGenes):
    """Mutating many scales one at a time is slow, so three genes come first that move them all.

    They are a common factor, and tilts towards the features that separate the classes and those that vary.
    """

    shared = 3

    def __init__(self, train: Rows) -> None:
        size = train.features.shape[1]
        self.bounds = np.array([SCALE_BOUNDS, TILT_BOUNDS, TILT_BOUNDS, *[OWN_BOUNDS] * size])
        self.isotropic = np.eye(1, len(self.bounds))[0]
        traits = (train.separation, train.features.astype(np.float64).std(axis=0))
        logs = np.log([trait + 0.2 * trait.mean() + 1e-12 for trait in traits])
        # Standardised features differ in spread only by rounding, which must not become a tilt.
        self._tilts = (logs - logs.mean(axis=1, keepdims=True)) / (logs.std(axis=1, keepdims=True) + 1e-9)
        self._tilts[logs.std(axis=1) < 1e-3] = 0

    def decode(self, genes: np.ndarray) -> tuple[np.ndarray, None]:
        return np.exp((genes[0] + genes[1:3] @ self._tilts + genes[3:]).clip(*SCALE_BOUNDS)), None


class RelevanceDiagonal(KernelGenes):
    """A common scale, a place on the path from equal scales to learned ones, and perhaps a factor for each feature.

    Few held-out rows can judge two genes, but would pick among a factor for each feature by luck.
    """

    shared = 2
    grid_depths = (0.0, 0.25, 1.0)

    def __init__(self, train: Rows, own_factors: bool) -> None:
        own = [OWN_BOUNDS] * train.features.shape[1] if own_factors else []
        self.bounds = np.array([SCALE_BOUNDS, (0, 1), *own])
        self.isotropic = np.eye(1, len(self.bounds))[0]
        self._path = relevance_path(train)
        variances = train.features.var(axis=0, dtype=np.float64) + 1e-12
        self._variance_shares = variances / variances.sum()

    def genes(self, gamma: float, depth: float) -> np.ndarray:
        return np.r_[np.log(gamma), depth, np.zeros(len(self.bounds) - self.shared)]

    def decode(self, genes: np.ndarray) -> tuple[np.ndarray, None]:
        steps = np.arange(len(self._path))
        logs = (1 - abs(steps - genes[1] * steps[-1])).clip(0) @ self._path  # between the two nearest steps
        if len(genes) > self.shared:
            logs += genes[self.shared :]
        # The mean distance between rows stays the same, so the first gene alone decides the kernel's reach.
        relative = np.exp(logs)
        return np.exp(genes[0]) * relative / (relative @ self._variance_shares), None


class Full(KernelGenes):
    """The exponential of a symmetric matrix, which is positive definite whatever the genes."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._places = np.tril_indices(size)
        self.isotropic = np.eye(size)[self._places]
        self.bounds = np.where(self.isotropic[:, None], SCALE_BOUNDS, COUPLING_BOUNDS)

    def decode(self, genes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lower = np.zeros((self._size, self._size))
        lower[self._places] = genes
        logs, axes = np.linalg.eigh(lower, UPLO="L")
        return np.exp(logs.clip(-_WIDEST_LOG, _WIDEST_LOG)), axes


def kernel_genes(kernel: str, train: Rows, shared: bool) -> KernelGenes:
    size = train.features.shape[1]
    check_kernel(kernel, size)
    if kernel == "diagonal":
        return SharedDiagonal(train) if shared else Diagonal(size)
    return Full(size) if kernel == "full" else Isotropic(size)


def check_kernel(kernel: str, size: int) -> None:
    if kernel not in ("isotropic", "diagonal", "full"):
        raise ValueError(f"kernel must be isotropic, diagonal or full, got {kernel!r}")
    if kernel == "full" and size > MAX_FULL_DIMENSION:
        raise ValueError(f"a full kernel is limited to {MAX_FULL_DIMENSION} features, and there are {size}")


def relevance_path(rows: Rows) -> np.ndarray:
    """(steps + 1, features) logarithms of scales, from equal ones to those that trust the rows most.

    Each step fits an SVM, and makes each feature's scale proportional to the decision's mean squared slope along
    it (the diagonal of a recursive feature machine). Unlike a difference of class means, this also sees features
    that matter only together.
    """
    if len(rows) > RELEVANCE_ROWS:
        rows = rows[both_classes_first(rows.labels, np.random.default_rng(0))[:RELEVANCE_ROWS]]
    tilt = np.sqrt(rows.imbalance)
    variances = rows.features.var(axis=0, dtype=np.float64) + 1e-12
    path = [np.ones(len(variances))]
    for _ in range(RELEVANCE_STEPS):
        scales = (RELEVANCE_GAMMA * path[-1] / (path[-1] @ variances)).astype(np.float32)
        svm = Hyperparameters(RELEVANCE_COST * tilt, RELEVANCE_COST / tilt, scales).fit(rows).svm
        squares = np.mean(svm.slopes(rows.features).astype(np.float64) ** 2, axis=0)
        path.append(squares / squares.mean() + RELEVANCE_FLOOR if squares.any() else path[-1])
    return np.log(path)


COST_BOUNDS = (0.1, 1000)
FUSION_BOUNDS = (0.25, 8)
CHATELAIN_BOUNDS = ((0.01, 5000), (0.01, 500), (1e-6, 1))  # C+, C- and gamma: table 1, kept off zero
GRID_COSTS = 4.0 ** np.arange(-1, 5)
SHARED_MUTATION_RATE = 0.3
OWN_MUTATION_RATE = 0.1
SVM_COLUMNS = np.dtype(
    [
        *measurements.PLACE.descr,
        *((name, np.float64) for name in ("c_pos", "c_neg", "gamma")),
        ("n_sv", np.int64),
        *((name, np.float64) for name in ("seconds", "val_fpr", "val_fnr", "test_fpr", "test_fnr", "fusion")),
        ("converged", np.int8),
    ]
)

MAX_OFFSET = 2.0  # the margin lies at 1
DRAWN_GENERATIONS = 3
COMPACT_COSTS = (0.5, 2, 8, 32)
COMPACT_GAMMAS = (1 / 64, 1)  # the least and the greatest, as multiples of the natural scale
LIKELIEST = (1, 0.5)  # cost and gamma
DRAWN_GAMMAS = (1 / 200, 4)
DRAWN_COST_TIMES_GAMMA = (0.1, 30)  # a wide kernel needs a high cost to fit as closely


@dataclass(frozen=True, eq=False)
class Encoding(Space[Hyperparameters]):
    """The logarithms of C+ and C- and of a fusion weight, then the kernel's genes, then a bit for each feature."""

    train: Rows
    kernel: KernelGenes
    fusion: float = 0.0  # the weight on the grid; 0 leaves the gene out
    one_cost: bool = False  # C+ and C- are the same gene
    masked: bool = False  # without it there are no bits

    @property
    def bits(self) -> int:
        """How many genes, at the end, are 0 or 1."""
        return self.train.features.shape[1] if self.masked else 0

    @cached_property
    def bounds(self) -> np.ndarray:
        """(genes, 2)"""
        first = np.log([*[COST_BOUNDS] * self._costs, *([FUSION_BOUNDS] if self.fusion else [])])
        return np.vstack([first, self.kernel.bounds, np.tile([0, 1], (self.bits, 1))])

    @property
    def columns(self) -> np.dtype:
        return SVM_COLUMNS

    def describe(self, settings: Hyperparameters) -> Measured:
        return {"c_pos": settings.c_pos, "c_neg": settings.c_neg, "gamma": settings.gamma}

    def operators(self) -> dict[str, Any]:
        return {"crossover": Crossover(self.bits), "mutation": Mutation(self.mutation_rates, self.bits)}

    @property
    def mutation_rates(self) -> np.ndarray:
        reals = len(self.bounds) - self.bits
        rates = np.full(reals, 1 / reals)
        if self.kernel.shared:
            early = np.arange(reals) < self._kernel_start + self.kernel.shared
            rates = np.where(early, SHARED_MUTATION_RATE, OWN_MUTATION_RATE)
        return np.r_[rates, np.full(self.bits, 1 / max(self.bits, 2))]

    def grid(self, at_least: int) -> np.ndarray:
        """The genes of a grid over C+, C- and one gamma, with more gammas if five give too few points.

        With bits, C+ = C-, and the third axis is how many of the features that separate best are on.
        """
        if self.one_cost or self.masked:
            costs = [(cost,) * self._costs for cost in GRID_COSTS]
        else:
            costs = list(itertools.product(GRID_COSTS, repeat=2))
        masks = self.masks()
        gammas = np.geomspace(4.0**-3, 4, max(5, -(-at_least // (len(costs) * len(masks)))))
        fusion = [self.fusion] if self.fusion else []
        return np.array(
            [
                np.r_[np.log([*cost, *fusion]), np.log(gamma) * self.kernel.isotropic, mask]
                for cost, gamma, mask in itertools.product(costs, gammas, masks)
            ]
        )

    def decode(self, genes: np.ndarray) -> Hyperparameters:
        first, kernel, bits = np.split(genes, [self._kernel_start, len(genes) - self.bits])
        scales, axes = self.kernel.decode(kernel)
        scales = scales * self._natural_scale
        if self.masked:
            scales /= bits.mean()  # fewer features need a narrower kernel for the same reach
            if axes is None:
                scales = scales * bits
            else:
                axes = axes * bits[:, None]
        values = np.exp(first).tolist()
        return Hyperparameters(
            values[0],
            values[self._costs - 1],
            scales.astype(np.float32),
            values[-1] if self.fusion else 0.0,
            None if axes is None else axes.astype(np.float32),
        )

    @property
    def _costs(self) -> int:
        return 1 if self.one_cost else 2

    @property
    def _kernel_start(self) -> int:
        return self._costs + bool(self.fusion)

    @cached_property
    def _natural_scale(self) -> float:
        return self.train.natural_scale

    def masks(self) -> list[np.ndarray]:
        """Bits for more and more of the features that separate best."""
        if not self.masked:
            return [np.empty(0)]
        rank = np.argsort(np.argsort(-self.train.separation, kind="stable"))
        return [rank < count for count in np.unique(np.geomspace(1, self.bits, 6).round())]


@dataclass(frozen=True, eq=False)
class RealCoded(Encoding):
    """Chatelain et al.'s genes: C+, C- and gamma themselves, and not their logarithms."""

    @cached_property
    def bounds(self) -> np.ndarray:
        return np.array(CHATELAIN_BOUNDS)

    def grid(self, at_least: int) -> np.ndarray:
        values = np.exp(Encoding(self.train, self.kernel).grid(at_least))
        # Where the usual gammas reach past the range, they all move down into it.
        values[:, 2] *= np.clip(self._natural_scale, 100 * self.bounds[2, 0], self.bounds[2, 1] / 4)
        return values.clip(*self.bounds.T)

    def decode(self, genes: np.ndarray) -> Hyperparameters:
        c_pos, c_neg, gamma = genes.tolist()
        return Hyperparameters(c_pos, c_neg, np.full(self.train.features.shape[1], gamma, np.float32), self.fusion)


@dataclass(frozen=True, eq=False)
class InformedEncoding(Space[Hyperparameters]):
    """Uses what is known about SVMs, where the papers' encodings leave everything to evolution.

    Its genes are those of `base`, after a gene for an offset to the SVM's bias. Unequal costs move the operating
    point too, but turn most rows of the cheaper class into support vectors.
    """

    base: Encoding
    offset: bool  # without it, that gene is left out
    cost_ratio: float  # the C+ / C- that suits the weights of the two errors
    compact_grid: bool  # that one ratio with several depths of relevance, in place of every pair of costs
    folds: Sequence[Encoding] = ()  # the same genes, with each fold's own relevance

    @cached_property
    def bounds(self) -> np.ndarray:
        return np.vstack([np.tile([-MAX_OFFSET, MAX_OFFSET], (self._start, 1)), self.base.bounds])

    @property
    def columns(self) -> np.dtype:
        return self.base.columns

    def describe(self, settings: Hyperparameters) -> Measured:
        described = self.base.describe(settings)
        if self.offset:
            described["offset"] = settings.offset
        return described

    def operators(self) -> dict[str, Any]:
        rates = np.r_[np.full(self._start, SHARED_MUTATION_RATE), self.base.mutation_rates]
        return {"crossover": Crossover(self.base.bits), "mutation": Mutation(rates, self.base.bits)}

    def decode(self, genes: np.ndarray) -> Hyperparameters:
        own = genes[self._start :]
        return replace(
            self.base.decode(own),
            offset=float(genes[0]) if self.offset else 0.0,
            fold_scales=tuple(fold.decode(own).scales for fold in self.folds),
        )

    def grid(self, at_least: int) -> np.ndarray:
        if not self.compact_grid:
            genomes = self.base.grid(at_least)
            return np.hstack([np.zeros((len(genomes), self._start)), genomes])
        masks = self.base.masks()
        depths = (0.0,) if self.base.masked else self.base.kernel.grid_depths
        gammas = np.geomspace(*COMPACT_GAMMAS, max(4, -(-at_least // (len(COMPACT_COSTS) * len(depths) * len(masks)))))
        # The likeliest points come first, in case time runs out.
        points = sorted(
            itertools.product(COMPACT_COSTS, gammas), key=lambda point: np.hypot(*np.log(np.divide(point, LIKELIEST)))
        )
        return np.array(
            [
                self._genome(0.0, cost, self.cost_ratio, self.base.fusion, self.base.kernel.genes(gamma, depth), mask)
                for (cost, gamma), depth, mask in itertools.product(points, depths, masks)
            ]
        )

    def draws(self, generation: int, count: int, rng: np.random.Generator) -> np.ndarray | None:
        if generation > DRAWN_GENERATIONS:
            return None
        return np.array([self._draw(rng) for _ in range(count)])

    def _draw(self, rng: np.random.Generator) -> np.ndarray:
        gamma = _log_uniform(DRAWN_GAMMAS, rng)
        cost = _log_uniform(DRAWN_COST_TIMES_GAMMA, rng) / min(gamma, 1)
        # Equal costs give the fewest support vectors, and the fitting ratio the least error.
        ratio = self.cost_ratio ** rng.random() * np.exp(rng.normal(0, 0.5 if self.offset else 1.5))
        kernel = self.base.kernel.genes(gamma, depth=rng.random() ** 2)
        masks = self.base.masks()
        fusion = _log_uniform(FUSION_BOUNDS, rng)
        return self._genome(rng.normal(0, 0.6), cost, ratio, fusion, kernel, masks[rng.integers(len(masks))])

    def _genome(
        self, offset: float, cost: float, ratio: float, fusion: float, kernel: np.ndarray, mask: np.ndarray
    ) -> np.ndarray:
        costs = np.array([cost]) if self.base.one_cost else cost * ratio ** np.array([0.5, -0.5])
        # Moving both costs into their bounds keeps their ratio, which clipping each would not.
        costs *= max(COST_BOUNDS[0] / costs.min(), 1) * min(COST_BOUNDS[1] / costs.max(), 1)
        offsets = [offset] if self.offset else []
        fusions = [fusion] if self.base.fusion else []
        return np.r_[offsets, np.log(costs), np.log(fusions), kernel, mask].clip(*self.bounds.T)

    @property
    def _start(self) -> int:
        return 1 if self.offset else 0


def _log_uniform(bounds: tuple[float, float], rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(*np.log(bounds))))
