from dataclasses import replace

import numpy as np
import pytest
from pymoo.core.population import Population
from pymoo.core.problem import Problem as PymooProblem
from scipy.linalg import expm
from sklearn.model_selection import PredefinedSplit, cross_validate
from sklearn.svm import SVC

from peddet.search import objectives
from peddet.search.encoding import MAX_FULL_DIMENSION, Encoding, Full, Isotropic, RealCoded
from peddet.search.fitness import Hyperparameters, evaluate
from peddet.search.front import pick_member
from peddet.search.space import Crossover, Mutation


@pytest.mark.parametrize("size", [1, 2, 5, MAX_FULL_DIMENSION])
def test_every_full_genome_is_a_positive_definite_matrix(rng, size):
    genes = Full(size)
    low, high = genes.bounds.T
    corners = np.where(rng.random((50, len(low))) < 0.5, low, high)
    for genome in [low, high, *corners, *rng.uniform(low, high, corners.shape)]:
        scales, axes = (part.astype(np.float32).astype(float) for part in genes.decode(genome))
        np.linalg.cholesky(axes * scales @ axes.T)


def test_a_full_genome_is_the_logarithm_of_its_kernel(problem, rng):
    encoding = Encoding(problem.train, Full(10))
    genome = rng.uniform(*encoding.bounds.T) / 4
    lower = np.zeros((10, 10))
    lower[np.tril_indices(10)] = genome[2:]
    matrix = problem.train.natural_scale * expm(lower + np.tril(lower, -1).T)
    settings, root = encoding.decode(genome), np.linalg.cholesky(matrix)
    svc = SVC(gamma=1, class_weight={1: settings.c_pos, -1: settings.c_neg})
    expected = svc.fit(problem.train.features @ root, problem.train.labels).decision_function(
        problem.val.features @ root
    )
    np.testing.assert_allclose(settings.scores(settings.fit(problem.train).svm, problem.val), expected, atol=0.01)


def test_bits_really_flip_and_stay_bits(rng):
    space = PymooProblem(n_var=22, xl=0, xu=1)
    genes = np.hstack([rng.random((2000, 2)), rng.random((2000, 20)) < 0.5])
    mutation = Mutation(np.r_[0.5, 0.5, np.full(20, 1 / 20)], bits=20)
    mutated = mutation.do(space, Population.new(X=genes.copy()), random_state=rng).get("X")
    assert (mutated != genes)[:, 2:].sum(axis=1).mean() == pytest.approx(1, abs=0.08)
    children = Crossover(bits=20)._do(space, genes.reshape(2, 1000, 22), random_state=rng)
    assert set(np.unique([mutated[:, 2:], children.reshape(2000, 22)[:, 2:]])) == {0, 1}
    np.testing.assert_array_equal(children.sum(axis=0)[:, 2:], (genes[:1000] + genes[1000:])[:, 2:])
    lone = Population.new(X=np.tile(np.eye(22)[5], (500, 1)))
    assert mutation.do(space, lone, random_state=rng).get("X")[:, 2:].any(axis=1).all()


def test_chatelain_s_genes_are_the_values_in_the_ranges_of_table_1(problem):
    encoding = RealCoded(problem.train, Isotropic(10))
    widest = encoding.decode(encoding.bounds[:, 1])
    assert (widest.c_pos, widest.c_neg, widest.gamma) == (5000, 500, 1)
    assert (encoding.bounds[:, 0] > 0).all()
    assert len(np.unique(encoding.grid(40), axis=0)) == 180


def test_the_further_objectives_agree_with_scikit_learn(problem):
    folds, used, train = np.arange(150) % 4, np.arange(10) < 3, problem.train
    every = replace(problem, objectives=tuple(objectives.COLUMNS), folds=list(PredefinedSplit(folds).split()))
    measured = evaluate(every, Hyperparameters(4, 4, 0.2 * used))
    svc = SVC(C=4, gamma=0.2).fit(train.features[:, used], train.labels)
    crossed = cross_validate(
        svc, train.features[:, used], train.labels, cv=PredefinedSplit(folds), return_train_score=True
    )
    expected = {
        "val_error": 1 - svc.score(problem.val.features[:, used], problem.val.labels),
        "train_error": 1 - svc.score(train.features[:, used], train.labels),
        "cv_error": 1 - crossed["test_score"].mean(),
        "cv_train_error": 1 - crossed["train_score"].mean(),
        "n_features": 3,
        "cost": 3 * len(svc.support_),
    }
    assert {name: measured[name] for name in expected} == pytest.approx(expected, abs=0.002)


def test_the_rules_choose_as_defined():
    f1, f2 = np.array([1, 5, 15, 90, 4000.0]), np.array([100, 70, 45, 5, 0.0])
    front = np.rec.fromarrays([np.arange(5), [9] * 5, f1, f2, f1 + f2, 4 * f1 + f2], names="id,n_sv,f1,f2,t_rm,t_dm")
    assert [pick_member(front, rule, ("f1", "f2"))["id"] for rule in ("t-dm", "t-rm", "best", "knee")] == [1, 2, 2, 2]
