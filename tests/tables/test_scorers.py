"""A scorer of the user's own, against scikit-learn's cross-validation of the same SVM."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import coo_matrix, issparse
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from peddet import ParetoSVC
from peddet.tables import splitting


@pytest.fixture
def loans(rng):
    """Synthetic, with an index that does not count from 0."""
    X = pd.DataFrame({"amount": rng.integers(1000, 9000, 60), "risk": rng.normal(size=60)}, index=range(500, 560))
    return X, (X["risk"] + rng.normal(0, 0.7, 60) > 0).map({True: "bad", False: "good"})


def money_lost(estimator, X, y):
    return -X["amount"][(estimator.predict(X) == "good") & (y == "bad")].sum() / len(X)


def right_on_small_loans_in_reverse(estimator, X, y):
    small = X[X["amount"] < 5000][::-1]
    return (estimator.predict(small) == y[small.index]).sum() / len(X)


def right_after_a_nudge(estimator, X, y):
    X["risk"] += 0.001
    return estimator.score(X, y)


@pytest.mark.parametrize("scorer", [money_lost, right_on_small_loans_in_reverse, right_after_a_nudge])
def test_a_scorer_gets_the_user_s_rows_and_may_predict_on_others(loans, scorer):
    X, y = loans
    search = ParetoSVC("isotropic", objectives=[scorer, "sv"], cv=KFold(2), generations=0, random_state=0).fit(X, y)
    standardise = FunctionTransformer(lambda rows: (rows - X.mean()) / X.std(ddof=0))
    for member in search.front_[:4]:
        svc = SVC(gamma=member["gamma"], class_weight={"good": member["c_pos"], "bad": member["c_neg"]})
        expected = cross_val_score(make_pipeline(standardise, svc), X, y, cv=KFold(2), scoring=scorer).mean()
        assert -member["test_neg_score"] == pytest.approx(expected)


def test_on_a_split_of_sparse_rows_a_scorer_may_ask_about_new_ones(loans, monkeypatch):
    monkeypatch.setattr(splitting, "is_small", lambda positive: False)

    def tells_extremes_apart(estimator, X, y):
        assert issparse(X) and X[:, 0].min() >= 1000
        return float(estimator.predict([[5000, -1.5], [5000, 1.5]]).tolist() == ["good", "bad"])

    search = ParetoSVC(objectives=tells_extremes_apart, generations=0, refit=False, random_state=0)
    search.fit(coo_matrix(loans[0].to_numpy()), loans[1].tolist())
    assert search.member_["test_neg_score"] == -1
    np.testing.assert_array_equal(search.predict([[5000, -1.5], [5000, 1.5]]), ["good", "bad"])
