import inspect
import json

import pytest

import peddet
from peddet.cli import detect, labels, models
from peddet.detection.storage import load_model
from peddet.runs import optimize, tune
from peddet.search.run_folder import RunFolder


def test_accurate_runs_where_no_model_is_named(cli, sample_labels, tmp_path):
    assert repr(peddet.Detector()) == repr(peddet.Detector("accurate"))
    image = next((sample_labels / "images").iterdir())
    bare, accurate, classic = (cli("detect", image, "-o", "-", *m).out for m in ([], ["-maccurate"], ["-mclassic"]))
    assert bare == accurate != classic
    assert "\naccurate" in cli("evaluate", sample_labels / "test.json").out
    assert tune.recipe_for(RunFolder(tmp_path / "new"), {}, resume=False).model == "accurate"
    for command in (detect.detect, models.export, labels.label, detect.ros):
        assert inspect.signature(command).parameters["model"].default == "accurate"


def test_the_word_default_means_classic_only_in_stored_files(cli, repository):
    cli("info", "default").assert_one_line("no such model", "classic")
    assert load_model(repository / "tests/releases/format-2/run/model.npz").pipeline.name == "classic"


@pytest.mark.parametrize(("run", "setting"), [("format-2/run", "pipeline"), ("2417d48/adapted-run", "start")])
def test_a_run_that_stored_the_word_default_resumes_as_classic(repository, run, setting):
    folder = RunFolder(repository / "tests" / "releases" / run)
    assert json.loads(folder.manifest.read_text())["settings"][setting] == "default"
    recipe = optimize.recipe_for(optimize.Request(folder, settings={setting: "classic"}, resume=True))
    assert getattr(recipe, setting) == "classic"
    folder.open_for(recipe, resume=True)


@pytest.mark.parametrize("given", [{}, {"model": "classic"}])
def test_a_tuning_of_default_goes_on_with_classic(repository, tmp_path, given):
    manifest = json.loads((repository / "tests/releases/format-2/tuned-run/run.json").read_text())
    manifest["settings"]["model"] = "default"
    folder = RunFolder(tmp_path)
    folder.manifest.write_text(json.dumps(manifest))
    recipe = tune.recipe_for(folder, given, resume=True)
    assert recipe.model == "classic"
    folder.open_for(recipe, resume=True)
