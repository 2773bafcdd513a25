"""What a file says about its pictures, and raw counts in disguise. All scenes are synthetic."""

import contextlib
import warnings
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from peddet import PeddetError, boxes
from peddet.sources.finding import find_sources
from peddet.sources.stacks import read_stack


def read(path):
    """The frames, and all that was said about them."""
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        frames = [frame for source in find_sources(path) for frame in source.frames()]
    return frames, " ".join(str(one.message) for one in heard)


def write_tracks(path, tracks, codec="png", prepare=lambda stream: None):
    """One frame in each track."""
    with av.open(path, "w") as container:
        streams = [container.add_stream(codec, 25) for _ in tracks]
        for stream, frame in zip(streams, tracks, strict=True):
            stream.width, stream.height, stream.pix_fmt = frame.width, frame.height, frame.format.name
            prepare(stream)
        for stream, frame in zip(streams, tracks, strict=True):
            container.mux(stream.encode(frame) + stream.encode(None))
    return path


def grey(image):
    return av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "gray")


@pytest.fixture(scope="module")
def image(scene):
    return scene.image(0)


@pytest.fixture(scope="module")
def counts(image):
    return image.astype(np.uint16) * 9 + 7000


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_every_display_matrix(tmp_path, image, turns, mirrored):
    def prepare(stream):
        stream.set_display_rotation(90 * turns, hflip=mirrored)

    (frame,), _ = read(write_tracks(tmp_path / "a.mov", [grey(image)], prepare=prepare))
    np.testing.assert_array_equal(frame.image, np.rot90(image, turns)[:, :: -1 if mirrored else 1])


@pytest.mark.parametrize("aspect", [2, 0.5])
def test_pixels_that_are_not_square(tmp_path, detector, image, aspect):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(aspect)

    stored = cv2.resize(image, None, fx=1 / aspect, fy=1, interpolation=cv2.INTER_AREA)
    ((frame, found),) = detector.stream(write_tracks(tmp_path / "a.mp4", [grey(stored)], "libx264", prepare))
    assert (frame.pixel_aspect, frame.image.shape, len(found)) == (aspect, stored.shape, 3)
    assert boxes.iou(detector(image).xyxy, found.xyxy * (aspect, 1, aspect, 1)).max(axis=1).min() > 0.7


@pytest.mark.parametrize(("field_order", "later"), [(2, 1), (3, 0), (4, 1), (5, 0)])
def test_the_first_field_of_interlaced_video(tmp_path, detector, image, field_order, later):
    def prepare(stream):
        stream.codec_context.field_order = field_order

    woven = image.copy()
    woven[later::2] = np.roll(image, 8, axis=1)[later::2]
    ((_, found),) = detector.stream(write_tracks(tmp_path / "a.mkv", [grey(woven)], "jpeg2000", prepare))
    assert boxes.iou(detector(image).xyxy, found.xyxy).max(axis=1).min() > 0.7


def test_the_grey_one_of_two_tracks_is_read_and_named(tmp_path, image):
    pictures = cv2.applyColorMap(~image, cv2.COLORMAP_JET), np.dstack([image] * 3)
    (frame,), said = read(write_tracks(tmp_path / "a.mov", [av.VideoFrame.from_ndarray(p, "rgb24") for p in pictures]))
    np.testing.assert_array_equal(frame.image, image)
    assert "2 video tracks, and only track 1" in said


@pytest.mark.parametrize("order", ["<u2", ">u2"])
@pytest.mark.parametrize("with_picture", [False, True])
def test_counts_labelled_as_yuyv(tmp_path, image, counts, order, with_picture):
    pairs = counts.astype(order)[..., None].view(np.uint8)
    if with_picture:
        pairs = np.vstack([np.dstack([image, np.full_like(image, 128)]), pairs])
    (frame,), said = read(write_tracks(tmp_path / "a.avi", [av.VideoFrame.from_ndarray(pairs, "yuyv422")], "rawvideo"))
    np.testing.assert_array_equal(frame.image, counts, strict=True)
    assert "raw 16-bit counts" in said


@pytest.mark.parametrize("colours", [cv2.COLORMAP_JET, cv2.COLORMAP_BONE, cv2.COLORMAP_INFERNO])
def test_real_yuyv_is_left_alone(tmp_path, image, colours):
    picture = av.VideoFrame.from_ndarray(cv2.applyColorMap(image, colours), "bgr24").reformat(format="yuyv422")
    (frame,), said = read(write_tracks(tmp_path / "a.avi", [picture], "rawvideo"))
    assert (frame.image.dtype, said) == (np.uint8, "")


def test_wrong_byte_order_and_sign(tmp_path, counts):
    around_zero = (counts - 8000).view(np.int16)
    around_middle = counts + 24500
    for stored, right, words in [
        (counts.byteswap(), counts, "byte order"),
        (around_zero.view(np.uint16), around_zero, "read as int16"),
        (around_middle.view(np.int16), around_middle, "read as uint16"),
    ]:
        np.save(tmp_path / "a.npy", stored)
        (frame,), said = read(tmp_path / "a.npy")
        np.testing.assert_array_equal(frame.image, right, strict=True)
        assert words in said


