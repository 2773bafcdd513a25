"""Fails when a change makes the shipped models worse on real frames."""

import json

import pytest


@pytest.mark.parametrize(
    ("model", "miss_rate", "recall"), [("default", 25.3, 0.93), ("accurate", 14.3, 0.945), ("paper", 51.2, 0.925)]
)
def test_accuracy_on_val(cli, real_data, model, miss_rate, recall):
    figures = json.loads(cli("evaluate", real_data / "thermal" / "val.json", "--model", model, "--json").out)
    assert figures["log_average_miss_rate"] <= miss_rate
    assert figures["candidate_recall"] >= recall
