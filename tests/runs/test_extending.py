"""What code outside the package can add, without touching it."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

import peddet
from peddet import boxes
from peddet.detection.features import FEATURE_VERSIONS, Features, contours, tone
from peddet.detection.pipeline import Pipeline
from peddet.detection.segmentation import EdgePairs
from peddet.detection.segmentation.segmenter import SEGMENTERS, Candidates, Segmenter
from peddet.detection.storage import load_model, save_model
from peddet.files import modelfile
from peddet.training.pipelines import PIPELINES, TrainingPlan


@dataclass(frozen=True, eq=False)
class MeanPerson(Segmenter, kind="mean person"):
    """Ranks edge pairs by how like the mean of the training people their contours are."""

    mean: np.ndarray

    @classmethod
    def first_stages(cls, sampler, recipe):
        people = sampler.map(lambda view, rng: contours.describe(view.image, view.people), "people")
        mean = np.vstack(people).mean(axis=0)
        return Pipeline("toy", cls(mean - mean.mean()), min_height=26, max_candidates=30)

    def propose(self, image, min_height, limit):
        found = EdgePairs().propose(image, min_height, 2 * limit).boxes
        likeness = contours.describe(image, found) @ self.mean / (self.mean @ self.mean)
        return Candidates.distinct(found, likeness - 0.5, limit)

    def pack(self):
        return {}, {"mean": self.mean}

    @classmethod
    def unpack(cls, settings, arrays):
        return cls(arrays["mean"])


def assert_finds_the_walkers(model, scene):
    found = peddet.Detector(model, confidence=0)(scene.image(0))[:4]
    assert boxes.iou(scene.labels(0)[0], found.xyxy).max(axis=1).min() > 0.5


def test_a_new_segmenter_is_one_class_and_one_table_entry(cli, sample_labels, scene, monkeypatch):
    cli("optimize", sample_labels, "--pipeline", "toy").assert_one_line("'toy' is unknown", "classic", status=2)
    monkeypatch.setitem(PIPELINES, "toy", TrainingPlan(MeanPerson.first_stages))
    assert cli("optimize", sample_labels, "--pipeline", "toy", "-o", "run").status == 0
    assert cli("select", "run", "--vectors", 20, "-o", "toy.npz").status == 0
    learned = load_model("toy.npz").pipeline.segmenter
    assert isinstance(learned, MeanPerson) and learned.mean.std() > 0.05
    assert_finds_the_walkers("toy.npz", scene)

    assert cli("optimize", sample_labels, "--from", "toy.npz", "-o", "adapted").status == 0
    np.testing.assert_array_equal(load_model("adapted/model.npz").pipeline.segmenter.mean, learned.mean)

    monkeypatch.delitem(SEGMENTERS, "mean person")
    cli("info", "toy.npz").assert_one_line("toy.npz", "segmenter 'mean person'", "import the code")


@pytest.fixture
def second_version(monkeypatch):
    """Features with another tone curve and half as many values. Gives the list of frames that they have toned."""
    toned = []

    def normalise(frame):
        toned.append(frame.shape)
        return tone.normalise(frame) ** 2

    def describe(image, found):
        return np.ascontiguousarray(contours.describe(image, found)[:, ::2])

    monkeypatch.setitem(FEATURE_VERSIONS, 2, Features(normalise, describe, contours.SIZE // 2))
    return toned


def stored_version(path):
    return modelfile.load(path, "detector")[0]["feature_version"]


def test_an_old_model_keeps_its_features_beside_a_newer_version(cli, sample_labels, scene, tmp_path, second_version):
    save_model(tmp_path / "saved.npz", load_model("classic"))
    assert cli("optimize", sample_labels, "--from", "saved.npz", "-o", "run").status == 0
    assert cli("select", "run", "-o", "selected.npz").status == 0
    for name in ("saved.npz", "run/model.npz", "selected.npz"):
        assert stored_version(tmp_path / name) == 1
        assert_finds_the_walkers(name, scene)
    assert not second_version


def test_a_new_model_takes_the_newer_features_and_keeps_them(cli, sample_labels, scene, tmp_path, second_version):
    assert cli("optimize", sample_labels, "--pipeline", "classic", "-o", "new").status == 0
    assert cli("optimize", sample_labels, "--from", "new/model.npz", "-o", "run").status == 0
    assert cli("select", "run", "-o", "selected.npz").status == 0
    for name in ("new/model.npz", "run/model.npz", "selected.npz"):
        second_version.clear()
        assert stored_version(tmp_path / name) == 2
        assert load_model(name).classifier.svm.vectors.shape[1] == 128
        assert_finds_the_walkers(name, scene)
        assert len(second_version) == 1


def test_suppression_follows_the_header(scene, tmp_path):
    model = load_model("classic")
    keeping_all = replace(model.pipeline, suppression=replace(model.pipeline.suppression, overlap=1.0))
    save_model(tmp_path / "all.npz", replace(model, pipeline=keeping_all))
    found, candidates = peddet.Detector(tmp_path / "all.npz", confidence=0).with_candidates(scene.image(0))
    assert len(found) == len(candidates) > len(peddet.Detector("classic", confidence=0)(scene.image(0)))
