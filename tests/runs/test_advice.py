"""The remedy in each message about a run folder is followed, and must work."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from peddet.report import table_page
from peddet.search.run_folder import RunFolder

TABLE = Path(__file__).parents[1] / "releases" / "format-1" / "synthetic-table.csv"
COMMAND = ("optimize", TABLE, "-o", "run")


@pytest.fixture
def finished(cli):
    assert cli(*COMMAND).status == 0
    return Path("run")


@pytest.mark.parametrize("options", [(), ("-o", "mistyped")])
def test_resuming_nothing_starts_no_synthetic_run(cli, options):
    cli("optimize", "--resume", *options).assert_one_line("holds no run", "-o", status=2)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:200])])
@pytest.mark.parametrize("name", ["front.npz", "candidates.npz"])
def test_a_finished_run_gets_back_what_select_needs(cli, finished, name, harm):
    harm(file := finished / "state" / name)
    outcome = cli("select", "run", "-o", "m.npz")
    outcome.assert_one_line(name, "rename run/model.npz", "--resume")
    assert ("delete it" in outcome.err) == file.exists()
    file.unlink(missing_ok=True)
    (finished / "model.npz").rename("earlier.npz")
    assert cli(*COMMAND, "--resume").status == cli("select", "run", "-o", "m.npz").status == 0
    assert cli("predict", "m.npz", TABLE).out == cli("predict", "earlier.npz", TABLE).out


def test_a_cut_checkpoint_is_made_again(cli, finished):
    (finished / "model.npz").rename("earlier.npz")
    (checkpoint := finished / "state" / "trial-01.npz").write_bytes(b"")
    outcome = cli(*COMMAND, "--resume")
    assert outcome.status == 1 and re.search(r"trial-01\.npz: .*delete it.*--resume", outcome.err)
    checkpoint.unlink()
    assert cli(*COMMAND, "--resume").status == 0
    assert cli("predict", "run/model.npz", TABLE).out == cli("predict", "earlier.npz", TABLE).out


def test_the_command_offered_after_ctrl_c_exports_a_model(cli, monkeypatch):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(table_page, "write_report", interrupt)
        outcome = cli("optimize", TABLE, "-o", "my run")
    assert outcome.status == 130
    assert cli(*shlex.split(re.search("`peddet (select.*?)`", outcome.err)[1])).status == 0


def test_a_folder_in_use_is_refused_until_it_is_free(cli):
    with RunFolder(Path("run")).in_use():
        cli(*COMMAND).assert_one_line("run", "another run")
    assert cli(*COMMAND).status == 0
    assert not list(Path("run").glob(".*"))


def test_deeply_nested_json_in_a_run_gets_one_line(cli):
    shutil.copytree(TABLE.with_name("table-run"), "run")
    Path("run/run.json").write_text("[" * 100_000)
    cli("select", "run", "-o", "m.npz").assert_one_line("run.json", "damaged")
