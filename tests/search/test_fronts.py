from pathlib import Path

import numpy as np
import pytest

from peddet.errors import PeddetError
from peddet.search import measurements
from peddet.search.encoding import SVM_COLUMNS
from peddet.search.front import attainment, front_of, hypervolume, pick_member, within


def table(points, miss_rates=None):
    rows = np.zeros(len(points), SVM_COLUMNS)
    rows["id"], rows["converged"] = range(len(points)), 1
    rows["test_fpr"], rows["test_fnr"], rows["n_sv"] = np.transpose(points)
    rows["val_fpr"], rows["val_fnr"] = rows["test_fpr"], rows["test_fnr"]
    return measurements.with_columns(rows, [{"log_average_miss_rate": m} for m in miss_rates]) if miss_rates else rows


def test_non_dominated_rows_match_the_definition(rng):
    points = rng.integers(0, 8, (300, 3))
    points = points[points.sum(axis=1) > 8]
    expected = [
        k
        for k, point in enumerate(points)
        if not any((other <= point).all() and ((other < point).any() or j < k) for j, other in enumerate(points))
    ]
    assert front_of(table(points), "test")["id"].tolist() == expected


def test_hypervolume_of_two_known_boxes():
    points = [(0.25, 0, 50), (0, 0.25, 0), (0.6, 0, 0)]  # a quarter, a half, and one outside; they share an eighth
    assert hypervolume(table(points), "test", training_rows=100) == pytest.approx(0.625)


def test_attainment_of_three_nested_trials():
    fronts = [table([(0.1 * k, 0.5, 1), (0.5, 0.1 * k, 1)]) for k in (2, 1, 3)]
    for k, curve in enumerate(attainment(fronts, "test"), 1):
        np.testing.assert_allclose(curve, [(0.1 * k, 0.5), (0.5, 0.1 * k)])


@pytest.fixture
def front():
    points = [(0.01, 0.2, 900), (0.02, 0.1, 500), (0.2, 0.05, 100), (0, 1, 2), (1, 0, 3)]
    return table(points, miss_rates=[20, 20.5, 20.6, 5, 5])


@pytest.mark.parametrize(
    ("limits", "expected"), [({}, 1), ({"n_sv": 499}, 2), ({"test_fpr": 0.01}, 0), ({"test_fnr": 0.1, "n_sv": 500}, 2)]
)
def test_the_smallest_member_near_the_best_is_chosen_and_never_a_trivial_one(front, limits, expected):
    assert pick_member(within(front, limits, Path("run")))["id"] == expected


def test_limits_that_nobody_meets_name_the_nearest(front):
    with pytest.raises(PeddetError, match=r"nearest is 1 with test_fpr 0.02, n_sv 500; .* --id 1"):
        within(front, {"test_fpr": 0.02, "n_sv": 400}, Path("run"))
    with pytest.raises(PeddetError, match="accepts or rejects everything"):
        within(front[3:], {}, Path("run"))
