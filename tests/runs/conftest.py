import pytest

from peddet.training import recipe

SMALL = {"views": 40, "template_rounds": 1, "mining_rounds": 1, "rows": 150, "population": 6, "generations": 1}


@pytest.fixture(autouse=True)
def small_presets(monkeypatch):
    for name in ("default", "adapt"):
        monkeypatch.setitem(recipe.PRESETS, name, SMALL)
