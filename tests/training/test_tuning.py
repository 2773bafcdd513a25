from dataclasses import replace

import cv2
import numpy as np
import pytest

import peddet
from peddet.detection import storage
from peddet.training import tuning


@pytest.mark.parametrize("name", storage.SHIPPED)
def test_the_search_starts_from_the_model_itself(name, scene):
    model = storage.load_model(name)
    space = tuning.search_space(model, seed=0)
    first = space.decode(space.grid(at_least=8)[0])
    assert first == tuning.own_values(model)
    expected, found = (one.detect(scene.image(0))[0] for one in (model, tuning.with_values(model, first)))
    np.testing.assert_array_equal(found.xyxy, expected.xyxy)


@pytest.mark.parametrize("name", storage.SHIPPED)
def test_every_setting_in_range_is_stored_in_the_model(name, rng, tmp_path):
    model = storage.load_model(name)
    space = tuning.search_space(model, seed=0)
    size = len(space.ranges)
    for genes in (np.zeros(size), np.ones(size), rng.random(size)):
        values = space.decode(genes)
        assert values["vectors"] in tuning.vector_counts(model)
        storage.save_model(tmp_path / "m.npz", tuning.with_values(model, values))
        stored = tuning.own_values(storage.load_model(tmp_path / "m.npz"))
        assert stored == values | {"vectors": len(model.classifier.svm.vectors)}


def test_inherited_svms_are_compressed_too(scene):
    model = storage.load_model("classic")
    twice = replace(model, pipeline=replace(model.pipeline, inherited_svms=(model.classifier,)))
    described = model.pipeline.run(scene.image(0))
    small = tuning.compressed(twice, 50, described.features)
    for classifier in (small.classifier, *small.pipeline.inherited_svms):
        assert len(classifier.svm.vectors) == 50
        values = [one.svm.decide(described.features) for one in (classifier, model.classifier)]
        assert np.corrcoef(values)[0, 1] > 0.9


def test_a_machine_that_slows_down_does_not_change_the_relative_time(monkeypatch):
    """Each "model" is the work that a frame takes, and the clock charges ever more for it."""
    clock = {"now": 0.0, "price": 1.0}

    def detector(work):
        def detect(image):
            clock["now"] += work * clock["price"]
            clock["price"] *= 1.005

        return detect

    monkeypatch.setattr(tuning, "Detector", detector)
    monkeypatch.setattr(tuning.time, "thread_time", lambda: clock["now"])
    assert tuning.Bench(2.0, [], [None] * 120, 1).relative_time(1.0, 120) == pytest.approx(0.5, rel=0.03)
    assert clock["price"] > 3


@pytest.mark.filterwarnings("error")
def test_a_setting_that_is_only_timed_does_not_warn_of_its_few_candidates(sample_labels):
    model = storage.load_model("classic")
    capped = replace(model, pipeline=replace(model.pipeline, max_candidates=1))
    image = cv2.imread(str(sample_labels / "images" / "synthetic-102-000.jpg"), cv2.IMREAD_ANYDEPTH)
    with pytest.warns(peddet.PeddetWarning, match="max-candidates"):
        peddet.Detector(capped)(image)
    assert tuning.Bench(model, [], [image], 1).relative_time(capped, 1) >= 0
