"""Training a Gaussian SVM, and approximating it by fewer vectors (Burges, 1996).

Training is sequential minimal optimisation on kernel rows that BLAS computes in batches.

The unknowns are the signed coefficients y * alpha. A row's residual is its label minus the kernel
expansion there; at the optimum, no coefficient that can rise has a larger residual than one that can fall.
Kernel rows are computed only for coefficients that have to move, so the cost follows the number of
support vectors and not the square of the number of rows.

The same solver finds the enclosing ball of the modified radius-margin bounds (section 3.2 of Suttorp and Igel).
"""

from dataclasses import dataclass
from threading import Event

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from peddet.compute.jit import compiled
from peddet.svm import linear
from peddet.svm.gaussian import GaussianSVM, Kernel

TOLERANCE = 1e-3  # libsvm's
CACHE_BYTES = 2**30
STEPS_PER_ROW = 100

_STEPS_A_BURST = 20_000  # between looks at `abandon` and at Ctrl-C
# With so few rows and features, the whole kernel matrix costs less than choosing which of its rows to compute.
_FEW_ROWS = 700
_FEW_FEATURES = 100
_BALL_MASS = 100.0  # the sum of a ball's coefficients, which makes TOLERANCE that much finer
_BLOCKED = np.float32(1e18)  # added to a residual to take it out of a maximum or minimum


@dataclass(frozen=True, eq=False)
class Fit:
    svm: GaussianSVM
    support: np.ndarray  # indices of the rows that became vectors
    converged: bool


def fit_svm(
    features: np.ndarray,
    labels: np.ndarray,
    *,
    c_pos: float,
    c_neg: float,
    scales: np.ndarray,
    weights: np.ndarray | float = 1.0,
    steps_per_row: int = STEPS_PER_ROW,
    cache_bytes: int = CACHE_BYTES,
    abandon: Event | None = None,
) -> Fit:
    """Fit labels of +1 and -1. A positive row's coefficient is bounded by `c_pos` times its weight."""
    lower = np.where(labels > 0, 0.0, -c_neg) * weights
    upper = np.where(labels > 0, c_pos, 0.0) * weights
    coefficients = np.zeros(len(labels))
    cache = _KernelRows(features, scales, cache_bytes)
    bias, converged = _solve(cache, coefficients, labels.astype(np.float32), lower, upper, steps_per_row, abandon)
    support = np.flatnonzero(coefficients)
    svm = GaussianSVM(features[support], coefficients[support].astype(np.float32), bias, scales)
    return Fit(svm, support, converged)


