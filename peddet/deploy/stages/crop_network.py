"""The network that scores a crop of each candidate, and moves it onto its person."""

import numpy as np

from peddet.deploy import operators
from peddet.deploy.stages import suppression
from peddet.deploy.stages.resampling import Halvings
from peddet.deploy.tracing import Tensor, portable
from peddet.detection.crop_network import CONTRAST_FLOOR, CROP_HEIGHT, CROP_WIDTH, STEP, CropNetwork, CropScores, shapes
from peddet.detection.features.resampling import Framing
from peddet.detection.segmentation.channels import HEAT_RANGE
from peddet.detection.segmentation.segmenter import Candidates

# A portable graph pays for every place on the shortlist, so it has them for only this share of the candidates.
_SHORTLISTED, _FEWEST_PLACES = 0.75, 16
_GAIN = 16  # keeps the squares of a faint crop within the range of float16


def shortlisted(network: CropNetwork, halvings: Halvings, candidates: Candidates, limit: int) -> Candidates:
    scored, shortlist = score(network, halvings, candidates.boxes), network.shortlist
    scores = (candidates.scores + shortlist.network_weight * scored.log_odds) / 2
    present = suppression.present(candidates.scores)
    count = np.maximum(shortlist.fewest, (present & (scored.log_odds > shortlist.plausible)).sum(keepdims=True))
    places = portable_places(network, limit) if portable() else limit
    distinct = suppression.distinct(scored.boxes, suppression.only(present, scores), places, same_iou=network.same_iou)
    return suppression.leading(distinct, count)


def portable_places(network: CropNetwork, limit: int) -> int:
    """The most people that a portable graph with so many candidates can report."""
    return min(limit, max(_FEWEST_PLACES, network.shortlist.fewest, round(_SHORTLISTED * limit)))


def score(network: CropNetwork, halvings: Halvings, candidates: Tensor, mirrored: bool = False) -> CropScores:
    framing = Framing.of(candidates)
    batch = crops(halvings, framing, network.planes, mirrored)
    rows = operators.run_network(network.graph, batch, (None, network.outputs))
    return network.decoded(rows, candidates, framing, mirrored)


def crops(halvings: Halvings, framing: Framing, count: int, mirrored: bool = False) -> Tensor:
    """The first `count` planes of each."""
    patches = halvings.patches(framing, STEP, CROP_HEIGHT, CROP_WIDTH, mirrored)
    centred = _GAIN * (patches - patches.mean(axis=(1, 2), keepdims=True))
    deviation = np.sqrt((centred * centred).mean(axis=(1, 2), keepdims=True))
    planes = [centred * (1 / (deviation + _GAIN * CONTRAST_FLOOR))]
    if count > 1:
        planes += [patches.clip(*HEAT_RANGE), shapes(framing)[:, None, None] + np.zeros((CROP_HEIGHT, CROP_WIDTH))]
    return np.stack(planes, axis=1)
