"""The teacher of the shipped segmenter: two wider ones, which together are better than either.

One knows every posture, and is asked about each picture and its mirror image. The other knows only upright people, but
knows them better, so it has a say where the first sees a narrow box.
"""

from pathlib import Path

import numpy as np

from peddet.compute.onnx_graph import OnnxGraph
from peddet.detection import storage
from peddet.detection.segmentation import LearnedSegmenter, channels

STORED = Path(__file__).parents[2] / "tests" / "releases" / "format-2"
UPRIGHT_SAY = 0.4
NARROW = 0.35  # the log of how much broader a box may be than the usual person's
MOST_DISSENT = 1.5  # in log-odds, since the second never saw hot or black-hot people
SAME_HEIGHT = 0.25  # the difference of log heights within which both mean one person


class WiderSegmenters:
    def __init__(self) -> None:
        self._postures, self._upright = _graph("postures.npz"), _graph("mirrored.npz")

    def __call__(self, cells: np.ndarray) -> np.ndarray:
        mirrored = self._postures.run(np.ascontiguousarray(cells[:, channels.MIRRORED, :, ::-1]))[..., ::-1]
        mirrored[:, 1] *= -1
        outputs = (self._postures.run(cells) + mirrored) / 2

        dissent = self._upright.run(np.ascontiguousarray(cells[:, : channels.CONTRASTS])) - outputs[:, :4]
        say = UPRIGHT_SAY * (outputs[:, 4] - outputs[:, 3] < NARROW)
        same_person = (dissent[:, 0] > -MOST_DISSENT) & (abs(dissent[:, 3]) < SAME_HEIGHT)
        outputs[:, 0] += say * dissent[:, 0].clip(-MOST_DISSENT, MOST_DISSENT)
        outputs[:, 1:4] += (say * same_person)[:, None] * dissent[:, 1:]
        return outputs


def _graph(name: str) -> OnnxGraph:
    segmenter = storage.load_model(STORED / name).pipeline.segmenter
    assert isinstance(segmenter, LearnedSegmenter)
    return segmenter.graph
