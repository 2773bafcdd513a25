import numpy as np
from scipy.optimize import minimize
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC

from peddet.svm import linear


def test_the_linear_svm_agrees_with_liblinear(rng):
    features = rng.normal(size=(600, 10)).astype(np.float32)
    labels = np.where(features[:, :3].sum(axis=1) + rng.normal(size=600) > 1, 1.0, -1.0)
    expected = LinearSVC(C=0.1, intercept_scaling=100, tol=1e-8).fit(features, labels)
    weights = linear.fit_linear_svm(features, labels, np.full(600, 0.1))
    np.testing.assert_allclose(linear.predict(weights, features), expected.decision_function(features), atol=0.01)


def test_a_stiff_svm_is_the_minimum_that_a_general_optimiser_finds(rng):
    features = (rng.normal(size=(300, 6)) @ rng.normal(size=(6, 6)) + 1).astype(np.float32)
    labels, start = np.sign(features[:, 0] - 1 + rng.normal(size=300)), rng.normal(size=7).astype(np.float32)

    def loss(weights):
        change, hinge = (weights - start)[:-1], (1 - labels * linear.predict(weights, features)).clip(0)
        return (change @ change + 5 * np.var(features @ change, ddof=1)) / 2 + 0.1 * (hinge**2).sum()

    weights = linear.fit_linear_svm(features, labels, np.full(300, 0.1), start, stiffness=5)
    np.testing.assert_allclose(weights, minimize(loss, np.zeros(7)).x, atol=0.005)


def test_ridge_agrees_with_scikit_learn(rng):
    features, targets = rng.normal(size=(9000, 5)).astype(np.float32), rng.normal(2, 1, (9000, 3))
    expected = Ridge(alpha=500).fit(features, targets).predict(features)
    np.testing.assert_allclose(linear.predict(linear.fit_ridge(features, targets, 500), features), expected, atol=1e-4)
