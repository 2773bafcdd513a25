import array
import io
import warnings

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from peddet import PeddetError
from peddet.sources.ros_images import DamagedImageError, pixels


@pytest.fixture(scope="module")
def grey(scene):
    return scene.image(0)[:120, :160]


@pytest.fixture(scope="module")
def colour(grey):
    return cv2.applyColorMap(cv2.GaussianBlur(grey, None, 3), cv2.COLORMAP_INFERNO)


def read(message):
    image = pixels(message, "drive.bag")
    assert image.flags.c_contiguous and image.flags.writeable and image.dtype.isnative
    return image


def encoded(picture, form):
    file = io.BytesIO()
    Image.fromarray(picture).save(file, form)
    return file.getvalue()


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    ("encoding", "stored", "given"),
    [
        *(("mono8", "u1", "uint8"), ("8UC1", "u1", "uint8"), ("8SC1", "i1", "float32"), ("mono16", "u2", "uint16")),
        *(("16UC1", "u2", "uint16"), ("16SC1", "i2", "int16"), ("32SC1", "i4", "float32"), ("32FC1", "f4", "float32")),
        *(("64FC1", "f8", "float32"), ("16UC", "u2", "uint16"), ("MONO16", "u2", "uint16")),
    ],
)
def test_grey_keeps_its_values(encoding, stored, given, order, padding, ros2, rng):
    values = rng.integers(-100 if stored[0] in "if" else 0, 127 if stored[1] == "1" else 30_000, (5, 7))
    image = read(ros2.image(values.astype(order + stored), encoding, padding=padding))
    assert image.dtype == given
    assert image.tolist() == values.tolist()


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("encoding", ["bgr8", "rgb8", "bgra8", "rgba8", "bgr16", "rgb16", "bgra16", "rgba16"])
def test_colour_comes_as_bgr(encoding, order, colour, ros2):
    planes = dict(zip("bgra", [*cv2.split(colour), np.full(colour.shape[:2], 255, np.uint8)], strict=True))
    stored = np.dstack([planes[letter] for letter in encoding.rstrip("168")])
    if encoding.endswith("16"):
        stored = (stored.astype(np.uint16) * 257).astype(f"{order}u2")
    assert np.array_equal(read(ros2.image(stored, encoding, padding=2)), colour)


def test_grey_in_three_channels_is_one(grey, ros2):
    assert np.array_equal(read(ros2.image(np.dstack([grey] * 3), "8UC3")), grey)
    counts = grey.astype(np.uint16) + 7000
    assert np.array_equal(read(ros2.image(np.dstack([counts] * 3).astype(">u2"), "rgb16")), counts)


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_a_mosaic_is_named_by_its_first_pixels(pattern, colour, ros2):
    mosaic = np.empty(colour.shape[:2], np.uint8)
    for (y, x), letter in zip(np.ndindex(2, 2), pattern, strict=True):
        mosaic[y::2, x::2] = colour[y::2, x::2, "bgr".index(letter)]
    plain = ros2.image(mosaic, f"bayer_{pattern}8")
    deep = ros2.image(mosaic.astype(np.uint16) * 257, f"bayer_{pattern}16")
    compressed = ros2.compressed(encoded(mosaic, "png"), f"bayer_{pattern}8; png compressed ")
    for message in (plain, deep, compressed):
        assert abs(read(message).astype(int) - colour).mean() < 1.5


def in_yuv(ros, picture, encoding):
    """FFmpeg makes the bytes."""
    layout = {"yuv422": "uyvy422", "uyvy": "uyvy422", "yuv422_yuy2": "yuyv422", "yuyv": "yuyv422"}.get(encoding)
    frame = av.VideoFrame.from_ndarray(picture, "bgr24").reformat(format=layout or encoding)
    height, width = picture.shape[:2]
    widths = [2 * width] if layout else [width, 2 * width if encoding == "nv24" else width]
    planes = [np.frombuffer(plane, np.uint8).reshape(plane.height, -1) for plane in frame.planes]
    message = ros.image(np.zeros((height, width), np.uint8), encoding)
    message.step = widths[0]
    message.data = np.concatenate([plane[:, :used].ravel() for plane, used in zip(planes, widths, strict=True)])
    return message