@pytest.mark.parametrize("layout", [{"imagej": True, "byteorder": ">"}, {}])
def test_a_tiff_with_one_directory_for_all_frames(tmp_path, counts, layout):
    stack = np.array([counts + index for index in range(5)])
    tifffile.imwrite(tmp_path / "a.tif", stack, truncate=True, **layout)
    np.testing.assert_array_equal([frame.image for frame in read(tmp_path / "a.tif")[0]], stack)
    (tmp_path / "a.tif").write_bytes((tmp_path / "a.tif").read_bytes()[:-9000])
    with pytest.raises(PeddetError, match="cut short"):
        read(tmp_path / "a.tif")


@pytest.mark.parametrize("suffix", ["png", "webp", "gif"])
def test_every_frame_of_an_animation(tmp_path, scene, suffix):
    first, *others = (Image.fromarray(scene.image(index)[:64, :64]) for index in range(3))
    first.save(tmp_path / f"a.{suffix}", save_all=True, append_images=others, duration=100)
    assert [frame.time for frame in read(tmp_path)[0]] == pytest.approx([0, 0.1, 0.2])


@pytest.mark.parametrize("shape", [(384, 256, 2), (3, 48, 64, 2), (384, 256, 8)])
def test_an_array_of_another_shape_is_refused_by_it(tmp_path, shape):
    np.save(tmp_path / "a.npy", np.zeros(shape, np.uint8))
    with pytest.raises(PeddetError, match=", ".join(map(str, shape))):
        read(tmp_path / "a.npy")


def test_arrays_saved_one_after_another_are_not_dropped_silently(tmp_path, counts):
    with (tmp_path / "a.npy").open("wb") as file:
        np.save(file, counts)
        np.save(file, counts)
    with pytest.raises(PeddetError, match="after its first array"):
        read(tmp_path / "a.npy")


def test_a_mutated_array_header_gives_frames_or_an_error(tmp_path, mutations):
    for header in mutations("{'descr': '<u2', 'fortran_order': False, 'shape': (2, 16, 16), }\n"):
        (tmp_path / "a.npy").write_bytes(b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header + bytes(1024))
        try:
            pixels = sum(picture.image.size for picture in read_stack(tmp_path / "a.npy"))
        except PeddetError as error:
            assert "\n" not in str(error), header
        else:
            assert 0 < pixels <= 1024, header


def test_what_a_folder_skips_is_counted(tmp_path, image, write_video):
    write_video(tmp_path / "a.asf", [image], codec="wmv2", form="asf")
    for name in ("a.raw", "b.raw", "Thumbs.db", "a.peddet.json"):
        (tmp_path / name).touch()
    (tmp_path / "more").mkdir()
    frames, said = read(tmp_path)
    assert len(frames) == 1 and said.startswith(f"{tmp_path}: skipped 2 .raw files, 1 folder;")


def test_bare_mjpeg_has_no_times(tmp_path, image):
    (tmp_path / "a.mjpeg").write_bytes(3 * cv2.imencode(".jpg", image)[1].tobytes())
    assert [frame.time for frame in read(tmp_path / "a.mjpeg")[0]] == [None] * 3


@pytest.mark.parametrize("layout", [{"imagej": True, "truncate": True}, {"tile": (16, 16)}, {"compression": "lzw"}])
def test_a_mutated_tiff_gives_frames_or_an_error(tmp_path, counts, rng, layout):
    tifffile.imwrite(tmp_path / "a.tif", np.array([counts[:20, :30]] * 2), **layout)
    assert len(read(tmp_path / "a.tif")[0]) == 2
    whole = np.fromfile(tmp_path / "a.tif", np.uint8)
    for _ in range(100):
        content = whole.copy()
        content[rng.integers(2, 300, 3)] = rng.integers(0, 256, 3)
        content.tofile(tmp_path / "a.tif")
        with contextlib.suppress(PeddetError):
            assert all(frame.image.ndim in (2, 3) for frame in read(tmp_path / "a.tif")[0])


@pytest.mark.parametrize("form", ["avi", "asf"])
def test_b_frames_keep_their_order_in_a_container_without_presentation_times(form, tmp_path):
    steps = [*range(6), *range(9, 20)]  # three frames were dropped
    with av.open(str(path := tmp_path / f"clip.{form}"), "w") as container:
        track = container.add_stream("libx264", 25, {"bf": "2", "b_strategy": "0"}, width=64, height=48)
        for step in steps:
            frame = av.VideoFrame.from_ndarray(np.full((48, 64), 100 + step, np.uint8), "gray")
            frame.pts = step
            container.mux(track.encode(frame))
        container.mux(track.encode(None))
    assert [frame.time for frame in find_sources(path)[0].frames()] == pytest.approx([step / 25 for step in steps])
