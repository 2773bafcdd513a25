import runpy

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, LinearSVC

from peddet.svm.solver import fit_svm, radius_margin, squared_radius


def ball_by_quadratic_program(kernel):
    count = len(kernel)
    best = minimize(
        lambda beta: (beta @ kernel @ beta - beta @ kernel.diagonal(), 2 * kernel @ beta - kernel.diagonal()),
        np.full(count, 1 / count),
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * count,
        constraints={"type": "eq", "fun": lambda beta: beta.sum() - 1},
        options={"ftol": 1e-13, "maxiter": 500},
    )
    return -best.fun


@pytest.mark.parametrize("gamma", [0.001, 0.1, 5])
def test_the_radius_solves_the_quadratic_program(rng, gamma):
    features, scales = rng.normal(size=(40, 3)), gamma * np.array([0.5, 1, 3])
    expected = ball_by_quadratic_program(rbf_kernel(features * np.sqrt(scales), gamma=1))
    assert squared_radius(features, scales) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("cost", [0.5, 100])
def test_two_points_have_a_known_answer(cost):
    features, labels, likeness = np.array([[0.0], [1.0]], np.float32), np.array([1, -1]), np.exp(-1)
    svm = fit_svm(features, labels, c_pos=cost, c_neg=cost, scales=np.ones(1)).svm
    alpha = min(cost, 1 / (1 - likeness))
    f1, f2 = (1 - likeness) / 2 * 2 * alpha, 2 * (1 - alpha * (1 - likeness))
    expected = {"f1": f1, "f2": f2, "t_rm": f1 + f2, "t_dm": 4 * f1 + f2}
    assert radius_margin(svm, features, labels) == pytest.approx(expected, abs=1e-4)


def test_f1_and_f2_follow_their_definitions(rng):
    features = rng.normal(size=(14, 2)).astype(np.float32)
    labels = np.where(features[:, 0] + rng.normal(size=14) > 0, 1, -1)
    svc = SVC(C=3, gamma=0.4, tol=1e-8).fit(features, labels)
    f1 = ball_by_quadratic_program(rbf_kernel(features.astype(float), gamma=0.4)) * abs(svc.dual_coef_).sum()
    f2 = np.maximum(0, 1 - labels * svc.decision_function(features)).sum()
    measured = radius_margin(fit_svm(features, labels, c_pos=3, c_neg=3, scales=np.full(2, 0.4)).svm, features, labels)
    assert (measured["f1"], measured["f2"]) == pytest.approx((f1, f2), rel=5e-3)


def test_the_auc_svm_is_a_linear_svm_on_differences_in_feature_space(rng, repository):
    fit_auc_svm = runpy.run_path(str(repository / "tools/studies/table_studies/auc_svm.py"))["fit_auc_svm"]
    features = rng.normal(size=(30, 2)).astype(np.float32)
    labels = np.where((features**2).sum(axis=1) + rng.normal(0, 0.7, 30) < 1.2, 1, -1)
    values, vectors = np.linalg.eigh(rbf_kernel(features.astype(float), gamma=0.5))
    mapped = vectors * np.sqrt(values.clip(0))
    pairs = (mapped[labels > 0, None] - mapped[labels < 0]).reshape(-1, 30)
    twin = LinearSVC(C=0.1 / 2, loss="hinge", fit_intercept=False, tol=1e-9, max_iter=10**6, random_state=0)
    twin.fit(np.vstack([pairs, -pairs]), np.repeat([1, -1], len(pairs)))
    scores = fit_auc_svm(features, labels, cost=0.1, scales=np.full(2, 0.5)).decide(features)
    np.testing.assert_allclose(scores, twin.decision_function(mapped), atol=0.01)
    assert roc_auc_score(labels, scores) > 0.85
