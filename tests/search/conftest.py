import numpy as np
import pytest

from peddet.search.fitness import Problem, Rows


@pytest.fixture(scope="session")
def problem():
    """Two features tell the classes apart, and eight are noise."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(1350, 10))
    rows = Rows.of(features, np.where(features[:, 0] + features[:, 1] ** 2 + rng.normal(0, 0.3, 1350) > 1.3, 1, -1))
    return Problem(rows[:150], rows[150:750], rows[750:])
