from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
from numba.core.event import install_recorder

import peddet
from peddet import boxes
from peddet.detection.features import tone
from peddet.detection.storage import load_model, save_model
from peddet.training.synthetic.scenes import Scene


@pytest.mark.parametrize("model", ["classic", "accurate", "paper"])
def test_the_shipped_models_find_synthetic_walkers(model):
    detector, overlaps, found = peddet.Detector(model), [], 0
    for scene in map(Scene, range(12)):
        people = detector(scene.image(0))
        overlaps += boxes.iou(scene.labels(0)[0], people.xyxy).max(axis=1, initial=0).tolist()
        found += len(people)
    assert np.mean(np.array(overlaps) >= 0.5) >= (0.7 if model == "paper" else 0.9)
    assert found <= 12 * 3 + 4


def test_accurate_drops_a_head_and_keeps_a_neighbour_and_a_person_around_a_better_box():
    person, head, neighbour = [100, 0, 140, 100], [114, 0, 126, 28], [130, 10, 145, 50]
    far, near = [310, 20, 322, 50], [300, 0, 340, 100]
    found = np.array([person, head, neighbour, far, near], float)
    kept, _ = load_model("accurate").pipeline.suppression.apply(found, -np.arange(5.0))
    assert kept.tolist() == [person, neighbour, far, near]


FORMS = {
    "14-bit counts": lambda image: image.astype(np.uint16) * 3 + 7000,
    "big-endian": lambda image: image.astype(">u2"),
    "signed": lambda image: image.astype(np.int16) - 100,
    "degrees": lambda image: image / 8 - 5,
    "half floats": lambda image: image.astype(np.float16),
    "tiny radiances": lambda image: image * np.float32(1e-12),
    "huge floats": lambda image: image * 1e200,
    "read-only": lambda image: np.frombuffer(image.tobytes(), np.uint8).reshape(image.shape),
    "strided": lambda image: np.repeat(image, 2, axis=1)[:, ::2],
    "reversed": lambda image: image[::-1].copy()[::-1],
    "column-major": lambda image: np.asfortranarray(image, np.float32),
    "one channel": lambda image: image[..., None],
    "grey in three channels": lambda image: np.dstack([image] * 3),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_same_heat_in_any_array_gives_the_same_people(detector, scene, form):
    frame = FORMS[form](scene.image(0))
    untouched = frame.copy()
    expected, found = detector(scene.image(0)), detector(frame)
    assert len(expected) == 3
    np.testing.assert_allclose(found.xyxy, expected.xyxy, atol=0.5)
    np.testing.assert_allclose(found.confidence, expected.confidence, atol=0.02)
    np.testing.assert_array_equal(frame, untouched)


def test_wild_pixels_do_not_hide_people(detector, scene):
    frame = scene.image(0).astype(np.float32)
    frame[5, 5], frame[9, 100], frame[251, 201] = np.nan, np.inf, 3e38
    assert len(detector(frame)) == 3


@pytest.mark.parametrize("levels", [2, 20, 60_000])
def test_tone_takes_the_percentiles_that_sorting_gives(rng, levels):
    for _ in range(20):
        # Sorted rows are smooth, so that no pixel is taken for a defect.
        row = np.sort(rng.integers(0, levels, rng.integers(2, 3000))).astype(np.uint16)
        frame = np.tile(row, (rng.integers(1, 12), 1))
        low, high = np.percentile(frame, (0.5, 99.95), method="nearest").astype(float)
        if high > low:
            assert tone.normalise(frame) == pytest.approx((frame - low) / (high - low), abs=1e-5)


def test_tone_puts_the_percentiles_at_0_and_1_without_clipping(rng):
    image = tone.normalise(rng.normal(8000, 50, (100, 150)).astype(np.uint16))
    np.testing.assert_allclose(np.percentile(image, (0.5, 99.95)), (0, 1), atol=0.01)
    assert image.min() < 0 and image.max() > 1


@pytest.mark.parametrize("model", ["classic", "accurate", "paper"])
def test_frames_with_nothing_to_see_give_no_detections(model, rng):
    detector = peddet.Detector(model, confidence=0)
    constant = [np.full((100, 100), value) for value in (np.uint8(0), np.uint16(9000), np.nan)]
    too_few_rows, too_few_columns = (10, 6) if model == "accurate" else (19, 9)  # it searches for smaller people
    small = [rng.random(shape) for shape in [(1, 1), (too_few_rows, 500), (500, too_few_columns), (2, 2)]]
    for frame in constant + small:
        found = detector(frame)
        assert (found.xyxy.shape, found.confidence.shape) == ((0, 4), (0,))


@pytest.mark.parametrize("model", ["classic", "accurate", "paper"])
def test_any_size_gives_sorted_boxes_inside_the_frame(model, rng):
    detector = peddet.Detector(model, confidence=0)
    for height, width in [(26, 13), (20, 10), *rng.integers(10, 150, (40, 2))]:
        found = detector(rng.random((height, width)))
        assert ((found.xyxy >= 0) & (found.xyxy <= (width, height) * 2)).all()
        assert (boxes.areas(found.xyxy) > 0).all()
        assert (np.diff(found.confidence, prepend=1, append=0) < 0).all()


@pytest.mark.parametrize(
    ("frame", "error", "message"),
    [
        (None, TypeError, "expected a numpy array"),
        ("frame.png", TypeError, "Detector.stream"),
        (np.zeros((50, 50), bool), TypeError, "expected uint8, uint16.*got bool"),
        (np.zeros((50, 50), complex), TypeError, "got complex128"),
        (np.zeros((0, 50), np.uint8), ValueError, "empty"),
        (np.zeros(50, np.uint8), ValueError, r"\(height, width\), got \(50,\)"),
        (np.zeros((2, 50, 50), np.uint8), ValueError, r"got \(2, 50, 50\)"),
        (np.broadcast_to(np.uint8(0), (9000, 9000)), ValueError, "at most"),
    ],
)
def test_a_wrong_frame_is_told_what_was_expected(detector, frame, error, message):
    with pytest.raises(error, match=message):
        detector(frame)


@pytest.mark.parametrize(
    "setting", [{"confidence": 50}, {"confidence": np.nan}, {"min_height": 2}, {"max_candidates": 0}]
)
def test_settings_out_of_range_are_refused(setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))} must be between"):
        peddet.Detector(**setting)


