"""Labelled feature vectors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

SMOOTHING = 1.5


@dataclass(frozen=True, eq=False)
class Rows:
    features: np.ndarray  # (n, d) float32
    labels: np.ndarray  # +1 or -1
    prior: np.ndarray  # an earlier stage's score, which the decision may add to the SVM's
    weights: np.ndarray  # how many rows each stands for, in the error rates and in the costs of a fit

    @classmethod
    def of(cls, features: np.ndarray, labels: np.ndarray, prior: np.ndarray | None = None) -> "Rows":
        prior = np.zeros(len(labels)) if prior is None else prior
        return cls(features.astype(np.float32), labels.astype(np.int8), prior.astype(np.float32), np.ones(len(labels)))

    @staticmethod
    def joined(parts: Sequence["Rows"]) -> "Rows":
        columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in vars(parts[0])}
        return type(parts[0])(**columns)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: np.ndarray | slice) -> "Rows":
        return type(self)(*(column[index] for column in vars(self).values()))

    @property
    def natural_scale(self) -> float:
        """The kernel scale at which two typical rows are exp(-2) alike."""
        return 1 / max(float(self.features.var(axis=0, dtype=np.float64).sum()), 1e-12)

    @property
    def separation(self) -> np.ndarray:
        """For each feature, how many standard deviations apart the classes' means lie."""
        features = self.features.astype(np.float64)
        positive = self.labels > 0
        return abs(features[positive].mean(axis=0) - features[~positive].mean(axis=0)) / (features.std(axis=0) + 1e-12)

    @property
    def imbalance(self) -> float:
        """The weight of the negative rows over that of the positive ones."""
        return float(self.weights[self.labels < 0].sum() / self.weights[self.labels > 0].sum())

    def error(self, scores: np.ndarray) -> float:
        return float(np.average((scores > 0) != (self.labels > 0), weights=self.weights))

    def error_rates(self, scores: np.ndarray) -> tuple[float, float]:
        """The false positive and false negative rates of accepting positive scores."""
        accepted = scores > 0
        positive = self.labels > 0
        return (
            float(np.average(accepted[~positive], weights=self.weights[~positive])),
            float(np.average(~accepted[positive], weights=self.weights[positive])),
        )

    def smoothed_error(self, scores: np.ndarray, miss_weight: float) -> float:
        """The weighted mean of the two error rates, if each score had a little Gaussian noise.

        A row near the threshold counts as half an error on either side of it, so luck moves this less than a count.
        """
        sides = (self.labels < 0, self.labels > 0)
        spread = np.sqrt(np.mean([scores[side].var() for side in sides]))
        noise = SMOOTHING * spread * min(side.sum() for side in sides) ** -0.2  # narrows as a density estimate's does
        wrong = ndtr(-self.labels * scores / max(noise, 1e-12))
        fpr, fnr = (np.average(wrong[side], weights=self.weights[side]) for side in sides)
        return float((1 - miss_weight) * fpr + miss_weight * fnr)

    def shuffled(self, count: int, rng: np.random.Generator) -> "Rows":
        """At most `count` rows at random."""
        return self[both_classes_first(self.labels, rng)[:count]]

    def sample(self, count: int, hardness: np.ndarray, rng: np.random.Generator) -> "Rows":
        """About `count` rows whose weighted error rates estimate those of all rows without bias.

        Nearly all negatives are easy, so they are drawn in proportion to `hardness`, which is positive.
        """
        positive = self.labels > 0
        positives = min(int(positive.sum()), max(count // 2, count - int((~positive).sum())))
        chance = np.full(len(self), positives / positive.sum())
        chance[~positive] = _chances(hardness[~positive], count - positives)
        drawn = rng.random(len(self)) < chance
        rows = self[drawn]
        return Rows(rows.features, rows.labels, rows.prior, rows.weights / chance[drawn])


def both_classes_first(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random order that starts with one row of each class, so that every prefix can train."""
    order = rng.permutation(len(labels))
    firsts = np.unique(labels[order], return_index=True)[1]
    return np.r_[order[firsts], np.delete(order, firsts)]


def _chances(shares: np.ndarray, total: int) -> np.ndarray:
    """Chances that sum to `total` and are proportional to `shares`, except that none passes 1."""
    if total >= len(shares):
        return np.ones(len(shares))
    ordered = np.sort(shares)[::-1]
    factors = (total - np.arange(total)) / np.cumsum(ordered[::-1])[::-1][:total]  # if the first k are certain
    return np.minimum(shares * factors.max(), 1)
