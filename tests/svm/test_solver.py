import numpy as np
import pytest
from sklearn.svm import SVC

from peddet.svm.gaussian import GaussianSVM
from peddet.svm.solver import compress, fit_svm


def problem(rng, count=500, size=8):
    features = rng.normal(size=(count, size)).astype(np.float32)
    labels = np.where(features[:, 0] * features[:, 1] + features[:, 2] + rng.normal(0, 0.5, count) > 0.6, 1, -1)
    return features, labels, rng.uniform(0.02, 0.3, size).astype(np.float32)


def test_the_decision_function_is_the_sum_it_claims_to_be(rng):
    vectors, points, scales = rng.normal(1000, 1, (6, 3)), rng.normal(1000, 1, (700, 3)), np.array([0.1, 1, 3])
    coefficients = rng.normal(size=6)
    expected = np.exp(-(scales * (points[:, None] - vectors) ** 2).sum(axis=2)) @ coefficients + 0.25
    np.testing.assert_allclose(GaussianSVM(vectors, coefficients, 0.25, scales).decide(points), expected, atol=1e-4)


@pytest.mark.parametrize("cache_bytes", [2**30, 60 * 500 * 4], ids=["all rows fit", "60 rows fit"])
@pytest.mark.parametrize(("c_pos", "c_neg"), [(1, 1), (20, 0.5), (0.1, 3), (300, 300)])
def test_the_solver_agrees_with_libsvm(rng, c_pos, c_neg, cache_bytes):
    features, labels, scales = problem(rng)
    fit = fit_svm(features, labels, c_pos=c_pos, c_neg=c_neg, scales=scales, cache_bytes=cache_bytes)
    libsvm = SVC(gamma=1, class_weight={1: c_pos, -1: c_neg}, tol=1e-5).fit(features * np.sqrt(scales), labels)
    points = rng.normal(size=(200, 8)).astype(np.float32)
    assert fit.converged
    np.testing.assert_allclose(fit.svm.decide(points), libsvm.decision_function(points * np.sqrt(scales)), atol=0.02)
    assert len(set(fit.support) ^ set(libsvm.support_)) <= 5
    assert -c_neg * 1.000001 <= fit.svm.coefficients.min() < 0 < fit.svm.coefficients.max() <= c_pos * 1.000001


def test_two_points_have_a_known_solution():
    points = np.array([[0], [1]], np.float32)
    svm = fit_svm(points, np.array([1, -1]), c_pos=100, c_neg=100, scales=np.ones(1)).svm
    np.testing.assert_allclose(svm.coefficients, np.array([1, -1]) / (1 - np.exp(-1)), rtol=1e-5)
    np.testing.assert_allclose(svm.decide(points), [1, -1], atol=1e-5)


def test_identical_rows_with_opposite_labels_converge():
    fit = fit_svm(np.ones((40, 3), np.float32), np.resize([1, -1], 40), c_pos=2, c_neg=2, scales=np.ones(3))
    assert fit.converged
    assert abs(fit.svm.coefficients).tolist() == [2] * 40


def test_running_out_of_steps_is_reported(rng):
    features, labels, scales = problem(rng)
    assert not fit_svm(features, labels, c_pos=1e4, c_neg=1e4, scales=scales / 20, steps_per_row=1).converged


def test_a_reduced_set_decides_like_the_whole_svm(rng):
    features, labels, scales = problem(rng, 2000, 4)
    svm = fit_svm(features, labels, c_pos=1, c_neg=1, scales=scales).svm
    small = compress(svm, 25, features, rng)
    points = rng.normal(size=(500, 4)).astype(np.float32)
    assert len(small.vectors) == 25 < len(svm.vectors) / 20
    assert np.std(small.decide(points) - svm.decide(points)) < 0.03 * np.std(svm.decide(points))
    assert compress(small, 25, features, rng) is small


def test_a_reduced_set_ignores_the_features_that_are_switched_off(rng):
    features = rng.normal(size=(400, 4)).astype(np.float32)
    labels = np.where(features[:, 0] * features[:, 2] > 0, 1, -1)
    svm = fit_svm(features, labels, c_pos=2, c_neg=2, scales=np.float32([0.3, 0, 0.3, 0])).svm
    smaller = compress(svm, 20, features, rng)
    assert len(smaller.vectors) == 20 and np.isfinite(smaller.vectors).all()
    np.testing.assert_allclose(smaller.decide(features), svm.decide(features), atol=0.2)
