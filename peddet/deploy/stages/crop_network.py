"""The network that scores a crop of each candidate, and moves it onto its person."""

import numpy as np

from peddet import boxes
from peddet.deploy import operators
from peddet.deploy.stages import suppression
from peddet.deploy.stages.resampling import Halvings
from peddet.deploy.tracing import Tensor, portable
from peddet.detection.crop_network import (
    CONTRAST_FLOOR,
    CROP_HEIGHT,
    CROP_WIDTH,
    EMBEDDING_SIZE,
    PERSON_HEIGHT,
    CropNetwork,
    CropScores,
)
from peddet.detection.segmentation.segmenter import Candidates

# A portable graph pays for every place on the shortlist, so it has them for only this share of the candidates.
_SHORTLISTED, _FEWEST_PLACES = 0.75, 16
_GAIN = 16  # keeps the squares of a faint crop within the range of float16


def shortlisted(network: CropNetwork, halvings: Halvings, candidates: Candidates, limit: int) -> Candidates:
    scored, shortlist = score(network, halvings, candidates.boxes), network.shortlist
    scores = (candidates.scores + shortlist.network_weight * scored.log_odds) / 2
    present = suppression.present(candidates.scores)
    count = np.maximum(shortlist.fewest, (present & (scored.log_odds > shortlist.plausible)).sum(keepdims=True))
    places = min(limit, max(_FEWEST_PLACES, shortlist.fewest, round(_SHORTLISTED * limit))) if portable() else limit
    return suppression.leading(suppression.distinct(scored.boxes, suppression.only(present, scores), places), count)


def score(network: CropNetwork, halvings: Halvings, candidates: Tensor, mirrored: bool = False) -> CropScores:
    rows = operators.run_network(network.graph, crops(halvings, candidates, mirrored), (None, EMBEDDING_SIZE + 4))
    return CropScores.of(rows, candidates, mirrored)


def crops(halvings: Halvings, candidates: Tensor, mirrored: bool = False) -> Tensor:
    steps = boxes.heights(candidates) / PERSON_HEIGHT
    patches = halvings.patches(candidates, steps, CROP_HEIGHT, CROP_WIDTH, mirrored)
    centred = _GAIN * (patches - patches.mean(axis=(1, 2), keepdims=True))
    deviation = np.sqrt((centred * centred).mean(axis=(1, 2), keepdims=True))
    return (centred * (1 / (deviation + _GAIN * CONTRAST_FLOOR)))[:, None]
