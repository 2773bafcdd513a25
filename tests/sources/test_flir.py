import io
import struct

import cv2
import flyr
import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageOps

from peddet import PeddetError
from peddet.sources import flir
from peddet.sources.finding import find_sources
from peddet.sources.source import Control
from peddet.sources.stills import read_still

R1, B, F, ZERO, R2 = 17000.0, 1430.0, 1.0, -5000, 0.04


def block(celsius, storage, milliseconds=0):
    """Of a black body at no distance, so that Planck's law alone gives the counts."""
    counts = np.rint(R1 / (R2 * (np.exp(B / (celsius + 273.15)) - F)) - ZERO).astype(np.uint16)
    order = ">" if storage == "big-endian" else "<"
    pixels = counts.astype(f"{order}u2").tobytes()
    if "PNG" in storage:
        pixels = cv2.imencode(".png", counts.byteswap() if "swapped" in storage else counts)[1].tobytes()
    if storage == "JPEG-LS":
        pixels = imagecodecs.jpegls_encode(counts)
    raw = struct.pack(f"{order}3H26x", 2, *counts.shape[::-1]) + pixels
    camera = bytearray(struct.pack(f"{order}H30x6f4xf", 2, 1, 0, 293, 293, 293, 1, 0.5).ljust(0x390, b"\0"))
    struct.pack_into(f"{order}3f", camera, 0x58, R1, B, F)
    struct.pack_into(f"{order}if", camera, 0x308, ZERO, R2)
    struct.pack_into(f"{order}II", camera, 0x384, 1_700_000_000, milliseconds)
    index = struct.pack(">H10xII12xH10xII12x", 0x20, 128, len(camera), 1, 128 + len(camera), len(raw))
    return struct.pack(">4s16xIII32x", b"FFF", 100, 64, 2) + index + camera + raw


def radiometric_jpeg(celsius, storage, orientation=1):
    embedded = block(celsius, storage)
    parts = [b"FLIR\0\1" + bytes([k, 9]) + embedded[3000 * k :][:3000] for k in range(-(-len(embedded) // 3000))]
    exif, saved = Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    Image.new("L", (2 * celsius.shape[1], 2 * len(celsius))).save(saved, "JPEG", exif=exif)
    picture = saved.getvalue()
    return picture[:2] + b"".join(b"\xff\xe1" + struct.pack(">H", len(p) + 2) + p for p in parts) + picture[2:]


@pytest.fixture
def celsius():
    return np.add.outer(np.linspace(-10, 10, 48), np.linspace(0, 30, 64))


@pytest.mark.parametrize("storage", ["little-endian", "big-endian", "PNG", "swapped PNG"])
def test_the_embedded_frame_is_read_in_degrees_at_the_picture_s_size(tmp_path, celsius, storage):
    (tmp_path / "a.jpg").write_bytes(radiometric_jpeg(celsius, storage))
    frame = read_still(tmp_path / "a.jpg")
    assert frame.radiometric
    np.testing.assert_allclose(frame.image, cv2.resize(celsius, (128, 96)), atol=0.02)


@pytest.mark.parametrize("storage", ["little-endian", "swapped PNG"])
def test_damaged_segments_give_a_frame_or_none(rng, celsius, storage):
    segments = [
        part for part in Image.open(io.BytesIO(radiometric_jpeg(celsius, storage))).applist if part[0] == "APP1"
    ]
    assert flir.temperatures(segments[:1]) is None
    for _ in range(300):
        first = np.frombuffer(segments[0][1], np.uint8).copy()
        first[rng.integers(8, 1000, 8)] = rng.integers(0, 256, 8)
        degrees = flir.temperatures([("APP1", first.tobytes()), *segments[1:]])
        assert degrees is None or (degrees.ndim == 2 and np.isfinite(degrees).any())


@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_embedded_frame_is_turned_as_its_picture_is(tmp_path, celsius, orientation):
    (tmp_path / "a.jpg").write_bytes(radiometric_jpeg(celsius, "PNG", orientation))
    twin = Image.fromarray(cv2.resize(celsius, (128, 96)).astype(np.float32))
    twin.getexif()[0x0112] = orientation
    np.testing.assert_allclose(read_still(tmp_path / "a.jpg").image, ImageOps.exif_transpose(twin), atol=0.02)


@pytest.mark.parametrize(("name", "storage"), [("a.seq", "little-endian"), ("a.CSQ", "JPEG-LS"), ("a.fff", "PNG")])
def test_a_recording_gives_its_frames_whole_or_mutated(tmp_path, rng, celsius, name, storage):
    def read(content):
        (tmp_path / name).write_bytes(content)
        errors = []
        return list(find_sources(tmp_path)[0].frames(Control(errors.append))), errors

    blocks = [block(celsius + index, storage, 100 * index) for index in range(3)]
    whole = b"".join(blocks)
    frames, errors = read(whole)
    np.testing.assert_allclose([frame.image for frame in frames], [celsius + index for index in range(3)], atol=0.02)
    assert ([frame.time for frame in frames], errors) == ([0, 0.1, 0.2], [])
    frames, errors = read(whole[:-300])
    assert len(frames) == 2 and "cut short near frame 2" in str(errors[0])
    for _ in range(60):
        content = np.frombuffer(whole, np.uint8).copy()
        places = len(blocks[0]) + np.append(rng.integers(0, 128, 2), rng.integers(1040, 1150, 2))
        content[places] = rng.integers(0, 256, 4)
        frames, errors = read(content.tobytes())
        assert frames and all(isinstance(error, PeddetError) for error in errors)


def test_a_camera_s_file_agrees_with_flyr(real_data):
    path = real_data / "wild" / "flir-radiometric-rainbow.jpg"
    with Image.open(path) as picture:
        np.testing.assert_allclose(flir.temperatures(picture.applist), flyr.unpack(str(path)).celsius, atol=0.01)
