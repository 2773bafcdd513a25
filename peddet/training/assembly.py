"""From a chosen SVM to a model that is ready to ship."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from peddet.detection.model import Classifier, Model, Pipeline
from peddet.evaluation.matching import Protocol
from peddet.selection.fitness import Hyperparameters
from peddet.selection.rows import Rows
from peddet.svm.reduced_set import compress
from peddet.training.calibration import calibrate
from peddet.training.held_out import HeldOut

FUSIONS = (1.0, 1.5, 2.0, 2.5, 3.0, 4.0)


def refit(settings: Hyperparameters, rows: Rows, vectors: int, val: HeldOut, protocol: Protocol) -> Classifier:
    """Train on all `rows` and compress to `vectors`. More rows change the best fusion, so `val` picks it anew."""
    svm = compress(settings.fit(rows).svm, vectors, rows.features, np.random.default_rng(0))
    options = [Classifier(svm, fusion) for fusion in (FUSIONS if settings.fusion else (0.0,))]
    return min(options, key=lambda option: val.curve(option, protocol).log_average_miss_rate())


def assemble(
    pipeline: Pipeline, classifier: Classifier, val: HeldOut, false_alarms: float | None, card: Mapping[str, Any]
) -> Model:
    """Calibrate on `val`. The threshold gives `false_alarms` a frame there or, if None, is the score's sign."""
    curve = val.curve(classifier, Protocol(pipeline.min_height))
    calibration = calibrate(curve)
    cut = 0.0 if false_alarms is None else curve.threshold_for(false_alarms)
    threshold = float(calibration.confidence(np.array(cut)))
    card = {**card, "false_alarms_on_val": round(curve.counts_at(cut)[1] / curve.frames, 4)}
    return Model(pipeline, classifier, calibration, threshold, card)
