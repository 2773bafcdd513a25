"""An SVM on a table's own numbers, and its file."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from peddet.files import modelfile
from peddet.svm.gaussian import GaussianSVM

KIND = "table model"

_BLOCK_ROWS = 1024


@dataclass(frozen=True, eq=False)
class Scaling:
    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, features: np.ndarray) -> "Scaling":
        mean, spread = features.mean(axis=0), features.std(axis=0)
        return cls(mean, np.where(spread > 1e-14 * abs(mean), spread, 1.0))  # a constant's spread is rounding

    def apply(self, features: np.ndarray) -> np.ndarray:
        # Anything further out is as unlike every row as can be, and would overflow float32 when squared.
        return ((features - self.mean) / self.spread).clip(-1e6, 1e6)


@dataclass(frozen=True, eq=False)
class Decision:
    used: np.ndarray  # which of the table's features it reads; all that follows is of those alone
    scaling: Scaling
    axes: np.ndarray | None
    svm: GaussianSVM

    def scores(self, used_features: np.ndarray) -> np.ndarray:
        """In float64, so that a row's score does not depend on the rows beside it."""
        points = self.scaling.apply(used_features)
        if self.axes is not None:
            points = points @ self.axes
        root = np.sqrt(self.svm.scales, dtype=np.float64)
        vectors = self.svm.vectors * root
        blocks = np.split(points * root, range(_BLOCK_ROWS, len(points), _BLOCK_ROWS))
        sums = [np.exp(-cdist(block, vectors, "sqeuclidean")) @ self.svm.coefficients for block in blocks]
        return np.concatenate(sums) + self.svm.bias


@dataclass(frozen=True, eq=False)
class TableModel:
    decision: Decision
    names: Sequence[str]  # of all the training table's features
    label: str
    classes: Sequence[str]  # negative, positive
    card: Mapping[str, Any] = field(default_factory=dict)
    log_odds_slope: float | None = None  # turns scores into probabilities; early releases stored none

    @property
    def has_own_names(self) -> bool:
        """False if the table had no header."""
        return not all(re.fullmatch(r"x\d+", name) for name in self.names)

    @property
    def typed_classes(self) -> np.ndarray:
        """The classes as numbers, if both are."""
        for kind in (np.int64, np.float64):
            with suppress(ValueError, OverflowError):
                return np.array(self.classes).astype(kind)
        return np.array(self.classes)

    @property
    def used_names(self) -> list[str]:
        return [name for name, used in zip(self.names, self.decision.used, strict=True) if used]

    def save(self, path: Path) -> None:
        decision = self.decision
        svm = decision.svm
        header = {"names": self.names, "label": self.label, "classes": self.classes, "bias": svm.bias}
        header["log_odds_slope"] = self.log_odds_slope
        arrays = {"used": decision.used, **vars(decision.scaling)}
        arrays |= {"vectors": svm.vectors, "coefficients": svm.coefficients, "scales": svm.scales}
        if decision.axes is not None:
            arrays["axes"] = decision.axes
        modelfile.check_finite(path, header, arrays)
        modelfile.save(path, KIND, header | {"card": self.card}, arrays)

    @classmethod
    def load(cls, path: Path) -> "TableModel":
        header, arrays = modelfile.load(path, KIND)
        try:
            names = [str(name) for name in header["names"]]
            negative, positive = map(str, header["classes"])
            slope = (
                None if header.get("log_odds_slope") is None else modelfile.number(header["log_odds_slope"], least=0)
            )
            used = modelfile.array(arrays, "used", len(names)) > 0
            size = int(used.sum())
            count = len(arrays["coefficients"])
            width = len(arrays["scales"])
            svm = GaussianSVM(
                modelfile.array(arrays, "vectors", count, width),
                modelfile.array(arrays, "coefficients", count),
                modelfile.number(header["bias"]),
                modelfile.array(arrays, "scales", width if "axes" in arrays else size, least=0),
            )
            mean = modelfile.array(arrays, "mean", size, dtype=np.float64)
            spread = modelfile.array(arrays, "spread", size, least=5e-324, dtype=np.float64)
            axes = modelfile.array(arrays, "axes", size, width) if "axes" in arrays else None
            decision = Decision(used, Scaling(mean, spread), axes, svm)
            return cls(decision, names, str(header["label"]), (negative, positive), dict(header["card"]), slope)
        except modelfile.MALFORMED:
            raise modelfile.damaged(path) from None
