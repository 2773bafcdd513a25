import numpy as np
import pytest

from peddet.evaluation.curve import Curve
from peddet.training.comparison import Comparison, Scored, cautions, verdict_against_shipped


def finding(people, threshold=0.5):
    """Of 100 people, with confidence 0.9 and no false alarm."""
    return Scored([], [], Curve(np.full(people, 0.9), np.ones(people, bool), 100, 50), threshold)


def test_splits_that_agree_draw_no_caution():
    assert not cautions({"extern": finding(88), "test": finding(97), "val": finding(90)})


def test_splits_that_disagree_are_named_with_their_figures():
    (said,) = cautions({"extern": finding(28), "test": finding(83), "val": finding(70)})
    assert "17.0% on test and 72.0% on extern" in said


def test_a_threshold_that_finds_nobody_is_told_even_if_the_curve_is_good():
    (said,) = cautions({"extern": finding(95, threshold=0.95), "test": finding(95, threshold=0.95)})
    assert "finds nobody: 0 of 100 people on extern" in said and "--confidence" in said


@pytest.mark.parametrize(
    ("after", "interval", "words"),
    [
        (30, (9, 31), "is worse than"),
        (30, None, "did worse than"),
        (4, (-9, -2), "is better"),
        (9, (-4, 3), "does not differ clearly"),
    ],
)
def test_a_model_from_nothing_is_called_worse_whenever_it_did_worse(after, interval, words):
    verdict = verdict_against_shipped(Comparison(10, after, interval), "accurate", familiar=0)
    assert words in verdict and ("--from accurate" in verdict) == (after > 10)
