import io
import struct

import cv2
import flyr
import numpy as np
import pytest
from PIL import Image

from peddet.sources import flir
from peddet.sources.stills import read_still

R1, B, F, ZERO, R2 = 17000.0, 1430.0, 1.0, -5000, 0.04


def radiometric_jpeg(celsius, storage):
    """Of a black body at no distance, so that Planck's law alone gives the counts."""
    counts = np.rint(R1 / (R2 * (np.exp(B / (celsius + 273.15)) - F)) - ZERO).astype(np.uint16)
    order = ">" if storage == "big-endian" else "<"
    pixels = counts.astype(f"{order}u2").tobytes()
    if "PNG" in storage:
        pixels = cv2.imencode(".png", counts.byteswap() if "swapped" in storage else counts)[1].tobytes()
    raw = struct.pack(f"{order}3H26x", 2, *counts.shape[::-1]) + pixels
    camera = bytearray(struct.pack(f"{order}H30x6f4xf", 2, 1, 0, 293, 293, 293, 1, 0.5).ljust(0x310, b"\0"))
    struct.pack_into(f"{order}3f", camera, 0x58, R1, B, F)
    struct.pack_into(f"{order}if", camera, 0x308, ZERO, R2)
    index = struct.pack(">H10xII12xH10xII12x", 0x20, 128, len(camera), 1, 128 + len(camera), len(raw))
    embedded = struct.pack(">4s16xIII32x", b"FFF", 100, 64, 2) + index + camera + raw
    parts = [b"FLIR\0\1" + bytes([k, 9]) + embedded[3000 * k :][:3000] for k in range(-(-len(embedded) // 3000))]
    picture = cv2.imencode(".jpg", np.zeros((2 * len(counts), 2 * counts.shape[1]), np.uint8))[1].tobytes()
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


def test_a_camera_s_file_agrees_with_flyr(real_data):
    path = real_data / "wild" / "flir-radiometric-rainbow.jpg"
    with Image.open(path) as picture:
        np.testing.assert_allclose(flir.temperatures(picture.applist), flyr.unpack(str(path)).celsius, atol=0.01)
