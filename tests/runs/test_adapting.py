import re
import shlex
from dataclasses import replace
from html import unescape
from pathlib import Path

import numpy as np
import pytest

import peddet
from peddet.detection.storage import load_model, save_model
from peddet.evaluation import coco
from peddet.evaluation.comparison import detect_frames
from peddet.evaluation.curve import Protocol
from peddet.evaluation.summary import curve_of
from peddet.search.fitness import Rows
from peddet.training import adaptation, assembly
from peddet.training.adaptation import Judgement
from peddet.training.comparison import Comparison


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


def held_out_counts(model):
    frames = [f for name in ("val", "test") for f in coco.read_labels(Path(f"run/splits/{name}.json")).frames]
    return curve_of(detect_frames(model, frames, 1, ""), Protocol(model.pipeline.min_height)).counts_at(model.threshold)


def test_when_learning_does_harm_the_starting_model_is_kept_and_misses_nobody_more(
    cli, sample_labels, scene, monkeypatch
):
    def harmful(pipeline):
        return replace(pipeline, max_candidates=1)

    start = replace(load_model("classic"), threshold=0.01)  # where it has far more than 0.1 false alarms a frame
    save_model(Path("bold.npz"), start)
    monkeypatch.setattr(adaptation, "changes_for", lambda *arguments: {adaptation.BOXES: harmful})
    said = cli("optimize", sample_labels, "--from", "bold.npz", "-o", "run").err
    for text in (said, Path("run/report.html").read_text()):
        assert "No change beat bold.npz" in text and "would help" in text
    assert "better" not in said
    assert "This is bold.npz with a threshold for your labels" in rule_in_report()
    page = Path("run/report.html").read_text()
    assert page.count("dropped, as it gains less") == 2  # the boxes, and the search's SVM
    sizes = {name: int(size) for name, size in re.findall(r'<td style="--span: .7">(\w+)<td>(\d+)', page)}
    assert sizes.pop("own") == len(start.classifier.svm.vectors) < min(sizes.values())

    kept = load_model("run/model.npz")
    np.testing.assert_array_equal(everything_found(kept, scene).xyxy, everything_found(start, scene).xyxy)
    assert len(kept.pipeline.provenance.seen) == len(start.pipeline.provenance.seen)
    assert kept.threshold <= start.threshold and held_out_counts(kept)[1] > 0.1 * 32
    on_test = detect_frames(kept, coco.read_labels(Path("run/splits/test.json")).frames, 1, "")
    miss_rate = 100 * curve_of(on_test, Protocol()).log_average_miss_rate()
    assert kept.card["log_average_miss_rate"]["test"] == pytest.approx(miss_rate, abs=0.01)

    assert_selected_again(cli, scene)
    assert cli("select", "run", "--false-alarms", 0.05, "-o", "asked.npz").status == 0
    assert held_out_counts(load_model("asked.npz"))[1] <= 0.05 * 32
    assert "not judged against bold.npz" in cli("select", "run", "--max-sv", 1000, "-o", "member.npz").err
    assert "member" in load_model("member.npz").card


@pytest.mark.parametrize("member_wins", [False, True])
def test_changes_that_win_are_all_in_the_model(cli, sample_labels, scene, monkeypatch, member_wins):
    monkeypatch.setattr(Judgement, "of", lambda comparison, flattering: Judgement(True, "it wins", comparison))
    monkeypatch.setattr(assembly, "_judgement", lambda *contenders: Judgement(member_wins, "so it is"))
    assert cli("optimize", sample_labels, "--from", "classic", "--vectors", 20, "-o", "run").status == 0
    start, adapted = load_model("classic"), load_model("run/model.npz")
    assert "by moving the segmenter and by moving the boxes" in rule_in_report()
    assert ("member" in adapted.card) == ("by a new SVM" in rule_in_report()) == member_wins
    first, *added = (*adapted.pipeline.inherited_svms, adapted.classifier)
    np.testing.assert_array_equal(first.svm.vectors, start.classifier.svm.vectors)
    assert [len(one.svm.vectors) for one in added] == [20] * member_wins
    assert abs(adapted.pipeline.segmenter.weights - start.pipeline.segmenter.weights).max() > 0
    assert abs(adapted.pipeline.refinement - start.pipeline.refinement).max() > 0
    assert set(adapted.pipeline.provenance.seen) > set(start.pipeline.provenance.seen)
    assert held_out_counts(adapted)[0] >= held_out_counts(start)[0]
    assert_selected_again(cli, scene)


def test_only_the_members_nearest_to_the_untuned_svm_compete(rng):
    train = Rows.of(rng.normal(size=(500, 10)).astype(np.float32), np.ones(500), np.zeros(500))  # natural gamma: 0.1
    settings = [(400, 2, 0.1), (2, 2, 1e-4), (2, 2, 0.1), (1, 4, 0.1), (2, 0.01, 0.1), (2, 2, 0.3), (4, 4, 0.05)]
    members = np.rec.fromrecords([(k, *row) for k, row in enumerate(settings)], names="id,c_pos,c_neg,gamma")
    assert sorted(assembly.nearest_to_untuned(members, train)["id"]) == [2, 3, 5, 6]


@pytest.mark.parametrize(("held_out", "is_kept"), [("drive block 2", False), ("another drive", True)])
def test_an_unsure_gain_counts_only_on_recordings_that_trained_nothing(sample_labels, monkeypatch, held_out, is_kept):
    def named(split, sequence):
        labels = coco.read_labels(sample_labels / f"{split}.json")
        return replace(labels, frames=[replace(frame, sequence=sequence) for frame in labels.frames])

    labels = {"train": named("train", "drive block 1"), "val": named("val", held_out), "test": named("test", held_out)}
    monkeypatch.setattr(Comparison, "of", lambda old, new: Comparison(24, 21, interval=(-8, 2)))
    adapted = adaptation.adapt(load_model("classic"), {adaptation.BOXES: lambda pipeline: pipeline}, labels, 1)
    assert bool(adaptation.kept_changes(adapted)) == is_kept
