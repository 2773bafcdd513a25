"""The Gaussian kernel with a scale for each feature, and the decision function built on it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

_BLOCK_VALUES = 2**21  # kernel values computed at a time


@dataclass(frozen=True, eq=False)
class Kernel:
    """k(x, z) = exp(-sum(scales * (x - z)^2)), arranged so that one matrix product gives the exponent."""

    scales: np.ndarray
    origin: np.ndarray  # any point among the data: measuring from it keeps float32 accurate

    def left(self, points: np.ndarray) -> np.ndarray:
        return self._lifted(points, norm_column=-2)

    def right(self, points: np.ndarray) -> np.ndarray:
        return self._lifted(points, norm_column=-1)

    @staticmethod
    def between(left: np.ndarray, right: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        exponent = np.matmul(left, right.T, out=out)
        return np.exp(exponent, out=exponent)

    @cached_property
    def _gains(self) -> np.ndarray:
        return np.sqrt(2 * self.scales, dtype=np.float32)

    def _lifted(self, points: np.ndarray, norm_column: int) -> np.ndarray:
        lifted = np.empty((len(points), points.shape[1] + 2), np.float32)
        scaled = np.subtract(points, self.origin, out=lifted[:, :-2])
        scaled *= self._gains
        lifted[:, -2:] = 1
        lifted[:, norm_column] = -0.5 * np.einsum("ij,ij->i", scaled, scaled)
        return lifted


@dataclass(frozen=True, eq=False)
class GaussianSVM:
    """f(x) = sum(coefficients * k(x, vectors)) + bias."""

    vectors: np.ndarray  # (m, d)
    coefficients: np.ndarray  # (m,)
    bias: float
    scales: np.ndarray  # (d,)

    @cached_property
    def _kernel(self) -> Kernel:
        return Kernel(self.scales, self.vectors.sum(axis=0) / max(len(self.vectors), 1))

    @cached_property
    def _right(self) -> np.ndarray:
        return np.asfortranarray(self._kernel.right(self.vectors))  # with few rows, BLAS is then twice as fast

    def shifted(self, offset: float) -> "GaussianSVM":
        return replace(self, bias=self.bias + offset)

    def slopes(self, features: np.ndarray) -> np.ndarray:
        """The gradient of f at each of (n, d) rows."""
        pulls = Kernel.between(self._kernel.left(features), self._right) * self.coefficients
        return 2 * self.scales * (pulls @ self.vectors - pulls.sum(axis=1, keepdims=True) * features)

    def decide(self, features: np.ndarray) -> np.ndarray:
        """f for each of (n, d) rows."""
        values = np.empty(len(features), np.float32)
        block = max(512, _BLOCK_VALUES // max(len(self.vectors), 1))
        for start in range(0, len(features), block):
            left = self._kernel.left(features[start : start + block])
            values[start : start + block] = Kernel.between(left, self._right) @ self.coefficients
        return values + np.float32(self.bias)
