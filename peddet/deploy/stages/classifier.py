"""From a candidate's features to its score, and from the score to a confidence."""

import numpy as np

from peddet.deploy.tracing import Tensor
from peddet.detection.classifier import Calibration, Classifier
from peddet.svm.gaussian import GaussianSVM


def decide(svm: GaussianSVM, features: Tensor) -> Tensor:
    if not len(svm.vectors):
        return 0 * features[:, 0] + svm.bias
    # Measuring from a point among the data keeps float32 accurate.
    origin, stretch = svm.vectors.mean(axis=0), np.sqrt(svm.scales)
    points, vectors = (features - origin) * stretch, (svm.vectors - origin) * stretch
    exponents = points @ (2 * vectors.T) - (points * points).sum(axis=1, keepdims=True) - (vectors**2).sum(axis=1)
    return (np.exp(exponents) * svm.coefficients).sum(axis=1) + svm.bias


def score(classifier: Classifier, features: Tensor, prior: Tensor) -> Tensor:
    return decide(classifier.svm, features) + classifier.fusion * prior


def margin(classifier: Classifier, features: Tensor, prior: Tensor) -> Tensor:
    return score(classifier, features, prior) / (1 + classifier.fusion)


def confidence(calibration: Calibration, scores: Tensor) -> Tensor:
    # onnxruntime's Sigmoid is only an approximation, which gives low scores no order.
    return 1 / (1 + np.exp(-(calibration.slope * scores + calibration.intercept)))
