"""Genes, and the SVM that they stand for. Every gene is a logarithm."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from peddet.selection.fitness import Hyperparameters
from peddet.selection.rows import Rows

COST_BOUNDS = (0.1, 1000)
SCALE_BOUNDS = (1 / 256, 16)  # times the natural scale
FUSION_BOUNDS = (0.25, 8)
OWN_BOUNDS = (1 / 16, 16)  # a feature's factor on top of the shared genes
TILT_BOUNDS = (np.exp(-1.5), np.exp(1.5))
GRID_COSTS = 4.0 ** np.arange(-1, 5)
SHARED_MUTATION_RATE, OWN_MUTATION_RATE = 0.3, 0.1


@dataclass(frozen=True, eq=False)
class Encoding:
    """C+ and C-, then the fusion weight if there is one, then the kernel's genes.

    An isotropic kernel has one gene and a diagonal one has a gene for each feature. Mutating those one at a
    time is slow, so `shared` puts genes before them that move all scales at once: their common factor, and
    tilts towards the features that separate the classes and towards those that vary.
    """

    train: Rows
    diagonal: bool
    shared: bool = False
    fusion: float = 0.0  # the weight on the grid; 0 leaves the gene out

    @cached_property
    def bounds(self) -> np.ndarray:
        """(genes, 2)"""
        size = self.train.features.shape[1]
        if not self.diagonal:
            kernel = [SCALE_BOUNDS]
        elif self.shared:
            kernel = [SCALE_BOUNDS, TILT_BOUNDS, TILT_BOUNDS, *[OWN_BOUNDS] * size]
        else:
            kernel = [SCALE_BOUNDS] * size
        return np.log([COST_BOUNDS, COST_BOUNDS, *([FUSION_BOUNDS] if self.fusion else []), *kernel])

    @property
    def mutation_rates(self) -> np.ndarray:
        count = len(self.bounds)
        if not self._has_shared_genes:
            return np.full(count, 1 / count)
        return np.where(np.arange(count) < self._kernel_start + 3, SHARED_MUTATION_RATE, OWN_MUTATION_RATE)

    def grid(self, at_least: int) -> np.ndarray:
        """The genes of a grid over C+, C- and one gamma, with more gammas if five give too few points."""
        gammas = np.geomspace(4.0**-3, 4, max(5, -(-at_least // len(GRID_COSTS) ** 2)))
        points = np.log(list(itertools.product(GRID_COSTS, GRID_COSTS, gammas)))
        genes = np.zeros((len(points), len(self.bounds)))
        genes[:, :2] = points[:, :2]
        if self.fusion:
            genes[:, 2] = np.log(self.fusion)
        genes[:, self._kernel_start : self._kernel_start + 1 if self.shared else None] = points[:, 2:]
        return genes

    def decode(self, genes: np.ndarray) -> Hyperparameters:
        kernel = genes[self._kernel_start :]
        if self._has_shared_genes:
            kernel = (kernel[0] + kernel[1:3] @ self._tilts + kernel[3:]).clip(*np.log(SCALE_BOUNDS))
        scales = np.resize(self._natural_scale * np.exp(kernel), self.train.features.shape[1]).astype(np.float32)
        fusion = float(np.exp(genes[2])) if self.fusion else 0.0
        return Hyperparameters(float(np.exp(genes[0])), float(np.exp(genes[1])), scales, fusion)

    @property
    def _kernel_start(self) -> int:
        return 3 if self.fusion else 2

    @property
    def _has_shared_genes(self) -> bool:
        return self.diagonal and self.shared

    @cached_property
    def _natural_scale(self) -> float:
        return self.train.natural_scale

    @cached_property
    def _tilts(self) -> np.ndarray:
        """(2, features), standardised: how far apart the class means lie, and the spread."""
        features, positive = self.train.features.astype(np.float64), self.train.labels > 0
        spread = features.std(axis=0)
        separation = abs(features[positive].mean(axis=0) - features[~positive].mean(axis=0)) / (spread + 1e-12)
        traits = np.log([trait + 0.2 * trait.mean() + 1e-12 for trait in (separation, spread)])
        return (traits - traits.mean(axis=1, keepdims=True)) / (traits.std(axis=1, keepdims=True) + 1e-9)
