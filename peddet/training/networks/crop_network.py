"""The crop network, and how it learns from a segmenter's candidates."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from peddet import boxes
from peddet.compute.onnx_graph import OnnxGraph
from peddet.detection import crop_network
from peddet.detection.crop_network import PostureNetwork
from peddet.detection.features.resampling import Framing
from peddet.detection.segmentation import learned
from peddet.detection.segmentation.segmenter import Candidates
from peddet.training.networks import quantisation
from peddet.training.networks.descent import outputs_of
from peddet.training.views import Draw, View

LAYERS = ((16, 2), (32, 2), (32, 1), (64, 2), (64, 1))  # channels and stride of 3x3 convolutions
RATE = 1.5e-3
PEOPLE_A_BATCH, OTHERS_A_BATCH, IMITATED_A_BATCH = 96, 160, 64
MOSAICS_A_STEP, FIRST_MOSAICS = 3, 300
POOL = 60_000  # crops of each class
BOX_WEIGHT = 6.5
EXACT_MOVE = 0.05  # the error under which a move's loss is squared
MOVE_WEIGHTS = (1, 1, 1, 0.4)  # labellers agree least on breadth

SHIFT, RESIZE = (0.09, 0.06), (0.16, 0.09)  # deviations of a jittered box, in its width and height
NEAR_IOU = 0.35  # from which a box learns to move onto its person
LEAST_LENGTH = 13  # px
FAINT = -2.0  # the segmenter's log-odds down to which its false alarms are gathered
OTHERS_A_MOSAIC = 6
EASIEST, HARDEST = 0.03, 0.4  # bounds on the chance of error by which a background crop is drawn again


class CropNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        before = PostureNetwork.planes
        for channels, stride in LAYERS:
            layers += [nn.Conv2d(before, channels, 3, stride, 1, bias=False), nn.BatchNorm2d(channels), nn.ReLU(True)]
            before = channels
        cells, size = crop_network.CROP_HEIGHT * crop_network.CROP_WIDTH // 64, crop_network.EMBEDDING_SIZE
        # The last normalisation gives the embedding about the variance that the 256 contour values have.
        layers += [nn.Flatten(), nn.Linear(cells * LAYERS[-1][0], size), nn.BatchNorm1d(size, affine=False)]
        self.embed = nn.Sequential(*layers)
        self.heads = nn.Linear(size, 5)

    def forward(self, crops: torch.Tensor) -> torch.Tensor:
        embedding = self.embed(crops)
        return torch.cat([embedding, self.heads(functional.relu(embedding))], dim=1)

    def exported(self) -> OnnxGraph:
        shape = (2, PostureNetwork.planes, crop_network.CROP_HEIGHT, crop_network.CROP_WIDTH)
        return quantisation.exported(self, shape, "crops", {0: "count"})


def examples(
    segmenter: learned.LearnedSegmenter, view: View, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Crops, and for each its label (0 if unclear) and the moves to its person."""
    outputs = segmenter.graph.run(learned.network_input(view.image))[0]
    proposed = Candidates.distinct(*learned.decoded(outputs, FAINT), 40).boxes
    proposed = proposed[boxes.lengths(proposed) >= LEAST_LENGTH]
    others = proposed[view.label(proposed) < 0][:OTHERS_A_MOSAIC]

    visible = view.people[boxes.lengths(view.people) >= LEAST_LENGTH]
    near = np.vstack([proposed, _jittered(visible, rng)])
    near = near[view.overlaps(near).max(axis=1, initial=0) >= NEAR_IOU]
    whose = view.nearest_people(near)
    targets = np.vstack(
        [np.c_[view.label(near), crop_network.moves(near, whose)], np.tile([-1, 0, 0, 0, 0], (len(others), 1))]
    )
    return crop_network.crops(view.image, Framing.of(np.vstack([near, others]))), targets.astype(np.float32)


