"""Each compiled loop beside a plain twin that says what it computes."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from peddet import boxes
from peddet.compute.simd import LANES
from peddet.detection.features import tone
from peddet.detection.segmentation import cells, template
from peddet.detection.segmentation.edge_pairs import EdgePairs, pair_strength
from peddet.detection.segmentation.windows import UNSCORED, Windows, best_peaks


def cell_sums(values):
    rows, columns = (side // 3 for side in values.shape)
    return np.pad(values[: 3 * rows, : 3 * columns].reshape(rows, 3, columns, 3).sum(axis=(1, 3)), 2, mode="edge")


@pytest.mark.parametrize("shape", [(24, 12), (31, 200), (50, 401)])
def test_gradient_planes_split_each_gradient_between_its_two_nearest_directions(rng, shape):
    level = rng.random(shape, np.float32)
    gx, gy = level[1:-1, 2:] - level[1:-1, :-2], level[2:, 1:-1] - level[:-2, 1:-1]
    angle, length = np.arctan2(gy, gx), np.hypot(gx, gy)
    planes = cells.gradient_planes(level)
    for direction in range(8):
        away = abs((angle - direction * np.pi / 4 + np.pi) % (2 * np.pi) - np.pi)
        share = length * np.sin(np.maximum(np.pi / 4 - away, 0)) * (1 if direction % 2 else 2**0.5)
        np.testing.assert_allclose(planes[direction], cell_sums(share), atol=1e-5)
    np.testing.assert_allclose(planes[8], cell_sums(level[1:-1, 1:-1]), atol=1e-5)
    np.testing.assert_allclose(planes[9], np.tensordot([1, 2**0.5] * 4, planes[:8], 1), atol=1e-5)
    np.testing.assert_allclose(planes[10:], [cell_sums(g.clip(0)) for g in (gx, -gx)], atol=1e-5)


@pytest.mark.parametrize("width", [12, 38, 53, 200])
def test_normalised_cells(rng, width):
    def blend(plane, side):
        taps = [side, 1 - 2 * side, side]
        return ndimage.correlate(plane, np.outer(taps, taps), mode="nearest")

    planes = cells.gradient_planes(rng.random((30, width), np.float32))
    directions = np.array([blend(planes[k], 0.15) * (2**0.5 if k % 2 else 1) for k in range(8)])
    magnitude = directions.sum(axis=0)
    around = blend(magnitude, 1 / 3) + 0.3
    warmth = (planes[8] - blend(planes[8], 1 / 3)) / around
    expected = [*np.sqrt(directions / around), 2 * magnitude / (magnitude + 1.5), 2 * warmth / (1 + abs(warmth))]
    features = template.normalised(planes, np.ones((planes.shape[1], -(-planes.shape[2] // LANES)), bool))
    np.testing.assert_allclose(features[:-1] / 1024, np.dstack(expected), atol=1.01 / 1024)


def window_sums(plane, height, width):
    return sliding_window_view(plane, (height, width)).sum((2, 3))


def test_vertical_structure_needs_both_edges_in_the_body(rng):
    planes = cells.gradient_planes(rng.random((40, 200), np.float32))
    expected = np.minimum(*(window_sums(plane[1:-1, 1:-1], 8, 4) for plane in planes[10:]))
    np.testing.assert_allclose(template.vertical_structure(planes), expected, 1e-5)


@pytest.mark.parametrize("share", [0.002, 0.02, 0.3])
def test_windows_that_pass_the_gate_get_the_features_of_a_whole_scan(rng, share):
    for width in rng.integers(12, 400, 30):
        planes = cells.gradient_planes(rng.random((90, width), np.float32))
        structure = rng.random(template.vertical_structure(planes).shape, np.float32)
        places, wanted = template.passing_gate(structure, 1 - share)
        np.testing.assert_array_equal(places, np.argwhere(structure > 1 - share))
        assert share > 0.01 or not wanted.all()
        some, whole = (template.normalised(planes, flags) for flags in (wanted, np.ones_like(wanted)))
        for row, column in places[:: len(places) // 50 + 1]:
            window = np.s_[row : row + 10, column : column + 6]
            assert (some[window] == whole[window]).all()


def test_pair_strength_sets_facing_edges_against_the_ring_around_them(rng):
    planes = cells.gradient_planes(rng.random((40, 200), np.float32))
    rising, falling = planes[10:]
    pairs = np.minimum(window_sums(rising, 4, 2)[:, :-2], window_sums(falling, 4, 2)[:, 2:])
    inside = window_sums(rising + falling, 8, 4)[1:-1, 1:-1]
    ring = window_sums(rising + falling, 10, 6) - inside
    expected = np.sqrt(pairs[:-4] * pairs[4:])[1:-1, 1:-1] / (ring + 0.1 * inside + 10)
    np.testing.assert_allclose(pair_strength(planes), expected, 1e-5)


def test_peaks_are_the_highest_local_maxima_of_scored_windows(rng):
    maps = [np.where(rng.random(shape) < 0.5, UNSCORED, rng.random(shape, np.float32)) for shape in [(20, 30), (9, 7)]]
    peaks = [
        (scores[row, column], level, row, column)
        for level, scores in enumerate(maps)
        for row, column in np.argwhere((scores == ndimage.maximum_filter(scores, 3)) & (scores > UNSCORED))
    ]
    for count in (10, 1000):
        places, scores = best_peaks(maps, count, float(UNSCORED))
        assert sorted(zip(scores, *places.T, strict=True)) == sorted(peaks)[-count:]


def test_a_peak_scores_the_dot_product_of_its_window(rng, scene):
    weights = rng.standard_normal(601, np.float32)
    scan = template.Scan(Windows(tone.normalise(scene.image(0)), 26), weights, 0.1, 300, whole=False)
    places, scores = scan.places, scan.scores
    assert len(set(places[:, 0])) > 5
    np.testing.assert_allclose(scores, scan.features(places) @ weights[:-1] + weights[-1], atol=0.05)


@pytest.mark.parametrize(("per_octave", "misfit"), [(4, 0.1), (2, 0.19)])  # half a level, as a logarithm, and rounding
def test_the_nearest_window_fits_any_person_in_range(rng, per_octave, misfit):
    windows = Windows(np.zeros((300, 400), np.float32), 26, per_octave=per_octave)
    people = boxes.upright(rng.uniform(100, 200, (200, 2)), rng.uniform(26, 190, 200))
    places, whose = windows.nearest(np.vstack([people, [[0, 0, 4, 10], [900, 0, 920, 50]]]))
    assert whose.tolist() == list(range(200))
    assert (abs(boxes.offsets(people, windows.boxes(places))) < (0.07, 0.07, misfit)).all()


@pytest.mark.parametrize(("width", "height"), [(8, 20), (16, 48), (44, 130)])
def test_edge_pairs_pick_an_upright_bar_and_not_a_lying_one(width, height):
    image = np.zeros((200, 300), np.float32)
    image[30 : 30 + height, 50 : 50 + width] = image[140 : 140 + width, 150 : 150 + height] = 1
    best = EdgePairs().propose(image, 20, 5).boxes[:1]
    assert boxes.iou(best, boxes.with_aspect(np.array([[50, 30, 50 + width, 30 + height]]))) > 0.5
