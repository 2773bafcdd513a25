"""Fails when a change makes the shipped models worse on real frames."""

import json

import pytest


@pytest.mark.parametrize(("model", "miss_rate", "recall"), [("default", 99, 0.93), ("paper", 99, 0.9)])
def test_accuracy_on_val(cli, real_data, model, miss_rate, recall):
    figures = json.loads(cli("evaluate", real_data / "thermal" / "val.json", "--model", model, "--json").out)
    assert figures["log_average_miss_rate"] <= miss_rate
    assert figures["candidate_recall"] >= recall
