from dataclasses import replace

import pytest

from peddet.runs.planning import Request, recipe_for
from peddet.search.run_folder import RunFolder
from peddet.training import recipe
from peddet.training.recipe import Recipe


@pytest.mark.parametrize(
    ("settings", "preset", "expected"),
    [
        ({}, None, ("accurate", "accurate", 7)),
        ({"start": "paper"}, None, ("paper", "paper", 7)),
        ({"networks": "fine-tune"}, None, ("accurate", "accurate", 7)),
        ({"networks": "from-scratch"}, None, ("accurate", None, 1)),
        ({"pipeline": "paper"}, None, ("paper", None, 1)),
        ({}, "paper", ("classic", None, 250)),
    ],
)
def test_a_set_adapts_unless_told_otherwise(sample_labels, tmp_path, monkeypatch, settings, preset, expected):
    monkeypatch.setitem(recipe.PRESETS, "adapt", {"generations": 7})
    planned = recipe_for(Request(RunFolder(tmp_path), sample_labels, preset, settings))
    assert (planned.pipeline, planned.start, planned.generations) == expected


def test_resuming_keeps_what_is_left_out(repository):
    folder = RunFolder(repository / "tests" / "releases" / "format-1" / "run")
    assert recipe_for(Request(folder, settings={"seed": 3}, resume=True)) == replace(
        folder.read_settings(Recipe), seed=3
    )


@pytest.mark.parametrize("option", [("--pipeline", "classic"), ("--from", "classic"), ("--person", "walker"), ()])
@pytest.mark.parametrize("path", ["lables", "lables.json"])
def test_a_mistyped_path_is_not_taken_for_a_table(cli, path, option):
    cli("optimize", path, *option).assert_one_line(path, "no such file")
