import shutil
from pathlib import Path


def test_dollar_signs_in_a_name_are_no_formula(cli, repository):
    shutil.copytree(repository / "sample_data" / "labelled", "set")
    labels = Path("set/extern.json").rename("set/$_{a$ and $b$.json")
    assert cli("evaluate", labels, "-m", "classic", "--plot", "plot.svg").status == 0
    assert "$_{a$ and $b$.json" in Path("plot.svg").read_text().replace("\\", "")