@pytest.mark.parametrize("encoding", ["yuv422", "uyvy", "yuv422_yuy2", "yuyv", "nv12", "nv21", "nv24"])
def test_yuv_gives_the_colours_or_else_the_luma(encoding, colour, grey, ros2):
    assert abs(read(in_yuv(ros2, colour, encoding)).astype(int) - colour).mean() < 3
    luma = read(in_yuv(ros2, np.dstack([grey] * 3), encoding))
    assert abs(luma - (16 + 219 / 255 * grey)).max() <= 1


@pytest.mark.parametrize("encoding", ["yuv422_yuy2", "yuv422", "8UC2"])
def test_counts_under_the_name_of_colour_are_read_as_counts(encoding, street, ros2):
    pairs = street[0][..., None].view(np.uint8)
    assert np.array_equal(read(ros2.image(pairs, encoding)), street[0])
    picture = np.dstack([street[0] // 64, np.full_like(street[0], 128)]).astype(np.uint8)
    assert np.array_equal(read(ros2.image(np.vstack([picture, pairs]), encoding)), street[0])


@pytest.mark.parametrize("step", [0, 320])
def test_a_wrong_step_does_no_harm_without_padding(step, street, ros2):
    message = ros2.image(street[0])
    message.step = step
    assert np.array_equal(read(message), street[0])


def test_the_last_row_needs_no_padding_and_rclpy_s_arrays_are_taken(street, ros2):
    message = ros2.image(street[0], padding=6)
    message.data = array.array("B", message.data[:-6].tobytes())
    assert np.array_equal(read(message), street[0])


@pytest.mark.parametrize("change", [{"height": 255}, {"height": 257}, {"width": 2**31}, {"encoding": "nv12"}])
def test_bytes_that_do_not_fit_the_shape_are_damage(change, street, ros2):
    message = ros2.image(street[0])
    vars(message).update(change)
    with pytest.raises(DamagedImageError, match="163,840 bytes"):
        read(message)


@pytest.mark.parametrize("stated", ["mono8", "mono16", "16UC1", "rgb8", "bgra8"])
def test_a_wrong_encoding_gives_way_to_the_size_of_the_pixels(stated, street, grey, ros2):
    for image, size in ((grey, 1), (street[0], 2)):
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            np.testing.assert_array_equal(pixels(ros2.image(image, stated), "bag"), image)
        is_right = size == {"mono8": 1, "mono16": 2, "16UC1": 2}.get(stated)
        assert [f"said to be {stated}" in str(notice.message) for notice in said] == ([] if is_right else [True])


def test_padding_as_long_as_a_row_is_no_wrong_encoding_and_four_bytes_are_ambiguous(grey, street, ros2):
    np.testing.assert_array_equal(read(ros2.image(grey, padding=grey.shape[1])), grey)
    with pytest.raises(PeddetError, match="said to be mono16, but have 4 bytes a pixel"):
        read(ros2.image(street[0].astype(np.float32), "mono16"))


def test_compressed_images_keep_their_depth_and_colours(street, colour, grey, ros2):
    png = encoded(street[0], "png")
    assert np.array_equal(read(ros2.compressed(png, "mono16; png compressed ")), street[0])
    assert np.array_equal(read(ros2.compressed(bytes(12) + png, "16UC1; compressedDepth png")), street[0])
    assert np.array_equal(read(ros2.compressed(encoded(street[0], "tiff"), "tiff")), street[0])
    assert abs(read(ros2.compressed(encoded(grey, "jpeg"), "jpeg")).astype(int) - grey).mean() < 4
    as_shown, swapped = encoded(colour[..., ::-1], "png"), encoded(colour, "png")
    assert np.array_equal(read(ros2.compressed(as_shown, "rgb8; png compressed bgr8")), colour)
    assert np.array_equal(read(ros2.compressed(swapped, "rgb8; png compressed rgb8")), colour)


def test_a_cut_jpeg_is_damage(grey, ros2):
    with pytest.raises(DamagedImageError):
        read(ros2.compressed(encoded(grey, "jpeg")[:1500], "jpeg"))


def test_what_is_not_read_is_refused_by_name(grey, ros2):
    with pytest.raises(PeddetError, match=r"drive\.bag: .*'mono12p'.*mono16"):
        read(ros2.image(grey, "mono12p"))
    for form in ("h264", "16UC1; compressedDepth rvl", "32FC1; compressedDepth png"):
        with pytest.raises(PeddetError, match=form):
            read(ros2.compressed(bytes(12) + encoded(grey, "png"), form))
