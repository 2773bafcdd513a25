import cv2
import numpy as np
import pytest

from peddet.deploy.stages import tone
from peddet.detection.features import tone as library


def painted(region, value):
    def paint(frame):
        frame[region] = value

    return paint


def telemetry(frame):
    frame[-4:] = np.random.default_rng(0).integers(0, 65536, frame[-4:].shape)


def warm_person_and_exhaust(frame):
    frame[100:160, 40:56] = 9600 + 30 * np.arange(60)[:, None]
    frame[200:212, 200:212] = 60_000


FAULTS = {
    "none": lambda frame: None,
    "stuck pixels": painted(np.s_[5::41, 3::37], 65535),
    "dead column": painted(np.s_[:, 100], 0),
    "dead row": painted(np.s_[101], 6000),
    "one weak pixel": painted(np.s_[0, 7], 6000),
    "sharp edge": painted(np.s_[:90], 6500),
    "hot speck": painted(np.s_[51:54, 51:54], 60_000),
    "hot object": painted(np.s_[200:212, 200:212], 30_000),
    "cold object": painted(np.s_[20:40, 200:230], 100),
    "cold fill": painted(np.s_[:, :40], 0),
    "hot fill": painted(np.s_[:50], 65535),
    "mostly fill": painted(np.s_[:, :280], 0),
    "telemetry": telemetry,
    "warm person and exhaust": warm_person_and_exhaust,
    "missing pixels": painted(np.s_[5::41, 3::37], np.nan),
    "infinite pixels": painted(np.s_[5::41, 3::37], -np.inf),
    "huge fill": painted(np.s_[:, :40], np.finfo(np.float32).min),
}


@pytest.fixture(scope="module")
def counts(scene):
    return 7000 + 8 * scene.image(0).astype(np.float32)


@pytest.fixture(scope="module")
def normalise(graphed, counts):
    return graphed(tone.normalise, counts)


@pytest.mark.parametrize("fault", FAULTS)
def test_tone_is_the_librarys_whatever_is_wrong_with_the_frame(fault, counts, normalise):
    frame = counts.copy()
    FAULTS[fault](frame)
    np.testing.assert_allclose(normalise(frame), library.normalise(frame), atol=1e-5)


def test_tone_is_the_librarys_with_random_blocks_of_random_warmth(counts, normalise, rng):
    masked = 0
    for _ in range(80):
        frame = counts.copy()
        for top, left, height, width in rng.integers(3, (250, 310, 60, 30), (rng.integers(1, 4), 4)):
            block = frame[top : top + height, left : left + width]
            block += (
                rng.choice([-1, 1, 1]) * 10 ** rng.uniform(2.5, 4.5) * rng.uniform(rng.random(), 1, (len(block), 1))
            )
        masked += library.scene_mask(cv2.medianBlur(frame, 3)[::2, ::2].copy()) is not None
        np.testing.assert_allclose(normalise(frame), library.normalise(frame), atol=1e-4)
    assert 10 < masked < 70


def test_a_missing_area_takes_about_the_frames_median(counts, normalise):
    frame = counts.copy()
    frame[30:70, 30:70] = np.nan
    np.testing.assert_allclose(normalise(frame), library.normalise(frame), atol=0.01)


@pytest.mark.parametrize(("gain", "offset"), [(0.01, -273.15), (2.0**-100, 0), (2.0**80, 0), (1, -1e6)])
def test_the_unit_does_not_matter(gain, offset, counts, normalise):
    np.testing.assert_allclose(normalise(counts * np.float32(gain) + offset), normalise(counts), atol=1e-4)


@pytest.mark.parametrize("value", [0, -40, 3e38, np.inf, np.nan])
def test_a_constant_frame_gives_zeros(value, counts, normalise):
    assert not normalise(np.full_like(counts, value)).any()


def test_a_frame_that_is_all_but_constant_is_scaled_by_its_extremes(counts, normalise):
    frame = np.zeros_like(counts)
    frame[100:104, 100:104] = 9
    assert normalise(frame).max() == 1
    np.testing.assert_array_equal(normalise(frame), library.normalise(frame))


@pytest.mark.parametrize("step", [1, 3, 4])
def test_the_median_is_opencvs(step, through, rng):
    frame = rng.normal(size=(21, 34)).astype(np.float32)
    given = through(lambda x: tone.median_blur(x, step), frame)
    np.testing.assert_array_equal(given, cv2.medianBlur(frame, 3)[::step, ::step])


@pytest.fixture(scope="module")
def portably(graphed, counts):
    return graphed(tone.normalise, counts, portable=True)


@pytest.mark.parametrize("fault", ["none", "stuck pixels", "dead column", "dead row", "missing pixels", "hot speck"])
def test_portable_tone_is_the_librarys_away_from_defects(fault, counts, portably):
    frame = counts.copy()
    FAULTS[fault](frame)
    given = portably(frame)
    np.testing.assert_allclose(given[frame == counts], library.normalise(frame)[frame == counts], atol=0.03)
    assert abs(given).max() <= 8


@pytest.mark.parametrize("fault", ["hot object", "telemetry", "cold object"])
def test_a_far_hotter_or_colder_area_leaves_the_scene_its_contrast_in_a_portable_graph(fault, counts, portably):
    frame = counts.copy()
    FAULTS[fault](frame)
    assert portably(frame)[frame == counts].std() > 0.15 * portably(counts).std()


@pytest.mark.parametrize(("gain", "offset"), [(0.01, -273.15), (2.0**-100, 0), (2.0**80, 0), (1, -1e6)])
def test_the_unit_does_not_matter_to_a_portable_graph(gain, offset, counts, portably):
    np.testing.assert_allclose(portably(counts * np.float32(gain) + offset), portably(counts), atol=1e-4)
