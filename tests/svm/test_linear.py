import numpy as np
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC

from peddet.svm import linear


def test_the_linear_svm_agrees_with_liblinear(rng):
    features = rng.normal(size=(600, 10)).astype(np.float32)
    labels = np.where(features[:, :3].sum(axis=1) + rng.normal(size=600) > 1, 1.0, -1.0)
    expected = LinearSVC(C=0.1, intercept_scaling=100, tol=1e-8).fit(features, labels)
    weights = linear.fit_linear_svm(features, labels, np.full(600, 0.1))
    np.testing.assert_allclose(linear.predict(weights, features), expected.decision_function(features), atol=0.01)


def test_ridge_agrees_with_scikit_learn(rng):
    features, targets = rng.normal(size=(9000, 5)).astype(np.float32), rng.normal(2, 1, (9000, 3))
    expected = Ridge(alpha=500).fit(features, targets).predict(features)
    np.testing.assert_allclose(linear.predict(linear.fit_ridge(features, targets, 500), features), expected, atol=1e-4)
