import cv2
import numpy as np
import pytest

from peddet import boxes
from peddet.detection.features import tone
from peddet.training.synthetic.scenes import Scene


def plain_tone(frame):
    """Tone without any repair, for frames that are small enough to be sampled whole."""
    low, high = np.percentile(frame, (0.5, 99.95), method="nearest").astype(float)
    return (frame - low) / (high - low)


def degrees(seed):
    """A synthetic scene from 10 to 32 degrees, and its people."""
    scene = Scene(seed)
    image = scene.image(0).astype(np.float64)
    return 10 + 22 * (image - image.min()) / np.ptp(image), scene.labels(0)[0]


def counts(frame):
    return (27315 + 100 * frame).clip(0, 65535).round().astype(np.uint16)


def patch(frame, people, rng, share):
    """A random rectangle or ellipse, of up to this share of the frame, that covers nobody."""
    while True:
        area, aspect = rng.uniform(30, share * frame.size), rng.uniform(0.4, 2.5)
        height, width = int(np.sqrt(area * aspect)), int(np.sqrt(area / aspect))
        y, x = rng.integers(len(frame) - height), rng.integers(frame.shape[1] - width)
        if not boxes.iou(people, np.array([[x - 9, y - 9, x + width + 9, y + height + 9.0]])).any():
            break
    mask = np.zeros(frame.shape)
    if rng.random() < 0.5:
        return cv2.rectangle(mask, (x, y), (x + width, y + height), 1, -1)
    return cv2.ellipse(mask, ((x + width / 2, y + height / 2), (width, height), 0), 1, -1)


def objects(frame, people, rng):
    number = rng.integers(1, 5)
    for _ in range(number):
        mask = cv2.GaussianBlur(patch(frame, people, rng, 0.04 / number), (0, 0), rng.uniform(0.1, 1))
        heat = rng.choice([rng.uniform(120, 380), rng.uniform(-200, -60)]) + rng.normal(0, 1, frame.shape)
        frame = frame * (1 - mask) + heat * mask
    return counts(frame)


def corners(frame, people, rng):
    y, x = np.indices(frame.shape)
    inside = np.hypot(x / frame.shape[1] - 0.5, y / len(frame) - 0.5) < rng.uniform(0.56, 0.68)
    inside = cv2.blur(inside.astype(float), (2, 2))
    return (counts(frame) * inside + rng.choice([0, 65535]) * (1 - inside)).astype(np.uint16)


def telemetry(frame, people, rng):
    frame = counts(frame)
    lines = rng.integers(1, 7)
    edge = [frame[:lines], frame[-lines:], frame.T[:lines], frame.T[-lines:]][rng.integers(4)]
    edge[:] = [0, rng.integers(0, 65536, edge.shape), np.linspace(0, 65535, edge.shape[1])][rng.integers(3)]
    return frame


def no_data(frame, people, rng):
    kind = rng.choice([np.float32, np.float64])
    limits = np.finfo(kind)
    value = rng.choice([-9999, 9999, np.nan, np.inf, -np.inf, limits.min, limits.max])
    return np.where(patch(frame, people, rng, 0.05), value, frame).astype(kind)


def signed_no_data(frame, people, rng):
    return np.where(patch(frame, people, rng, 0.05), rng.choice([-32768, -9999, 32767]), frame * 100).astype(np.int16)


def all_at_once(frame, people, rng):
    hot = np.where(patch(frame, people, rng, 0.01), 200, frame)
    painted = telemetry((corners(hot, people, rng) - 27315.0) / 100, people, rng)
    painted[rng.random(frame.shape) < 0.001] = 40000
    return painted


@pytest.mark.parametrize("paint", [objects, corners, telemetry, no_data, signed_no_data, all_at_once])
def test_random_defects_leave_the_people_as_they_were(detector, rng, paint):
    kept = []
    for seed in range(10):
        frame, people = degrees(seed)
        painted = paint(frame, people, rng)
        assert abs(np.median(tone.normalise(painted) / tone.normalise(frame).clip(0.01)) - 1) < 0.25
        kept += (boxes.iou(detector(frame).xyxy, detector(painted).xyxy).max(axis=1, initial=0) > 0.5).tolist()
    assert len(kept) > 20 and np.mean(kept) >= 0.9


def test_a_speck_between_the_samples_is_clipped():
    frame = cv2.resize(degrees(0)[0], (1280, 1024)).astype(np.float32)
    frame[18:22, 18:22] = -9999
    assert tone.normalise(frame).min() > -6


@pytest.mark.parametrize("contrast", [2, 6, 40])
@pytest.mark.parametrize("height", [30, 100])
def test_a_hot_person_on_a_cold_night_is_no_defect(rng, contrast, height):
    frame = rng.normal(7000, 10, (120, 160))
    body = cv2.ellipse(np.zeros(frame.shape), ((80, 60), (height / 3, height), 0), 1, -1)
    frame += cv2.GaussianBlur(body, (0, 0), 1.5) * 50 * contrast * np.linspace(1, 0.7, 120)[:, None]
    assert np.mean(abs(tone.normalise(frame) - plain_tone(frame)) > 1e-3) < 0.001


def test_a_cold_sky_is_no_defect():
    frame = cv2.resize(degrees(1)[0], (160, 120), interpolation=cv2.INTER_AREA)
    frame[:30] = np.linspace(-50, -30, 30)[:, None]
    np.testing.assert_allclose(tone.normalise(frame), plain_tone(frame), atol=1e-4)


def test_any_array_gives_a_finite_image(rng):
    for _ in range(150):
        kind = rng.choice([np.uint8, np.uint16, np.int16, np.float16, np.float32, np.float64])
        limits = np.iinfo(kind) if np.issubdtype(kind, np.integer) else np.finfo(kind)
        values = np.array([limits.min, limits.max, 0, 1, 2, 100], kind)
        coarse = rng.choice(values, rng.integers(1, 12, 2), p=rng.dirichlet(np.full(6, 0.3)))
        frame = coarse.repeat(rng.integers(1, 9), axis=0).repeat(rng.integers(1, 9), axis=1)
        image = tone.normalise(frame)
        assert image.shape == frame.shape and image.dtype == np.float32 and np.isfinite(image).all()
