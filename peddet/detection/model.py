"""A trained detector: a pipeline, the SVM that was chosen for it, and their calibration."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from peddet.detection.classifier import Calibration, Classifier
from peddet.detection.detections import Detections, unchecked
from peddet.detection.pipeline import Described, Pipeline, Timer, untimed


@dataclass(frozen=True, eq=False)
class Model:
    pipeline: Pipeline
    classifier: Classifier
    calibration: Calibration
    threshold: float  # the default confidence
    card: Mapping[str, Any] = field(default_factory=dict)  # how it was made and how it scored
    scene_weight: float = 0.0  # log-odds that a stream takes from a box for each unit that it is off the ground

    def detect(self, frame: np.ndarray, timer: Timer = untimed) -> tuple[Detections, Described]:
        """Every box that survives overlap suppression, and the candidates that they came from."""
        described = self.pipeline.run(frame, timer)
        scores = self.classifier.score(described.features, described.prior)
        timer("svm")
        kept = self.pipeline.suppression.kept(described.clipped, scores)
        embedding = described.features[kept, self.pipeline.features.size :] if self.pipeline.crop_network else None
        detections = unchecked(described.clipped[kept], self.calibration.confidence(scores[kept]), embedding=embedding)
        timer("suppression")
        return detections, described
