"""Equal rows, on synthetic tables whose labels are noise, so that every honest error rate is near one half."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.model_selection import KFold

from peddet import ParetoSVC, PeddetWarning
from peddet.search.fitness import Rows
from peddet.search.recipe import SHARES
from peddet.tables import splitting
from peddet.tables.rates import Repeats, rates_of

SMALL = ["--population", 4, "--generations", 0, "--kernel", "isotropic", "--jobs", 1]


@pytest.fixture
def oversampled(rng):
    """120 negative rows, and 30 positive ones four times each. Also each row's original."""
    originals = rng.permutation(np.r_[np.arange(120), np.repeat(np.arange(120, 150), 4)])
    return rng.normal(size=(150, 8))[originals], originals >= 120, originals


def save(path, features, positive):
    np.savetxt(path, np.column_stack([features, positive]), delimiter=",")


def rows_in(split):
    lines = Path(f"run/splits/{split}.csv").read_text().splitlines()
    return [int(row["row"]) - 1 for row in csv.DictReader(lines)]


@pytest.mark.parametrize("cv", [3, KFold(3, shuffle=True, random_state=0), "a split"])
def test_the_estimator_does_not_vouch_for_memorising(oversampled, cv, monkeypatch):
    if cv == "a split":
        monkeypatch.setattr(splitting, "is_small", lambda positive: False)
        cv = 3
    with pytest.warns(PeddetWarning, match="90 of the 240 rows repeat"):
        search = ParetoSVC("isotropic", cv=cv, generations=0, random_state=0).fit(*oversampled[:2])
    assert search.member_["test_fpr"] + search.member_["test_fnr"] > 0.4
    assert search.held_out_["fpr"] + search.held_out_["fnr"] > 0.6


def test_optimize_keeps_copies_in_one_split_and_in_one_fold(cli, oversampled):
    features, positive, originals = oversampled
    save("t.csv", features, positive)
    assert "90 of the 240 rows repeat" in cli("optimize", "t.csv", "-o", "run", *SMALL).err
    held = [set(originals[rows_in(split)]) for split in SHARES]
    assert sum(map(len, held)) == 150
    front = np.genfromtxt("run/front.csv", delimiter=",", names=True)
    assert (front["test_fpr"] + front["test_fnr"]).min() > 0.4
    assert "90 of the 240 rows repeat" in Path("run/report.html").read_text()


def test_rows_that_an_earlier_file_holds_are_left_out(cli, oversampled):
    features, positive, originals = oversampled
    parts = dict(zip(SHARES, np.split(np.arange(240), [30, 55, 80]), strict=True))
    Path("data").mkdir()
    for split, part in parts.items():
        save(f"data/{split}.csv", features[part], positive[part])
    said = cli("optimize", "data", "-o", "run", *SMALL).err
    kept = [originals[part][rows_in(split)] for split, part in parts.items()]
    assert sum(len(set(one)) for one in kept) == 150 and len(kept[0]) == 30
    assert f"Left out: {240 - sum(map(len, kept))} rows" in said


def test_a_class_of_three_rows_and_their_copies_is_refused(cli, rng):
    originals = np.r_[np.arange(40), np.repeat([40, 41, 42], 15)]
    save("t.csv", rng.normal(size=(43, 3))[originals], originals >= 40)
    cli("optimize", "t.csv").assert_one_line("t.csv", "copies of a row count as one")


def test_a_stored_run_that_dealt_copies_one_by_one_resumes(cli, oversampled, monkeypatch):
    save("t.csv", *oversampled[:2])
    with monkeypatch.context() as released:
        released.setattr(Repeats, "of", lambda features: Repeats(np.arange(len(features)), False))
        assert cli("optimize", "t.csv", "-o", "run", *SMALL).status == 0
    manifest = json.loads(Path("run/run.json").read_text())
    del manifest["settings"]["equal_rows_together"]
    Path("run/run.json").write_text(json.dumps(manifest))
    assert "already finished" in cli("optimize", "t.csv", "-o", "run", "--resume").err


def test_few_values_repeat_by_chance_and_copies_of_them_do_not(rng):
    assert Repeats.of(rng.integers(0, 2, (400, 5)).astype(float)).by_chance
    assert Repeats.of(np.tile(rng.integers(0, 2, (40, 30)), (10, 1)).astype(float)).are_copies
    assert Repeats.of(np.array([[0.0], [-0.0]])).count == 1


def test_groups_that_share_a_row_are_joined_unless_that_joins_most(rng):
    features, groups = rng.normal(size=(100, 3)), np.arange(100) // 10
    features[95] = features[0]
    joined = Repeats.of(features).joined_with(groups)
    assert joined[0] == joined[99] and len(set(joined)) == 9
    features[::10] = features[0]
    joined = Repeats.of(features).joined_with(groups)
    assert len(set(joined[::10])) == 1 and len(set(joined)) == 10


def test_copies_do_not_narrow_an_interval(rng):
    rows, scores = Rows.of(rng.normal(size=(40, 3)), np.resize([1, -1], 40)), rng.normal(size=40)
    once, fivefold = rates_of(rows, scores)[1], rates_of(Rows.joined([rows] * 5), np.tile(scores, 5))[1]
    assert fivefold.interval == pytest.approx(once.interval) and fivefold.rows == 100
