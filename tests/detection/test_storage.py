import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import peddet
from peddet.detection import storage

FORMAT_1 = Path(__file__).parents[1] / "releases" / "format-1" / "adapted.npz"


def rewritten(path, header=(), model="classic", **arrays):
    with np.load(storage.locate(model)) as shipped:
        text = json.dumps(json.loads(shipped["header"].tobytes()) | dict(header))
        np.savez(path, **{**shipped, "header": np.frombuffer(text.encode(), np.uint8), **arrays})
    return path


@pytest.mark.parametrize("name", storage.SHIPPED)
def test_a_saved_model_detects_the_same(name, tmp_path, scene):
    storage.save_model(tmp_path / "copy.npz", storage.load_model(name))
    original, copy = (peddet.Detector(model)(scene.image(0)) for model in (name, tmp_path / "copy.npz"))
    assert len(original)
    np.testing.assert_array_equal(copy.xyxy, original.xyxy)
    np.testing.assert_array_equal(copy.confidence, original.confidence)


@pytest.mark.parametrize("key", ["format_version", "feature_version"])
def test_a_newer_model_asks_for_an_upgrade(tmp_path, key):
    with pytest.raises(peddet.PeddetError, match=r"new\.npz: .* 99, which is newer.*upgrade"):
        peddet.Detector(rewritten(tmp_path / "new.npz", {key: 99}))


@pytest.mark.parametrize(
    "change",
    [
        {"segmenter.weights": np.zeros(5)},
        {"scales": np.full(256, np.nan)},
        {"scales": np.full(256, -1)},
        {"coefficients": np.array(1)},
        {"header": {"min_height": 0}},
        {"header": {"segmenter": {"kind": "template", "gate_share": 0, "levels_per_octave": 3}}},
        {"header": {"suppression": {"overlap": 0.6, "of_smaller": True, "nesting": 2}}},
        {"header": {"calibration": None}},
        {"model": FORMAT_1, "template": np.zeros(5)},
        {"model": FORMAT_1, "header": {"gate_share": 0}},
        {"model": FORMAT_1, "header": {"nesting": 2}},
        {"model": FORMAT_1, "header": {"segmentation": "guesswork"}},
    ],
)
def test_wrong_contents_are_refused(tmp_path, change):
    with pytest.raises(peddet.PeddetError, match=r"odd\.npz: damaged"):
        peddet.Detector(rewritten(tmp_path / "odd.npz", **change))


def test_damaged_bytes_are_refused(tmp_path, rng):
    whole = storage.locate("paper").read_bytes()
    holed = [whole[:at] + bytes(200) + whole[at + 200 :] for at in rng.integers(0, len(whole) - 200, 10)]
    for content in [b"", b"text", whole[:-30], whole[: len(whole) // 2], *holed]:
        (tmp_path / "bad.npz").write_bytes(content)
        with pytest.raises(peddet.PeddetError, match=r"bad\.npz: damaged"):
            peddet.Detector(tmp_path / "bad.npz")


def test_a_pickle_is_never_run(tmp_path):
    class Toucher:
        def __reduce__(self):
            return (tmp_path / "touched").touch, ()

    with pytest.raises(peddet.PeddetError, match="damaged"):
        peddet.Detector(rewritten(tmp_path / "pickled.npz", scales=np.array([Toucher()])))
    assert not (tmp_path / "touched").exists()


def test_a_model_that_is_not_finite_is_never_written(tmp_path):
    model = storage.load_model("classic")
    svm = model.classifier.svm
    for broken in (replace(svm, vectors=svm.vectors * np.nan), replace(svm, bias=np.inf)):
        with pytest.raises(peddet.PeddetError, match=r"m\.npz: not written.*not finite"):
            storage.save_model(tmp_path / "m.npz", replace(model, classifier=replace(model.classifier, svm=broken)))
    assert not list(tmp_path.iterdir())
