import pickle
import time

import numpy as np
import pytest
from scipy.sparse import csr_matrix
from scipy.stats import binomtest
from sklearn.base import clone
from sklearn.datasets import make_moons
from sklearn.metrics import f1_score, get_scorer, log_loss
from sklearn.model_selection import GroupKFold, PredefinedSplit, ShuffleSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from peddet import ParetoSVC, PeddetWarning
from peddet.search import fitness, objectives
from peddet.search.recipe import stratified_parts
from peddet.tables import splitting
from peddet.tables.rates import Rate

SMALL = {"population": 8, "generations": 2, "random_state": 0}


@pytest.fixture(scope="module")
def moons():
    features, labels = make_moons(300, noise=0.2, random_state=0)
    return features * (1000, 0.01) + (1e9, 0), np.array(["cat", "dog"])[labels]


@pytest.mark.filterwarnings("ignore")
def test_it_passes_scikit_learn_s_checks():
    check_estimator(ParetoSVC(population=4, generations=1, cv=2))


def test_it_learns_any_two_labels_at_any_scale_in_a_pipeline(moons):
    features, labels = moons
    for model in (ParetoSVC(**SMALL), make_pipeline(MinMaxScaler(), ParetoSVC("full", **SMALL))):
        assert model.fit(features[:200], labels[:200]).score(features[200:], labels[200:]) > 0.88
        assert set(pickle.loads(pickle.dumps(model)).predict(features)) == {"cat", "dog"}


def test_threads_change_nothing(moons):
    one, two = (ParetoSVC(n_jobs=jobs, **SMALL).fit(*moons) for jobs in (1, 2))
    np.testing.assert_array_equal(one.decision_function(moons[0]), two.decision_function(moons[0]))


@pytest.mark.filterwarnings("ignore:.*is constant")
def test_switching_members_searches_no_more(moons, monkeypatch):
    search = ParetoSVC(objectives="train-error,sv", **SMALL).fit(*moons)
    monkeypatch.delattr(fitness, "map_fits")
    assert len(search.front_) > 1
    for member in search.front_:
        assert 1 - search.select(member["id"]).score(*moons) == pytest.approx(member["train_error"])
    assert search.select(max_sv=search.front_["n_sv"].min()).member_["n_sv"] == search.front_["n_sv"].min()
    with pytest.raises(ValueError, match="no member"):
        search.select(max_sv=0)


@pytest.mark.filterwarnings("ignore::peddet.PeddetWarning")
@pytest.mark.parametrize("names", [*objectives.COLUMNS, ",".join(objectives.COLUMNS)])
def test_any_objectives_give_a_front(moons, names):
    search = ParetoSVC(objectives=names, cv=2, **SMALL).fit(moons[0][:80], moons[1][:80])
    points = np.column_stack([search.front_[c] for c in objectives.columns(names.split(","), "test")])
    assert ((points[:, None] <= points).all(axis=2) == np.eye(len(points))).all()
    np.testing.assert_allclose(search.front_["t_dm"] - search.front_["t_rm"], 3 * search.front_["f1"])


@pytest.mark.parametrize("seed", [0, 1])
def test_feature_selection_finds_planted_features_that_only_matter_together(seed):
    features = np.random.default_rng(seed).normal(size=(200, 12))
    labels = features[:, 3] * features[:, 8] > 0
    search = ParetoSVC("isotropic", objectives=["features", "cv-error"], cv=3, generations=30, random_state=seed)
    assert {3, 8} <= set(np.flatnonzero(search.fit(features, labels).used_features_))
    assert search.member_["n_features"] <= 3
    assert np.flatnonzero(search.select(max_features=2).used_features_).tolist() == [3, 8]


def test_groups_stop_near_copies_from_flattering_the_front(rng):
    groups = np.repeat(np.arange(60), 5)
    features, labels = rng.normal(size=(60, 8))[groups] + rng.normal(0, 0.01, (300, 8)), (rng.random(60) < 0.5)[groups]
    for names, column in (("error,sv", "test_error"), ("cv-error,sv", "cv_error")):
        leaky, honest = (ParetoSVC(objectives=names, **SMALL).fit(features, labels, g).member_ for g in (None, groups))
        assert leaky[column] < 0.06 < 0.15 < honest[column]


