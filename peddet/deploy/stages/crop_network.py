"""The network that scores a crop of each candidate, and moves it onto its person."""

import numpy as np

from peddet import boxes
from peddet.deploy import networks
from peddet.deploy.stages import suppression
from peddet.deploy.stages.resampling import Halvings
from peddet.deploy.tracing import Tensor
from peddet.detection.crop_network import (
    CONTRAST_FLOOR,
    CROP_HEIGHT,
    CROP_WIDTH,
    EMBEDDING_SIZE,
    MAX_MOVE,
    PERSON_HEIGHT,
    CropNetwork,
    CropScores,
)
from peddet.detection.segmentation.segmenter import Candidates


def shortlisted(network: CropNetwork, halvings: Halvings, candidates: Candidates) -> Candidates:
    scored, shortlist = score(network, halvings, candidates.boxes), network.shortlist
    scores = (candidates.scores + shortlist.network_weight * scored.log_odds) / 2
    count = np.maximum(shortlist.fewest, (scored.log_odds > shortlist.plausible).sum().astype(np.int64))
    return suppression.distinct(scored.boxes, scores, count)


def score(network: CropNetwork, halvings: Halvings, candidates: Tensor) -> CropScores:
    rows = networks.run(network.graph, crops(halvings, candidates), (None, EMBEDDING_SIZE + 4))
    moves = rows[:, EMBEDDING_SIZE + 1 :].clip(-MAX_MOVE, MAX_MOVE)
    return CropScores(rows[:, :EMBEDDING_SIZE], rows[:, EMBEDDING_SIZE], boxes.moved(candidates, moves))


def crops(halvings: Halvings, candidates: Tensor) -> Tensor:
    patches = halvings.patches(candidates, boxes.heights(candidates) / PERSON_HEIGHT, CROP_HEIGHT, CROP_WIDTH)
    centred = patches - patches.mean(axis=(1, 2), keepdims=True)
    deviation = np.sqrt((centred * centred).mean(axis=(1, 2), keepdims=True))
    return (centred * (1 / (deviation + CONTRAST_FLOOR)))[:, None]