def ball_centre(features: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Each row's share in the centre of the smallest ball around the rows in feature space.

    With k(x, x) = 1, this is the SVM's dual with no labels and a fixed sum of coefficients.
    """
    count = len(features)
    coefficients = np.zeros(count)
    coefficients[0] = _BALL_MASS
    residuals = -_BALL_MASS * np.expm1(-((features - features[0]) ** 2) @ scales, dtype=np.float32)
    cache = _KernelRows(features, scales, CACHE_BYTES)
    _solve(cache, coefficients, residuals, np.zeros(count), np.full(count, np.inf), STEPS_PER_ROW, None)
    return coefficients / coefficients.sum()


def _solve(
    cache: "_KernelRows",
    coefficients: np.ndarray,
    residuals: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    steps_per_row: int,
    abandon: Event | None,
) -> tuple[float, bool]:
    """Move the coefficients and their residuals to the optimum. Returns the bias, and whether they got there."""
    batch = min(max(len(coefficients) // 32, 64), 512)
    steps_left = steps_per_row * len(coefficients)
    while True:
        rising = np.where(coefficients < upper, residuals, -np.inf)
        falling = np.where(coefficients > lower, residuals, np.inf)
        highest, lowest = rising.max(), falling.min()
        gap = highest - lowest
        if gap < TOLERANCE or steps_left <= 0 or (abandon and abandon.is_set()):
            return float(highest + lowest) / 2, bool(gap < TOLERANCE)
        waiting = not cache.complete and cache.admit(rising - lowest, highest - falling, batch)
        # Precision is wasted while other rows still wait for their turn.
        tolerance = max(0.99 * TOLERANCE, 0.3 * gap) if waiting else 0.99 * TOLERANCE
        burst = min(steps_left, _STEPS_A_BURST)
        steps = _optimise(cache.rows, cache.slots, coefficients, residuals, lower, upper, tolerance, burst)
        steps_left -= max(steps, 1)


class _KernelRows:
    """The kernel rows of the working set, within a memory budget."""

    def __init__(self, features: np.ndarray, scales: np.ndarray, budget: int) -> None:
        count = len(features)
        kernel = Kernel(scales, features.mean(axis=0))
        self._left, self._right = kernel.left(features), kernel.right(features)
        self._filled = 0
        self.rows = np.empty((min(count, max(16, budget // (4 * count))), count), np.float32)
        self.slots = np.full(count, -1)
        self.complete = len(self.rows) == count <= _FEW_ROWS and len(scales) <= _FEW_FEATURES
        if self.complete:
            self.slots = np.arange(count)
            Kernel.between(self._left, self._right, out=self.rows)

    def admit(self, urge_to_rise: np.ndarray, urge_to_fall: np.ndarray, batch: int) -> bool:
        """Compute the rows that most need to move, from both sides. False if none was missing."""
        half = max(min(batch, len(self.rows) // 2) // 2, 1)
        wanted = np.union1d(self._most_urgent(urge_to_rise, half), self._most_urgent(urge_to_fall, half))
        fresh, rest = np.split(wanted, [len(self.rows) - self._filled])
        if len(rest):
            held = np.flatnonzero(self.slots >= 0)
            idle = held[np.argsort(np.maximum(urge_to_rise, urge_to_fall)[held], kind="stable")[: len(rest)]]
            self.slots[rest], self.slots[idle] = self.slots[idle], -1
            self.rows[self.slots[rest]] = Kernel.between(self._left[rest], self._right)
        start = self._filled
        self._filled += len(fresh)
        self.slots[fresh] = np.arange(start, self._filled)
        Kernel.between(self._left[fresh], self._right, out=self.rows[start : self._filled])
        return len(wanted) > 0

    def _most_urgent(self, urge: np.ndarray, count: int) -> np.ndarray:
        missing = np.flatnonzero((self.slots < 0) & (urge >= TOLERANCE))
        return missing if len(missing) <= count else missing[np.argpartition(-urge[missing], count)[:count]]


@compiled
def _optimise(
    rows: np.ndarray,
    slots: np.ndarray,
    coefficients: np.ndarray,
    residuals: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    tolerance: float,
    max_steps: int,
) -> int:
    """Move pairs from the working set, chosen by second-order gain as in libsvm. Returns the steps taken."""
    no_rise, no_fall = np.empty_like(residuals), np.empty_like(residuals)
    for k in range(len(slots)):
        no_rise[k] = 0 if slots[k] >= 0 and coefficients[k] < upper[k] else _BLOCKED
        no_fall[k] = 0 if slots[k] >= 0 and coefficients[k] > lower[k] else _BLOCKED
    merit = residuals - no_rise
    for step in range(max_steps):
        i = _argmax(merit)
        if no_rise[i] or not _count_below(residuals, no_fall, np.float32(residuals[i] - tolerance)):
            return step
        _pair_gains(rows[slots[i]], residuals, no_fall, residuals[i], merit)
        j = _argmax(merit)
        row_i, row_j = rows[slots[i]], rows[slots[j]]
        room_i, room_j = upper[i] - coefficients[i], coefficients[j] - lower[j]
        move = min((residuals[i] - residuals[j]) / max(2.0 - 2.0 * row_i[j], 1e-6), room_i, room_j)
        coefficients[i] = upper[i] if move == room_i else coefficients[i] + move
        coefficients[j] = lower[j] if move == room_j else coefficients[j] - move
        no_fall[i] = no_rise[j] = 0
        no_rise[i] = _BLOCKED if move == room_i else 0
        no_fall[j] = _BLOCKED if move == room_j else 0
        amount = np.float32(move)
        for k in range(len(residuals)):
            residuals[k] -= amount * (row_i[k] - row_j[k])
            merit[k] = residuals[k] - no_rise[k]
    return max_steps


@compiled
def _pair_gains(row: np.ndarray, residuals: np.ndarray, no_fall: np.ndarray, top: float, gains: np.ndarray) -> None:
    """Fill `gains` with what pairing each row with the top one would win."""
    for k in range(len(row)):
        gap = max(top - residuals[k] - no_fall[k], np.float32(0))
        gains[k] = gap * gap / max(np.float32(1) - row[k], np.float32(1e-6))


@compiled
def _count_below(residuals: np.ndarray, no_fall: np.ndarray, level: np.float32) -> int:
    count = 0
    for k in range(len(residuals)):
        count += residuals[k] + no_fall[k] <= level
    return count


@compiled
def _argmax(values: np.ndarray) -> int:
    # LLVM vectorises a maximum of integers but not of floats. So each float's bits, made to sort as the
    # float does, go in the high half of an integer and its index in the low half.
    bits = values.view(np.int32)
    best = np.iinfo(np.int64).min
    for k in range(len(bits)):
        ordered = bits[k] ^ (bits[k] >> 31 & 0x7FFFFFFF)
        best = max(best, ordered << 32 | k)
    return best & 0xFFFFFFFF


def squared_radius(features: np.ndarray, scales: np.ndarray) -> float:
    """R^2 of the smallest ball around the rows in the Gaussian kernel's feature space."""
    shares = ball_centre(features, scales)
    weights = shares[shares > 0]
    surface = features[shares > 0] * np.sqrt(scales, dtype=np.float64)
    return max(float(1 - weights @ np.exp(-cdist(surface, surface, "sqeuclidean")) @ weights), 0.0)


def radius_margin(svm: GaussianSVM, features: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """f1 = R^2 sum(alpha) and f2 = sum(slack) on the SVM's training rows, and the two bounds made of them."""
    f1 = squared_radius(features, svm.scales) * float(abs(svm.coefficients).sum(dtype=np.float64))
    f2 = float((1 - labels * svm.decide(features)).clip(0).sum(dtype=np.float64))
    return {"f1": f1, "f2": f2, "t_rm": f1 + f2, "t_dm": 4 * f1 + f2}


STEPS = 60
_JITTER = 1e-3  # on the diagonal, for vectors that come close to one another


def compress(svm: GaussianSVM, count: int, rows: np.ndarray, rng: np.random.Generator) -> GaussianSVM:
    """An SVM of at most `count` vectors whose values on data like `rows` are close to this one's."""
    if len(svm.vectors) <= count:
        return svm
    weight = abs(svm.coefficients).astype(np.float64)
    start = svm.vectors[rng.choice(len(weight), count, replace=False, p=weight / weight.sum())]
    kernel = Kernel(svm.scales, svm.vectors.mean(axis=0))
    vectors = _placed(svm, kernel, start)
    similarity = Kernel.between(kernel.left(rows), kernel.right(vectors))
    weights = linear.fit_ridge(similarity, svm.decide(rows)[:, None], penalty=1e-3)[:, 0]
    return GaussianSVM(vectors, weights[:-1], float(weights[-1]), svm.scales)


def _placed(svm: GaussianSVM, kernel: Kernel, start: np.ndarray) -> np.ndarray:
    """Move the vectors so that their span comes as near as it can to the SVM's normal in feature space."""
    original = kernel.right(svm.vectors)
    # In these coordinates the kernel is exp(-|u - v|^2 / 2), which conditions the problem well.
    unit = Kernel(np.full(start.shape[1], 0.5), np.zeros(start.shape[1], np.float32))

    def distance(flat: np.ndarray) -> tuple[float, np.ndarray]:
        points = flat.reshape(start.shape).astype(np.float32)
        left = unit.left(points)
        pull = Kernel.between(left, original)
        pull *= svm.coefficients
        among = Kernel.between(left, unit.right(points)).astype(np.float64)
        projection = pull.sum(axis=1, dtype=np.float64)
        best = cho_solve(cho_factor(among + _JITTER * np.eye(len(among))), projection)
        push = among * best
        towards = pull @ original[:, :-2] - push @ points - (projection - push.sum(axis=1))[:, None] * points
        return -float(best @ projection), (-2 * best[:, None] * towards).ravel()

    first = kernel.left(start)[:, :-2].astype(np.float64)
    placed = minimize(distance, first.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": STEPS}).x
    # A feature that is switched off has a scale of 0. Its value does not matter, and stays at the origin.
    stretch = np.sqrt(2 * svm.scales)
    offsets = np.divide(placed.reshape(start.shape), stretch, out=np.zeros(start.shape), where=stretch > 0)
    return (offsets + kernel.origin).astype(np.float32)
