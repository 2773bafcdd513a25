from pathlib import Path

import pytest

from peddet.detection.storage import load_model
from peddet.runs import planning

RELEASES = Path(__file__).parents[1] / "releases"
RESEARCH = "for research and prototypes"


@pytest.mark.parametrize("options", [("--from", "classic"), ("--pipeline", "accurate")])
def test_a_run_that_builds_on_a_shipped_model_says_its_terms_and_hands_them_on(
    cli, sample_labels, options, monkeypatch
):
    monkeypatch.setattr(planning, "can_train_networks", lambda: False)  # which would take minutes
    said = cli("optimize", sample_labels, *options, "-o", "first").err
    assert RESEARCH in said and "--pipeline classic" in said
    assert RESEARCH in Path("first/report.html").read_text()
    assert RESEARCH in cli("optimize", sample_labels, "--from", "first/model.npz", "-o", "second").err
    assert RESEARCH in cli("select", "second", "--max-sv", 1000, "-o", "selected.npz").err
    assert RESEARCH in cli("info", "selected.npz").out

    shipped = load_model(options[1]).pipeline.provenance
    descendant = load_model("selected.npz").pipeline.provenance
    assert descendant.terms == shipped.terms
    assert len(shipped.seen) and set(descendant.seen) > set(shipped.seen)


def test_a_run_from_nothing_inherits_no_terms(cli, sample_labels):
    assert RESEARCH not in cli("optimize", sample_labels, "--pipeline", "classic", "-o", "own").err
    assert "terms: only those of the frames" in cli("info", "own/model.npz").out
    assert len(load_model("own/model.npz").pipeline.provenance.seen) == 48


@pytest.mark.parametrize("run", ["adapted-run", "accurate-run"])
def test_released_runs_and_their_models_state_the_terms(cli, run):
    assert RESEARCH in cli("info", RELEASES / "2417d48" / run / "model.npz").out
    assert RESEARCH in cli("select", RELEASES / "2417d48" / run, "-o", "m.npz").err
