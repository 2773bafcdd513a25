"""The learned segmenter's network, its targets and its loss."""

from collections import deque
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from peddet import boxes
from peddet.compute.onnx_graph import OnnxGraph
from peddet.detection.segmentation import channels
from peddet.detection.segmentation.learned import STRIDE, TYPICAL_HEIGHT
from peddet.training.networks import quantisation
from peddet.training.views import Draw, View

RATE = 2.5e-3
BATCH, POOL = 15, 1000  # mosaics
USES = 3  # of each mosaic: making one costs half as much as learning from it
TAUGHT_LENGTHS = (13, 158)  # px
BACKGROUND_LENGTH = 190  # px: a larger person is left to a coarser level
CORE = (0.18, 0.11)  # the reach of a person's outputs, in their box's shorter and longer side
RING = 1.7  # the reach of those that learn only the box, in cores
BOX_WEIGHT = 1.5
SURE = 0.6  # a "false alarm" that scores higher is often a person without a box, so it weighs no more

SCORE_WEIGHT, IS_PERSON, BOX_SHARE, RIGHT, DOWN, HEIGHT, WIDTH = range(7)  # the planes of the targets

Teacher = Callable[[np.ndarray], np.ndarray]  # from a batch of cell channels to outputs that are worth imitating


def _convolution(before: int, after: int, stride: int = 1, side: int = 3) -> nn.Sequential:
    kernel = nn.Conv2d(before, after, side, stride, side // 2, bias=False)
    return nn.Sequential(kernel, nn.BatchNorm2d(after), nn.ReLU(True))


class _Residual(nn.Module):
    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(_convolution(width, inner), _convolution(inner, width)[:2])

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return functional.relu_(features + self.branch(features))


class SegmenterNet(nn.Module):
    """From cell channels to the log-odds and the box of a person at every 8th pixel.

    The fine layers cost most, so the first strides at once. A cheap 1x1 layer after it makes up for some of that.
    """

    def __init__(self) -> None:
        super().__init__()
        self.down8 = nn.Sequential(_convolution(channels.COUNT, 48, 2), _convolution(48, 32, side=1), _Residual(32, 32))
        self.down16 = nn.Sequential(_convolution(32, 64, 2), _Residual(64, 48))
        self.down32 = nn.Sequential(_convolution(64, 96, 2), _convolution(96, 64))
        self.up16 = nn.Sequential(_Residual(64, 64), nn.Upsample(scale_factor=2))
        self.up8 = nn.Sequential(_convolution(64, 32), nn.Upsample(scale_factor=2))
        self.mix = _convolution(32, 16)
        self.head = nn.Conv2d(16, 5, 1)
        with torch.no_grad():
            self.head.weight *= 0.1
            self.head.bias = nn.Parameter(torch.tensor([-4.0, 0, 0, 0, 0]))

    def forward(self, cells: torch.Tensor) -> torch.Tensor:
        fine = self.down8(cells)
        middle = self.down16(fine)
        return self.head(self.mix(fine + self.up8(middle + self.up16(self.down32(middle)))))

    def exported(self) -> OnnxGraph:
        return quantisation.exported(self, (1, channels.COUNT, 8, 8), "cells", {0: "count", 2: "rows", 3: "columns"})


def targets(view: View) -> np.ndarray:
    """(7, rows, columns) for the network's outputs. Each belongs to the person whose centre is relatively nearest."""
    ys, xs = ((np.arange(side // STRIDE) + 0.5) * STRIDE for side in view.image.shape)
    out = np.zeros((7, len(ys), len(xs)), np.float32)
    out[SCORE_WEIGHT] = 1
    out[HEIGHT] = out[WIDTH] = TYPICAL_HEIGHT
    lengths = boxes.lengths(view.people)
    taught = (lengths >= TAUGHT_LENGTHS[0]) & (lengths <= TAUGHT_LENGTHS[1])
    ignored = np.vstack([view.ignored, view.people[~taught & (lengths < BACKGROUND_LENGTH)]])
    for x1, y1, x2, y2 in (ignored / STRIDE).clip(0).tolist():
        out[SCORE_WEIGHT, int(y1) : int(y2) + 1, int(x1) : int(x2) + 1] = 0
    if not taught.any():
        return out

    people = view.people[taught]
    centres, sizes = boxes.centres(people), boxes.sizes(people)
    is_lying = sizes[:, :1] > sizes[:, 1:]
    reach = np.maximum(sizes * np.where(is_lying, CORE[::-1], CORE), 0.65 * STRIDE)
    right, down = centres[:, 0, None, None] - xs, centres[:, 1, None, None] - ys[:, None]
    distance = np.maximum(abs(right) / reach[:, 0, None, None], abs(down) / reach[:, 1, None, None])
    owner, nearest = distance.argmin(axis=0), distance.min(axis=0)
    in_core, in_ring = nearest <= 1, nearest <= RING
    # A tall person has many outputs, which must not drown the one or two of a small person.
    share = np.bincount(owner[in_core], minlength=len(people)).clip(1)[owner] ** -0.7 * 2
    out[SCORE_WEIGHT] = np.where(in_core, share, out[SCORE_WEIGHT] * np.where(in_ring, 0.2, 1))
    out[IS_PERSON] = in_core
    out[BOX_SHARE] = share * np.where(in_core, 1, 0.2 * in_ring)
    out[RIGHT] = centres[owner, 0] - xs
    out[DOWN] = centres[owner, 1] - ys[:, None]
    out[WIDTH], out[HEIGHT] = sizes.clip(2).T[:, owner]
    return out


def _box_errors(outputs: torch.Tensor, wanted: Sequence[torch.Tensor]) -> tuple[torch.Tensor, ...]:
    """Across and along in the person's size, then of the log height and width. `wanted` is RIGHT to WIDTH, in px."""
    _, right, down, log_height, log_width = outputs.unbind(1)
    wanted_right, wanted_down, height, width = wanted
    across = (right * STRIDE - wanted_right).abs() / torch.maximum(width, boxes.PERSON_ASPECT * height)
    along = (down * STRIDE - wanted_down).abs() / torch.maximum(height, boxes.PERSON_ASPECT * width)
    size = (log_height - torch.log(height / TYPICAL_HEIGHT)).abs()
    breadth = (log_width - torch.log(width / (boxes.PERSON_ASPECT * TYPICAL_HEIGHT))).abs()
    return across, along, size, breadth


def _misplacement(across: torch.Tensor, along: torch.Tensor, size: torch.Tensor, breadth: torch.Tensor) -> torch.Tensor:
    return 0.7 * across + along + size + 0.5 * breadth


def loss(outputs: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
    """A focal loss that draws the score towards the box's IoU (Li et al., 2020), and an L1 loss on the box."""
    log_odds = outputs[:, 0]
    across, along, size, breadth = _box_errors(outputs, wanted[:, RIGHT:].unbind(1))
    box_loss = (wanted[:, BOX_SHARE] * _misplacement(across, along, size, breadth)).sum()
    with torch.no_grad():
        rough_iou = torch.exp(-torch.maximum(2 * across, 0.7 * breadth) - torch.maximum(2 * along, size))
        quality = wanted[:, IS_PERSON] * (0.4 + 0.6 * rough_iou)
    focus = (log_odds.sigmoid() - quality).clamp(max=SURE) ** 2
    entropy = functional.binary_cross_entropy_with_logits(log_odds, quality, reduction="none")
    score_loss = (wanted[:, SCORE_WEIGHT] * focus * entropy).sum()
    return (score_loss + 0.5 * BOX_WEIGHT * box_loss) / (8 * len(outputs))


def imitation(outputs: torch.Tensor, taught: torch.Tensor) -> torch.Tensor:
    """The divergence from a teacher's scores, and the distance from its boxes wherever it sees someone."""
    chance = taught[:, 0].sigmoid()
    entropy = functional.binary_cross_entropy_with_logits(outputs[:, 0], chance, reduction="sum")
    divergence = entropy - functional.binary_cross_entropy(chance, chance, reduction="sum")
    height, width = TYPICAL_HEIGHT * taught[:, 3].exp(), boxes.PERSON_ASPECT * TYPICAL_HEIGHT * taught[:, 4].exp()
    errors = _box_errors(outputs, (STRIDE * taught[:, 1], STRIDE * taught[:, 2], height, width))
    box_loss = (chance**2 * _misplacement(*errors)).sum()
    return (divergence + box_loss) / (8 * len(outputs))


class SegmenterBatches:
    """Gives cells and their targets from a pool of recent mosaics, half of them mirrored."""

    def __init__(self, draw: Draw, size: int) -> None:
        """`size` is a multiple of USES."""
        self._draw, self._size = draw, size
        self._pool: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=POOL)

    def __call__(self, rng: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor]:
        new = self._size // USES
        for _ in range(new):
            view = self._draw(rng)
            self._pool.append((channels.channels(view.image), targets(view)))
        # Every mosaic is used about equally often, at ages that are far apart.
        ages = np.linspace(0, len(self._pool), USES, False, dtype=int)[:, None] + np.arange(new)
        chosen = [self._pool[-1 - age % len(self._pool)] for age in ages.ravel().tolist()]
        batch = [_mirrored(*example) if rng.random() < 0.5 else example for example in chosen]
        cells, wanted = (torch.from_numpy(np.stack(part)) for part in zip(*batch, strict=True))
        return cells, wanted


def _mirrored(cells: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    wanted = wanted[:, :, ::-1].copy()
    wanted[RIGHT] *= -1
    return cells[channels.MIRRORED, :, ::-1], wanted