def test_dealing_keeps_groups_whole_and_classes_in_proportion(rng):
    for _ in range(20):
        groups, positive = rng.integers(0, 40, 600), rng.random(600) < rng.uniform(0.1, 0.9)
        parts = stratified_parts(positive, groups, (0.6, 0.2, 0.2), rng)
        assert len(set(zip(groups, parts, strict=True))) == len(set(groups))
        for side in (positive, ~positive):
            np.testing.assert_allclose(np.bincount(parts[side]) / side.sum(), (0.6, 0.2, 0.2), atol=0.1)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"max_fnr": 10}, "for 10%, give 0.1"),
        ({"max_fpr": 1.5}, "from 0 to 1"),
        ({"kernel": "rbf"}, "kernel must"),
        ({"objectives": "auc"}, "objectives must"),
        ({"population": 1}, "from 2"),
    ],
)
def test_wrong_settings_are_named(moons, setting, message):
    with pytest.raises(ValueError, match=message):
        ParetoSVC(**setting).fit(*moons)


def overlapping(rows, seed=0, width=4):
    """The best rule is the sign of the first feature, with both rates at 15.9%. A third of the rows are positive."""
    rng = np.random.default_rng(seed)
    positive = np.arange(rows) % 3 == 0
    features = rng.normal(size=(rows, width))
    features[:, 0] += np.where(positive, 1, -1)
    return features, positive


def new_rates(search, width=4):
    features, positive = overlapping(6000, seed=99, width=width)
    wrong = search.predict(features) != positive
    return wrong[~positive].mean(), wrong[positive].mean()


@pytest.fixture(scope="module")
def fitted():
    return ParetoSVC(population=16, generations=3, random_state=0).fit(*overlapping(240, width=20))


def test_useless_features_cost_a_small_table_little(fitted):
    assert np.mean(new_rates(fitted.select(), 20)) < 0.18
    assert fitted.scales_.shape == (len(fitted.front_), 20)
    assert fitted.scales_[fitted.front_["id"] == fitted.member_["id"]].argmax() == 0
    assert set(fitted.front_["id"]) < set(fitted.history_["id"])


def test_held_out_rates_follow_the_member(fitted):
    extreme = fitted.front_[np.argmin(abs(fitted.front_["test_fpr"] - 0.5))]["id"]
    for wish in ({}, {"max_fpr": 0.05}, {"id": extreme}):
        held_out = fitted.select(**wish).held_out_
        assert (held_out["fpr"], held_out["fnr"]) == pytest.approx(new_rates(fitted, 20), abs=0.12)
        assert held_out["fnr_interval"][0] <= held_out["fnr"] < held_out["fnr_interval"][1]


def test_noise_flatters_the_front_and_not_the_held_out_rates(rng):
    searches = [ParetoSVC(**SMALL).fit(rng.normal(size=(100, 10)), np.arange(100) % 2) for _ in range(3)]
    assert np.mean([one.member_["test_error"] for one in searches]) < 0.45
    assert np.mean([(one.held_out_["fpr"], one.held_out_["fnr"]) for one in searches]) > 0.45


def test_a_cap_below_every_member_is_met_by_compressing(fitted):
    assert fitted.front_["n_sv"].min() > 12
    assert fitted.select(max_sv=12).n_support_.sum() == 12
    assert np.mean(new_rates(fitted, 20)) < 0.2
    with pytest.raises(ValueError, match=r"the nearest is \d+, with test_fpr"):
        fitted.select(max_fpr=0.01, max_fnr=0.01)


def test_on_a_large_table_the_refit_keeps_to_the_cap_and_a_split_checks_the_member(monkeypatch):
    monkeypatch.setattr(splitting, "SMALL_TABLE", 0)
    search = clone(ParetoSVC(max_sv=170, max_fpr=0.3, **SMALL)).fit(*overlapping(600))
    assert search.n_support_.sum() == search.member_["n_sv"] <= 170 and search.member_["test_fpr"] <= 0.3
    assert 60 * search.held_out_["fpr"] == pytest.approx(round(60 * search.held_out_["fpr"]))
    assert search.select(max_sv=None).n_support_.sum() > 170


def test_limits_on_rates_are_refused_where_only_training_rows_measure_them():
    with pytest.raises(ValueError, match="only on the training rows"):
        ParetoSVC(objectives="radius-margin", max_fnr=0.05).fit(*overlapping(60))


