"""Fails when a change makes the shipped models worse on real frames, or their cards untrue."""

import json

import pytest

from peddet.detection.storage import load_model


@pytest.mark.parametrize(
    ("model", "miss_rate", "recall"), [("classic", 24.3, 0.93), ("accurate", 12.3, 0.955), ("paper", 50.8, 0.925)]
)
def test_accuracy_on_val(cli, real_data, model, miss_rate, recall):
    figures = json.loads(cli("evaluate", real_data / "thermal" / "val.json", "--model", model, "--json").out)
    assert figures["log_average_miss_rate"] <= miss_rate
    assert figures["candidate_recall"] >= recall
    # Another processor's rounding can swap two close scores.
    on_card = load_model(model).card["log_average_miss_rate"]["val"]
    assert figures["log_average_miss_rate"] == pytest.approx(on_card, abs=0.3)
