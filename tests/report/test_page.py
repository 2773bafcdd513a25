"""The report's figures and commands, against what `evaluate`, `detect` and `select` really give."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import peddet
from peddet import boxes
from peddet.detection.storage import load_model
from peddet.evaluation import coco
from peddet.evaluation.curve import Protocol, match
from peddet.report import run_page


@pytest.fixture
def page(page_at, hard_run):
    return page_at(hard_run / "report.html")


def evaluated(cli, run, split, model):
    return json.loads(cli("evaluate", run / "splits" / f"{split}.json", "--model", model, "--json").out)


def plotted(html):
    """The traces of the front's plot."""
    call = html.rpartition("Plotly.newPlot(")[2]
    return json.JSONDecoder().raw_decode(call[call.index("[") :])[0]


def test_the_headline_comes_first_and_is_extern_alone(cli, hard_run, page):
    headings = re.findall(r"<h2>(.*?)</h2>", page.html)
    assert headings[:3] == ["How good the detector is", "Misses against false alarms", "Thresholds"]
    assert headings[-1] == "The search"

    splits = {split: evaluated(cli, hard_run, split, hard_run / "model.npz") for split in ("extern", "test", "val")}
    point = splits["extern"]["at_threshold"]
    expected = [point["confidence"], point["miss_rate"], point["fppi"], splits["extern"]["log_average_miss_rate"]]
    shown = [float(number) for number in re.findall(r"\d+\.\d+", page.paragraph("headline"))[:4]]
    assert (abs(np.subtract(shown, expected)) <= (5.1e-4, 0.051, 5.1e-4, 0.051)).all()
    assert 5 < point["miss_rate"] < 80

    for row, (split, figures) in zip(page.rows("splits"), splits.items(), strict=True):
        rates = figures["log_average_miss_rate"], figures["at_threshold"]["miss_rate"], figures["at_threshold"]["fppi"]
        assert row[:3] == [split, str(figures["frames"]), str(figures["people"])]
        assert row[3:6] == "{:.1f}% {:.1f}% {:.3f}".format(*rates).split()


def test_a_threshold_from_the_table_gives_the_rates_in_its_row(hard_run, page):
    frames = coco.read_labels(hard_run / "splits" / "extern.json").frames
    images = [frame.read() for frame in frames]
    rows = page.rows("thresholds")
    assert len({row[1] for row in rows}) > 2 and len({row[4] for row in rows}) > 2
    assert f"{load_model(hard_run / 'model.npz').threshold:.3f}" in [row[0] for row in rows]
    for threshold, false_alarms, _, _, missed, _, _, command in rows[::4]:
        _, _, _, _, model, *option = shlex.split(command)
        confidence = float(option[1]) if option else None
        assert not option or f"{confidence:.3f}" == threshold
        found = map(peddet.Detector(model, confidence=confidence), images)
        matches = [match(frame, one.xyxy, one.confidence, Protocol()) for frame, one in zip(frames, found, strict=True)]
        is_hit = np.concatenate([one.person >= 0 for one in matches])
        assert false_alarms == f"{(~is_hit).sum() / len(frames):.3f}" + ("*" if (~is_hit).sum() < 5 else "")
        assert missed == f"{100 * (1 - is_hit.sum() / sum(len(one.people) for one in matches)):.1f}%"


def test_each_member_s_command_gives_the_model_in_its_row_and_in_its_tooltip(cli, hard_run, page):
    rows = page.rows("members")
    traces = plotted((hard_run / "report.html").read_text())
    tooltips = {str(k): tip for trace in traces for k, tip in zip(trace["customdata"], trace["hovertext"], strict=True)}
    assert len(rows) == len(tooltips) >= 3 and len({row[1] for row in rows}) >= 3
    chosen = [row for row in rows if "again.npz" in row[-1]]
    assert traces[1]["customdata"] == [int(row[0]) for row in chosen]
    for member, vectors, *shown, _, _, command in chosen + rows[::3]:
        arguments = shlex.split(command)[1:]
        assert cli(*arguments).status == 0
        assert len(load_model(arguments[-1]).classifier.svm.vectors) == int(vectors)
        expected = []
        for split in ("test", "extern"):
            figures = evaluated(cli, hard_run, split, arguments[-1])
            point = figures["at_threshold"]
            expected += [
                f"{figures['log_average_miss_rate']:.1f}%",
                f"{point['miss_rate']:.1f}%",
                f"{point['fppi']:.3f}",
            ]
        assert [cell.replace("<0.1%", "0.0%") for cell in shown] == expected
        assert re.findall(r"<?[\d.]+%?", tooltips[member]) == [member, *shown[:3], vectors]


