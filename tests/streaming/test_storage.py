from dataclasses import fields, is_dataclass

import numpy as np
import pytest

from peddet import Detections
from peddet.streaming import storage
from peddet.streaming.clock import Stamp


def assert_same(restored, original):
    assert type(restored) is type(original)
    if is_dataclass(original):
        for field in fields(original):
            assert_same(getattr(restored, field.name), getattr(original, field.name))
    elif isinstance(original, np.ndarray):
        np.testing.assert_array_equal(restored, original, strict=True)
    else:
        assert restored == original


def test_every_field_comes_back_to_the_bit_whatever_the_frames_type_and_size(detector, scene, rng, tmp_path):
    counts = [(scene.image(step).astype(np.uint16) * 257) for step in range(3)]
    images = [*counts, scene.image(3), scene.image(4)[:100], scene.image(5) / 7, rng.integers(-99, 99, (40, 40), "i2")]
    results = [*map(detector, images), detector(images[0])[:1], Detections([], [])]
    stamps = [Stamp("a", k, k / 3, 1_700_000_000_123_456_789, k) if k else Stamp("a", k, None) for k in range(9)]
    storage.save(tmp_path / "seen.npz", list(zip(stamps, results, strict=True)))
    restored = storage.load(tmp_path / "seen.npz", "a")
    assert [stamp for stamp, _ in restored] == stamps
    for (_, found), original in zip(restored, results, strict=True):
        assert_same(found, original)


def test_damage_is_never_read_as_results(detector, scene, rng, tmp_path):
    path, found = tmp_path / "seen.npz", detector(scene.image(0))
    storage.save(path, [(Stamp("a", 0, 0.0), found)])
    whole = np.frombuffer(path.read_bytes(), np.uint8)
    for place in [*rng.integers(len(whole), size=100), *range(len(whole) - 150, len(whole))]:
        path.write_bytes((whole ^ (np.arange(len(whole)) == place) * np.uint8(1 << rng.integers(8))).tobytes())
        try:
            ((_, restored),) = storage.load(path, "a")
        except storage.DamagedFileError:
            continue
        assert_same(restored, found)
    path.write_bytes(whole[:-30].tobytes())
    with pytest.raises(storage.DamagedFileError):
        storage.load(path, "a")
