import numpy as np
import pytest

from peddet.search.fitness import Rows


def numbered(labels):
    return Rows.of(np.arange(len(labels))[:, None], np.array(labels))


def test_error_rates():
    assert numbered([1, 1, -1, -1, -1, -1]).error_rates(np.array([2, 0, 1, -1, -1, -1])) == (0.25, 0.5)


def test_a_sample_that_favours_hard_rows_still_estimates_the_rates_of_all(rng):
    rows = numbered(np.where(rng.random(20_000) < 0.05, 1, -1))
    scores = rng.normal(2 * rows.labels, 1)
    samples = [rows.sample(1000, np.exp(scores), rng) for _ in range(100)]
    rates = [sample.error_rates(scores[sample.features[:, 0].astype(int)]) for sample in samples]
    assert np.mean([len(sample) for sample in samples]) == pytest.approx(1000, rel=0.02)
    assert np.mean(rates, axis=0) == pytest.approx(rows.error_rates(scores), rel=0.06)


def test_a_shuffle_keeps_a_rare_class(rng):
    assert sorted(numbered([-1] * 500 + [1]).shuffled(2, rng).labels) == [-1, 1]