def test_the_first_screen_says_why_and_sets_the_model_beside_accurate(cli, hard_run, page):
    first_screen = page.html[: page.html.index("<table")]
    assert 'id="why"' in first_screen and 'id="verdict"' in first_screen
    assert "fewest support vectors within 0.5 points" in page.paragraph("why")
    rates = [
        evaluated(cli, hard_run, "extern", m)["log_average_miss_rate"] for m in (hard_run / "model.npz", "accurate")
    ]
    assert "is {:.1f}%, and accurate's {:.1f}%".format(*rates) in page.paragraph("verdict")


def test_every_command_for_the_chosen_member_gives_model_npz_itself(cli, hard_run, page):
    own = load_model(hard_run / "model.npz")
    (row,) = [row for row in page.rows("members") if row[0] == str(own.card["member"]["id"])]
    (command,) = [command for command in page.commands() if "again.npz" in command]
    assert row[-1] == f"peddet {command}"
    assert cli(*shlex.split(command)).status == 0
    assert load_model("again.npz").threshold == own.threshold
    with np.load("again.npz") as again, np.load(hard_run / "model.npz") as first:
        assert all(np.array_equal(again[name], first[name]) for name in first)

    rule = page.paragraph("rule")
    assert f"from member {row[0]} " in page.paragraph("why") and "at most 0.25 false alarms a frame on val" in rule
    assert "has 12 support vectors" in page.paragraph("why")
    assert f"had {own.card['member']['support_vectors']} support vectors" in rule and "kept in 12 vectors" in rule


def test_pictures_of_mistakes_name_their_cause_and_a_file_that_holds_them(cli, hard_run, page, page_at):
    frames = {frame.path.resolve(): frame for frame in coco.read_labels(hard_run / "splits" / "test.json").frames}
    misses = [caption for caption in page.captions() if caption["cause"] in ("never proposed", "rejected")]
    assert misses
    for caption in misses:
        frame = frames[Path(caption["file"])]
        assert frame.path.is_file() and caption["frame"] == str(frame.id)
        centre = [int(number) for number in re.findall(r"\d+", caption["at"])]
        assert abs(boxes.centres(frame.people) - centre).max(axis=1).min() <= 0.51

    figures = evaluated(cli, hard_run, "test", hard_run / "model.npz")
    counts = np.array([[int(count or 0) for count in row[1:3]] for row in page.rows("causes")]).sum(axis=0)
    point = figures["at_threshold"]
    assert counts == pytest.approx([point["miss_rate"] * figures["people"] / 100, point["fppi"] * figures["frames"]])
    (command,) = [command for command in page.commands() if command.startswith("evaluate")]
    assert cli(*shlex.split(command)).status == 0
    assert page_at("mistakes.html").rows("causes") == page.rows("causes")


def test_the_colour_bar_of_a_flawless_front_spans_a_point_and_not_rounding_noise():
    columns = "id,test_fpr,test_fnr,n_sv,log_average_miss_rate,fppi,recall"
    front = np.rec.fromrecords([(1, 0.0, 0.1, 9, 1.0e-8, 0.0, 1.0), (2, 0.1, 0.0, 8, 1.1e-8, 0.0, 1.0)], names=columns)
    marker = plotted(run_page.interactive_front(front, None))[0]["marker"]
    assert (marker["color"], marker["cmin"], marker["cmax"]) == ([0, 0], 0, 1)