def _jittered(people: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    sizes = boxes.sizes(people)
    centres = boxes.centres(people) + sizes * rng.normal(0, SHIFT, sizes.shape)
    return boxes.around(centres, sizes * np.exp(rng.normal(0, RESIZE, sizes.shape)))


class _Pool:
    """The latest crops, each drawn in proportion to its weight."""

    def __init__(self) -> None:
        self.crops = np.zeros(
            (POOL, PostureNetwork.planes, crop_network.CROP_HEIGHT, crop_network.CROP_WIDTH), np.float16
        )
        self.targets = np.zeros((POOL, 5), np.float32)
        self.weights = np.zeros(POOL)
        self.added = 0

    def add(self, crops: np.ndarray, targets: np.ndarray) -> None:
        places = (self.added + np.arange(len(crops))) % POOL
        self.crops[places], self.targets[places], self.weights[places] = crops, targets, HARDEST
        self.added += len(crops)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        cumulative = np.cumsum(self.weights)
        return cumulative.searchsorted(rng.random(count) * cumulative[-1])


class CropBatches:
    """Gives the loss on a batch of recent crops. Backgrounds that were mistaken for people come up more often."""

    def __init__(self, net: CropNet, segmenter: learned.LearnedSegmenter, draw: Draw, share: float = 1) -> None:
        """`share` is that of a full batch."""
        self._net, self._segmenter, self._draw, self._share = net, segmenter, draw, share
        self._people, self._others = _Pool(), _Pool()

    def __call__(self, rng: np.random.Generator) -> torch.Tensor:
        people, others = self._people, self._others
        for _ in range(round(self._share * (MOSAICS_A_STEP if people.added else FIRST_MOSAICS))):
            found, wanted = examples(self._segmenter, self._draw(rng), rng)
            near = wanted[:, 0] >= 0
            people.add(found[near], wanted[near])
            others.add(found[~near], wanted[~near])
        some = people.draw(round(self._share * PEOPLE_A_BATCH), rng)
        rest = others.draw(round(self._share * OTHERS_A_BATCH), rng)
        crops = torch.from_numpy(np.concatenate([people.crops[some], others.crops[rest]])).float()
        targets = torch.from_numpy(np.concatenate([people.targets[some], others.targets[rest]]))
        crops, targets = _disturbed(crops, targets, len(some), rng)
        heads = outputs_of(self._net, crops)[:, crop_network.EMBEDDING_SIZE :]
        others.weights[rest] = heads[len(some) :, 0].detach().sigmoid().clamp(EASIEST, HARDEST).numpy()
        return _loss(heads, targets)


class CropImitation:
    """Gives the distance from a teacher's answers on recent crops. An SVM reads the embedding, so that counts too."""

    def __init__(self, net: CropNet, teacher: CropNet, segmenter: learned.LearnedSegmenter, draw: Draw) -> None:
        self._net, self._teacher, self._segmenter, self._draw = net, teacher, segmenter, draw
        self._pool = _Pool()

    def __call__(self, rng: np.random.Generator) -> torch.Tensor:
        for _ in range(1 if self._pool.added else FIRST_MOSAICS):
            self._pool.add(*examples(self._segmenter, self._draw(rng), rng))
        crops = torch.from_numpy(self._pool.crops[self._pool.draw(IMITATED_A_BATCH, rng)]).float()
        parts = [crop_network.EMBEDDING_SIZE, 1, len(MOVE_WEIGHTS)]
        embedding, log_odds, moves = outputs_of(self._net, crops).split(parts, dim=1)
        with torch.no_grad():
            taught_embedding, taught_log_odds, taught_moves = outputs_of(self._teacher, crops).split(parts, dim=1)
        return (
            functional.mse_loss(embedding, taught_embedding)
            + functional.binary_cross_entropy_with_logits(log_odds, taught_log_odds.sigmoid())
            + BOX_WEIGHT * functional.smooth_l1_loss(moves, taught_moves, beta=EXACT_MOVE)
        )


def _disturbed(
    crops: torch.Tensor, targets: torch.Tensor, people: int, rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    """Mirror some and blend upturned backgrounds into some, so that no crop looks the same twice. People come first."""
    dice = torch.from_numpy(rng.random((4, len(crops), 1, 1, 1), np.float32))
    clutter = crops[rng.integers(people, len(crops), len(crops)), :1].flip(2)
    mirrored = dice[0] < 0.5
    targets[mirrored.flatten(), 1] *= -1
    blend = torch.where(dice[1] < 0.3, 0.5 * dice[2], 0)
    gain = (0.85 + 0.3 * dice[3]) / torch.sqrt(1 + blend**2)
    crops = torch.where(mirrored, crops.flip(3), crops)
    crops[:, :1] = (crops[:, :1] + blend * clutter) * gain
    return crops, targets


def _loss(heads: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    labels, near = targets[:, 0], targets[:, 0] >= 0
    # Softened targets limit the pull of people who were never labelled.
    wrongness = functional.binary_cross_entropy_with_logits(heads[:, 0], 0.5 + 0.498 * labels, weight=labels.abs())
    misplacement = functional.smooth_l1_loss(heads[near, 1:], targets[near, 1:], beta=EXACT_MOVE, reduction="none")
    return wrongness + BOX_WEIGHT * (misplacement * torch.tensor(MOVE_WEIGHTS)).mean()
