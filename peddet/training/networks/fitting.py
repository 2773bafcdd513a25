"""From mosaics to trained networks, as weights that can be trained further and as graphs that detect."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from peddet import boxes
from peddet.compute.onnx_graph import OnnxGraph
from peddet.detection.segmentation import learned
from peddet.detection.segmentation.learned import LearnedSegmenter
from peddet.errors import say
from peddet.training.augment.mosaics import Mosaics
from peddet.training.networks import crop_network, descent, quantisation, segmenter
from peddet.training.networks.descent import Weights
from peddet.training.views import View

CALIBRATION_BATCHES, MOSAICS_A_BATCH = 16, 8
TEMPTING, FALSE_ALARMS_A_FRAME = -0.9, 8  # log-odds, and how many that score higher are kept


@dataclass(frozen=True, eq=False)
class Trained:
    weights: Weights
    float32: OnnxGraph
    int8: OnnxGraph


@dataclass(frozen=True)
class Trainer:
    """Each fit goes on from its checkpoint, and a finished one only exports again."""

    mosaics: Mosaics
    seed: int
    pace: float = 1.0  # the share of the full learning rates
    retained: float = 0.0  # the share of the starting weights that is mixed back in (Wortsman et al., 2022)

    def fit_segmenter(
        self, checkpoint: Path, steps: int, start: Weights | None = None, until: int | None = None
    ) -> Trained:
        net = self._started(segmenter.SegmenterNet, start)
        batches, rate = segmenter.SegmenterBatches(net, self.mosaics), self.pace * segmenter.RATE
        descent.descend(net, batches, steps=steps, until=until, rate=rate, seed=self.seed, checkpoint=checkpoint)
        return self._finished(net, start, self._calibration(lambda view, rng: learned.network_input(view.image)))

    def fit_crop_network(
        self, checkpoint: Path, steps: int, proposer: OnnxGraph, start: Weights | None = None
    ) -> Trained:
        net, proposing = self._started(crop_network.CropNet, start), LearnedSegmenter(proposer)
        batches, rate = crop_network.CropBatches(net, proposing, self.mosaics), self.pace * crop_network.RATE
        descent.descend(net, batches, steps=steps, rate=rate, seed=self.seed, checkpoint=checkpoint)
        inputs = self._calibration(lambda view, rng: crop_network.examples(proposing, view, rng)[0])
        return self._finished(net, start, inputs)

    def gather_false_alarms(self, proposer: OnnxGraph, jobs: int) -> None:
        """From here on, mosaics often show what this segmenter takes for people in whole frames."""

        def false_alarms(view: View) -> np.ndarray:
            found = LearnedSegmenter(proposer, TEMPTING).propose(view.image, LearnedSegmenter.shortest, limit=40).boxes
            # What touches a person is too often a neighbour who has no box.
            apart = boxes.intersections(found, np.vstack([view.people, view.ignored])).sum(axis=1) == 0
            return found[apart][:FALSE_ALARMS_A_FRAME]

        for store in (supply.store for supply in self.mosaics.supplies):
            store.gather_false_alarms(false_alarms, jobs)
            say(f"{len(store.false_alarms):,} false alarms in {len(store.frames):,} frames")

    def _started(self, kind: Callable[[], descent.Net], start: Weights | None) -> descent.Net:
        torch.manual_seed(self.seed)
        net = kind()
        if start:
            descent.load_weights(net, start)
        return net.to(memory_format=torch.channels_last)  # type: ignore[call-overload, unused-ignore]

    def _finished(
        self, net: segmenter.SegmenterNet | crop_network.CropNet, start: Weights | None, inputs: list[np.ndarray]
    ) -> Trained:
        weights = descent.weights_of(net)
        if start:
            weights = {name: own + self.retained * (start[name] - own) for name, own in weights.items()}
            descent.load_weights(net, weights)
        graph = net.exported()
        return Trained(weights, graph, quantisation.quantised(graph, inputs))

    def _calibration(self, inputs_of: Callable[[View, np.random.Generator], np.ndarray]) -> list[np.ndarray]:
        rng = np.random.default_rng(self.seed)
        batches = (
            np.concatenate([inputs_of(self.mosaics.draw(rng), rng) for _ in range(MOSAICS_A_BATCH)])
            for _ in range(CALIBRATION_BATCHES)
        )
        return [batch for batch in batches if len(batch)]
