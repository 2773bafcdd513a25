import warnings

import cv2
import numpy as np
import pytest

import peddet
from peddet.sources.heat.counts import single_frame


@pytest.fixture
def picture(scene):
    return scene.image(0)


@pytest.fixture
def counts(picture, rng):
    return (18_000 + 8.0 * picture + rng.normal(0, 3, picture.shape)).astype(np.uint16)


@pytest.fixture
def double(picture, counts):
    return np.vstack([picture.astype(np.uint16) + 0x8000, counts])


def read(image):
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        return single_frame(image, "a.png"), [str(one.message) for one in heard]


FORMS = {
    "16-bit grey": lambda double: double,
    "signed": lambda double: double.view(np.int16),
    "big-endian": lambda double: double.astype(">u2"),
    "swapped": lambda double: double.byteswap(),
    "bytes at twice the width": lambda double: double.view(np.uint8),
    "counts on top": lambda double: np.roll(double, len(double) // 2, axis=0),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.filterwarnings("ignore::peddet.PeddetWarning")
def test_a_double_frame_gives_the_people_of_its_counts(detector, double, counts, form):
    ((frame, streamed),) = detector.stream([form(double)])
    np.testing.assert_array_equal(frame.image, counts)
    with pytest.warns(peddet.PeddetWarning, match="the counts are read"):
        found = detector(form(double))
    assert len(found) == 3 and found.xyxy.tolist() == streamed.xyxy.tolist() == detector(counts).xyxy.tolist()


@pytest.mark.parametrize("conversion", [cv2.COLOR_YUV2BGR_YUY2, cv2.COLOR_YUV2GRAY_YUY2])
def test_of_a_converted_one_the_picture_is_read(double, picture, conversion):
    converted = cv2.cvtColor(double[..., None].view(np.uint8), conversion)
    image, (said,) = read(cv2.imdecode(cv2.imencode(".jpg", converted)[1], cv2.IMREAD_UNCHANGED))
    assert np.corrcoef(image.ravel(), picture.ravel())[0, 1] > 0.98 and "only the picture is read" in said


def test_single_frames_are_left_alone(picture, rng):
    rows = np.arange(len(picture))[:, None]
    near_32768 = (256 * (rows >= 128) + picture // 2 + 0x8000).astype("u2")
    upright = cv2.resize(picture, (200, 300))
    captioned = cv2.putText(upright.copy(), "WWWWWWWW", (0, 280), cv2.FONT_HERSHEY_SIMPLEX, 1, 255, 2)
    noise = rng.integers(0, 256, (300, 200), np.uint8)
    flat_sky = np.where(rows < 128, 128, picture).astype(np.uint8)
    for image in (near_32768, upright, captioned, noise, flat_sky, cv2.applyColorMap(upright, 2)):
        result, said = read(image)
        assert result is image and not said
