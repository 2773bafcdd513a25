import sys
from pathlib import Path

import pytest

import peddet
from peddet import boxes
from peddet.detection.storage import load_model
from peddet.training.adaptation import Judgement


def test_the_default_run_resumes_changes_both_networks_and_keeps_the_terms(cli, sample_labels, scene, monkeypatch):
    pytest.importorskip("torch")
    from peddet.training.networks.fitting import Trainer

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(
        Judgement, "of", lambda comparison, flattering: Judgement(True, "it is taken to win", comparison)
    )
    monkeypatch.setattr("peddet.training.networks.fitting.CALIBRATION_BATCHES", 2)
    monkeypatch.setattr("peddet.training.networks.crop_network.FIRST_MOSAICS", 30)
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "fit_crop_network", interrupt)
        first = cli("optimize", sample_labels, "--network-steps", 5)
    assert first.status == 130 and "segmenter: step 5 of 5" in first.err
    second = cli("optimize", "--resume")
    assert second.status == 0 and "crop-network: step 5 of 5" in second.err and "segmenter: step" not in second.err

    tuned, shipped = load_model("peddet-run/model.npz").pipeline, load_model("accurate").pipeline
    assert tuned.segmenter.graph.content != shipped.segmenter.graph.content
    assert tuned.crop_network.graph.content != shipped.crop_network.graph.content
    assert "Kept: fine-tuning the networks" in second.err
    assert tuned.provenance.terms == shipped.provenance.terms != ()
    found = peddet.Detector("peddet-run/model.npz", 0)(scene.image(0))[:3]
    assert boxes.iou(scene.labels(0)[0], found.xyxy).max(axis=1).min() > 0.5


def test_without_pytorch_a_run_says_what_that_costs_and_does_the_rest(cli, sample_labels, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    outcome = cli("optimize", sample_labels)
    assert outcome.status == 0 and 'pip install ".[network]"' in "".join(outcome.err.splitlines()[:2])
    assert list(load_model("peddet-run/model.npz").card["changes"]) == ["moving the boxes", "a new SVM"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--networks", "fine-tune", "--from", "classic"), "cannot start from classic"),
        (("--networks", "from-scratch", "--pipeline", "paper"), "trains the pipeline accurate"),
        (("--network-steps", "10", "--from", "classic"), "only where networks are trained"),
        (("--network-steps", "10"), ".[network]"),
        (("--networks", "fine-tune"), ".[network]"),
    ],
)
def test_what_cannot_be_trained_is_refused_before_any_work(cli, sample_labels, monkeypatch, options, words):
    monkeypatch.setitem(sys.modules, "torch", None)
    cli("optimize", sample_labels, *options).assert_one_line(words, status=2)
    assert not Path("peddet-run").exists()
