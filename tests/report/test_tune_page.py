"""A run of tune with real clocks. What is asserted holds however fast the machine is."""

import csv
import json
import shlex
from pathlib import Path

import pytest

from peddet.detection.storage import load_model
from peddet.runs import tune


def points(path):
    rows = csv.DictReader(Path(path).read_text().splitlines())
    return {row["id"]: (float(row["ms"]), float(row["log_average_miss_rate"])) for row in rows}


def test_a_model_is_picked_and_exported_under_a_budget_and_has_the_page_s_figures(cli, hard_run, page_at, monkeypatch):
    for name, frames in {"MAX_FRAMES": 10, "TIMED_IN_SEARCH": 2, "TIMED_AT_END": 6}.items():
        monkeypatch.setattr(tune, name, frames)
    options = ["-m", "classic", "--max-ms", 10_000, "--population", 4, "--generations", 0, "--jobs", 1]
    assert cli("tune", hard_run / "splits", *options, "-o", "run").status == 0
    page, front = page_at("run/report.html"), points("run/front.csv")
    for ms, miss_rate in points("run/evaluations.csv").values():
        assert any(own_ms <= ms and own_rate <= miss_rate for own_ms, own_rate in front.values())

    (row,) = (
        row for row in page.rows("members") if int(row[0]) == load_model("run/model.npz").card["tuning"]["member"]
    )
    assert cli(*shlex.split(row[-1])[1:]).status == 0
    for column, model in ((1, "classic"), (2, f"member-{row[0]}.npz")):
        figures = json.loads(cli("evaluate", "run/splits/extern.json", "--model", model, "--json").out)
        point = figures["at_threshold"]
        expected = figures["log_average_miss_rate"], point["confidence"], point["miss_rate"], point["fppi"]
        assert [row[column] for row in page.rows("tuned")[2:]] == "{:.1f}% {:.3f} {:.1f}% {:.3f}".format(
            *expected
        ).split()

    fastest = min(front, key=front.get)
    assert cli("select", "run", "--max-ms", front[fastest][0], "-o", "fast.npz").status == 0
    assert load_model("fast.npz").card["tuning"]["member"] == int(fastest)
    cli("select", "run", "--max-ms", front[fastest][0] / 2, "-o", "none.npz").assert_one_line(f"--id {fastest}")


@pytest.mark.parametrize("budget", [0, -1])
def test_a_budget_that_nothing_can_keep_is_refused_before_any_work(cli, sample_labels, budget):
    cli("tune", sample_labels, "--max-ms", budget).assert_one_line("--max-ms", status=2)
    assert not list(Path().iterdir())
