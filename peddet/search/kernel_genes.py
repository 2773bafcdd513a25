"""The encodings of a Gaussian kernel in section 3.3 of Suttorp and Igel.

Genes are logarithms, and scales come out as multiples of the rows' natural scale.
"""

from abc import ABC, abstractmethod

import numpy as np

from peddet.search.fitness import Hyperparameters
from peddet.search.rows import Rows, both_classes_first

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
