"""A kernel SVM that maximises the area under the ROC curve: the baseline of Chatelain et al."""

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.spatial.distance import cdist

from peddet.svm.gaussian import GaussianSVM

MAX_STEPS = 500


def fit_auc_svm(features: np.ndarray, labels: np.ndarray, *, cost: float, scales: np.ndarray) -> GaussianSVM:
    """Minimise |f|^2 / 2 + cost * sum(hinge(f(positive) - f(negative))) over all such pairs. Its bias is 0.

    The dual has an unknown for each pair, so this suits a few thousand rows at most.
    """
    ordered = np.vstack([features[labels > 0], features[labels < 0]])
    positives = int((labels > 0).sum())
    points = ordered * np.sqrt(scales, dtype=np.float64)
    kernel = np.exp(-cdist(points, points, "sqeuclidean"))

    def coefficients(alphas: np.ndarray) -> np.ndarray:
        pairs = alphas.reshape(positives, -1)
        return np.r_[pairs.sum(axis=1), -pairs.sum(axis=0)]

    def dual(alphas: np.ndarray) -> tuple[float, np.ndarray]:
        weights = coefficients(alphas)
        values = kernel @ weights
        margins = values[:positives, None] - values[positives:]
        return float(weights @ values / 2 - alphas.sum()), margins.ravel() - 1

    start = np.zeros(positives * (len(labels) - positives))
    solved = minimize(dual, start, jac=True, method="L-BFGS-B", bounds=Bounds(0, cost), options={"maxiter": MAX_STEPS})
    weights = coefficients(solved.x).astype(np.float32)
    return GaussianSVM(ordered[weights != 0], weights[weights != 0], 0.0, scales)
