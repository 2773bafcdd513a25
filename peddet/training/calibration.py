"""From a model's scores to confidences, and to its default threshold."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from peddet.detection.classifier import Calibration
from peddet.detection.model import Model
from peddet.evaluation.curve import Curve

FITTED_UP_TO = 2.0  # false alarms a frame: the mass of hopeless boxes below would bend the curve


def calibrate(curve: Curve) -> Calibration:
    """Platt's logistic fit of being a hit. The slope is positive, so the ranking stays as it was."""
    plausible = np.cumsum(~curve.is_hit) <= FITTED_UP_TO * curve.frames
    scores, is_hit = curve.scores[plausible], curve.is_hit[plausible]
    hits, false_alarms = is_hit.sum(), (~is_hit).sum()
    # Softened targets keep the slope finite when the classes do not overlap.
    targets = np.where(is_hit, (hits + 1) / (hits + 2), 1 / (false_alarms + 2))
    design = np.column_stack([scores, np.ones(len(scores))])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = design @ weights
        return float((np.logaddexp(0, logits) - targets * logits).sum()), design.T @ (expit(logits) - targets)

    # Past a logit of 30, neighbouring confidences would round to the same number.
    steepest = 20 / max(float(abs(scores).max(initial=0)), 1e-3)
    slope, intercept = minimize(loss, [1.0, 0.0], jac=True, bounds=[(min(0.01, steepest), steepest), (-10, 10)]).x
    return Calibration(float(slope), float(intercept))


def scored_boxes(model: Model, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every box that survives overlap suppression, and its score."""
    described = model.pipeline.run(image)
    scores = model.classifier.score(described.features, described.prior)
    return model.pipeline.suppression.apply(described.clipped, scores)


def with_threshold(model: Model, curve: Curve, false_alarms: float) -> Model:
    """The model with the threshold that gives `false_alarms` a frame on a curve of its own scores.

    Where that would report nobody, as when the surest detections lack labels, even odds take its place.
    """
    cut = curve.threshold_for(false_alarms)
    hits, _ = curve.counts_at(cut)
    if not hits:
        return replace(model, threshold=0.5)
    return replace(model, threshold=float(model.calibration.confidence(np.array(cut))))
