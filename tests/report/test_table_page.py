import csv
import re
import shlex
from pathlib import Path

import numpy as np


def test_each_member_s_command_gives_a_model_with_the_rates_in_its_row(cli, page_at, rng):
    features = rng.normal(size=(150, 3))
    positive = features[:, 0] + rng.normal(size=150) > 0
    np.savetxt("synthetic.csv", np.column_stack([features, positive]), delimiter=",")
    assert cli("optimize", "synthetic.csv", "-o", "run", "--population", 4, "--generations", 1).status == 0
    page = page_at("run/report.html")
    extern = [int(row["row"]) - 1 for row in csv.DictReader(Path("run/splits/extern.csv").read_text().splitlines())]
    assert "it has the least smoothed balanced error" in page.paragraph("why")
    assert len(page.rows("members")) > 3
    assert re.search(r"False positives, or rows of 0\S* called 1", page.words(page.html))
    # As in ParetoSVC, a member is compressed if none is so small.
    assert "2 vectors" in cli("select", "run", "--max-sv", 2, "-o", "small.npz").err
    cli("select", "run", "--max-fpr", 0, "--max-fnr", 0, "-o", "none.npz").assert_one_line("nearest", "--id")
    for *_, fpr, fnr, _, command in page.rows("members")[::3]:
        arguments = shlex.split(command)[1:]
        assert cli(*arguments).status == 0
        lines = cli("predict", arguments[-1], "synthetic.csv").out.splitlines()
        wrong = (np.array([float(row["prediction"]) == 1 for row in csv.DictReader(lines)]) != positive)[extern]
        assert [fpr, fnr] == [f"{wrong[side].mean():.1%}" for side in (~positive[extern], positive[extern])]
