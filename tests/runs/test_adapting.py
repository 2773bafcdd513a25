import re
import shlex
from dataclasses import replace
from html import unescape
from pathlib import Path

import numpy as np
import pytest

import peddet
from peddet.detection.storage import load_model
from peddet.evaluation import coco
from peddet.evaluation.comparison import detect_frames
from peddet.evaluation.curve import Protocol
from peddet.evaluation.summary import curve_of
from peddet.search.fitness import Rows
from peddet.training import adaptation, assembly


def everything_found(model, scene):
    return peddet.Detector(model, confidence=0)(scene.image(0))


def assert_selected_again(cli, scene):
    (command,) = set(
        re.findall(r"<code>peddet (select [^<]* -o again.npz)</code>", Path("run/report.html").read_text())
    )
    assert cli(*shlex.split(command)).status == 0
    own, again = load_model("run/model.npz"), load_model(shlex.split(command)[-1])
    assert (again.threshold, again.card) == (own.threshold, own.card)
    np.testing.assert_array_equal(everything_found(again, scene).confidence, everything_found(own, scene).confidence)


def rule_in_report():
    return " ".join(unescape(re.search(r'<p id="why">(.*?)</p>', Path("run/report.html").read_text(), re.S)[1]).split())


def test_when_learning_does_harm_the_starting_model_is_kept_with_a_new_threshold(
    cli, sample_labels, scene, monkeypatch
):
    def harmful(model, lesson):
        return replace(model, pipeline=replace(model.pipeline, max_candidates=1))

    monkeypatch.setattr(adaptation, "changes_for", lambda start: {adaptation.SVM: harmful})
    said = cli("optimize", sample_labels, "--from", "classic", "--false-alarms", 0.05, "-o", "run").err
    for text in (said, Path("run/report.html").read_text()):
        assert "No change beat classic" in text and "would help" in text
    assert "better" not in said
    assert "is not a member of the search" in rule_in_report() and "fewest support vectors" not in rule_in_report()
    assert "This is classic with a threshold for your labels" in rule_in_report()
    judged = re.search(r'<table[^>]* id="changes">.*?</table>', Path("run/report.html").read_text(), re.S)[0]
    assert "a new SVM" in judged and "dropped, as it gains less" in judged

    start, kept = load_model("classic"), load_model("run/model.npz")
    np.testing.assert_array_equal(everything_found(kept, scene).xyxy, everything_found(start, scene).xyxy)
    assert not kept.pipeline.inherited_svms and len(kept.pipeline.provenance.seen) == len(
        start.pipeline.provenance.seen
    )
    frames = [f for name in ("train", "val", "test") for f in coco.read_labels(Path(f"run/splits/{name}.json")).frames]
    found = detect_frames(kept, frames, 1, "")
    false_alarms = curve_of(found, Protocol(start.pipeline.min_height)).counts_at(kept.threshold - 1e-6)[1]
    assert false_alarms == int(0.05 * len(frames)) > 0
    on_test = curve_of(found[-len(coco.read_labels(Path("run/splits/test.json")).frames) :], Protocol())
    assert kept.card["log_average_miss_rate"]["test"] == pytest.approx(100 * on_test.log_average_miss_rate(), abs=0.01)

    assert_selected_again(cli, scene)
    assert cli("select", "run", "--false-alarms", 1, "-o", "bold.npz").status == 0
    assert load_model("bold.npz").threshold < kept.threshold
    assert "not judged against classic" in cli("select", "run", "--max-sv", 1000, "-o", "member.npz").err
    assert "member" in load_model("member.npz").card


@pytest.mark.parametrize("member_wins", [False, True])
def test_changes_that_win_are_all_in_the_model(cli, sample_labels, scene, monkeypatch, member_wins):
    monkeypatch.setattr(
        adaptation._CrossValidation, "judgement", lambda judge, best, challenger: adaptation.Judgement(True, "it wins")
    )
    monkeypatch.setattr(assembly, "_beats", lambda *contenders: member_wins)
    assert cli("optimize", sample_labels, "--from", "classic", "--vectors", 20, "-o", "run").status == 0
    start, adapted = load_model("classic"), load_model("run/model.npz")
    assert ("member" in adapted.card) == member_wins
    assert "by moving the boxes and by a new SVM" in rule_in_report()
    assert ("The new SVM is a member of the search" in rule_in_report()) == member_wins
    assert ("fewest support vectors" in rule_in_report()) == member_wins
    assert len(adapted.classifier.svm.vectors) <= 20
    (inherited,) = adapted.pipeline.inherited_svms
    np.testing.assert_array_equal(inherited.svm.vectors, start.classifier.svm.vectors)
    assert abs(adapted.pipeline.segmenter.weights - start.pipeline.segmenter.weights).max() > 0
    assert abs(adapted.pipeline.refinement - start.pipeline.refinement).max() > 0
    assert set(adapted.pipeline.provenance.seen) > set(start.pipeline.provenance.seen)
    assert (everything_found(adapted, scene).confidence[:3] > 0.5).all()
    assert_selected_again(cli, scene)


def test_only_the_members_nearest_to_the_untuned_svm_compete(rng):
    train = Rows.of(rng.normal(size=(500, 10)).astype(np.float32), np.ones(500), np.zeros(500))  # natural gamma: 0.1
    settings = [(400, 2, 0.1), (2, 2, 1e-4), (2, 2, 0.1), (1, 4, 0.1), (2, 0.01, 0.1), (2, 2, 0.3), (4, 4, 0.05)]
    members = np.rec.fromrecords([(k, *row) for k, row in enumerate(settings)], names="id,c_pos,c_neg,gamma")
    assert sorted(assembly.nearest_to_untuned(members, train)["id"]) == [2, 3, 5, 6]
