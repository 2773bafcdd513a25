import multiprocessing
import os
import subprocess
import sys

import pytest

from peddet.compute.processes import FIRST_ITEMS, Pool

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and limits on files")

PRELUDE = """
import multiprocessing, os, resource, signal, time
from contextlib import closing
from itertools import count
from peddet.compute import processes

def work(item):
    time.sleep(0.002)
    return 60 // (item + 1), os.getpid()

def until_a_worker_helps(pool):
    for place, (item, (result, worker)) in enumerate(pool.map(count())):
        assert (item, result) == (place, 60 // (place + 1))
        if worker != os.getpid():
            return worker

def is_right(pool):
    return [result for _, (result, _) in pool.map(range(60))] == [60 // k for k in range(1, 61)]

if __name__ == "__main__":
    pool = processes.Pool(work, 2)
"""


@pytest.fixture
def run(tmp_path):
    """Workers inherit the program's output, so this waits for the last of them."""

    def run(*lines):
        (tmp_path / "scratch").mkdir()
        (tmp_path / "program.py").write_text(PRELUDE + "".join(f"    {line}\n" for line in lines))
        command = [sys.executable, "-W", "error::DeprecationWarning", tmp_path / "program.py"]
        environment = os.environ | {"TMPDIR": str(tmp_path / "scratch")}
        ended = subprocess.run(command, capture_output=True, text=True, timeout=100, env=environment)
        assert not list((tmp_path / "scratch").iterdir())
        return ended.returncode, ended.stdout, ended.stderr

    return run


def test_one_worker_serves_one_series_after_another(run):
    assert run("with closing(pool): print(until_a_worker_helps(pool) == until_a_worker_helps(pool))") == (
        0,
        "True\n",
        "",
    )


@pytest.mark.parametrize("mishap", ["SIGKILL", "SIGSTOP", "SIGINT"])
def test_a_worker_s_mishap_loses_no_result(run, mishap):
    lines = ("processes.PATIENCE = 0.1", f"os.kill(until_a_worker_helps(pool), signal.{mishap})")
    assert run(*lines, "with closing(pool): print(is_right(pool))") == (0, "True\n", "")


@pytest.mark.parametrize(
    "refusal",
    [
        "multiprocessing.get_context('spawn').Process.start = lambda self: os.close(-1)",
        "resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))",
    ],
)
def test_a_refused_process_or_file_loses_no_result(run, refusal):
    lines = ("import tempfile; tempfile.gettempdir()", refusal, "with closing(pool): print(is_right(pool))")
    assert run(*lines) == (0, "True\n", "")


def test_a_worker_s_failure_is_raised_by_the_caller(run):
    status, _, errors = run("with closing(pool): until_a_worker_helps(pool), list(pool.map([-1]))")
    assert status == 1 and errors.count("ZeroDivisionError") == 1


def test_the_workers_end_and_tidy_up_when_their_parent_is_killed(run):
    assert run("until_a_worker_helps(pool)", "os.kill(os.getpid(), signal.SIGKILL)")[0] == -9


def test_few_items_start_no_process_and_none_is_taken_early():
    taken, before = [], multiprocessing.active_children()
    for item, result in Pool(str, 4).map(taken.append(k) or k for k in range(FIRST_ITEMS - 1)):
        assert (result, taken[-1]) == (str(item), item)
    assert multiprocessing.active_children() == before
