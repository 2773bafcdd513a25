from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sklearn.model_selection import KFold
from sklearn.svm import SVC

from peddet.search import fitness, front, nsga2, svm_search
from peddet.search.encoding import relevance_path
from peddet.search.fitness import Hyperparameters, Rows, evaluate
from peddet.search.front import Front
from peddet.search.recipe import SearchRecipe
from peddet.search.run_folder import Checkpoints, RunFolder


def searched(problem, **settings):
    recipe = SearchRecipe(**{"population": 16, "generations": 6} | settings)
    search = svm_search.make_search(problem, recipe, partial(fitness.evaluate_locally, problem, 1), Checkpoints(None))
    nsga2.advance(search, progress=False)
    return search


@pytest.fixture(scope="module")
def search(problem):
    return searched(problem)


def test_slopes_are_the_decision_s_finite_differences(problem):
    svm = Hyperparameters(4, 4, np.linspace(0.01, 0.2, 10)).fit(problem.train).svm
    points = problem.val.features[:20]
    differences = [(svm.decide(points + step) - svm.decide(points - step)) / 0.02 for step in 0.01 * np.eye(10)]
    np.testing.assert_allclose(svm.slopes(points), np.transpose(differences), atol=2e-3)


def test_relevance_finds_features_that_matter_only_together(rng):
    features = rng.normal(size=(300, 16))
    features[:, 0] = 7
    path = relevance_path(Rows.of(features, np.sign(features[:, 3] * features[:, 8])))
    assert not path[0].any()
    assert path[-1, [3, 8]].min() > np.delete(path[-1], [3, 8]).max() + np.log(10)


def test_weights_and_an_offset_agree_with_scikit_learn(problem, rng):
    train = replace(problem.train, weights=rng.uniform(0.1, 3, 150))
    svc = SVC(gamma=0.05, class_weight={1: 8, -1: 2}).fit(train.features, train.labels, train.weights)
    settings = Hyperparameters(8, 2, np.full(10, 0.05), offset=0.7)
    scores = settings.scores(settings.fit(train).svm, problem.val)
    np.testing.assert_allclose(scores, svc.decision_function(problem.val.features) + 0.7, atol=0.01)


def test_it_beats_the_published_search_at_the_same_budget(problem, search):
    published = searched(problem, informed=False, shared_genes=False)
    assert len(search.table) == len(published.table)
    ours, theirs = (front.hypervolume(one.table, "test", 150) for one in (search, published))
    assert ours > 1.2 * theirs


def test_a_stored_member_trains_to_its_own_figures(problem, search, tmp_path):
    svm_search.front_of(search).save(RunFolder(tmp_path), search.table)
    front = Front.load(RunFolder(tmp_path))
    assert np.ptp(front.table["offset"]) > 0.5
    for row, member in zip(front.table, front.members, strict=True):
        measured = evaluate(problem, member)
        assert (measured["test_fpr"], measured["test_fnr"]) == (row["test_fpr"], row["test_fnr"])


def test_scales_learned_from_noise_do_not_flatter_the_folds(problem, rng):
    rows = Rows.of(rng.normal(size=(120, 200)), np.tile([1, -1], 60))
    folds = list(KFold(4).split(rows.labels))
    noise = replace(problem, train=rows, folds=folds, cross_validated=True, miss_weight=0.5)
    search = searched(noise, generations=0)
    deepest = search.settings_of(search.table[-1:]).popitem()[1]
    honest, leaky = (evaluate(noise, one)["test_error"] for one in (deepest, replace(deepest, fold_scales=())))
    assert leaky < 0.3 and honest > 0.4
