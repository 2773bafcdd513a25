"""From mosaics to trained networks, as weights that can be trained further and as graphs that detect."""

from collections.abc import Callable
from copy import deepcopy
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
from peddet.training.networks.crop_network import CropBatches, CropImitation, CropNet
from peddet.training.networks.descent import BatchLoss, Weights, outputs_of
from peddet.training.networks.segmenter import SegmenterBatches, SegmenterNet, Teacher
from peddet.training.views import View

CALIBRATION_BATCHES, MOSAICS_A_BATCH = 16, 8
TEMPTING, FALSE_ALARMS_A_FRAME = -0.9, 8  # log-odds, and how many that score higher are kept
TEACHER_WEIGHT = 1.5  # beside the labels
# In fine-tuning:
UNALTERED_SHARE = 0.4  # of the mosaics
UNALTERED_WEIGHT = 0.5
LABELLED_CROPS = 0.4  # of a full batch
SEGMENTER_REHEARSAL, CROP_REHEARSAL = 6.0, 3.0  # weights beside the labels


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
    teacher: Teacher | None = None  # whom the segmenter imitates as well

    def fit_segmenter(
        self, checkpoint: Path, steps: int, start: Weights | None = None, until: int | None = None
    ) -> Trained:
        net = self._started(SegmenterNet, start)
        loss, rate = self._segmenter_loss(net), self.pace * segmenter.RATE
        descent.descend(net, loss, steps=steps, until=until, rate=rate, seed=self.seed, checkpoint=checkpoint)
        return _finished(net, self._calibration(lambda view, rng: learned.network_input(view.image)))

    def fit_crop_network(
        self, checkpoint: Path, steps: int, proposer: OnnxGraph, start: Weights | None = None
    ) -> Trained:
        net, proposing = self._started(CropNet, start), LearnedSegmenter(proposer)
        loss, rate = self._crop_loss(net, proposing), self.pace * crop_network.RATE
        descent.descend(net, loss, steps=steps, rate=rate, seed=self.seed, checkpoint=checkpoint)
        inputs = self._calibration(lambda view, rng: crop_network.examples(proposing, view, rng)[0])
        return _finished(net, inputs)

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

    def _segmenter_loss(self, net: SegmenterNet) -> BatchLoss:
        batches = SegmenterBatches(self.mosaics.draw, segmenter.BATCH)

        def batch_loss(rng: np.random.Generator) -> torch.Tensor:
            cells, wanted = batches(rng)
            outputs = outputs_of(net, cells)
            loss = segmenter.loss(outputs, wanted)
            if self.teacher:
                loss += TEACHER_WEIGHT * segmenter.imitation(outputs, torch.from_numpy(self.teacher(cells.numpy())))
            return loss

        return batch_loss

    def _crop_loss(self, net: CropNet, proposing: LearnedSegmenter) -> BatchLoss:
        return CropBatches(net, proposing, self.mosaics.draw)

    def _calibration(self, inputs_of: Callable[[View, np.random.Generator], np.ndarray]) -> list[np.ndarray]:
        rng = np.random.default_rng(self.seed)
        batches = (
            np.concatenate([inputs_of(self.mosaics.draw(rng), rng) for _ in range(MOSAICS_A_BATCH)])
            for _ in range(CALIBRATION_BATCHES)
        )
        return [batch for batch in batches if len(batch)]


class FineTuner(Trainer):
    """Teaches one camera to networks that know many, without the frames from which they learned the others.

    The altered mosaics stand in for other cameras. On them, each network is held to the answers that it gave at the
    start, as in learning without forgetting. Only on the frames as they are do the labels count alone.
    """

    def _started(self, kind: Callable[[], descent.Net], start: Weights | None) -> descent.Net:
        return super()._started(kind, start).eval()  # one camera must not replace the statistics of all

    def _segmenter_loss(self, net: SegmenterNet) -> BatchLoss:
        before = deepcopy(net)
        count = round(UNALTERED_SHARE * segmenter.BATCH)
        unaltered = SegmenterBatches(self.mosaics.draw_unaltered, count)
        altered = SegmenterBatches(self.mosaics.draw, segmenter.BATCH - count)

        def batch_loss(rng: np.random.Generator) -> torch.Tensor:
            cells, wanted = unaltered(rng)
            loss = UNALTERED_WEIGHT * segmenter.loss(outputs_of(net, cells), wanted)
            cells, wanted = altered(rng)
            with torch.no_grad():
                taught = outputs_of(before, cells)
            outputs = outputs_of(net, cells)
            return loss + segmenter.loss(outputs, wanted) + SEGMENTER_REHEARSAL * segmenter.imitation(outputs, taught)

        return batch_loss

    def _crop_loss(self, net: CropNet, proposing: LearnedSegmenter) -> BatchLoss:
        def draw_either(rng: np.random.Generator) -> View:
            return self.mosaics.draw_unaltered(rng) if rng.random() < UNALTERED_SHARE else self.mosaics.draw(rng)

        labelled = CropBatches(net, proposing, draw_either, LABELLED_CROPS)
        forgotten = CropImitation(net, deepcopy(net), proposing, self.mosaics.draw)
        return lambda rng: labelled(rng) + CROP_REHEARSAL * forgotten(rng)


def _finished(net: SegmenterNet | CropNet, inputs: list[np.ndarray]) -> Trained:
    graph = net.exported()
    return Trained(descent.weights_of(net), graph, quantisation.quantised(graph, inputs))