def test_the_rates_and_scores_of_a_splitter_are_scikit_learn_s():
    features, positive = overlapping(90)
    features = (features - features.mean(axis=0)) / features.std(axis=0)
    folds = PredefinedSplit(np.arange(90) // 30)
    search = ParetoSVC("isotropic", objectives=[get_scorer("f1"), "roc_auc"], cv=folds, **SMALL).fit(features, positive)
    member = search.member_
    svc = SVC(gamma=member["gamma"], class_weight={1: member["c_pos"], 0: member["c_neg"]})
    predicted = cross_val_predict(svc, features, positive.astype(int), cv=folds)
    assert member["test_fpr"] == pytest.approx(predicted[~positive].mean())
    assert -member["test_neg_score"] == pytest.approx(f1_score(positive, predicted))
    assert member["test_neg_score"] == search.history_["test_neg_score"].min()
    assert -member["test_neg_roc_auc"] > 0.8
    np.testing.assert_array_equal(search.n_support_, svc.fit(features, positive.astype(int)).n_support_)


@pytest.mark.parametrize("cv", [GroupKFold(2), ShuffleSplit(1, test_size=0.4, random_state=0)])
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_other_splitters_give_held_out_rates(cv):
    search = ParetoSVC(cv=cv, **SMALL).fit(*overlapping(90), groups=np.arange(90) // 9)
    assert search.held_out_["fpr"] + search.held_out_["fnr"] < 0.8


def test_pos_label_names_the_class_that_the_limits_protect():
    features, positive = overlapping(150)
    search = ParetoSVC(pos_label=False, max_fnr=0.05, **SMALL).fit(csr_matrix(features), positive)
    of_false, of_true = new_rates(search)
    assert of_false < 0.12 < 0.2 < of_true
    assert search.decision_function([[3, 0, 0, 0]]) > 0


def test_class_weights_move_the_choice():
    wary, eager = (ParetoSVC(class_weight={True: w}, **SMALL).fit(*overlapping(360)) for w in (0.3, 12))
    assert new_rates(wary)[0] < 0.1 and new_rates(eager)[1] < 0.1


def test_probabilities_are_near_the_true_ones(fitted):
    features, positive = overlapping(3000, seed=5, width=20)
    balanced = np.where(positive, 2, 1)
    ours = log_loss(positive, fitted.select().predict_proba(features), sample_weight=balanced)
    assert ours < log_loss(positive, 1 / (1 + np.exp(-2 * features[:, 0])), sample_weight=balanced) + 0.06


def test_a_warm_start_goes_on_to_the_result_of_one_longer_search():
    features, positive = overlapping(45)
    warm = ParetoSVC(warm_start=True, cv=2, **SMALL).fit(features, positive)
    first = warm.history_
    warm.set_params(generations=5).fit(features, positive)
    assert warm.history_[: len(first)].tolist() == first.tolist()  # with the very seconds that they took
    assert warm.history_["gamma"].tolist() == clone(warm).fit(features, positive).history_["gamma"].tolist()
    assert warm.fit(features[1:], positive[1:]).history_["seconds"][0] != first["seconds"][0]


def test_a_time_limit_stops_within_the_grid_and_a_bar_counts_the_svms(monkeypatch, capsys):
    ticks = iter(range(10**6))
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks))
    search = ParetoSVC(max_time=30, verbose=True, random_state=0).fit(*overlapping(90))
    assert 1 < len(search.history_) < 20 and np.mean(new_rates(search)) < 0.25
    assert "SVM" in capsys.readouterr().err


def test_f1_and_a_constant_classifier_are_explained():
    with pytest.warns(PeddetWarning) as caught:
        ParetoSVC(objectives="f1", **SMALL).fit(np.zeros((30, 2)), np.arange(30) % 3 == 0)
    assert "not the F1 score" in str(caught[0].message) and "same class" in str(caught[1].message)


def test_sparse_input_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="50,000,000 cells"):
        ParetoSVC().fit(csr_matrix((100, 10**6)), np.arange(100) % 2)


@pytest.mark.parametrize(("wrong", "rows"), [(0, 9), (1, 2), (30, 200)])
def test_intervals_are_wilson_s(wrong, rows):
    rate = Rate.of(np.arange(rows) < wrong, np.full(rows, 3.0), np.arange(rows))
    assert rate.interval == pytest.approx(tuple(binomtest(wrong, rows).proportion_ci(method="wilson")), abs=1e-6)
    assert str(rate).startswith(f"{wrong} of {rows} ")