def test_min_height_moves_the_search(detector, scene):
    person = scene.labels(0)[0][-1:]
    zoom = 20 / boxes.heights(person)[0]
    frame = cv2.resize(scene.image(0), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    assert boxes.iou(person * zoom, peddet.Detector("classic", min_height=20)(frame).xyxy).max() > 0.6
    assert len(peddet.Detector("classic", min_height=200)(scene.image(0))) == 0


def test_threads_share_a_detector(detector):
    frames = [Scene(seed).image(0)[: 200 + 5 * seed] for seed in range(8)] * 5
    with ThreadPoolExecutor(4) as pool:
        for frame, found in zip(frames, pool.map(detector, frames), strict=True):
            np.testing.assert_array_equal(found.confidence, detector(frame).confidence)


@pytest.mark.parametrize("model", ["classic", "accurate", "paper"])
def test_nothing_compiles_after_warmup(model, scene):
    detector = peddet.Detector(model)
    detector.warmup((256, 320))
    with install_recorder("numba:compiler_lock") as recorder:
        for form in FORMS.values():
            detector(form(scene.image(0)))
        for shape in [(26, 13), (5, 5), (27, 200)]:
            detector(scene.image(0)[: shape[0], : shape[1]])
    assert not recorder.buffer


def test_stream_yields_frames_with_their_people(detector, scene, write_video, tmp_path):
    images = [scene.image(index) for index in range(3)]
    streamed = list(detector.stream(write_video(tmp_path / "clip.mkv", images)))
    assert [(frame.index, frame.time, len(found)) for frame, found in streamed] == [
        (0, 0, 3),
        (1, 0.04, 3),
        (2, 0.08, 3),
    ]
    with pytest.raises(peddet.PeddetError, match=r"absent\.mp4: no such file"):
        detector.stream(tmp_path / "absent.mp4")


def test_detections_index_like_an_array():
    found = peddet.Detections(np.arange(12).reshape(3, 4), np.array([0.9, 0.5, 0.1]))
    for index, expected in [(-1, [0.1]), (slice(2), [0.9, 0.5]), (found.confidence < 0.6, [0.5, 0.1]), ([], [])]:
        assert found[index].confidence.tolist() == expected
    assert [one.xyxy[0, 0] for one in found] == [0, 4, 8]
    with pytest.raises(ValueError, match="expected"):
        peddet.Detections(found.xyxy, np.ones(2))


def test_small_frames_are_searched_for_smaller_people_unless_a_height_is_given(scene, tmp_path):
    model = load_model("accurate")
    save_model(tmp_path / "m.npz", replace(model, pipeline=replace(model.pipeline, small_frame_share=0.6)))

    def candidates(rows, min_height=None):
        frame = cv2.resize(scene.image(0), (250, rows), interpolation=cv2.INTER_AREA)
        return peddet.Detector(tmp_path / "m.npz", min_height=min_height).with_candidates(frame)[1].tolist()

    assert candidates(199) == candidates(199, 0.6 * 24) != candidates(199, 24)
    assert candidates(200) == candidates(200, 24) != candidates(200, 0.6 * 24)
