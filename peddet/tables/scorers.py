"""scikit-learn's scorers as objectives of a search."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer, get_scorer_names, pairwise_distances_argmin
from sklearn.utils import _safe_indexing  # public, despite its name

from peddet.search import objectives
from peddet.search.fitness import HeldOutScores
from peddet.search.rows import Rows
from peddet.tables.rates import log_odds_slope
from peddet.tables.splitting import NumberedRows

Objectives = str | Callable[..., float] | Iterable[str | Callable[..., float]]


def parse(given: Objectives) -> tuple[tuple[str, ...], dict[str, Callable[..., float]]]:
    """The names of all objectives, and the scorers among them. A built-in name wins over a scorer's."""
    if isinstance(given, str):
        given = [name.strip() for name in given.split(",")]
    elif callable(given):
        given = [given]
    names: list[str] = []
    scorers: dict[str, Callable[..., float]] = {}
    for one in given:
        if not isinstance(one, str):
            name = f"score_{len(scorers) + 1}" if "score" in scorers else "score"
            scorers[name] = one
            names.append(name)
        elif one not in objectives.COLUMNS and one in get_scorer_names():
            scorers[one] = get_scorer(one)
            names.append(one)
        else:
            names += objectives.parse([one])
    if not names:
        raise ValueError("objectives must name at least one objective")
    return tuple(dict.fromkeys(names)), scorers


@dataclass(frozen=True, eq=False)
class ScorerOnRows:
    """Calls a scorer as scikit-learn does: with a classifier, and the held-out rows of the user's own X and y."""

    scorer: Callable[..., float]
    X: Any
    y: Any
    standardise: Callable[[Any], np.ndarray]  # from rows like X's to what the SVMs take
    classes: np.ndarray
    sign: int  # -1 if the positive class is the first of `classes`

    def __call__(self, held_out: HeldOutScores) -> float:
        rows = held_out.rows
        assert isinstance(rows, NumberedRows)
        weighted = {"sample_weight": rows.weights} if np.ptp(rows.weights) else {}
        X, y = _safe_indexing(self.X, rows.places), _safe_indexing(self.y, rows.places)
        value = self.scorer(_Classifier(self, held_out), X, y, **weighted)
        if not np.isfinite(value):
            raise ValueError(f"the scorer {self.scorer!r} returned {value}, and a search needs finite numbers")
        return float(value)


class _Classifier(ClassifierMixin, BaseEstimator):
    """The SVM that a scorer judges. Under cross-validation it stands for the SVMs of all folds."""

    def __init__(self, asker: ScorerOnRows, held_out: HeldOutScores) -> None:
        self.asker = asker
        self.held_out = held_out
        self.classes_ = asker.classes

    def decision_function(self, X: Any) -> np.ndarray:
        held_out = self.held_out
        features = self.asker.standardise(X)
        if np.array_equal(features, held_out.rows.features):
            return self.asker.sign * held_out.scores
        # A row that the scorer derived from a held-out one must meet an SVM that did not train on that one.
        scored_by = held_out.scored_by[pairwise_distances_argmin(features, held_out.rows.features)]
        rows, scores = Rows.of(features, np.zeros(len(features))), np.empty(len(features))
        for place, svm in enumerate(held_out.svms):
            scores[scored_by == place] = held_out.settings.scores(svm, rows[scored_by == place])
        return self.asker.sign * scores

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[(self.decision_function(X) > 0).astype(int)]

    def predict_proba(self, X: Any) -> np.ndarray:
        log_odds = log_odds_slope(self.held_out.rows, self.held_out.scores) * self.decision_function(X)
        return expit(np.column_stack([-log_odds, log_odds]))
